// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keeper/closer.h"
#include "keeper/sandbox.h"

#define PROCESS_NAME			"vfio-closer"
#define ENGINE_EXIT_MILLISECONDS	10000

/* This parses what guests sent and engines stored, so it is as confined as an engine. */
static void hang_up_on_guests(const struct settings *settings, struct kept *kept)
{
	struct error err;

	if (settings->sandbox && sandbox_enter(settings, &err))
		log_error("%s", err.text);
	else
		kept_hang_up(kept);
}

/* The kernel sent the engine SIGKILL when the keeper died, but it may not have exited yet. */
static void wait_for_engine(const struct kept *kept)
{
	struct pollfd engine = {
		.fd = (int)syscall(SYS_pidfd_open, kept->engine_pid, 0),
		.events = POLLIN,
	};

	if (engine.fd >= 0)
		poll(&engine, 1, ENGINE_EXIT_MILLISECONDS);
}

/*
 * Takes another name, command line and session, so that a SIGKILL which is aimed at the
 * adapter by any of those misses this process.
 */
static void leave_group_and_name(char **argv)
{
	char *start = argv[0], *end = start;

	for (char **word = argv; *word == end; word++)
		end += strlen(*word) + 1;
	memset(start, 0, end - start);
	snprintf(start, end - start, "%s", PROCESS_NAME);
	prctl(PR_SET_NAME, PROCESS_NAME);
	setsid();
}

void closer_main(const struct settings *settings, struct kept *kept, pid_t keeper, char **argv)
{
	siginfo_t sender = {};
	sigset_t signals;

	leave_group_and_name(argv);
	sigemptyset(&signals);
	sigaddset(&signals, CLOSER_SIGNAL);
	while (getppid() == keeper && sender.si_pid != keeper)
		sigwaitinfo(&signals, &sender);

	/* A guest takes the hang-up to mean that all DMA has stopped. */
	if (getppid() != keeper)
		wait_for_engine(kept);
	hang_up_on_guests(settings, kept);
	_exit(0);
}
