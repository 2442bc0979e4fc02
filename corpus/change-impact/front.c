#include <api.h>
int front(void) { return meter(); }
