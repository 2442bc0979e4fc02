static inline int pause(void) { return clock_tick(); }
