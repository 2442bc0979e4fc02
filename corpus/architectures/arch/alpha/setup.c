#ifdef CONFIG_MMU /* expect: undead-block kconfig */
#endif
#ifdef CONFIG_BETA /* expect: dead-block kconfig */
#endif
