// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <string.h>

#include "device/stats.h"

#define COUNTER_TEXT(id, name, meaning) { name, meaning },

static const struct {
	const char *name;
	const char *meaning;
} counter_texts[] = {
	VERBENA_COUNTER_LIST(COUNTER_TEXT)
};

const char *counter_name(enum verbena_counter counter)
{
	return counter_texts[counter].name;
}

const char *counter_meaning(enum verbena_counter counter)
{
	return counter_texts[counter].meaning;
}

void stats_failure(struct stats *stats, const char *subject, enum outcome outcome,
		   enum verbena_counter reason, u32 qpn)
{
	struct failure *failure = &stats->failures[(stats->num_failures - 1) % STATS_FAILURES];

	stats->counters[reason]++;
	/* A run of one failure takes one place, so that it does not push out its cause. */
	if (failure->subject != subject || failure->outcome != outcome ||
	    failure->reason != reason || failure->qpn != qpn) {
		failure = &stats->failures[stats->num_failures++ % STATS_FAILURES];
		*failure = (struct failure){
			.subject = subject,
			.outcome = outcome,
			.reason = reason,
			.qpn = qpn,
		};
	}
	failure->time = time(NULL);
	failure->repeats++;
}

const struct failure *stats_recent_failure(const struct stats *stats, unsigned int age)
{
	if (age >= STATS_FAILURES || age >= stats->num_failures)
		return NULL;
	return &stats->failures[(stats->num_failures - 1 - age) % STATS_FAILURES];
}

/* A peer's request is refused for its rkey; other keys are local ones. */
static const char *key_prefix(const struct failure *failure)
{
	if (strncmp(counter_meaning(failure->reason), "key ", 4) != 0)
		return "";
	return failure->outcome == OUTCOME_FAILED ? "l" : "r";
}

void failure_format(const struct failure *failure, char *text, size_t size)
{
	static const char *const outcomes[] = {
		[OUTCOME_FAILED] = "failed",
		[OUTCOME_REFUSED] = "refused",
		[OUTCOME_DROPPED] = "dropped",
	};

	snprintf(text, size, "%s %s: %s%s", failure->subject, outcomes[failure->outcome],
		 key_prefix(failure), counter_meaning(failure->reason));
}
