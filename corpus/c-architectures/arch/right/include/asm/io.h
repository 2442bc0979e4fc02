#define DEFINE_READER(width) static inline int read_##width(void) { return 0; }
DEFINE_READER(byte)
DEFINE_READER(word)
