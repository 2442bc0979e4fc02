#if CONFIG(BOARD_TWO) /* expect: dead-block kbuild */
#endif
#if CONFIG(UART) /* expect: undead-block kbuild */
#endif
/* An option that is off is defined as 0. */
#ifdef CONFIG_BOARD_TWO
#endif
int typo = CONFIG(BOARD_TOW); /* expect: undefined-symbol missing */
