#ifdef MODULE
#endif
#if defined(MODULE) && defined(CONFIG_BUS) /* expect: dead-block kbuild */
#endif
