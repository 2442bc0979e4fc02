#include <api.h>
int always(void) { return sum(); }
