/* CONFIG_IN_A_COMMENT */
#define CONFIG_OWN_MACRO 3
#define WHEN(CONFIG_p, value) (IS_ENABLED(CONFIG_p) ? (value) : 0)
#define PASTE(name) CONFIG_##name

enum state {
	CONFIG_IDLE,
	CONFIG_BUSY = 2,
};
typedef struct { int field; } CONFIG_PAGE;

int check(CONFIG_PAGE *page)
{
	const char *text = "CONFIG_IN_A_STRING";

	read_field(page, CONFIG_ERROR);
	if (IS_ENABLED(CONFIG_CPU_HOTPLUG)) /* expect: undefined-symbol missing did you mean HOTPLUG_CPU? */
		return CONFIG_OWN_MACRO + CONFIG_BUSY + CONFIG_FROM_FLAG + CONFIG_IDLE;
#if defined(CONFIG_LAMP) || defined(CONFIG_OLD_LAMP) /* expect: undefined-symbol missing OLD_LAMP */
	return CONFIG_LAMP_COUNT; /* expect: undefined-symbol missing LAMP_COUNT */
#endif
#ifdef CONFIG_TYPO /* expect: dead-block missing */
	return CONFIG_TYPO;
#endif
#if 0
	return CONFIG_SWITCHED_OFF;
#endif
	return IS_ENABLED(CONFIG_HOTPLUG_CPU_MODULE);
}
