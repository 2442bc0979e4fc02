#include <api.h>

int caller(char *name)
{
	clock_name(name);
	return clock_set(1, 2);
}
