#ifdef CONFIG_SOUND
#endif
#ifdef CONFIG_HIDDEN
#endif
#if defined(CONFIG_CHICKEN) && !defined(CONFIG_EGG)
#endif
#ifdef CONFIG_NEVER /* expect: dead-block kconfig */
#endif
#if CONFIG_NEVER && /* problem: cannot read */
#endif
