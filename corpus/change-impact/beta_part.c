#include <api.h>
int beta_part(void) { return clock_tick(); }
