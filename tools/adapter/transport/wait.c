// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/wait.h"

#define MAX_CREDIT		32
#define MAX_BACKOFF		1023
/* More requests than any one exchange is made of. */
#define BATCH			8
/* Asking for doorbells after one empty nap would set the guests ringing again. */
#define BATCHING_PATIENCE	(4 * BATCHING_NAP)

/*
 * The short poll costs about what a sleep does, so it pays if one in three ends in
 * work. The long one has to nearly every time.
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

enum wait_way waiter_choose(struct waiter *waiter, u64 now)
{
	if (waiter->gathering)
		score(waiter->gathering, waiter->gathered_by,
		      waiter->requests - waiter->requests_before >= BATCH);
	waiter->gathering = NULL;

	if (waiter->way == WAIT_PAUSE && batching_is_on(&waiter->batching, now, waiter->requests)) {
		if (now - waiter->last_work < BATCHING_PATIENCE)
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

void waiter_found_work(struct waiter *waiter, struct wait_history *history, u64 now)
{
	if (waiter->polling)
		score(waiter->history, waiter->way, true);
	waiter->history = history;
	waiter->last_work = now;
	waiter->polling = false;
	waiter->way = WAIT_PAUSE;
}
