// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * verbs_unwind DEVICE [refused]
 *
 * Runs each create verb with the kernel's Nth allocation failing, for every N. With
 * "refused", the adapter is failing every second command instead. Either way a verb
 * must fail with ENOMEM or succeed, and leave no memory pinned.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Of small pages, so that its tree has two levels. */
#define REGION		(4 << 20)
#define MAX_ALLOCATIONS	1000

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static void *region;

/* Each makes an object and destroys it. Returns false, with errno, if it was not made. */
static bool try_pd(void)
{
	struct ibv_pd *made = ibv_alloc_pd(context);

	return made && !ibv_dealloc_pd(made);
}

static bool try_cq(void)
{
	struct ibv_cq *made = ibv_create_cq(context, 1024, NULL, NULL, 0);

	return made && !ibv_destroy_cq(made);
}

static bool try_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 256, 256, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *made = ibv_create_qp(pd, &init);

	return made && !ibv_destroy_qp(made);
}

static bool try_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 256, .max_sge = 1 } };
	struct ibv_srq *made = ibv_create_srq(pd, &init);

	return made && !ibv_destroy_srq(made);
}

static bool try_mr(void)
{
	struct ibv_mr *made = ibv_reg_mr(pd, region, REGION, IBV_ACCESS_LOCAL_WRITE);

	return made && !ibv_dereg_mr(made);
}

static bool try_mw(void)
{
	struct ibv_mw *made = ibv_alloc_mw(pd, IBV_MW_TYPE_2);

	return made && !ibv_dealloc_mw(made);
}

static bool try_dm(void)
{
	struct ibv_alloc_dm_attr attr = { .length = 16384 };
	struct ibv_dm *made = ibv_alloc_dm(context, &attr);

	return made && !ibv_free_dm(made);
}

static const struct verb {
	const char *name;
	bool (*try)(void);
	bool allocates;
	bool commands;
} verbs[] = {
	{ "PD", try_pd, false, false },
	{ "CQ", try_cq, true, true },
	{ "QP", try_qp, true, true },
	{ "SRQ", try_srq, true, true },
	{ "MR", try_mr, true, true },
	{ "MW", try_mw, false, true },
	{ "DM", try_dm, true, false },
};

static long pinned_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = -1;

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmPin:", strlen("VmPin:")))
			kib = strtol(line + strlen("VmPin:"), NULL, 10);
	if (kib < 0)
		errx(1, "cannot read VmPin");
	fclose(status);
	return kib;
}

/* Returns 1 if the verb failed. */
static int attempt(const struct verb *verb)
{
	if (verb->try())
		return 0;
	if (errno != ENOMEM)
		err(1, "%s", verb->name);
	return 1;
}

/* Sets the countdown, and returns what was left of the last one. */
static long count_down(int fd, int nth)
{
	char text[32] = "";

	if (pread(fd, text, sizeof(text) - 1, 0) < 0 || dprintf(fd, "%d", nth) < 0)
		err(1, "fail-nth");
	return strtol(text, NULL, 10);
}

static int fail_each_allocation(const struct verb *verb)
{
	int fd = open("/proc/self/fail-nth", O_RDWR), failures = 0;

	if (fd < 0)
		err(1, "fail-nth");

	for (int nth = 1; nth < MAX_ALLOCATIONS; nth++) {
		count_down(fd, nth);
		failures += attempt(verb);
		if (count_down(fd, 0))
			break;
	}
	close(fd);
	return failures;
}

static void open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (int i = 0; devices && devices[i] && !context; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			context = ibv_open_device(devices[i]);
	if (!context)
		errx(1, "cannot open %s", name);
	ibv_free_device_list(devices);

	pd = ibv_alloc_pd(context);
	for (int i = 0; i < 2 && !cq; i++)
		cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	region = mmap(NULL, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!pd || !cq || region == MAP_FAILED || madvise(region, REGION, MADV_NOHUGEPAGE))
		err(1, "set-up");
	memset(region, 0, REGION);
}

int main(int argc, char **argv)
{
	bool refused = argc > 2;
	long pinned;

	if (argc < 2)
		errx(2, "usage: verbs_unwind DEVICE [refused]");

	open_device(argv[1]);
	pinned = pinned_kib();

	for (const struct verb *verb = verbs; verb < verbs + sizeof(verbs) / sizeof(*verb); verb++) {
		int failures = refused ? attempt(verb) + attempt(verb) : fail_each_allocation(verb);

		printf("%s: %d failures\n", verb->name, failures);
		if (!failures && (refused ? verb->commands : verb->allocates))
			errx(1, "%s never failed", verb->name);
		if (pinned_kib() != pinned)
			errx(1, "%s left memory pinned", verb->name);
	}
	return 0;
}
