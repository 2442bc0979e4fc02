int sum(void) { return 1; }
