#if defined(CONFIG_DRIVER) && !defined(CONFIG_BUS) /* expect: dead-block kconfig */
#endif
#if defined(CONFIG_FEATURE) && defined(CONFIG_BUS_MODULE)
#endif
#if defined(CONFIG_OPTIONAL_USER) && defined(CONFIG_BUS_MODULE) /* expect: dead-block kconfig */
#endif
#if defined(CONFIG_LIBRARY) && !IS_ENABLED(CONFIG_BUS)
#endif
#if defined(CONFIG_DRIVER_MODULE) && !defined(CONFIG_MODULES) /* expect: dead-block kconfig */
#endif
#if defined(CONFIG_HINT) && !defined(CONFIG_HINTED)
#endif
#ifdef CONFIG_KEEPS_DEFAULT /* expect: undead-block kconfig */
#endif
#ifdef CONFIG_FIRST_DEFAULT_WINS /* expect: dead-block kconfig */
#endif
#if defined(CONFIG_SLOW)
#elif defined(CONFIG_FAST)
#else /* expect: dead-block kconfig */
#endif
#ifdef CONFIG_ROTTEN
#ifdef CONFIG_TYPO
#endif
#endif
#ifndef CONFIG_PARKED
#endif
#ifdef CONFIG_NEEDS_TYPO /* expect: dead-block missing BUZ */
#endif
#ifdef CONFIG_CAPITAL /* expect: dead-block missing Y */
#endif
#ifdef CONFIG_HAS_TOOL
#ifdef CONFIG_HAS_TOOL_TOO /* expect: undead-block kconfig */
#endif
#endif
