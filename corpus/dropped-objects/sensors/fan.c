int fan_level;
