#ifdef CONFIG_TYPO
#endif
