#if IS_REACHABLE(CONFIG_LIB)
int lib(void);
#else
static inline int lib(void) { return 1; }
#endif
