// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "bench.h"

#define KIB		1024U
#define MIB		(1024 * KIB)
#define MAX_SAMPLES	(1U << 20)
#define BATCH_TIME	(2 * NSEC_PER_USEC)

#define RATE(name, ...)		{ name, "M/s", measure_rate, .size = 64, __VA_ARGS__ }
#define LATENCY(name, ...)	{ name, "ns", measure_latency, __VA_ARGS__ }
#define BANDWIDTH(name, ...)	{ name, "GB/s", measure_bandwidth, __VA_ARGS__ }

static const struct row rows[] = {
	{ "memcpy-64k", "GB/s", measure_memcpy, .size = 64 * KIB },
	{ "memcpy-1m", "GB/s", measure_memcpy, .size = MIB },
	{ "memcpy-256m", "GB/s", measure_memcpy, .size = 256 * MIB },
	{ "socket-1m", "GB/s", measure_socket, .size = MIB },
	{ "cache-line", "ns", measure_cache_line },

	RATE("send-rate", .op = VERBENA_OP_SEND),
	RATE("send-rate-chained", .op = VERBENA_OP_SEND, .chain = 16),
	RATE("send-rate-srq", .op = VERBENA_OP_SEND, .srq = true),
	RATE("send-rate-uc", .op = VERBENA_OP_SEND, .type = VERBENA_QP_UC),
	RATE("send-rate-ud", .op = VERBENA_OP_SEND, .type = VERBENA_QP_UD),
	RATE("send-rate-xrc", .op = VERBENA_OP_SEND, .type = VERBENA_QP_XRC_INI),
	RATE("read-rate", .op = VERBENA_OP_READ),
	RATE("write-rate", .op = VERBENA_OP_WRITE),
	RATE("write-rate-chained", .op = VERBENA_OP_WRITE, .chain = 16),
	RATE("write-rate-1024-qps", .op = VERBENA_OP_WRITE, .count = 1024),
	RATE("write-rate-16384-idle", .op = VERBENA_OP_WRITE, .idle = 16384),

	RATE("send-rate-untapped", .op = VERBENA_OP_SEND, .tap = TAP_REMOVED),
	RATE("send-rate-rule", .op = VERBENA_OP_SEND, .tap = TAP_RULE),
	RATE("send-rate-capture", .op = VERBENA_OP_SEND, .tap = TAP_CAPTURE),
	BANDWIDTH("write-64k-untapped", .op = VERBENA_OP_WRITE, .size = 64 * KIB,
		  .tap = TAP_REMOVED),
	BANDWIDTH("write-64k-rule", .op = VERBENA_OP_WRITE, .size = 64 * KIB, .tap = TAP_RULE),
	BANDWIDTH("write-64k-capture", .op = VERBENA_OP_WRITE, .size = 64 * KIB,
		  .tap = TAP_CAPTURE),

	LATENCY("write-lat", .op = VERBENA_OP_WRITE, .size = 64),
	LATENCY("read-lat", .op = VERBENA_OP_READ, .size = 64),
	LATENCY("read-lat-beside-bulk", .op = VERBENA_OP_READ, .size = 64, .beside_bulk = true),
	LATENCY("fetch-add-lat", .op = VERBENA_OP_FETCH_ADD, .size = 8),
	LATENCY("cmp-swap-lat", .op = VERBENA_OP_CMP_SWAP, .size = 8),
	LATENCY("atomic-write-lat", .op = VERBENA_OP_ATOMIC_WRITE, .size = 8),
	LATENCY("flush-lat", .op = VERBENA_OP_FLUSH, .size = 64),
	LATENCY("bind-lat", .op = VERBENA_OP_BIND_MW1, .size = 64),

	{ "wait-beside-8g", "us", measure_longest_wait, .op = VERBENA_OP_READ, .size = 64 },

	BANDWIDTH("write-64k", .op = VERBENA_OP_WRITE, .size = 64 * KIB),
	BANDWIDTH("write-1m", .op = VERBENA_OP_WRITE, .size = MIB),
	BANDWIDTH("read-1m", .op = VERBENA_OP_READ, .size = MIB),
	BANDWIDTH("send-64k", .op = VERBENA_OP_SEND, .size = 64 * KIB),
	BANDWIDTH("send-1m", .op = VERBENA_OP_SEND, .size = MIB),
	BANDWIDTH("write-256m", .op = VERBENA_OP_WRITE, .size = 256 * MIB),

	BANDWIDTH("wire-write-4096", .op = VERBENA_OP_WRITE, .size = MIB, .wire_mtu = 4096),
	BANDWIDTH("wire-write-1024", .op = VERBENA_OP_WRITE, .size = MIB, .wire_mtu = 1024),
	BANDWIDTH("wire-read-1024", .op = VERBENA_OP_READ, .size = MIB, .wire_mtu = 1024),
	BANDWIDTH("wire-send-odd", .op = VERBENA_OP_SEND, .size = 49999, .wire_mtu = 1024),

	{ "qp-time-2000", "ns", measure_qp_time, .count = 2000 },
	{ "qp-time-20000", "ns", measure_qp_time, .count = 20000 },
	{ "qp-memory-2000", "B", measure_qp_memory, .count = 2000 },
	{ "qp-memory-20000", "B", measure_qp_memory, .count = 20000 },
	{ "mr-time-4000", "ns", measure_mr_time, .count = 4000 },
	{ "mr-time-40000", "ns", measure_mr_time, .count = 40000 },
	{ "mr-memory-4000", "B", measure_mr_memory, .count = 4000 },
	{ "mr-memory-40000", "B", measure_mr_memory, .count = 40000 },
};

u64 sample_time = 200 * NSEC_PER_MSEC;

void harness_abort(const char *file, int line, const char *why)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, why);
	exit(1);
}

struct server *start_server(unsigned int ports)
{
	return server_start(ports, NULL, (const char *const []){ "--quiet", NULL });
}

static double rate_over(u64 duration, u64 (*step)(void *data), void *data)
{
	u64 start = clock_now(), sum = 0, elapsed;

	do {
		sum += step(data);
		elapsed = clock_now() - start;
	} while (elapsed < duration || (!sum && elapsed < HARNESS_TIMEOUT));
	must(sum);
	return (double)sum * NSEC_PER_SEC / (double)elapsed;
}

double per_second(u64 (*step)(void *data), void *data)
{
	rate_over(sample_time / 4, step, data);
	return rate_over(sample_time, step, data);
}

static int compare_times(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

/* Calls that take little longer than reading the clock are timed a few at once. */
double median_time(u64 (*step)(void *data), void *data)
{
	u64 batch = 1 + (u64)(rate_over(sample_time / 4, step, data) * BATCH_TIME / NSEC_PER_SEC);
	u64 *times = must_alloc(MAX_SAMPLES * sizeof(*times));
	u64 now = clock_now(), end = now + sample_time, median;
	size_t count = 0;

	while (now < end && count < MAX_SAMPLES) {
		u64 before = now;

		for (u64 i = 0; i < batch; i++)
			step(data);
		now = clock_now();
		times[count++] = now - before;
	}
	qsort(times, count, sizeof(*times), compare_times);
	median = times[count / 2];
	free(times);
	return (double)median / (double)batch;
}

static __noreturn void usage(void)
{
	fprintf(stderr, "usage: verbena-bench [-t MILLISECONDS] PATTERN...\nrows:");
	for_each_in(row, rows)
		fprintf(stderr, " %s", row->name);
	fprintf(stderr, "\n");
	exit(2);
}

int main(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "t:")) != -1) {
		if (option != 't')
			usage();
		sample_time = strtoull(optarg, NULL, 10) * NSEC_PER_MSEC;
	}
	if (optind == argc || !sample_time)
		usage();

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = optind; i < argc; i++) {
		bool found = false;

		for_each_in(row, rows) {
			if (fnmatch(argv[i], row->name, 0))
				continue;
			printf("%s %.2f %s\n", row->name, row->measure(row), row->unit);
			found = true;
		}
		if (!found)
			usage();
	}
	return 0;
}
