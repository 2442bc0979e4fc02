#include "lib.h"

int main(void)
{
#ifdef CONFIG_B
	return lib();
#else
	return IS_ENABLED(CONFIG_X);
#endif
}
