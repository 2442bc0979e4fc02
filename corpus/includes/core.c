int timer_start(void) { return 1; }
int lamp_on(void) { return 1; }
