#if defined(CONFIG_LAMP) || defined(CONFIG_LAMP_MODULE)
int lamp_count = 1;
#endif

/* Only a built-in meter is ready this early. */
#ifdef CONFIG_METER
int early_meter_count = 1;
#endif
