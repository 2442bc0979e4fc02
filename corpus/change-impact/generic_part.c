#include <api.h>
int generic_part(void) { return clock_tick(); } /* expect: missing-dependency kbuild TWO_FILES */
