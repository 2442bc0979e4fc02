#ifdef CONFIG_DIMMER
#include "levels.h"
int dim_lamp(void);
int fade_lamp(void);
#else
static inline int dim_lamp(void) { return 0; }
#endif

struct lamp {
	int id;
#ifdef CONFIG_DIMMER
	int level;
#endif
};

struct tank {
	int level;
};
