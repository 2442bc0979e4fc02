#include <asm/vector.h> /* expect: missing-include kconfig can be built on right */
