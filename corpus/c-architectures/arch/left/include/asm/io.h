static inline int read_byte(void) { return 1; }
static inline int read_word(void) { return 2; }
static inline int read_quad(void) { return 4; }
