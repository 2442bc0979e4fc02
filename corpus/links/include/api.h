#ifndef API_H
#define API_H

int sum(const char *text);
int sum_all(void);
extern const unsigned char sum_table[];
static inline int sum_step(int byte) { return sum_table[byte]; }
#define sum_byte(byte) (__builtin_constant_p(byte) ? (byte) : sum_step(byte))

#if IS_ENABLED(CONFIG_BUS)
int bus_send(int byte);
#endif

#if IS_ENABLED(CONFIG_METER)
int meter_read(void);
#else
static inline int meter_read(void) { return 0; }
#endif

int clock_secret(void);
int clock_tick(void);
int clock_hook(void);
int clock_fast(void);
int clock_maybe(void) __weak;
#ifdef CONFIG_CLOCK
void *clock_get(void);
int clock_set(int rate, int flags);
void clock_name(const char *name);
void clock_watch(int (*callback)(void));
#define clock_log(value) clock_set(value, 0)
#define clock_is_on() true
int clock_has_fan(void);
#else
static inline void *clock_get(void) { return ERR_PTR(-ENODEV); }
static inline int clock_set(int rate) { return 0; } /* expect: stub-mismatch kconfig it takes 1 argument, not 2 */
static inline void clock_name(char *name) {}
static inline void clock_watch(int (*callback)(void)) {}
#define clock_log(value) do {} while (0)
#define clock_is_on() false
#define CLOCK_LACKS(what) static inline int clock_has_##what(void) { return 0; }
CLOCK_LACKS(fan)
#endif

#endif
