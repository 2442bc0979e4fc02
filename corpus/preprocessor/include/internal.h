#ifndef CONFIG_ALWAYS /* expect: dead-block kconfig */
int internal;
#endif
