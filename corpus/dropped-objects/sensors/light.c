int light_level;
