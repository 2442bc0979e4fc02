int dim(int level);

int lamp_on(void)
{
#ifndef CONFIG_PM /* expect: dead-block kbuild */
	dim(0);
#endif
#ifdef CONFIG_DIMMER /* expect: undead-block kbuild */
	return dim(70);
#else
	return 100;
#endif
}
