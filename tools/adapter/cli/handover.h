/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An upgrade: the keeper executes the new program in its own process, which goes on from there. */
#ifndef VERBENA_CLI_HANDOVER_H
#define VERBENA_CLI_HANDOVER_H

#include "cli/kept.h"

/* Once executed, a program that cannot take over would lose every connection. So ask it first. */
int handover_probe(struct error *err);
/* The keeper's children must have gone. Returns only if it fails. */
void handover_execute(const struct settings *settings, const struct kept *kept, struct error *err);
/*
 * The new program's part: it answers a probe by exiting. Fills @settings and returns
 * true if this process was a keeper before its last exec.
 */
bool handover_receive(struct settings *settings);

#endif
