int lamp_on(void);

int main(void)
{
	int processors = 1;

#ifdef CONFIG_CPU_HOTPLUG /* expect: dead-block missing HOTPLUG_CPU */
	processors = 0;
#endif
#ifdef CONFIG_LAMP
	lamp_on();
#endif
	return processors - 1;
}
