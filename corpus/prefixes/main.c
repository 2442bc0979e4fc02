#include "trace.h"

#ifdef LAMP /* expect: undefined-symbol missing did you mean CONFIG_LAMP? */
int lamp_count;
#endif

int has_fan = IS_ENABLED(FAN); /* expect: undefined-symbol missing did you mean CONFIG_FAN? */
int has_lamp = IS_ENABLED(CONFIG_CONFIG_LAMP); /* expect: undefined-symbol missing twice, write CONFIG_LAMP */
int has_bell = IS_ENABLED(CONFIG_BELL); /* expect: undefined-symbol missing should be `config BELL` */

#if defined(TRACE) || defined(VERBOSE) || defined(NO_OPTION)
int trace_level;
#endif

/* IS_ENABLED(FAN) */
