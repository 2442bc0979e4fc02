#include <api.h>

int prying(void)
{
	return clock_secret(); /* expect: missing-dependency kbuild not exported to modules */
}
