/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How long to poll for more work before sleeping.
 *
 * With a core to spare, polling saves a doorbell and a wake-up, which cost many
 * times what a message does. Without one it keeps the very guest that it waits for
 * off the CPU. Only trying tells which holds, so each length of wait is kept while
 * it ends in work, and is tried ever more rarely once it does not.
 */
#ifndef VERBENA_TRANSPORT_SPIN_H
#define VERBENA_TRANSPORT_SPIN_H

#include "base/util.h"

enum spin_length {
	SPIN_SHORT,
	SPIN_LONG,
	SPIN_LENGTHS,
};

struct spin {
	struct spin_record {
		int credit;
		u32 skip;	/* chances to let pass before the next try */
		u32 backoff;
	} records[SPIN_LENGTHS];
	/* The wait that is under way, and those before it that found nothing. */
	unsigned int stage;
	bool waiting;
};

/* Whether to go on polling, after @idle nanoseconds without work. */
bool spin_continue(struct spin *spin, u64 idle);
/* Work has come, by polling or otherwise. */
void spin_found_work(struct spin *spin);

#endif
