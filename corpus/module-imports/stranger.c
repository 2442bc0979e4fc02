#include "api.h"

int use_stranger(void) { return restricted(); } /* expect: missing-dependency kbuild only to allowed-* */
MODULE_LICENSE("GPL");
