// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keeper/requirements.h"

#define CALL(name) { #name, SYS_##name }

/* The first argument of each is a descriptor or a process ID. */
static const struct {
	const char *name;
	long number;
} system_calls[] = {
	CALL(epoll_pwait2), CALL(close_range), CALL(pidfd_open), CALL(accept4), CALL(recvmsg),
	CALL(recvmmsg), CALL(sendmmsg), CALL(shutdown), CALL(getsockopt),
};

int requirements_check(struct error *err)
{
	char target;

	for (size_t i = 0; i < ARRAY_SIZE(system_calls); i++) {
		/* A call that is there refuses these arguments, and does nothing. */
		if (syscall(system_calls[i].number, -1L, 0L, 0L, 0L, 0L, 0L) < 0 &&
		    (errno == ENOSYS || errno == EPERM || errno == EACCES))
			return error_set(err, "cannot use the system call %s (%m): the adapter needs Linux 5.11 or later, and in a container a seccomp profile that allows it",
					 system_calls[i].name);
	}
	/* Only there can an interrupt's eventfd be told from another kind of descriptor. */
	if (readlink("/proc/self/fd/0", &target, sizeof(target)) < 0)
		return error_set_errno(err, "the adapter needs /proc, and cannot read /proc/self/fd");
	return 0;
}
