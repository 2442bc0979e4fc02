#include "included.c"

#ifdef CONFIG_LAMP /* expect: ifdef-on-tristate kconfig LAMP=m */
int reserved_size = 64;
#endif

#ifdef CONFIG_FAN
int *speed = &fan_speed;
#endif

#ifdef CONFIG_COLOR_RED
int color = 1;
#endif

#if IS_ENABLED(CONFIG_METER)
int meter_count = 1;
#endif

/* The option CONFIG_ONLY_DESCRIBED (ONLY_DESCRIBED) has no effect. */
#define HAS_SPEED(speed) IS_ENABLED(CONFIG_SPEED_##speed)
#define HAS(option) IS_ENABLED(CONFIG_##option)
int is_fast = HAS_SPEED(FAST) + HAS(AS_ARGUMENT);
