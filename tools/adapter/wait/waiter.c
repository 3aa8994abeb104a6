// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wait/waiter.h"

#define PAUSE_LENGTH		(3 * NSEC_PER_USEC)
#define NAP_LENGTH		(25 * NSEC_PER_USEC)
/* How long a doorbell, a command or a timer may wait while queues are being polled. */
#define LOOP_INTERVAL		(4 * NSEC_PER_USEC)
#define MAX_CREDIT		32
#define MAX_BACKOFF		1023
/* This many requests at once are a stream, and not one exchange. */
#define BATCH			8
/* Batching outlasts a few empty naps, since asking for doorbells sets the guests ringing again. */
#define BATCHING_IDLE_LIMIT	(4 * BATCHING_NAP)

/*
 * A way gains its reward when it ends in work, and loses its penalty when it does not. The
 * short poll costs about what a sleep does, so it pays if one in three ends in work. The long
 * one has to succeed nearly every time.
 */
static const struct {
	u64 limit;		/* of a poll; 0 for a way that gathers a batch */
	int reward;
	int penalty;
} ways[WAIT_SLEEP] = {
	[WAIT_PAUSE] = { 0, 1, 1 },
	[WAIT_POLL_SHORT] = { 4 * NSEC_PER_USEC, 2, 1 },
	[WAIT_POLL_LONG] = { 200 * NSEC_PER_USEC, 1, 8 },
	[WAIT_NAP] = { 0, 2, 1 },
};

static bool worth_a_try(struct wait_record *record)
{
	if (!record->skip)
		return true;
	record->skip--;
	return false;
}

static void score(struct wait_history *history, enum wait_way way, bool paid)
{
	struct wait_record *record = &history->records[way];

	record->credit = clamp(record->credit + (paid ? ways[way].reward : -ways[way].penalty), 0,
			       MAX_CREDIT);
	if (record->credit == MAX_CREDIT) {
		record->backoff = 0;
	} else if (!record->credit) {
		record->backoff = min_t(u32, 2 * record->backoff + 1, MAX_BACKOFF);
		record->skip = record->backoff;
	}
}

/* What to do after a round without work. */
static enum wait_way choose_way(struct waiter *waiter, u64 now)
{
	if (waiter->gathering)
		score(waiter->gathering, waiter->gathered_by,
		      waiter->requests - waiter->requests_before >= BATCH);
	waiter->gathering = NULL;

	if (waiter->way == WAIT_PAUSE && batching_is_on(&waiter->batching, now, waiter->requests)) {
		if (now - waiter->last_work < BATCHING_IDLE_LIMIT)
			return WAIT_BATCH;
		waiter->way = WAIT_SLEEP;
	}
	for (; waiter->way < WAIT_SLEEP; waiter->way++) {
		if (!waiter->polling && !worth_a_try(&waiter->history->records[waiter->way]))
			continue;
		if (!ways[waiter->way].limit) {
			waiter->gathering = waiter->history;
			waiter->gathered_by = waiter->way;
			waiter->requests_before = waiter->requests;
			return waiter->way++;
		}
		waiter->polling = now - waiter->last_work < ways[waiter->way].limit;
		if (waiter->polling)
			break;
		score(waiter->history, waiter->way, false);
	}
	return waiter->way;
}

static void found_work(struct waiter *waiter, struct wait_history *history, u64 now)
{
	if (waiter->polling)
		score(waiter->history, waiter->way, true);
	waiter->history = history;
	waiter->last_work = now;
	waiter->polling = false;
	waiter->way = WAIT_PAUSE;
}

/* Empty: the timer exists only to wake the event loop. */
static void nap_over(struct timer *timer)
{
}

void waiter_init(struct waiter *waiter, struct loop *loop, round_fn *run_round)
{
	*waiter = (struct waiter){ .loop = loop, .run_round = run_round, .way = WAIT_SLEEP };
	timer_init(&waiter->nap, nap_over);
}

void waiter_forget_histories(struct waiter *waiter)
{
	timer_cancel(waiter->loop, &waiter->nap);
	waiter_init(waiter, waiter->loop, waiter->run_round);
}

bool waiter_run_once(struct waiter *waiter, bool may_block)
{
	struct round round = waiter->run_round(waiter, false);
	struct loop *loop = waiter->loop;
	u64 now = loop_update_clock(loop);
	enum wait_way way = WAIT_POLL_SHORT;
	bool nap, block;

	if (!round.worked && may_block)
		way = choose_way(waiter, now);
	while (way == WAIT_PAUSE && loop_update_clock(loop) - now < PAUSE_LENGTH)
		;
	if (way == WAIT_SLEEP && round.polling)
		round = waiter->run_round(waiter, true);
	if (round.worked)
		found_work(waiter, round.worked, now);

	nap = way == WAIT_NAP || way == WAIT_BATCH;
	if (nap)
		timer_arm(loop, &waiter->nap, way == WAIT_NAP ? NAP_LENGTH : BATCHING_NAP);
	block = nap || (way == WAIT_SLEEP && !round.worked && !round.polling);
	if (block || !may_block || now - waiter->last_loop_run > LOOP_INTERVAL) {
		loop_run_once(loop, block);
		waiter->last_loop_run = loop_now(loop);
	}
	return round.worked;
}
