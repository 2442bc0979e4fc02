#include <api.h>

int outlives(void)
{
	return meter_read(); /* expect: missing-dependency kbuild in a module with METER=m */
}
