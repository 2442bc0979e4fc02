#include <api.h>

/* Only one architecture selects CLOCK. */
int start_timer(void) { return read_clock(); } /* expect: missing-dependency kbuild whose definition can be configured out */
