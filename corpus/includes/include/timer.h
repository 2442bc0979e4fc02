int timer_start(void);
