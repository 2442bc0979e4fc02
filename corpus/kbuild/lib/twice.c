#ifdef CONFIG_CORE
#endif
