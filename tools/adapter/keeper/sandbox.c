// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The engine's seccomp filter. It can use the descriptors that it has or is
 * given, but cannot open or change a file, start or signal a process, or make
 * memory executable. Any other call fails with EPERM: killing the engine would
 * reset every guest because the C library tried something new.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <rdma/verbena_local.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "keeper/sandbox.h"

/* Calls that are allowed with any arguments. Those that this architecture lacks are skipped. */
static const char *const plain_calls[] = {
	"epoll_wait", "epoll_pwait", "epoll_pwait2", "epoll_ctl", "poll", "ppoll", "sched_yield",
	"read", "readv", "write", "writev", "lseek", "close", "eventfd2",
	"accept4", "recvfrom", "recvmsg", "recvmmsg", "sendto", "sendmsg", "sendmmsg", "shutdown",
	"getsockopt", "setsockopt", "fstat", "newfstatat", "readlink", "readlinkat",
	"brk", "munmap", "mremap", "madvise", "futex", "getrandom",
	"clock_gettime", "gettimeofday", "time", "getrusage", "getcpu",
	"getpid", "getppid", "gettid",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
	"exit", "exit_group",
};

static const unsigned long fcntl_commands[] = {
	F_DUPFD_CLOEXEC, F_SETFL, F_GET_SEALS,
};

static const unsigned long tap_ioctls[] = {
	TUNSETIFF, SIOCGIFMTU, SIOCGIFFLAGS,
};

static int allow_if(scmp_filter_ctx filter, int call, unsigned int arg, u64 mask, u64 value)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
				SCMP_CMP64(arg, SCMP_CMP_MASKED_EQ, mask, value));
}

static int allow_basics(scmp_filter_ctx filter)
{
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(plain_calls) && !err; i++) {
		int call = seccomp_syscall_resolve_name(plain_calls[i]);

		/* A libseccomp that is too old to know a call would have the filter refuse it. */
		if (call == __NR_SCMP_ERROR)
			err = -ENOSYS;
		else if (call >= 0)
			err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fcntl_commands) && !err; i++)
		err = allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, fcntl_commands[i]);
	return err ?: allow_if(filter, SCMP_SYS(mmap), 2, PROT_EXEC, 0) ?:
		      allow_if(filter, SCMP_SYS(sched_getaffinity), 0, UINT32_MAX, 0) ?:
		      allow_if(filter, SCMP_SYS(sched_setaffinity), 0, UINT32_MAX, 0) ?:
		      allow_if(filter, SCMP_SYS(mprotect), 2, PROT_EXEC, 0) ?:
		      allow_if(filter, SCMP_SYS(tgkill), 0, UINT32_MAX, getpid());
}

/* Only an adapter with such an uplink gets the calls that reconnect it. */
static int allow_uplink(scmp_filter_ctx filter, const struct uplink_config *uplink)
{
	int err = 0;

	if (uplink->server)
		return 0;
	if (uplink->kind == UPLINK_STREAM)
		return allow_if(filter, SCMP_SYS(socket), 0, UINT32_MAX, AF_UNIX) ?:
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(connect), 0);
	for (size_t i = 0; i < ARRAY_SIZE(tap_ioctls) && !err; i++)
		err = allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, tap_ioctls[i]);
	return err;
}

static int allow_local_links(scmp_filter_ctx filter)
{
	int err = allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, VERBENA_LOCAL_ACCEPT);

	return err ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mlockall), 0) ?:
		      seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mlock), 0);
}

int sandbox_enter(const struct settings *settings, struct error *error)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int err = filter ? allow_basics(filter) : -ENOMEM;

	for (unsigned int i = 0; i < settings->uplink_count && !err; i++)
		err = allow_uplink(filter, &settings->uplinks[i]);
	if (!err && settings->local)
		err = allow_local_links(filter);
	/* The filter is for every thread. */
	if (!err)
		err = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	if (!err)
		err = seccomp_load(filter);
	seccomp_release(filter);
	if (err)
		return error_set(error, "cannot enter the seccomp sandbox: %s; --no-seccomp runs without it",
				 strerror(-err));
	return 0;
}
