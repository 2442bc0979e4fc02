#ifndef CONFIG_PINNED
int its_includer_undefines_it;
#endif
