int __weak clock_hook(void) { return 0; }
EXPORT_SYMBOL(clock_hook);
