#ifdef CONFIG_NEVER /* expect: dead-block kconfig */
#endif
#ifdef X /* problem: no #endif */
#ifndef X
#endif
