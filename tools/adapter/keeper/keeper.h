/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The keeper: the process that holds the sockets, and keeps an engine running. */
#ifndef VERBENA_KEEPER_KEEPER_H
#define VERBENA_KEEPER_KEEPER_H

#include "config/settings.h"

/*
 * Both run until the adapter is told to stop, and return the exit status. @argv is
 * the program's own, which an upgrade executes again.
 */
int keeper_start(struct serve_config *config, char **argv);
/* Goes on where the keeper that executed this program left off. */
int keeper_resume(char **argv);

#endif
