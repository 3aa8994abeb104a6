/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The closer: a process that sleeps until the keeper stops or is killed.
 *
 * If a socket is closed with a request unread, its peer gets ECONNRESET, on which
 * QEMU 11.1 aborts. A busy guest nearly always has a doorbell in flight. So the
 * closer shares the descriptor table, which keeps the sockets open when keeper and
 * engine die, and then hangs up properly.
 */
#ifndef VERBENA_KEEPER_CLOSER_H
#define VERBENA_KEEPER_CLOSER_H

#include <signal.h>

#include "engine/kept.h"

/* The keeper sends this once its engine has gone, or by dying. It must be blocked. */
#define CLOSER_SIGNAL SIGUSR1

void closer_main(const struct settings *settings, struct kept *kept, pid_t keeper,
		 char **argv) __noreturn;

#endif
