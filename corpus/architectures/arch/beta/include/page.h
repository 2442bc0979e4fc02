#ifndef CONFIG_MMU
#endif
