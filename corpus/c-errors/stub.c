#include "lamp.h"

int dim_lamp(void) { return 1; } /* expect: conflicting-definition kconfig lamp.h */
