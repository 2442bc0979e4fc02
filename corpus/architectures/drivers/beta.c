#ifdef CONFIG_ALPHA /* expect: dead-block kbuild */
#endif
