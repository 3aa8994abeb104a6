// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>

#include "device/stats.h"

void stats_failure(struct stats *stats, const char *subject, enum outcome outcome,
		   enum reason reason, u32 qpn)
{
	struct failure *failure = &stats->failures[(stats->num_failures - 1) % STATS_FAILURES];

	stats->counters[reason_info(reason).counter]++;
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
	if (!reason_is_about_key(failure->reason))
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
		 key_prefix(failure), reason_info(failure->reason).meaning);
}
