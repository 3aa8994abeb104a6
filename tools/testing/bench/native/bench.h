/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The native benchmark: simulated guests on a real `verbena serve`, and the host's limits. */
#ifndef VERBENA_BENCH_H
#define VERBENA_BENCH_H

#include "harness/server.h"

/* What watches the sending port. */
enum tap {
	TAP_NONE,
	TAP_REMOVED,			/* there were a rule and a capture */
	TAP_RULE,			/* one that matches nothing */
	TAP_CAPTURE,
};

struct row {
	const char *name;
	const char *unit;
	double (*measure)(const struct row *row);

	enum verbena_op op;
	u32 size;
	enum verbena_qp_type type;	/* RC unless set */
	bool srq;
	u32 chain;			/* requests in one post; 1 unless set */
	u32 count;			/* of active QPs, 1 unless set; or of objects to make */
	u32 idle;			/* QPs beside them */
	bool beside_bulk;		/* another pair of ports streams 1 MiB WRITEs */
	enum tap tap;
	u32 wire_mtu;			/* if set, the path MTU between two adapters */
};

/* How long one measurement takes, in nanoseconds, after a quarter of that to warm up. */
extern u64 sample_time;

/* Calls @step for that long, and returns the sum of its results for each second. */
double per_second(u64 (*step)(void *data), void *data);
/* The same, but returns the median time of a call, in nanoseconds. */
double median_time(u64 (*step)(void *data), void *data);

double measure_memcpy(const struct row *row);
double measure_socket(const struct row *row);
double measure_cache_line(const struct row *row);

double measure_rate(const struct row *row);
double measure_bandwidth(const struct row *row);
double measure_latency(const struct row *row);
double measure_longest_wait(const struct row *row);

double measure_qp_time(const struct row *row);
double measure_qp_memory(const struct row *row);
double measure_mr_time(const struct row *row);
double measure_mr_memory(const struct row *row);

struct server *start_server(unsigned int ports);

#endif
