#ifndef CONFIG_EXTRA /* expect: dead-block kbuild */
#endif
