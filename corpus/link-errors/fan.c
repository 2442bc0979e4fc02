#include "sum.h"

int fan(void) { return sum_fast(1); } /* expect: missing-dependency kconfig */
