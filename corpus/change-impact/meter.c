int meter(void) { return 1; }
