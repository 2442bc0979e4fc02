#include <asm/io.h>

int read_small(void) { return read_byte() + read_word(); }
int read_large(void) { return read_quad(); } /* expect: missing-dependency kconfig which right does not have */
