#ifdef CONFIG_CORE /* expect: undead-block kbuild */
#endif
#ifdef MODULE /* expect: dead-block kbuild */
#endif
#ifdef CONFIG_FROM_FLAG
#endif
#ifdef CONFIG_EXTRA
#include "included.c"
#endif
