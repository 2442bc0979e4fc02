#ifdef CONFIG_MMU
#endif
