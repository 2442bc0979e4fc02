#ifdef CONFIG_EXTRA
#endif
#if IS_ENABLED(CONFIG_BUS) /* expect: undead-block kbuild */
#endif
