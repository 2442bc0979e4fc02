/*
 * A preloaded library that reports at most the Landlock ABI version in $LANDLOCK_ABI. A ruleset
 * that is created for that version behaves as it does on a kernel of that version.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	static long (*real_syscall)(long, ...);
	long result, maximum;

	if (!real_syscall)
		real_syscall = dlsym(RTLD_NEXT, "syscall");
	result = real_syscall(number, a, b, c, d, e, f);
	if (number != SYS_landlock_create_ruleset || (int)c != LANDLOCK_CREATE_RULESET_VERSION)
		return result;
	maximum = atol(getenv("LANDLOCK_ABI"));
	return result < maximum ? result : maximum;
}
