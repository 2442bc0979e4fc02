#include "lamp.h"

int get_limit(void) { return MAX_LEVEL; } /* expect: missing-include kconfig "levels.h" */
