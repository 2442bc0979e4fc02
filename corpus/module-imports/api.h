#ifdef CONFIG_TESTING
#define EXPORT_SYMBOL_IF_TESTING(name) EXPORT_SYMBOL(name)
#else
#define EXPORT_SYMBOL_IF_TESTING(name)
#endif

int namespaced(void);
int restricted(void);
int gpl_only(void);
int conditional(void);
