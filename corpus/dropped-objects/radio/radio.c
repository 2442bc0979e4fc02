int radio_level;
