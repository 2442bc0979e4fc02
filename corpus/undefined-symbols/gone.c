int gone = CONFIG_IN_A_DEAD_FILE;
