int show(void);

#if defined(CONFIG_SLEEP) && defined(CONFIG_WATCHDOG) && !defined(CONFIG_CLOCK)
#error nothing wakes the station before the watchdog bites
#endif

int main(void)
{
#if defined(CONFIG_DISPLAY) && defined(CONFIG_HEATER)
	return show();
#else
	return 0;
#endif
}
