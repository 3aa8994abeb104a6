/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A guest's CPU runs beside the engine, and can act between any two of the engine's accesses to
 * its RAM. These make that happen for certain, by running a function after every such access.
 */
#ifndef VERBENA_TESTING_INTERLEAVE_H
#define VERBENA_TESTING_INTERLEAVE_H

#include "harness/sim.h"

/* @guest_cpu runs in a signal handler, so it may not assert or allocate. It may stop this. */
void interleave_start(struct guest *guest, void (*guest_cpu)(void));
void interleave_stop(void);

#endif
