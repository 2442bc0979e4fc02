#ifdef CONFIG_PERHAPS_DEFINED_THERE
#endif
#ifdef CONFIG_HIDDEN
#endif
#if defined(CONFIG_B) && !defined(CONFIG_A) /* expect: dead-block kconfig */
#endif
