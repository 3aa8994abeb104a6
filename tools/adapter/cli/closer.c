// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/closer.h"

#define ENGINE_EXIT_MILLISECONDS 10000

void hang_up_on_guests(const struct kept *kept)
{
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (kept->ports[i].used && kept->vfio[i].stream.fd >= 0)
			socket_hang_up(kept->vfio[i].stream.fd);
}

/* It was sent SIGKILL when the keeper died. */
static void wait_for_engine(const struct kept *kept)
{
	struct pollfd engine = {
		.fd = (int)syscall(SYS_pidfd_open, kept->engine_pid, 0),
		.events = POLLIN,
	};

	if (engine.fd >= 0)
		poll(&engine, 1, ENGINE_EXIT_MILLISECONDS);
}

void closer_main(const struct kept *kept, pid_t keeper)
{
	sigset_t keeper_died;
	int signo;

	/* Out of reach of a signal to the process group. */
	setsid();
	prctl(PR_SET_NAME, "verbena-closer");
	sigemptyset(&keeper_died);
	sigaddset(&keeper_died, CLOSER_SIGNAL);
	while (getppid() == keeper)
		sigwait(&keeper_died, &signo);

	wait_for_engine(kept);
	hang_up_on_guests(kept);
	_exit(0);
}
