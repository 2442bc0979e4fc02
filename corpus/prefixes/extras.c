int extras_level;
