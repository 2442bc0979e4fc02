int read_clock(void);

#ifdef CONFIG_HUGE
#define HUGE_SHIFT 21
#define is_huge(page) ((page) & 1)
#else
#define HUGE_SHIFT ({ BUILD_BUG(); 0; })
#define is_huge(page) 0
#endif
