#ifdef CONFIG_BUS
#endif
#ifdef MODULE /* expect: dead-block kbuild */
#endif
