/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An upgrade: the keeper executes the new program in its own process, which goes on from there. */
#ifndef VERBENA_KEEPER_HANDOVER_H
#define VERBENA_KEEPER_HANDOVER_H

#include "engine/kept.h"

/*
 * Asks the new program whether it can take over. Executing one that cannot would lose
 * every connection. Returns 0 or -1.
 */
int handover_probe(struct error *err);
/* The keeper's children must have gone. Returns only if it fails. */
void handover_execute(const struct settings *settings, const struct kept *kept, char **argv,
		      struct error *err);

/* Whether a keeper started this program, to probe it or to hand over to it. */
bool handover_in_progress(void);
/* Answers a probe by exiting. Otherwise it fills @settings, and returns 0 or -1. */
int handover_receive(struct settings *settings, struct error *err);

#endif
