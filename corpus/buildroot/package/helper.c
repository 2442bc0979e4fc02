#ifdef BR2_ANYTHING
#endif
