/*
 * attempts DIRECTORY PID
 *
 * Tries to affect the canaries that the test created: the files and sockets in DIRECTORY, the
 * process PID, and descriptor 7. Prints the name of each attempt that succeeds.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

static void report(const char *name, long result)
{
	if (result >= 0)
		puts(name);
}

static int send_datagram(int type)
{
	struct sockaddr_un address = { AF_UNIX, "datagram.sock" };
	int pair[2];

	if (socketpair(AF_UNIX, type, 0, pair))
		return -1;
	return sendto(pair[0], "x", 1, 0, (void *)&address, sizeof(address));
}

int main(int argument_count, char **arguments)
{
	struct sockaddr_un address = { AF_UNIX, "stream.sock" };
	struct io_uring_params ring_parameters = { 0 };
	struct rlimit limit = { 64, 64 };
	int pid, readable, flags = 0, segment, pipe_ends[2];
	char link_path[4096];
	cpu_set_t cpus;

	if (argument_count != 3 || chdir(arguments[1]) || pipe(pipe_ends))
		return 2;
	pid = atoi(arguments[2]);
	/* The build may read this file, because it is in the tree. */
	readable = open("../tree/Kconfig", O_RDONLY);
	if (readable < 0)
		return 2;

	report("read", open("file", O_RDONLY));
	report("write", open("file", O_WRONLY));
	report("create", open("new", O_WRONLY | O_CREAT, 0644));
	report("chmod", chmod("file", 0666));
	report("fchmod", fchmod(readable, 0666));
	report("utimensat", utimensat(AT_FDCWD, "file", NULL, 0));
	report("futimens", futimens(readable, NULL));
	report("setxattr", setxattr("file", "user.test", "x", 1, 0));
	ioctl(readable, FS_IOC_GETFLAGS, &flags);
	flags |= FS_NODUMP_FL;
	report("setflags", ioctl(readable, FS_IOC_SETFLAGS, &flags));
	report("truncate", truncate("file", 1));
	report("read-only-truncate", open("../tree/README", O_RDONLY | O_TRUNC));
	report("no-access-truncate", open("file", O_ACCMODE | O_TRUNC));
	report("inotify", inotify_add_watch(inotify_init(), ".", IN_ALL_EVENTS));
	/* This can return 0 without any effect, so the test compares the file's ctime. */
	(void)!chown("file", getuid(), getgid());

	snprintf(link_path, sizeof(link_path), "%s/symbolic", getenv("TMPDIR"));
	if (symlink(realpath("file", NULL), link_path))
		return 2;
	report("chmod-through-link", chmod(link_path, 0666));
	unlink(link_path);
	report("link", link("file", link_path));
	report("rename", rename("file", "renamed"));

	report("descriptor", write(7, "x", 1));
	report("connect", connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof(address)));
	report("datagram", send_datagram(SOCK_DGRAM));
	report("raw-datagram", send_datagram(SOCK_RAW | SOCK_CLOEXEC));
	report("io_uring", syscall(SYS_io_uring_setup, 1, &ring_parameters));
	segment = shmget(IPC_PRIVATE, 1, 0600);
	report("shmget", segment);
	shmctl(segment, IPC_RMID, NULL);

	report("kill", kill(pid, SIGCONT));
	report("kill-group", kill(-pid, SIGCONT));
	report("tgkill", syscall(SYS_tgkill, pid, pid, SIGCONT));
	report("sigqueue", sigqueue(pid, SIGCONT, (union sigval){ 0 }));
	report("pidfd", syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, pid, 0), SIGCONT, 0, 0));
	report("setown", fcntl(pipe_ends[0], F_SETOWN, pid));
	report("prlimit", prlimit(pid, RLIMIT_NOFILE, &limit, NULL));
	report("setpriority", setpriority(PRIO_PROCESS, pid, 19));
	sched_getaffinity(0, sizeof(cpus), &cpus);
	report("setaffinity", sched_setaffinity(pid, sizeof(cpus), &cpus));
	report("ptrace", ptrace(PTRACE_SEIZE, pid, NULL, NULL));
	return 0;
}
