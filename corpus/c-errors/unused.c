static int suspend(void) { return 0; } /* expect: unused-definition kconfig the function suspend */
static __attribute__((unused)) int resume(void) { return 0; }

int switch_off(int delay)
{
	int result = delay; /* expect: unused-definition kconfig the local variable result */

#ifdef CONFIG_DIMMER
	if (result + suspend() + resume())
		goto out;
#endif
	delay = 0;
out: /* expect: unused-definition kconfig the label out */
	return delay;
}
