// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A strict context, and the thread that watches it while the program is busy or asleep. */
#include <signal.h>
#include <unistd.h>

#include "strict.h"

#define TICK			(100 * MSEC)
#define NSEC_PER_SEC		(1000 * MSEC)
/* Summing is slow under emulation, so only this many bytes a tick get it in full. */
#define BYTES_PER_TICK		(4 << 20)
#define MAX_SPARE_BYTES		(32 << 20)

/* Taken before any context's lock. */
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(contexts);

uint64_t strict_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

bool strict_afford(struct strict_context *strict, uint64_t length)
{
	if (strict->spare_bytes <= 0)
		return false;
	strict->spare_bytes -= length < MAX_SPARE_BYTES ? (int64_t)length : MAX_SPARE_BYTES;
	return true;
}

void strict_for_each_context(void (*visit)(struct strict_context *strict, void *data), void *data)
{
	struct strict_context *strict;

	pthread_mutex_lock(&contexts_lock);
	list_for_each(&contexts, strict, node) {
		/* A child of fork() may not have the rings of its parent's contexts. */
		if (strict->pid != getpid())
			continue;
		strict_lock(strict);
		visit(strict, data);
		strict_unlock(strict);
	}
	pthread_mutex_unlock(&contexts_lock);
}

static void fetch_all_reports(struct strict_context *strict)
{
	struct strict_qp *qp;

	list_for_each(&strict->qps, qp, node)
		strict_check_for_reports(qp);
}

static bool sends_are_done(void *strict)
{
	return strict_sends_are_done(strict);
}

/* The context is about to go, and with it all that is still held. */
static void finish(struct strict_context *strict)
{
	strict_release(strict);
	strict_await(strict, sends_are_done, strict);
	fetch_all_reports(strict);
}

/* Many programs exit at their first failed completion, without destroying anything. */
__attribute__((destructor)) static void finish_at_exit(void)
{
	struct strict_context *strict;

	/* Only tried, because exit() may come from a signal handler that interrupted a verb. */
	if (pthread_mutex_trylock(&contexts_lock))
		return;
	list_for_each(&contexts, strict, node) {
		struct timespec deadline = { .tv_sec = time(NULL) + 2 };

		if (strict->pid != getpid() || pthread_mutex_timedlock(&strict->lock, &deadline))
			continue;
		finish(strict);
		strict_unlock(strict);
	}
	pthread_mutex_unlock(&contexts_lock);
}

static void *watch(void *data)
{
	struct strict_context *strict = data;

	strict_lock(strict);
	while (!strict->stopping) {
		uint64_t next = strict_now() + TICK;
		struct timespec deadline = { next / NSEC_PER_SEC, next % NSEC_PER_SEC };

		if (!pthread_cond_clockwait(&strict->stop, &strict->lock, CLOCK_MONOTONIC,
					    &deadline))
			continue;
		if (strict->spare_bytes < MAX_SPARE_BYTES)
			strict->spare_bytes += BYTES_PER_TICK;
		strict_release_overdue(strict);
		fetch_all_reports(strict);
		strict_check_sleepers(strict, TICK);
	}
	strict_unlock(strict);
	return NULL;
}

static int start_watcher(struct strict_context *strict)
{
	sigset_t all, saved;
	int err;

	/* The program's signals must go to its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	err = pthread_create(&strict->watcher, NULL, watch, strict);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return err;
}

/* Otherwise a child could inherit a lock that the watcher holds, and has no watcher to free it. */
static void lock_for_fork(void)
{
	struct strict_context *strict;

	pthread_mutex_lock(&contexts_lock);
	list_for_each(&contexts, strict, node)
		strict_lock(strict);
}

static void unlock_after_fork(void)
{
	struct strict_context *strict;

	list_for_each(&contexts, strict, node)
		strict_unlock(strict);
	pthread_mutex_unlock(&contexts_lock);
}

/* The child has no watcher that would ring a doorbell which a post has left out. */
static void unlock_in_child(void)
{
	struct strict_context *strict;

	list_for_each(&contexts, strict, node) {
		strict->deferring = false;
		strict->defer_after = UINT64_MAX;
	}
	unlock_after_fork();
}

static void init_process(void)
{
	pthread_atfork(lock_for_fork, unlock_after_fork, unlock_in_child);
	sanitizer_init();
}

int verbena_strict_open(struct verbena_context *context)
{
	static const struct verbs_context_ops *const all_ops[] = {
		&strict_cq_ops, &strict_event_ops, &strict_qp_ops, &strict_receive_ops,
		&strict_region_ops, &strict_send_ops, &strict_srq_ops,
	};
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct strict_context *strict = calloc(1, sizeof(*strict));
	int err;

	if (!strict)
		return ENOMEM;
	pthread_once(&once, init_process);
	strict->context = context;
	strict->pid = getpid();
	strict->spare_bytes = MAX_SPARE_BYTES;
	pthread_mutex_init(&strict->lock, NULL);
	pthread_cond_init(&strict->stop, NULL);
	list_head_init(&strict->qps);
	list_head_init(&strict->cqs);
	list_head_init(&strict->rqs);
	list_head_init(&strict->sending);
	err = start_watcher(strict);
	if (err) {
		free(strict);
		return err;
	}

	context->strict = strict;
	for (size_t i = 0; i < sizeof(all_ops) / sizeof(all_ops[0]); i++)
		verbs_set_ops(&context->ibv, all_ops[i]);
	pthread_mutex_lock(&contexts_lock);
	list_add_tail(&contexts, &strict->node);
	pthread_mutex_unlock(&contexts_lock);
	return 0;
}

void verbena_strict_close(struct verbena_context *context)
{
	struct strict_context *strict = context->strict;

	pthread_mutex_lock(&contexts_lock);
	list_del(&strict->node);
	pthread_mutex_unlock(&contexts_lock);

	if (strict->pid == getpid()) {
		strict_lock(strict);
		finish(strict);
		strict->stopping = true;
		pthread_cond_signal(&strict->stop);
		strict_unlock(strict);
		pthread_join(strict->watcher, NULL);
	}
	strict_free_regions(strict);
	free(strict);
}
