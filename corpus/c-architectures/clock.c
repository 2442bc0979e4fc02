#include <api.h>

int read_clock(void) { return 0; }
