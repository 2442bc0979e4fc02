#include <api.h>

static int only_with_clock(void) { return clock_tick(); }
static int __maybe_unused unused(void) { return clock_tick(); }
static int sum_all(void) { return 0; }

int by_test(int more)
{
	if (more && IS_ENABLED(CONFIG_CLOCK) && clock_tick())
		return only_with_clock();
	more = clock_is_on() ? clock_tick() : sizeof(clock_tick());
	if (!IS_REACHABLE(CONFIG_METER))
		return more;
	return meter_read();
}

int by_stub(void)
{
	void *clock = clock_get();

	if (IS_ERR(clock))
		return PTR_ERR(clock);
	return clock_tick();
}

int by_dropped_argument(void)
{
	clock_log(clock_tick());
	clock_watch(only_with_clock);
	return 0;
}

int by_other_meaning(struct thing *thing, int sum)
{
	int first = 1, *sum_table = &thing->clock_tick;

	return first + sum + *sum_table + sum_all() + clock_has_fan();
}

int by_other_definition(void)
{
#ifdef DEBUG
	clock_tick();
#endif
	return clock_hook() + clock_fast() + clock_maybe();
}
