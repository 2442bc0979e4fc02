int meter_read(void) { return 1; }
EXPORT_SYMBOL_GPL(meter_read);
