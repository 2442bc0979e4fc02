#ifdef CONFIG_BUS /* expect: undead-block kbuild */
#endif
