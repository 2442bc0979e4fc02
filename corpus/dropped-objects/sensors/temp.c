int temp_level;
