#ifdef CONFIG_CORE
#endif
#if !defined(CONFIG_CORE) && !defined(CONFIG_EXTRA) /* expect: dead-block kbuild */
#endif
