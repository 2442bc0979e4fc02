int fan_speed;

#ifdef CONFIG_FAN
int boot_speed;
#endif
