#ifdef MODULE
#endif
