#include <api.h>
#define END }

int garbled(void)
{
	return sum("a");
END
