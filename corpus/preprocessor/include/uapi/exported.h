#ifndef CONFIG_ALWAYS
int programs_have_no_configuration;
#endif
