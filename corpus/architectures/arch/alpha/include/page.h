#ifndef CONFIG_MMU /* expect: dead-block kconfig */
#endif
