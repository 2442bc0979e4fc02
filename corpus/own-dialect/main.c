#if HAS(TLS) && !defined(OPT_NET) /* expect: dead-block kconfig */
#endif
#ifdef CONFIG_NO_OPTION_HERE
#endif
