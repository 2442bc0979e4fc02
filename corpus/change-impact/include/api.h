int sum(void);
int clock_tick(void);
int meter(void);
#include <asm/pause.h>
