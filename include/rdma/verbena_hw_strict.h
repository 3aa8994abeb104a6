/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The part of the device ABI that only a port in strict mode has. Such a port shows
 * VERBENA_FEATURE_STRICT. It acts as the worst card that the verbs rules allow, and keeps
 * the reports of the rules that programs break.
 */
#ifndef RDMA_VERBENA_HW_STRICT_H
#define RDMA_VERBENA_HW_STRICT_H

#include <rdma/verbena_hw.h>

/* Add only at the end. */
enum verbena_rule {
	VERBENA_RULE_NONE,
	VERBENA_RULE_SEND_BUFFER_CHANGED,
	VERBENA_RULE_UNFENCED_READ,
	VERBENA_RULE_OVERLAPPING_RECEIVES,
	VERBENA_RULE_MR_IN_USE,
	VERBENA_RULE_STALE_MR,
	VERBENA_RULE_BUFFER_FREED,
	VERBENA_RULE_NOTHING_SIGNALED,
	VERBENA_RULE_CQ_TOO_SMALL,
	VERBENA_RULE_UNACKED_EVENTS,
	VERBENA_RULE_LOST_WAKEUP,
	VERBENA_RULE_MTU_MISMATCH,
	VERBENA_RULE_PSN_MISMATCH,
	VERBENA_RULE_READ_DEPTH_MISMATCH,
	VERBENA_RULE_QP_NOT_READY,
	VERBENA_RULE_NO_RECEIVE,
	VERBENA_RULES,
};

/* A place in a program. Text ends with a zero byte, and is empty if it is not known. */
struct verbena_site {
	__le32 line;			/* 0 if @file is a binary and an offset in it */
	char function[52];
	char file[96];
};

static_assert(sizeof(struct verbena_site) == 152);

enum verbena_report_flags {
	/* One of these two: @index names a request, as it would in a completion. */
	VERBENA_REPORT_SEND		= 0x01,
	VERBENA_REPORT_RECEIVE		= 0x02,
	VERBENA_REPORT_WR_ID		= 0x04,	/* @wr_id is valid */
	/* These two are in the adapter's answer. */
	VERBENA_REPORT_REPEAT		= 0x10,	/* this process has had the same report before */
	VERBENA_REPORT_SUPPRESSED	= 0x20,
};

#define VERBENA_REPORT_NO_QPN		0xffffffffU

/*
 * The body of VERBENA_CMD_REPORT and VERBENA_CMD_FETCH_REPORT.
 *
 * The guest reports what it finds with a @serial of 0. When the adapter finds something on
 * a process's QP, it knows neither wr_id nor source line. It records the report all the same,
 * and changes @reports in the send queue's control block. The guest then fetches reports for
 * that @qpn until @serial is 0, and sends each one back with the missing parts filled in.
 */
struct verbena_report {
	__le32 serial;
	__u8 rule;
	__u8 flags;
	__u8 reserved[2];
	__le32 qpn;
	__le32 index;
	__le64 wr_id;
	struct verbena_owner owner;
	struct verbena_site posted;	/* where the request was posted */
	struct verbena_site call;	/* the call that broke the rule */
	char detail[144];
};

static_assert(sizeof(struct verbena_report) == VERBENA_CMD_BODY);

/*
 * In verbena_send_wqe.strict. With a span of N, which is not 0, the entry's @length holds the
 * sum of its data at the time of posting. That covers the first and the last 1 << N bytes of
 * each scatter entry, or all of an entry that is no longer than both together.
 */
#define VERBENA_STRICT_SPAN_MASK	0x1f
#define VERBENA_STRICT_MAX_SPAN		22
/* The adapter's timer does not start this request: only @released in the control block does. */
#define VERBENA_STRICT_UNTIL_RELEASED	0x80

/* How many polls of an empty CQ show that a program is waiting. */
static inline __u32 verbena_strict_polls(__u32 seed)
{
	return 2 + seed % 2;
}

/* Fletcher's sum over 64-bit words, which is cheap under emulation too. It starts as zeros. */
struct verbena_sum {
	__u64 words;
	__u64 running;
};

/* A range may be added in parts, if each but the last is a multiple of 8 bytes long. */
static inline void verbena_sum_add(struct verbena_sum *sum, const void *data, __u32 length)
{
	__u64 words = sum->words, running = sum->running, word;
	const __u8 *next = data;

	for (; length >= sizeof(word); length -= sizeof(word), next += sizeof(word)) {
		__builtin_memcpy(&word, next, sizeof(word));
		words += word;
		running += words;
	}
	for (word = 0; length; length--)
		word = word << 8 | *next++;
	sum->words = words + word;
	sum->running = word ? running + sum->words : running;
}

static inline __u32 verbena_sum_fold(const struct verbena_sum *sum)
{
	__u64 mixed = (sum->words ^ sum->words >> 32) * 0x9e3779b97f4a7c15ULL + sum->running;

	return (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9ULL >> 32;
}

/* What a destination holds, over and over, until its data is due. It is no valid pointer. */
#define VERBENA_POISON			0xdeadbea1deadbea1ULL

#endif /* RDMA_VERBENA_HW_STRICT_H */
