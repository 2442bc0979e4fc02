int count_lamps(void)
{
#ifdef CONFIG_DIMMER
	int extra = 1;
#endif
	return extra; /* expect: missing-declaration kconfig the local variable extra */
}
