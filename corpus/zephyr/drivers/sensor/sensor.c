#if defined(CONFIG_SENSOR_TRIGGER) && defined(CONFIG_SENSOR_LOG) && defined(CONFIG_BOARD_OTHER)
#endif
#ifdef CONFIG_SENSOR
#endif
#if defined(CONFIG_SENSOR_TRIGGER) && !defined(CONFIG_SENSOR) /* expect: dead-block kconfig */
#endif
int typo = IS_ENABLED(CONFIG_SENSOR_TRIGER); /* expect: undefined-symbol missing */
