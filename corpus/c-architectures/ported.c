#include <api.h>
#include <asm/io.h>
#include <asm/vector.h>

int use_all(void) { return read_clock() + read_quad() + VECTOR_COUNT; }
