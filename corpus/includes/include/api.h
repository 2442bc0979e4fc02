#ifdef CONFIG_TIMER
#include <timer.h>
#endif
#ifdef CONFIG_LAMP
#include <lamp.h>
#endif
#include <board.h>
int meter(void);
