static inline int card_power(void) { return meter(); }
