// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What one more QP or MR costs the engine: its CPU time, and its private memory. */
#include <stdio.h>
#include <time.h>

#include "bench.h"

struct cost {
	double time;
	double memory;
};

static pid_t engine_pid(struct server *server)
{
	static const char key[] = "\"engine_pid\":";
	char status[16384];
	const char *value;

	must(!server_ctl(server, status, "status", "--json"));
	value = strstr(status, key);
	must(value);
	return (pid_t)strtol(value + strlen(key), NULL, 10);
}

static struct cost engine_usage(pid_t pid)
{
	static const char key[] = "RssAnon:";
	struct cost usage = {};
	struct timespec time;
	char line[256];
	clockid_t clock;
	FILE *file;

	must(!clock_getcpuclockid(pid, &clock) && !clock_gettime(clock, &time));
	usage.time = (double)time.tv_sec * 1e9 + (double)time.tv_nsec;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	file = fopen(line, "r");
	must(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			usage.memory = 1024 * strtod(line + strlen(key), NULL);
	fclose(file);
	return usage;
}

static void make_qp(struct guest_cq *cq)
{
	struct qp_spec spec = { .send_cq = cq, .depth = 1 };
	struct guest_qp *qp = guest_create_qp(cq->guest, VERBENA_QP_RC, &spec);

	qp_aim(qp, qp);
	qp_start(qp);
}

static void make_mr(struct guest_cq *cq)
{
	guest_register(cq->guest, GUEST_PAGE);
}

static struct cost cost_of_each(u32 count, void (*make)(struct guest_cq *cq))
{
	struct server *server = start_server(1);
	struct guest_cq *cq = guest_create_cq(server_boot(server, 0), NULL);
	pid_t pid = engine_pid(server);
	struct cost before = engine_usage(pid), after;

	for (u32 i = 0; i < count; i++)
		make(cq);
	after = engine_usage(pid);
	server_stop(server);
	return (struct cost){ (after.time - before.time) / count,
			      (after.memory - before.memory) / count };
}

double measure_qp_time(const struct row *row)
{
	return cost_of_each(row->count, make_qp).time;
}

double measure_qp_memory(const struct row *row)
{
	return cost_of_each(row->count, make_qp).memory;
}

double measure_mr_time(const struct row *row)
{
	return cost_of_each(row->count, make_mr).time;
}

double measure_mr_memory(const struct row *row)
{
	return cost_of_each(row->count, make_mr).memory;
}
