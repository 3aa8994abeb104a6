/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Whether to let requests gather for a while before serving them.
 *
 * A guest that is short of CPU gets more done if the engine takes a long nap after each
 * round: it then rings no doorbell, and takes one interrupt for many completions. A guest
 * that waits for its answers gets less done. The engine cannot tell the two apart, so it
 * times both ways in turn, and gives ever more of the time to the one that serves more.
 *
 * This decides for the engine as a whole. The waiter then decides which ports take part.
 */
#ifndef VERBENA_WAIT_BATCHING_H
#define VERBENA_WAIT_BATCHING_H

#include "base/util.h"

/* All zeros is off. */
struct batching {
	bool on;
	u64 nap;		/* while it is on */
	/* The period that is being timed. */
	u64 start;
	u64 requests_before;

	/* Requests a second, without batching and with it. */
	u64 plain_rate;
	u64 batched_rate;
	/* In periods: what is left of the present way, and how long each way was last kept. */
	u32 left;
	u32 on_for;
	u32 off_for;
};

/* Call it when the work has run out, with the count of all @requests so far. */
bool batching_is_on(struct batching *batching, u64 now, u64 requests);

#endif
