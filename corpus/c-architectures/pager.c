#include <api.h>

int get_shift(int page) { return is_huge(page) ? HUGE_SHIFT : 12; }
int get_huge_shift(void) { return HUGE_SHIFT; } /* expect: missing-dependency kconfig a build error without HUGE */
