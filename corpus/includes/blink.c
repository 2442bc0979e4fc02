#include <api.h>
int blink(void) { return lamp_on(); }
