#ifdef CONFIG_EXTRA /* expect: undead-block kbuild */
#endif
