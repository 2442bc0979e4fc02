#include "api.h"

int use_tester(void) { return conditional(); } /* expect: missing-dependency kbuild not exported */
MODULE_LICENSE("GPL");
