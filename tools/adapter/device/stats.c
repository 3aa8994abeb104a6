// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>

#include "device/stats.h"

static bool is_repeat(const struct failure *a, const struct failure *b)
{
	return a->subject == b->subject && a->outcome == b->outcome && a->reason == b->reason &&
	       a->key == b->key && a->qpn == b->qpn;
}

__attribute__((noinline)) void stats_record(struct stats *stats, const struct failure *failure)
{
	struct failure *latest = &stats->failures[(stats->num_failures - 1) % STATS_FAILURES];

	stats->counters[reason_info(failure->reason).counter]++;
	/* Repeats share one entry, so that they do not push the first cause out of the list. */
	if (!is_repeat(latest, failure)) {
		latest = &stats->failures[stats->num_failures++ % STATS_FAILURES];
		*latest = *failure;
	}
	latest->time = time(NULL);
	latest->repeats++;
}

void stats_failure(struct stats *stats, const char *subject, enum outcome outcome,
		   enum reason reason, u32 qpn)
{
	stats_record(stats, &(struct failure){
		.subject = subject,
		.outcome = outcome,
		.reason = reason,
		.qpn = qpn,
	});
}

const struct failure *stats_recent_failure(const struct stats *stats, unsigned int age)
{
	if (age >= STATS_FAILURES || age >= stats->num_failures)
		return NULL;
	return &stats->failures[(stats->num_failures - 1 - age) % STATS_FAILURES];
}

/* Turns the "key" with which a reason's meaning begins into "lkey" or "rkey". */
static const char *key_prefix(const struct failure *failure)
{
	static const char *const prefixes[] = {
		[KEY_OTHER] = "",
		[KEY_LOCAL] = "l",
		[KEY_REMOTE] = "r",
	};

	return reason_is_about_key(failure->reason) ? prefixes[failure->key] : "";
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
