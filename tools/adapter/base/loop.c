// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "base/loop.h"

/* The most timers run in one round, so that thousands of them cannot starve descriptors. */
#define TIMER_BATCH 256

u64 clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* Joins two heaps. The @next and @prev of a root are not used. */
static struct timer *heap_join(struct timer *a, struct timer *b)
{
	struct timer *parent, *child;

	if (!a || !b)
		return a ?: b;
	parent = b->key < a->key ? b : a;
	child = parent == a ? b : a;

	child->prev = parent;
	child->next = parent->child;
	if (child->next)
		child->next->prev = child;
	parent->child = child;
	return parent;
}

/* The two passes of a pairing heap. Joining in pairs first keeps removal logarithmic. */
static struct timer *heap_join_siblings(struct timer *first)
{
	struct timer *pairs = NULL, *root = NULL;

	while (first) {
		struct timer *second = first->next;
		struct timer *rest = second ? second->next : NULL;
		struct timer *pair = heap_join(first, second);

		pair->next = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct timer *rest = pairs->next;

		root = heap_join(root, pairs);
		pairs = rest;
	}
	return root;
}

static void heap_insert(struct loop *loop, struct timer *timer)
{
	timer->key = timer->deadline;
	timer->child = NULL;
	loop->timers = heap_join(loop->timers, timer);
}

static void heap_remove(struct loop *loop, struct timer *timer)
{
	struct timer *children = heap_join_siblings(timer->child);

	if (timer == loop->timers) {
		loop->timers = children;
		return;
	}
	if (timer->prev->child == timer)
		timer->prev->child = timer->next;
	else
		timer->prev->next = timer->next;
	if (timer->next)
		timer->next->prev = timer->prev;
	loop->timers = heap_join(loop->timers, children);
}

void timer_arm(struct loop *loop, struct timer *timer, u64 delay)
{
	/* At least 1 ns ahead, so that a timer which re-arms itself waits for the next round. */
	u64 deadline = loop->now + (delay ?: 1);

	if (timer_armed(timer) && deadline >= timer->key) {
		timer->deadline = deadline;
		return;
	}
	timer_cancel(loop, timer);
	timer->deadline = deadline;
	heap_insert(loop, timer);
}

void timer_cancel(struct loop *loop, struct timer *timer)
{
	if (!timer_armed(timer))
		return;
	heap_remove(loop, timer);
	timer->deadline = 0;
}

static int run_due_timers(struct loop *loop)
{
	int ran = 0;

	for (int i = 0; i < TIMER_BATCH; i++) {
		struct timer *timer = loop->timers;

		if (!timer || timer->key > loop->now)
			break;
		heap_remove(loop, timer);
		if (timer->deadline != timer->key) {
			heap_insert(loop, timer);
			continue;
		}
		timer->deadline = 0;
		timer->expired(timer);
		ran++;
	}
	return ran;
}

int loop_init(struct loop *loop)
{
	*loop = (struct loop){ .now = clock_now(), .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
	return loop->epoll_fd < 0 ? -errno : 0;
}

void loop_destroy(struct loop *loop)
{
	close(loop->epoll_fd);
}

int loop_watch(struct loop *loop, struct watch *watch, int fd, u32 events, watch_fn *ready)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return -errno;
	*watch = (struct watch){ .ready = ready, .fd = fd, .events = events };
	return 0;
}

void loop_modify(struct loop *loop, struct watch *watch, u32 events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (events == watch->events)
		return;
	watch->events = events;
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_MOD, watch->fd, &event);
}

void loop_unwatch(struct loop *loop, struct watch *watch)
{
	if (!watch->ready)
		return;
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->ready = NULL;
	for (int i = 0; i < loop->pending; i++)
		if (loop->events[i].data.ptr == watch)
			loop->events[i].data.ptr = NULL;
}

static int wait_for_events(struct loop *loop, bool may_block)
{
	struct timespec timeout;
	u64 now, delay;

	if (!may_block || !loop->timers)
		return epoll_wait(loop->epoll_fd, loop->events, LOOP_BATCH, may_block ? -1 : 0);

	now = clock_now();
	delay = max(loop->timers->key, now) - now;
	timeout.tv_sec = (time_t)(delay / NSEC_PER_SEC);
	timeout.tv_nsec = (long)(delay % NSEC_PER_SEC);
	return epoll_pwait2(loop->epoll_fd, loop->events, LOOP_BATCH, &timeout, NULL);
}

int loop_run_once(struct loop *loop, bool may_block)
{
	int ran = 0;

	loop->pending = wait_for_events(loop, may_block);
	loop_update_clock(loop);
	for (int i = 0; i < loop->pending; i++) {
		struct watch *watch = loop->events[i].data.ptr;

		if (watch) {
			watch->ready(watch, loop->events[i].events);
			ran++;
		}
	}
	loop->pending = 0;
	return ran + run_due_timers(loop);
}
