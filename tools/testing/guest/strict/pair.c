// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "pair.h"

struct ibv_send_wr *bad_send;
struct ibv_recv_wr *bad_recv;

void must_at(bool holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
	exit(2);
}

static struct ibv_context *open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	const char *name = getenv("RDMA_DEV");
	struct ibv_context *context = NULL;

	for (int i = 0; devices && name && devices[i]; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			context = ibv_open_device(devices[i]);
	must(context);
	ibv_free_device_list(devices);
	return context;
}

static void make_end(struct end *end, struct ibv_pd *pd, int depth)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { depth, depth, 1, 1, 20 } };
	const char *gid_index = getenv("RDMA_GID_INDEX");
	struct ibv_port_attr port;

	end->pd = pd;
	end->channel = ibv_create_comp_channel(pd->context);
	end->cq = ibv_create_cq(pd->context, CQ_DEPTH, NULL, end->channel, 0);
	init.send_cq = end->cq;
	init.recv_cq = end->cq;
	end->qp = ibv_create_qp(pd, &init);
	end->buffer = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	end->mr = ibv_reg_mr(pd, end->buffer, BUFFER_SIZE, ALL_ACCESS);
	must(end->qp && end->mr && gid_index && !ibv_query_port(pd->context, 1, &port));

	end->attr = (struct ibv_qp_attr){
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.path_mtu = IBV_MTU_1024,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 20,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .is_global = 1, .port_num = 1, .dlid = port.lid, .grh.hop_limit = 1,
			     .grh.sgid_index = strtol(gid_index ?: "", NULL, 10) },
	};
	must(!ibv_query_gid(pd->context, 1, end->attr.ah_attr.grh.sgid_index,
			    &end->attr.ah_attr.grh.dgid));
	must(!ibv_modify_qp(end->qp, &end->attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
}

void make_pair(struct end *a, struct end *b, int depth)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_device());

	must(pd);
	make_end(a, pd, depth);
	make_end(b, pd, depth);
}

void connect_end(struct end *end, const struct end *peer)
{
	end->attr.dest_qp_num = peer->qp->qp_num;
	end->attr.qp_state = IBV_QPS_RTR;
	must(!ibv_modify_qp(end->qp, &end->attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	end->attr.qp_state = IBV_QPS_RTS;
	must(!ibv_modify_qp(end->qp, &end->attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

void connect_pair(struct end *a, struct end *b)
{
	connect_end(a, b);
	connect_end(b, a);
}

static struct ibv_sge *sge_of(struct end *end, size_t offset, uint32_t length)
{
	static struct ibv_sge sge;

	sge = (struct ibv_sge){ (uintptr_t)end->buffer + offset, length, end->mr->lkey };
	return &sge;
}

struct ibv_send_wr *send_wr(struct end *end, uint64_t wr_id, size_t offset, uint32_t length)
{
	static struct ibv_send_wr wr;

	wr = (struct ibv_send_wr){
		.wr_id = wr_id,
		.sg_list = sge_of(end, offset, length),
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};
	return &wr;
}

struct ibv_send_wr *write_wr(struct end *end, struct end *peer, uint64_t wr_id, uint32_t length)
{
	struct ibv_send_wr *wr = send_wr(end, wr_id, 0, length);

	wr->opcode = IBV_WR_RDMA_WRITE;
	wr->wr.rdma.remote_addr = (uintptr_t)peer->buffer;
	wr->wr.rdma.rkey = peer->mr->rkey;
	return wr;
}

struct ibv_send_wr *read_wr(struct end *end, struct end *peer, uint64_t wr_id, uint32_t length)
{
	struct ibv_send_wr *wr = write_wr(end, peer, wr_id, length);

	wr->opcode = IBV_WR_RDMA_READ;
	return wr;
}

struct ibv_recv_wr *recv_wr(struct end *end, uint64_t wr_id, size_t offset, uint32_t length)
{
	static struct ibv_recv_wr wr;

	wr = (struct ibv_recv_wr){ wr_id, NULL, sge_of(end, offset, length), 1 };
	return &wr;
}

struct ibv_wc wait_for(struct end *end)
{
	time_t deadline = time(NULL) + 60;
	struct ibv_wc wc;

	while (!ibv_poll_cq(end->cq, 1, &wc))
		must(time(NULL) < deadline);
	return wc;
}
