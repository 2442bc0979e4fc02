int bus_send(int byte) { return byte; }
EXPORT_SYMBOL(bus_send);
