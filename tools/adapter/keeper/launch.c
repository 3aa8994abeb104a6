// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/release.h"
#include "engine/engine.h"
#include "keeper/launch.h"
#include "keeper/sandbox.h"

/* The kernel's default of 50 us is longer than the transport's shortest timers. */
#define TIMER_SLACK NSEC_PER_USEC

/*
 * The first engine stops at any error, so that the user can correct it. A later one
 * has guests to serve, and goes on without an uplink that it cannot open.
 */
static int open_uplinks(struct engine *engine, struct error *err)
{
	for (unsigned int i = 0; i < engine->settings->uplink_count; i++) {
		if (uplink_add(&engine->fabric, &engine->settings->uplinks[i], err))
			continue;
		if (!engine->kept->heartbeat)
			return -1;
		log_error("%s; \"verbena restart\" tries again", err->text);
	}
	return 0;
}

/* SIGINT and SIGHUP, which a terminal sends to both processes, are left to the keeper. */
static int open_stop_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* An earlier engine wrote the kept ports, so they are read only inside the sandbox. */
static int confine_and_run(struct engine *engine, const struct settings *settings,
			   struct kept *kept, struct error *err)
{
	int stop_fd = open_stop_signal(), failure;

	if (stop_fd < 0)
		return error_set_errno(err, "cannot start the engine");
	failure = release_start();
	if (failure)
		return error_set(err, "cannot start a thread: %s", strerror(-failure));
	if (engine_init(engine, settings, kept, err) || open_uplinks(engine, err))
		return -1;
	if (settings->sandbox && sandbox_enter(settings, err))
		return -1;
	return engine_run(engine, stop_fd, err);
}

/*
 * By default, one free() can merge every small block and return the whole top of the heap to
 * the kernel. After a guest with 100,000 QPs, that would hold up all ports for tens of
 * milliseconds. So blocks are merged as they are freed, and are kept for the next guest.
 */
static void keep_free_quick(void)
{
	mallopt(M_MXFAST, 0);
	mallopt(M_TRIM_THRESHOLD, -1);
}

void launch_engine(const struct settings *settings, struct kept *kept)
{
	static struct engine engine;
	struct error err;

	kept->engine_pid = getpid();
	prctl(PR_SET_NAME, "verbena-engine");
	prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
	keep_free_quick();
	if (confine_and_run(&engine, settings, kept, &err)) {
		log_error("%s", err.text);
		_exit(EXIT_FAILURE);
	}

	engine_destroy(&engine);
	/* Exit handlers, such as a leak checker's, cannot work in the sandbox. */
	if (settings->sandbox)
		_exit(EXIT_SUCCESS);
	exit(EXIT_SUCCESS);
}
