#include "lamp.h"

int fade_lamp(void) { return 1; } /* expect: missing-prototype kconfig fade_lamp */
