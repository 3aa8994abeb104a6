// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What perftest cannot measure, or takes too long to set up under emulation.
 *
 *   verbs-bench ROW SAMPLES [SERVER]
 *
 * The rows that write need a server, which is the same command without SERVER.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define PORT		"18700"
#define MAX_SGE		16
#define SAMPLE_SECONDS	0.3

/* What each sample of a first touch writes. */
#define FRESH_BYTES	(64L << 20)

enum paging {
	PINNED,
	RESIDENT,		/* both sides are on-demand, and their pages are there */
	UNTOUCHED,		/* the target is on-demand, and each of its pages is written once */
};

static const struct row {
	const char *name;
	size_t size;		/* of a registration, or of each entry of a WRITE */
	int entries;		/* 0 for a registration */
	int offset;		/* of the source; the target's is three times that */
	int depth;
	bool extended;		/* posts with ibv_wr_*() */
	enum paging paging;
} rows[] = {
	{ "write-post-64", 64, 1, 0, 128 },
	{ "write-wr-64", 64, 1, 0, 128, true },
	{ "write-wr-64k", 65536, 1, 0, 32, true },
	{ "write-256m", 256 << 20, 1, 0, 2 },
	{ "write-unaligned", 65531, 1, 13, 32 },
	{ "write-16-entries", 1021, MAX_SGE, 7, 32 },
	{ "write-pinned", 1 << 20, 1, 0, 16 },
	{ "write-resident", 1 << 20, 1, 0, 16, false, RESIDENT },
	{ "write-resident-64", 64, 1, 0, 128, false, RESIDENT },
	{ "write-first-touch", 1 << 20, 1, 0, 4, false, UNTOUCHED },
	{ "register-1t", 1L << 40, 0, 0, 0, false, UNTOUCHED },
	{ "register-4k", 4096, 0, 0, 0 },
	{ "register-1g", 1 << 30, 0, 0, 0 },
};

struct target {
	uint64_t addr;
	uint32_t rkey;
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *allocate(size_t size, enum paging paging)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS |
			    (paging == UNTOUCHED ? MAP_NORESERVE : MAP_POPULATE), -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size,
				      enum paging paging)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, size,
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
				       (paging == PINNED ? 0 : IBV_ACCESS_ON_DEMAND));

	if (!mr)
		err(1, "ibv_reg_mr");
	return mr;
}

/* In microseconds, deregistration included. */
static void time_registration(const struct row *row, long samples)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_pd *pd = devices && devices[0] ? ibv_alloc_pd(devices[0]) : NULL;
	void *memory = allocate(row->size, row->paging);

	if (!pd)
		err(1, "no device");
	while (samples--) {
		double start = now(), count = 0;

		for (; now() - start < SAMPLE_SECONDS; count++)
			ibv_dereg_mr(register_memory(pd, memory, row->size, row->paging));
		printf("result %s %f\n", row->name, (now() - start) / count * 1e6);
	}
}

static struct rdma_cm_id *create_endpoint(const char *server)
{
	struct rdma_addrinfo *address, hints = {
		.ai_flags = server ? 0 : RAI_PASSIVE,
		.ai_port_space = RDMA_PS_TCP,
	};
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(server ?: "0.0.0.0", PORT, &hints, &address) ||
	    rdma_create_ep(&id, address, NULL, NULL))
		err(1, "cannot make an endpoint");
	return id;
}

static void create_qp(const struct row *row, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr_ex attr = {
		.cap = { .max_send_wr = row->depth, .max_recv_wr = 1, .max_send_sge = row->entries,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = row->extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	if (rdma_create_qp_ex(id, &attr))
		err(1, "rdma_create_qp_ex");
}

/* With gaps between the entries, and room for the offset. */
static struct ibv_mr *create_buffer(const struct row *row, struct rdma_cm_id *id)
{
	size_t size = (row->size + 64) * row->entries;
	enum paging paging = row->paging == RESIDENT ? RESIDENT : PINNED;

	return register_memory(id->pd, allocate(size, paging), size, paging);
}

static void serve(const struct row *row, long samples)
{
	size_t fresh = (samples + 1) * FRESH_BYTES;
	struct rdma_cm_id *listener = create_endpoint(NULL), *id;
	struct rdma_cm_event *event;
	struct target target;
	struct ibv_mr *mr;

	if (rdma_listen(listener, 1) || rdma_get_request(listener, &id))
		err(1, "cannot listen");
	create_qp(row, id);
	if (row->paging == UNTOUCHED)
		mr = register_memory(id->pd, allocate(fresh, UNTOUCHED), fresh, UNTOUCHED);
	else
		mr = create_buffer(row, id);
	target = (struct target){ (uintptr_t)mr->addr, mr->rkey };
	/* A page fault here costs the client an RNR retry. */
	if (rdma_accept(id, &(struct rdma_conn_param){ &target, sizeof(target),
						       .rnr_retry_count = 7 }))
		err(1, "rdma_accept");
	/* The next one is the client's leaving. */
	rdma_get_cm_event(id->channel, &event);
}

static int post_extended(struct ibv_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(extended);
	ibv_wr_rdma_write(extended, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	ibv_wr_set_sge(extended, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	return ibv_wr_complete(extended);
}

/* In GB/s. It moves @wr on, to memory that is still untouched. */
static double write_fresh_pages(const struct row *row, struct rdma_cm_id *id,
				struct ibv_send_wr *wr)
{
	long count = FRESH_BYTES / (long)row->size, posted = 0;
	struct ibv_send_wr *bad;
	double start = now();
	struct ibv_wc wc;

	for (long done = 0; done < count; done++) {
		for (; posted < count && posted - done < row->depth; posted++) {
			if (ibv_post_send(id->qp, wr, &bad))
				errx(1, "cannot post");
			wr->wr.rdma.remote_addr += row->size;
		}
		/* Sleeping leaves the CPU to a peer whose device runs in the guest. */
		if (rdma_get_send_comp(id, &wc) != 1 || wc.status)
			errx(1, "a WRITE failed");
	}
	return FRESH_BYTES / (now() - start) / 1e9;
}

/* In GB/s. */
static double write_for_a_while(const struct row *row, struct rdma_cm_id *id,
				struct ibv_send_wr *wr)
{
	double start = now(), done = 0;
	struct ibv_send_wr *bad;
	struct ibv_wc wc[32];
	int under_way = 0;

	do {
		int count = ibv_poll_cq(id->send_cq, 32, wc);

		if (count < 0 || (count && wc[count - 1].status))
			errx(1, "a WRITE failed");
		done += count;
		under_way -= count;
		if (under_way < row->depth && now() - start < SAMPLE_SECONDS)
			for (; under_way < row->depth; under_way++)
				if (row->extended ? post_extended(id->qp, wr) :
						    ibv_post_send(id->qp, wr, &bad))
					errx(1, "cannot post");
	} while (under_way);
	return done * (double)row->size * row->entries / (now() - start) / 1e9;
}

static void time_writes(const struct row *row, long samples, const char *server)
{
	typeof(write_for_a_while) *sample = row->paging == UNTOUCHED ? write_fresh_pages :
								       write_for_a_while;
	struct rdma_cm_id *id = create_endpoint(server);
	struct ibv_sge sges[MAX_SGE];
	struct ibv_send_wr wr = {
		.sg_list = sges,
		.num_sge = row->entries,
		.opcode = IBV_WR_RDMA_WRITE,
	};
	struct target target;
	struct ibv_mr *mr;

	create_qp(row, id);
	mr = create_buffer(row, id);
	if (rdma_connect(id, NULL))
		err(1, "rdma_connect");
	memcpy(&target, id->event->param.conn.private_data, sizeof(target));
	wr.wr.rdma.remote_addr = target.addr + 3L * row->offset;
	wr.wr.rdma.rkey = target.rkey;
	for (int i = 0; i < row->entries; i++)
		sges[i] = (struct ibv_sge){
			(uintptr_t)mr->addr + row->offset + i * (row->size + 32),
			row->size,
			mr->lkey,
		};

	sample(row, id, &wr);
	while (samples--)
		printf("result %s %f\n", row->name, sample(row, id, &wr));
	rdma_disconnect(id);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc >= 3 && i < sizeof(rows) / sizeof(rows[0]); i++) {
		if (strcmp(argv[1], rows[i].name) != 0)
			continue;
		if (!rows[i].entries)
			time_registration(&rows[i], strtol(argv[2], NULL, 10));
		else if (argc > 3)
			time_writes(&rows[i], strtol(argv[2], NULL, 10), argv[3]);
		else
			serve(&rows[i], strtol(argv[2], NULL, 10));
		return 0;
	}
	errx(2, "usage: verbs-bench ROW SAMPLES [SERVER]");
}
