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

#include "transport/batching.h"

#define PAUSE_LENGTH	(3 * NSEC_PER_USEC)
#define NAP_LENGTH	(25 * NSEC_PER_USEC)

/* In the order in which they are tried. */
enum wait_way {
	WAIT_PAUSE,		/* keep the CPU for PAUSE_LENGTH, and look at nothing */
	WAIT_POLL_SHORT,
	WAIT_POLL_LONG,
	WAIT_NAP,		/* sleep for NAP_LENGTH, and ask for no doorbell */
	WAIT_SLEEP,		/* until one comes */
	WAIT_BATCH,		/* the same as a nap, but for BATCHING_NAP and in place of all above */
};

/*
 * What each way has earned after one port's work. In a ping-pong the engine often shares
 * a core with one of the two guests, and polling then pays for the other alone.
 */
struct wait_history {
	struct wait_record {
		int credit;
		u32 skip;	/* chances to let pass before the next try */
		u32 backoff;
	} records[WAIT_SLEEP];
};

struct waiter {
	struct wait_history *history;	/* of the port that worked last */
	enum wait_way way;	/* the one under way, or the next to consider */
	bool polling;
	u64 requests;		/* the scheduler counts them */
	u64 last_work;		/* a time */
	/* A pause or nap is judged by the requests that follow it. */
	struct wait_history *gathering;
	enum wait_way gathered_by;
	u64 requests_before;
	struct batching batching;
};

/* It sleeps until it is told of work, and refers to no history. */
static inline void waiter_init(struct waiter *waiter)
{
	*waiter = (struct waiter){ .way = WAIT_SLEEP };
}

/* What to do after a round without work. */
enum wait_way waiter_choose(struct waiter *waiter, u64 now);
/* Work has come, by polling or otherwise. */
void waiter_found_work(struct waiter *waiter, struct wait_history *history, u64 now);

#endif
