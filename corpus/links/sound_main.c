#include <api.h>

int sound_part(void);

int sound(void)
{
	return sum("a") + bus_send(1) + meter_read() + sound_part();
}
