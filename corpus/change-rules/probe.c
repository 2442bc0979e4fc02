int probe_level;
