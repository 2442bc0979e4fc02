#ifdef DEBUG
#ifndef DEBUG /* expect: dead-block code */
#ifdef CONFIG_TYPO /* expect: undefined-symbol missing TYPO */
#endif
#endif
#ifdef DEBUG /* expect: undead-block code line 7 */
#else
#endif
#endif

#if defined(CONFIG_A)
#elif defined(CONFIG_B) /* expect: dead-block kconfig */
#else
#endif

#ifdef CONFIG_A
#elif !defined(CONFIG_A)
#else /* expect: dead-block code */
#endif

#if VERSION > 3
#if VERSION < 2 /* expect: dead-block code */
#endif
#if VERSION == 7 || OTHER(1, (2))
#endif
#endif

#if defined(CONFIG_B) /* expect: dead-block kconfig */ && \
    !defined(CONFIG_A)
#else
#endif
