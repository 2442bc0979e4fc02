#if CONFIG_LEVELS > 2
#ifndef CONFIG_A /* expect: dead-block kconfig */
#endif
#endif
#if CONFIG_LEVELS == 3 /* expect: dead-block kconfig */
#endif
#if CONFIG_SIZE >= 8 /* expect: undead-block kconfig */
#endif
#if CONFIG_SIZE > 63
#endif
#if CONFIG_SIZE * 2 > 200
#endif

#if defined(CONFIG_T) && defined(CONFIG_T_MODULE) /* expect: dead-block kconfig */
#endif
#if IS_MODULE(CONFIG_A) /* expect: dead-block kconfig */
#endif
#if IS_ENABLED(CONFIG_T) && !IS_REACHABLE(CONFIG_T)
#if IS_BUILTIN(CONFIG_T) /* expect: dead-block code */
#endif
#endif
#if IS_ENABLED(CONFIG_A) + IS_ENABLED(CONFIG_B) > 2 /* expect: dead-block code */
#endif
#ifdef CONFIG_SIGN_MODULE
#endif
#if IS_ENABLED(CONFIG_ALWAYZ) /* expect: dead-block missing ALWAYS */
#endif
#ifndef CONFIG_GONE /* expect: undead-block missing */
#endif
