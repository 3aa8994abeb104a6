// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * write-and-flush [SERVER [flush]]: an ATOMIC WRITE and, if asked, a FLUSH of each
 * kind; no stock program sends either. The last FLUSH asks for what the memory does
 * not allow, so the server must have understood the fields to refuse that one alone.
 */
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PATTERN		0x0102030405060708ULL
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_FLUSH_GLOBAL)

#define must(condition) do { \
	if (!(condition)) \
		err(1, "%s", #condition); \
} while (0)

struct target {
	uint64_t addr;
	uint32_t rkey;
};

static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 4, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE | IBV_QP_EX_WITH_FLUSH,
	};

	must(!rdma_create_qp_ex(id, &attr));
}

static void serve(struct rdma_cm_id *listener)
{
	static volatile uint64_t memory[512];
	struct rdma_cm_event *event;
	struct target target;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;

	must(!rdma_listen(listener, 1) && !rdma_get_request(listener, &id));
	create_qp(id);
	mr = ibv_reg_mr(id->pd, (void *)memory, sizeof(memory), ACCESS);
	must(mr);
	target = (struct target){ (uintptr_t)memory, mr->rkey };
	must(!rdma_accept(id, &(struct rdma_conn_param){
		.private_data = &target,
		.private_data_len = sizeof(target),
		.responder_resources = 4,
	}));
	must(!rdma_get_cm_event(id->channel, &event));
	must(event->event == RDMA_CM_EVENT_DISCONNECTED);
	must(!memory[0] && memory[1] == PATTERN && !memory[2]);
}

static struct ibv_qp_ex *begin(struct rdma_cm_id *id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(id->qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static enum ibv_wc_status finish(struct ibv_qp_ex *qp)
{
	struct ibv_wc wc;
	int count;

	must(!ibv_wr_complete(qp));
	while (!(count = ibv_poll_cq(qp->qp_base.send_cq, 1, &wc)))
		;
	must(count == 1);
	return wc.status;
}

static enum ibv_wc_status flush(struct rdma_cm_id *id, struct target target, int type, int level)
{
	struct ibv_qp_ex *qp = begin(id);

	ibv_wr_flush(qp, target.rkey, target.addr, 64, type, level);
	return finish(qp);
}

static void send_flushes(struct rdma_cm_id *id, struct target target)
{
	must(flush(id, target, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE) == IBV_WC_SUCCESS);
	must(flush(id, target, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR) == IBV_WC_SUCCESS);
	must(flush(id, target, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE) == IBV_WC_REM_ACCESS_ERR);
}

static void send_requests(struct rdma_cm_id *id, bool flushes)
{
	uint64_t value = PATTERN;
	struct ibv_qp_ex *qp;
	struct target target;

	create_qp(id);
	must(!rdma_connect(id, &(struct rdma_conn_param){
		.initiator_depth = 4, .responder_resources = 4, .retry_count = 7 }));
	memcpy(&target, id->event->param.conn.private_data, sizeof(target));

	qp = begin(id);
	ibv_wr_atomic_write(qp, target.rkey, target.addr + sizeof(value), &value);
	must(finish(qp) == IBV_WC_SUCCESS);
	if (flushes)
		send_flushes(id, target);
	must(!rdma_disconnect(id));
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = {
		.ai_flags = argc > 1 ? 0 : RAI_PASSIVE,
		.ai_port_space = RDMA_PS_TCP,
	}, *address;
	struct rdma_cm_id *id;

	must(!rdma_getaddrinfo(argv[1], "7490", &hints, &address));
	must(!rdma_create_ep(&id, address, NULL, NULL));
	if (argc > 1)
		send_requests(id, argc > 2);
	else
		serve(id);
	return 0;
}
