/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef VERBENA_CLI_KEEPER_H
#define VERBENA_CLI_KEEPER_H

#include <signal.h>

#include "cli/kept.h"

/* Sent to an engine whose heartbeat is late, to get it out of a system call. */
#define NUDGE_SIGNAL SIGALRM

/* Holds back the signals that end the program until keeper_run() can act on them. */
void keeper_block_signals(sigset_t *signals);

/* Keeps an engine running until told to stop, and returns the exit status. */
int keeper_run(const struct settings *settings, struct kept *kept);

#endif
