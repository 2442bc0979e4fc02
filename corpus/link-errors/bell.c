#include "sum.h"

int bell(void) { return sum_seed(1, 2); }
