/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's counters and its latest failures. Both outlive a reset. */
#ifndef VERBENA_DEVICE_STATS_H
#define VERBENA_DEVICE_STATS_H

#include <time.h>

#include "device/reason.h"

#define STATS_FAILURES		16
#define NO_QPN			0xffffffffU

enum outcome {
	OUTCOME_FAILED,		/* this port's own request */
	OUTCOME_REFUSED,	/* a peer's request, or a command */
	OUTCOME_DROPPED,
};

/* Which of a request's keys a failure is about, if its reason is about a key at all. */
enum key_role {
	KEY_OTHER,		/* one that is being bound, registered or invalidated locally */
	KEY_LOCAL,		/* of a scatter entry */
	KEY_REMOTE,		/* one that a peer presented */
};

struct failure {
	time_t time;
	const char *subject;
	enum outcome outcome;
	enum reason reason;
	enum key_role key;
	u32 qpn;
	u32 repeats;		/* how many times in a row, from 1 */
};

struct stats {
	u64 counters[VERBENA_COUNTERS];
	/* What QPs have accepted; see flow_count_delivery(). */
	u64 delivered_packets;
	u64 delivered_bytes;
	u64 num_failures;
	struct failure failures[STATS_FAILURES];
};

/* Counts a failure and remembers it. Its time and repeats are filled in here. */
void stats_record(struct stats *stats, const struct failure *failure) __cold;
/* The same, where no key is at fault. @subject is static text, such as "WRITE" or "frame". */
void stats_failure(struct stats *stats, const char *subject, enum outcome outcome,
		   enum reason reason, u32 qpn) __cold;
/* @age 0 is the latest. Returns NULL past the oldest one kept. */
const struct failure *stats_recent_failure(const struct stats *stats, unsigned int age);
/* For example "WRITE refused: rkey belongs to another PD". */
void failure_format(const struct failure *failure, char *text, size_t size);

#endif
