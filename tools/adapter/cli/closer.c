// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/closer.h"

#define PROCESS_NAME			"vfio-closer"
#define ENGINE_EXIT_MILLISECONDS	10000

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

/* A SIGKILL aimed at the adapter by its process group, name or arguments must miss this one. */
static void stand_apart(void)
{
	char *start = cli.argv[0], *end = start;

	for (char **word = cli.argv; *word == end; word++)
		end += strlen(*word) + 1;
	memset(start, 0, end - start);
	snprintf(start, end - start, "%s", PROCESS_NAME);
	prctl(PR_SET_NAME, PROCESS_NAME);
	setsid();
}

void closer_main(const struct kept *kept, pid_t keeper)
{
	sigset_t keeper_died;
	int signo;

	stand_apart();
	sigemptyset(&keeper_died);
	sigaddset(&keeper_died, CLOSER_SIGNAL);
	while (getppid() == keeper)
		sigwait(&keeper_died, &signo);

	wait_for_engine(kept);
	hang_up_on_guests(kept);
	_exit(0);
}
