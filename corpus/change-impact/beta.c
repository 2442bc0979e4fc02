#include <api.h>
int beta(void) { return pause(); }
