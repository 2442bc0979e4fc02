#include <api.h>
int alarm_set(void) { return timer_start(); }
