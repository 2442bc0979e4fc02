static inline int pause(void) { return 0; }
