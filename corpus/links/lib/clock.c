int clock_secret(void) { return 1; }
int clock_hook(void) { return 1; }
int clock_fast(void) { return 1; }
int clock_maybe(void) { return 1; }
int clock_tick(void) { return 1; }
EXPORT_SYMBOL(clock_tick);
