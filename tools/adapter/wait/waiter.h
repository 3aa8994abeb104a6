/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How the engine waits when it has run out of work.
 *
 * If the host has a core to spare, polling saves a doorbell and a wake-up, which cost
 * many times what a message does. If it has not, polling keeps the guest that the engine
 * is waiting for off the CPU.
 *
 * A guest that posts a stream of requests is best left alone for a moment: reading its ring
 * takes away the cache line that it is writing, and a doorbell costs it an exit. A guest
 * that waits for every answer is only delayed by that.
 *
 * The engine cannot see which case holds, so it tries. It keeps each way of waiting while
 * that pays, and tries it ever more rarely once it does not.
 */
#ifndef VERBENA_WAIT_WAITER_H
#define VERBENA_WAIT_WAITER_H

#include "base/list.h"
#include "base/loop.h"
#include "wait/batching.h"

enum poll_mode {
	POLL_ADAPTIVE,
	POLL_ALWAYS,		/* never sleep, and so keep one core busy */
	POLL_NEVER,		/* sleep as soon as there is no work */
};

/* In the order in which they are tried. */
enum wait_way {
	WAIT_PAUSE,		/* spin without reading the rings, so that requests can gather */
	WAIT_POLL,
	WAIT_SLEEP,		/* ask for doorbells, and sleep until one comes */
};

/* How well one way of waiting has done. */
struct wait_record {
	int credit;
	u32 skip;		/* chances to let pass before the next try */
	u32 backoff;
};

/*
 * What the waiter keeps for each port. In a ping-pong the engine often shares a core with one
 * of the two guests, and polling then pays only after the other's work.
 */
struct wait_port {
	struct list node;
	u64 requests;		/* begun so far; the round counts them */
	/* Its send queues are left alone until the batch ends. New work may clear this. */
	bool resting;

	struct wait_record pauses;
	struct wait_record polls;
	struct wait_record batches;
	bool in_batch;		/* it rested in the latest one, which has yet to be scored */
	u64 requests_before;	/* that batch */
	u64 last_work;		/* a time */
};

/* What came of one round over all ports. */
struct round {
	struct wait_port *worked;	/* the last port that did anything, or NULL */
	bool polling;			/* some queue is polled, and so will ring no doorbell */
};

struct waiter;

/* With @before_sleep, it asks for doorbells and then checks each queue a last time. */
typedef struct round round_fn(struct waiter *waiter, bool before_sleep);

struct waiter {
	struct loop *loop;
	round_fn *run_round;
	enum poll_mode mode;
	struct list ports;
	u64 requests;			/* of all ports together */
	u64 naps;			/* sleeps for a batch */
	u64 moves;			/* to another CPU */
	u64 last_loop_run;		/* a time */
	struct timer batch;

	struct wait_port *port;		/* the one that worked last */
	enum wait_way way;		/* the one under way, or the next to consider */
	bool polling;
	u64 last_work;			/* a time */
	u64 gave_up;			/* when a poll last failed */
	bool blocks_guest;		/* the engine seems to share a CPU with @port's guest */
	/* A pause is judged by the number of requests that follow it. */
	struct wait_port *paused_for;
	u64 requests_before;
	struct batching batching;
};

void waiter_init(struct waiter *waiter, struct loop *loop, round_fn *run_round);
void waiter_add_port(struct waiter *waiter, struct wait_port *port);
void waiter_remove_port(struct waiter *waiter, struct wait_port *port);
/* It may be a new program's, whose short run must not pay for the last program's failed polls. */
void waiter_note_connection(struct wait_port *port);

static inline void waiter_count_requests(struct waiter *waiter, struct wait_port *port, u32 count)
{
	port->requests += count;
	waiter->requests += count;
}

/*
 * Runs one round, and the event loop when that is due. If there was no work and
 * @may_block is set, it waits in whichever way pays. Returns whether there was work.
 */
bool waiter_run_once(struct waiter *waiter, bool may_block);

#endif
