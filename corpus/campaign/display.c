int show(void)
{
	int level = 0;

#if defined(CONFIG_BACKLIGHT) && defined(CONFIG_SOLAR)
	level = level / ;
#endif
	return level;
}
