#ifdef CONFIG_FAN /* expect: undead-block kbuild */
int bell_volume;
#endif
