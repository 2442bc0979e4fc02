int included_level;
