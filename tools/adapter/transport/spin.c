// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/spin.h"

#define MAX_CREDIT		32
#define MAX_BACKOFF		1023

/*
 * The short wait costs about what a sleep does, so it pays if one in three ends in
 * work. The long one has to nearly every time.
 */
static const struct {
	u64 limit;
	int reward;
	int penalty;
} waits[SPIN_LENGTHS] = {
	[SPIN_SHORT] = { 4 * NSEC_PER_USEC, 2, 1 },
	[SPIN_LONG] = { 200 * NSEC_PER_USEC, 1, 8 },
};

static bool worth_a_try(struct spin_record *record)
{
	if (!record->skip)
		return true;
	record->skip--;
	return false;
}

static void record_miss(struct spin_record *record, int penalty)
{
	record->credit = max(record->credit - penalty, 0);
	if (record->credit)
		return;
	record->backoff = min_t(u32, 2 * record->backoff + 1, MAX_BACKOFF);
	record->skip = record->backoff;
}

bool spin_continue(struct spin *spin, u64 idle)
{
	for (; spin->stage < SPIN_LENGTHS; spin->stage++) {
		struct spin_record *record = &spin->records[spin->stage];

		if (!spin->waiting && !worth_a_try(record))
			continue;
		spin->waiting = idle < waits[spin->stage].limit;
		if (spin->waiting)
			return true;
		record_miss(record, waits[spin->stage].penalty);
	}
	return false;
}

void spin_found_work(struct spin *spin)
{
	if (spin->waiting) {
		struct spin_record *record = &spin->records[spin->stage];

		record->credit = min(record->credit + waits[spin->stage].reward, MAX_CREDIT);
		if (record->credit == MAX_CREDIT)
			record->backoff = 0;
	}
	spin->waiting = false;
	spin->stage = 0;
}
