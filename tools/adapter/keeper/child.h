/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The keeper's child processes. */
#ifndef VERBENA_KEEPER_CHILD_H
#define VERBENA_KEEPER_CHILD_H

#include <sys/types.h>

#include "base/util.h"

/* fork(), but the child shares the descriptor table, and gets @signo when its parent dies. */
pid_t child_start(int signo);
/* Returns the child's wait status. It is killed if it outlasts @timeout. */
int child_wait(pid_t pid, u64 timeout);

#endif
