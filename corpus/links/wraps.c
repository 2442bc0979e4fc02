#include <api.h>

int wraps(int byte)
{
	return sum_byte(byte); /* expect: missing-dependency kbuild uses sum_table through sum_byte */
}
