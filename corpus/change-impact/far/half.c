#include <api.h>
int far_half(void) { return meter(); } /* expect: missing-dependency kbuild */
