/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How to wait for more work.
 *
 * With a core to spare, polling saves a doorbell and a wake-up, which cost many
 * times what a message does. Without one it keeps the very guest that it waits for
 * off the CPU.
 *
 * A guest that streams is best left alone for a moment. Each look takes away the
 * cache line that it is writing, and each doorbell its CPU. A guest that waits for
 * every answer is only delayed by that.
 *
 * Only trying tells which of these holds, so each way of waiting is kept while it
 * pays, and is tried ever more rarely once it does not.
 */
#ifndef VERBENA_TRANSPORT_WAIT_H
#define VERBENA_TRANSPORT_WAIT_H

#include "base/util.h"

#define PAUSE_LENGTH	(3 * NSEC_PER_USEC)
#define NAP_LENGTH	(25 * NSEC_PER_USEC)

/* In the order in which they are tried. */
enum wait_way {
	WAIT_PAUSE,		/* keep the CPU for PAUSE_LENGTH, and look at nothing */
	WAIT_POLL_SHORT,
	WAIT_POLL_LONG,
	WAIT_NAP,		/* sleep for NAP_LENGTH, and ask for no doorbell */
	WAIT_SLEEP,		/* until one comes */
};

struct waiter {
	struct wait_record {
		int credit;
		u32 skip;	/* chances to let pass before the next try */
		u32 backoff;
	} records[WAIT_SLEEP];
	enum wait_way way;	/* the one under way, or the next to consider */
	bool polling;
	/* A pause or nap is judged by the requests that follow it, which the scheduler counts. */
	bool gathering;
	enum wait_way gathered_by;
	u32 requests;
};

/* What to do after @idle nanoseconds without work. */
enum wait_way waiter_choose(struct waiter *waiter, u64 idle);
/* Work has come, by polling or otherwise. */
void waiter_found_work(struct waiter *waiter);

#endif
