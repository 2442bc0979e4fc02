#include <api.h>

int unseen(void)
{
	if (IS_ENABLED(CONFIG_BUS))
		return bus_send(1); /* expect: missing-dependency kconfig which is declared only with BUS */
	return 0;
}
