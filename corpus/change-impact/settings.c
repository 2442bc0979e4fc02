#ifdef CONFIG_SHOWN
#endif
#ifdef CONFIG_UNASKED /* expect: undead-block kconfig */
#endif
#ifdef CONFIG_LOCKED /* expect: undead-block kconfig */
#endif
