#include "sum.h"

int lamp(void) { return sum(1); } /* expect: missing-dependency kbuild */
