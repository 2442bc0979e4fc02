#include <api.h>
int near_half(void) { return meter(); }
