/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The event loop: descriptors, timers and a clock, for one thread. Watches and
 * timers are embedded in their owners, and a callback may remove or free any
 * of them, its own included. Times are nanoseconds on CLOCK_MONOTONIC.
 */
#ifndef VERBENA_BASE_LOOP_H
#define VERBENA_BASE_LOOP_H

#include <sys/epoll.h>

#include "base/util.h"

#define LOOP_BATCH 64

struct watch;
struct timer;

/* Level-triggered. @events are EPOLLIN, EPOLLOUT, EPOLLHUP and so on. */
typedef void watch_fn(struct watch *watch, u32 events);
typedef void timer_fn(struct timer *timer);

struct watch {
	watch_fn *ready;	/* NULL while not watched */
	int fd;
	u32 events;
};

struct timer {
	timer_fn *expired;
	u64 deadline;		/* 0 while not armed */

	/*
	 * A pairing heap, ordered by @key. Putting a timer off changes only @deadline, and
	 * the timer is sorted again when its old @key comes up.
	 */
	u64 key;
	struct timer *child;
	struct timer *next;
	struct timer *prev;	/* the parent, for a first child */
};

struct loop {
	u64 now;
	struct timer *timers;
	int epoll_fd;
	int pending;
	struct epoll_event events[LOOP_BATCH];
};

/* Calls that can fail return 0 or a negative errno. */
int loop_init(struct loop *loop);
void loop_destroy(struct loop *loop);

int loop_watch(struct loop *loop, struct watch *watch, int fd, u32 events, watch_fn *ready);
void loop_modify(struct loop *loop, struct watch *watch, u32 events);
/* Call it before closing the descriptor. Does nothing to a zeroed or removed watch. */
void loop_unwatch(struct loop *loop, struct watch *watch);

/*
 * Runs the callbacks of ready descriptors and of due timers, at the cost of one
 * system call. With @may_block it first sleeps until there is one, or a signal comes.
 * Returns how many ran.
 */
int loop_run_once(struct loop *loop, bool may_block);

u64 clock_now(void);

/* The time at the last loop_run_once() or loop_update_clock(). */
static inline u64 loop_now(const struct loop *loop)
{
	return loop->now;
}

static inline u64 loop_update_clock(struct loop *loop)
{
	loop->now = clock_now();
	return loop->now;
}

static inline void timer_init(struct timer *timer, timer_fn *expired)
{
	*timer = (struct timer){ .expired = expired };
}

static inline bool timer_armed(const struct timer *timer)
{
	return timer->deadline;
}

/*
 * Arms @timer to fire once, @delay after loop_now(), or moves it if it is armed.
 * Putting an armed timer off is a single store.
 */
void timer_arm(struct loop *loop, struct timer *timer, u64 delay);
/* Does nothing to a timer that is not armed. */
void timer_cancel(struct loop *loop, struct timer *timer);

#endif
