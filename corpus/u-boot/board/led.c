#ifndef CONFIG_LED
/* SPL_LED builds this file too. */
#endif
#if CONFIG_IS_ENABLED(EARLY) || CONFIG_VAL(COUNT) > 1
#endif
#ifdef CONFIG_SPL_BUILD
#endif
#if CONFIG_IS_ENABLED(FLASHER) /* expect: dead-block missing */
#endif
#if defined(CONFIG_LED_BLINK) && !defined(CONFIG_LED) /* expect: dead-block kconfig */
#endif
int early = CONFIG_IS_ENABLED(EARLY, (1), (0));
int typo = IS_ENABLED(CONFIG_LED_BLNK); /* expect: undefined-symbol missing */
