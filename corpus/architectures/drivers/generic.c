#ifdef CONFIG_BETA
#endif
#ifndef CONFIG_MMU
#endif
#if defined(CONFIG_ALPHA) && !defined(CONFIG_MMU) /* expect: dead-block kconfig */
#endif
