int clock_tick(void) { return 1; }
