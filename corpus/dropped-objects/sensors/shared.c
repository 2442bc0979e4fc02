int shared_level;
