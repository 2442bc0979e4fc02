#include "api.h"

int use_proprietary(void) { return gpl_only(); } /* expect: missing-dependency kbuild GPL-compatible */
MODULE_LICENSE("Proprietary");
