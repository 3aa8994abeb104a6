/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A strict port's reports, from the provider and from the adapter. They outlive a reset. */
#ifndef VERBENA_DEVICE_REPORT_H
#define VERBENA_DEVICE_REPORT_H

#include <rdma/verbena_hw_strict.h>
#include <time.h>

#include "device/qp.h"

#define MAX_REPORTS		64

enum report_state {
	REPORT_COMPLETE,
	REPORT_UNFETCHED,	/* the process has yet to add the wr_id and source line */
	REPORT_FETCHED,
};

struct report {
	struct verbena_report body;
	enum report_state state;
	time_t time;
	u64 count;		/* with its repeats */
};

struct reports {
	u32 count;
	u32 last_serial;
	u64 unlisted;		/* those that came when @list was full */
	u64 suppressed;
	struct report list[MAX_REPORTS];
};

/* The request that a report is about. */
struct culprit {
	u8 queue;		/* VERBENA_REPORT_SEND, VERBENA_REPORT_RECEIVE, or 0 for none */
	u32 index;
};

/* Reports what the adapter has found on a strict port's QP, once for each QP and rule. */
void report_finding(struct qp *qp, enum verbena_rule rule, struct culprit culprit,
		    const char *format, ...) __printf(4, 5) __cold;
/* Returns the report as lines of text, for the caller to free, or NULL without memory. */
char *report_text(const struct verbena_report *report);
void reports_clear(struct reports *reports);

/* Makes a guest's text safe to print: it ends within @size, and has no control characters. */
void clean_guest_text(char *text, size_t size);

enum verbena_cmd_status report_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status report_fetch_cmd(struct device *dev, struct verbena_cmd *cmd);

#endif
