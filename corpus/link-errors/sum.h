int sum(int value);

#ifdef CONFIG_SUM
int sum_fast(int value);
int sum_seed(int high, int low);
#else
static inline int sum_seed(int high) { return high; } /* expect: stub-mismatch kconfig */
#endif
