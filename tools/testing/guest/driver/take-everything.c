// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * take-everything: as nobody, creates each kind of object until the device refuses. Prints how
 * many it got and how many are advertised, then "holding", and keeps them until it is killed.
 */
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#define NOBODY		65534
/* The 16 million PDs of a device with no card set would need more memory than a guest has. */
#define MOST		(1 << 20)
#define LISTENERS	4096

static struct rdma_event_channel *channel;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

static int one_pd(int n)
{
	struct ibv_pd *new = ibv_alloc_pd(context);

	pd = pd ?: new;
	return new ? 0 : errno;
}

static int one_cq(int n)
{
	struct ibv_cq *new = ibv_create_cq(context, 1, NULL, NULL, 0);

	cq = cq ?: new;
	return new ? 0 : errno;
}

static int one_qp(int n)
{
	int iwarp = context->device->transport_type == IBV_TRANSPORT_IWARP;
	struct ibv_qp_init_attr attr = {
		.qp_type = iwarp ? IBV_QPT_RC : IBV_QPT_UD, .send_cq = cq, .recv_cq = cq,
	};
	struct ibv_qp *new = ibv_create_qp(pd, &attr);

	qp = qp ?: new;
	return new ? 0 : errno;
}

static int one_srq(int n)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };

	return ibv_create_srq(pd, &attr) ? 0 : errno;
}

/* Regions and windows draw on the same keys. */
static int one_key(int n)
{
	static char byte;

	if (n % 2)
		return ibv_alloc_mw(pd, IBV_MW_TYPE_1) ? 0 : errno;
	return ibv_reg_mr(pd, &byte, 1, 0) ? 0 : errno;
}

static int one_group(int n)
{
	union ibv_gid gid = { .raw = { 0xff, 0x0e, [14] = n >> 8, [15] = n } };

	return ibv_attach_mcast(qp, &gid, 0xc000);
}

static int one_listener(int n)
{
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(10000 + n) };
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(id, (struct sockaddr *)&any) || rdma_listen(id, 1))
		return errno;
	return 0;
}

static void take(const char *name, int (*one)(int n), int advertised)
{
	int count = 0, err = 0;

	while (count < MOST && !(err = one(count)))
		count++;
	printf("%s: %d of %d: %s\n", name, count, advertised, strerror(err));
}

int main(void)
{
	const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_device_attr max;

	setlinebuf(stdout);
	if (setrlimit(RLIMIT_MEMLOCK, &unlimited) || setuid(NOBODY) || !devices || !devices[0])
		return 1;
	context = ibv_open_device(devices[0]);
	channel = rdma_create_event_channel();
	if (!context || !channel || ibv_query_device(context, &max))
		return 1;

	take("PDs", one_pd, max.max_pd);
	take("CQs", one_cq, max.max_cq);
	if (!cq)
		return 1;
	take("QPs", one_qp, max.max_qp);
	take("SRQs", one_srq, max.max_srq);
	take("keys", one_key, max.max_mr);
	if (context->device->transport_type == IBV_TRANSPORT_IWARP)
		take("listeners", one_listener, LISTENERS);
	else
		take("groups", one_group, max.max_mcast_grp);
	puts("holding");
	return pause();
}
