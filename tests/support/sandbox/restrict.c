/*
 * restrict [RESTRICTION...] -- PROGRAM [ARGUMENT...]
 *
 * Runs PROGRAM, an absolute path, with fewer rights, to simulate another user or an older host.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

/* Makes the system call `number` fail with `error`. Returns what seccomp(2) returns. */
static long deny_syscall(int number, int error, int flags)
{
	struct sock_filter instructions[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { 4, instructions };

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static long apply_restriction(const char *name)
{
	/* Any ruleset without LANDLOCK_ACCESS_FS_REFER forbids renames across directories. */
	struct landlock_ruleset_attr ruleset = { .handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_CHAR };

	if (!strcmp(name, "unprivileged"))
		return geteuid() ? 0 : setgroups(0, NULL) | setgid(NOBODY) | setuid(NOBODY);
	if (!strcmp(name, "no-namespaces"))
		return deny_syscall(SYS_unshare, EPERM, 0);
	if (!strcmp(name, "no-close-range"))
		return deny_syscall(SYS_close_range, ENOSYS, 0);
	if (!strcmp(name, "no-landlock"))
		return deny_syscall(SYS_landlock_create_ruleset, ENOSYS, 0);
	/* While this listener is open, no descendant can create another. */
	if (!strcmp(name, "no-supervisor"))
		return fcntl(deny_syscall(SYS_acct, EPERM, SECCOMP_FILTER_FLAG_NEW_LISTENER), F_SETFD, 0);
	if (!strcmp(name, "outer-ruleset"))
		return syscall(SYS_landlock_restrict_self,
			       syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0), 0);
	errx(125, "unknown restriction %s", name);
}

int main(int argument_count, char **arguments)
{
	int separator = 1, program;

	while (separator < argument_count - 1 && strcmp(arguments[separator], "--"))
		separator++;
	/* The unprivileged user may be unable to reach the program's directory. */
	program = open(arguments[separator + 1], O_PATH | O_CLOEXEC);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (int index = 1; index < separator; index++)
		if (apply_restriction(arguments[index]) < 0)
			err(125, "%s", arguments[index]);
	fexecve(program, arguments + separator + 1, environ);
	err(125, "%s", arguments[separator + 1]);
}
