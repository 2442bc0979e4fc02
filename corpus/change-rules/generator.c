int generator_level;
