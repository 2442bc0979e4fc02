int ring_level;
