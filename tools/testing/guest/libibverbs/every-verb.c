// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * every-verb: call each operation of the provider once, and print the libibverbs that was used.
 * An operation in the wrong slot of that library's table, or a structure of the wrong layout,
 * makes a call fail or crash. The program needs no more than glibc 2.34 and rdma-core 39.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <infiniband/verbs.h>

#define MAKE(call)	({ typeof(call) made_ = call; if (!made_) err(1, "%s", #call); made_; })
#define EXPECT(truth)	do { if (!(truth)) errx(1, "not true: %s", #truth); } while (0)
#define DO(call)	EXPECT((call) == 0)
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_MW_BIND)

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_ah_attr address = { .is_global = 1, .port_num = 1, .grh.hop_limit = 64 };
static char buffer[3][64];

static void use_device(void)
{
	struct ibv_values_ex clock = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_device_attr_ex device;
	int (*query_speed)(struct ibv_context *context, uint32_t port, uint64_t *speed);
	struct ibv_port_attr port;
	uint64_t speed;

	DO(ibv_query_device_ex(context, NULL, &device));
	EXPECT(device.orig_attr.max_qp > 0 && device.hca_core_clock);
	DO(ibv_query_port(context, 1, &port));
	EXPECT(port.state == IBV_PORT_ACTIVE);
	/* It counts in 100 Mb/s. A kernel that lacks the verb answers EPROTONOSUPPORT. */
	query_speed = dlsym(RTLD_DEFAULT, "ibv_query_port_speed");
	if (query_speed && query_speed(context, 1, &speed) != EPROTONOSUPPORT)
		EXPECT(!query_speed(context, 1, &speed) && speed == 1000);
	DO(ibv_query_rt_values_ex(context, &clock));
	EXPECT(clock.raw_clock.tv_nsec > 0);
	DO(ibv_query_gid(context, 1, 0, &address.grh.dgid));
	DO(ibv_destroy_ah(MAKE(ibv_create_ah(pd, &address))));
}

static void use_domains(void)
{
	struct ibv_td *td = MAKE(ibv_alloc_td(context, &(struct ibv_td_init_attr){}));
	struct ibv_parent_domain_init_attr parent = { .pd = pd, .td = td };

	DO(ibv_dealloc_pd(MAKE(ibv_alloc_parent_domain(context, &parent))));
	DO(ibv_dealloc_td(td));
}

static void use_memory(void)
{
	struct ibv_dm *dm = MAKE(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	struct ibv_mr *mr = MAKE(ibv_reg_mr(pd, buffer, sizeof(buffer), 0));
	struct ibv_context *other = MAKE(ibv_import_device(dup(context->cmd_fd)));
	struct ibv_pd *other_pd = MAKE(ibv_import_pd(other, pd->handle));
	struct ibv_mr *other_mr = MAKE(ibv_import_mr(other_pd, mr->handle));

	EXPECT(other_mr->lkey == mr->lkey);
	ibv_unimport_dm(MAKE(ibv_import_dm(other, dm->handle)));
	ibv_unimport_mr(other_mr);
	ibv_unimport_pd(other_pd);
	DO(ibv_close_device(other));

	DO(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS));
	DO(ibv_dereg_mr(mr));
	EXPECT(!ibv_reg_dmabuf_mr(pd, 0, 4096, 0, -1, 0) && errno == EBADF);
	DO(ibv_dereg_mr(MAKE(ibv_reg_dm_mr(pd, dm, 0, 64, IBV_ACCESS_ZERO_BASED))));
	DO(ibv_free_dm(dm));
}

static void use_xrc(struct ibv_cq *cq)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1, .oflags = O_CREAT,
	};
	struct ibv_xrcd *xrcd = MAKE(ibv_open_xrcd(context, &domain));
	struct ibv_srq_init_attr_ex srq_attr = {
		.attr = { .max_wr = 4, .max_sge = 1 }, .comp_mask = IBV_SRQ_INIT_ATTR_TM - 1,
		.srq_type = IBV_SRQT_XRC, .pd = pd, .xrcd = xrcd, .cq = cq,
	};
	struct ibv_qp_init_attr_ex qp_attr = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd,
	};
	struct ibv_srq *srq = MAKE(ibv_create_srq_ex(context, &srq_attr));
	struct ibv_qp *qp = MAKE(ibv_create_qp_ex(context, &qp_attr));
	struct ibv_qp_open_attr open_attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qp->qp_num, .xrcd = xrcd, .qp_type = IBV_QPT_XRC_RECV,
	};
	uint32_t number;

	DO(ibv_get_srq_num(srq, &number));
	DO(ibv_destroy_qp(MAKE(ibv_open_qp(context, &open_attr))));
	DO(ibv_destroy_qp(qp));
	DO(ibv_destroy_srq(srq));
	DO(ibv_close_xrcd(xrcd));
}

static void use_datagrams(struct ibv_cq *cq)
{
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct ibv_srq *srq = MAKE(ibv_create_srq(pd, &shared));
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .srq = srq, .cap = { 4 }, .qp_type = IBV_QPT_UD,
	};
	union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_qp *qp = MAKE(ibv_create_qp(pd, &attr));
	struct ibv_recv_wr recv = {}, *bad;

	EXPECT(!ibv_qp_to_qp_ex(qp));
	DO(ibv_post_srq_recv(srq, &recv, &bad));
	DO(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT));
	DO(ibv_query_srq(srq, &shared.attr));
	EXPECT(shared.attr.srq_limit == 1);
	DO(ibv_attach_mcast(qp, &group, 0));
	DO(ibv_detach_mcast(qp, &group, 0));
	DO(ibv_destroy_qp(qp));
	DO(ibv_destroy_srq(srq));
}

static void use_steering(struct ibv_cq *cq)
{
	struct ibv_wq_init_attr wq_attr = { .max_wr = 4, .max_sge = 1, .pd = pd, .cq = cq };
	struct ibv_wq_attr ready = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = IBV_WQS_RDY };
	struct ibv_wq *wq = MAKE(ibv_create_wq(context, &wq_attr));
	struct ibv_rwq_ind_table_init_attr table = { .ind_tbl = &wq };
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1 }, .qp_type = IBV_QPT_RAW_PACKET,
	};
	struct ibv_flow_attr rule = { .type = IBV_FLOW_ATTR_SNIFFER, .size = sizeof(rule), .port = 1 };
	struct ibv_qp *qp = MAKE(ibv_create_qp(pd, &attr));

	DO(ibv_destroy_flow(MAKE(ibv_create_flow(qp, &rule))));
	DO(ibv_destroy_qp(qp));
	DO(ibv_modify_wq(wq, &ready));
	DO(ibv_destroy_rwq_ind_table(MAKE(ibv_create_rwq_ind_table(context, &table))));
	DO(ibv_destroy_wq(wq));
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_1024, .dest_qp_num = qp->qp_num, .ah_attr = address,
		.timeout = 20, .retry_cnt = 7, .rnr_retry = 7,
	};

	DO(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			 IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	DO(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	DO(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			 IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
	DO(ibv_query_qp(qp, &attr, IBV_QP_DEST_QPN, &(struct ibv_qp_init_attr){}));
	EXPECT(attr.dest_qp_num == qp->qp_num);
}

static void await(struct ibv_cq *cq, int count)
{
	struct ibv_wc wc;

	while (count) {
		if (ibv_poll_cq(cq, 1, &wc) == 1) {
			EXPECT(wc.status == IBV_WC_SUCCESS);
			count--;
		}
	}
}

/* Copies the first buffer to the second with a SEND, and to the third with a WRITE. */
static void move_data(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1 }, .qp_type = IBV_QPT_RC,
		.sq_sig_all = 1, .pd = pd, .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
	};
	struct ibv_mr *mr = MAKE(ibv_reg_mr(pd, buffer, sizeof(buffer), ACCESS));
	struct ibv_mw *mw = MAKE(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	struct ibv_qp *qp = MAKE(ibv_create_qp_ex(context, &attr));
	struct ibv_qp_ex *builder = MAKE(ibv_qp_to_qp_ex(qp));
	struct ibv_sge from = { (uintptr_t)buffer[0], 64, mr->lkey };
	struct ibv_sge to = { (uintptr_t)buffer[1], 64, mr->lkey };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .sg_list = &from, .num_sge = 1 }, *bad;
	struct ibv_recv_wr recv = { .sg_list = &to, .num_sge = 1 }, *bad_recv;
	struct ibv_mw_bind bind = {
		.bind_info = { mr, (uintptr_t)buffer[2], 64, IBV_ACCESS_REMOTE_WRITE },
	};

	memset(buffer[0], 'v', 64);
	connect_to_itself(qp);
	DO(ibv_post_recv(qp, &recv, &bad_recv));
	DO(ibv_post_send(qp, &send, &bad));
	DO(ibv_bind_mw(qp, mw, &bind));
	await(cq, 3);
	ibv_wr_start(builder);
	ibv_wr_rdma_write(builder, mw->rkey, (uintptr_t)buffer[2]);
	ibv_wr_set_sge_list(builder, 1, &from);
	DO(ibv_wr_complete(builder));
	await(cq, 1);
	EXPECT(!memcmp(buffer[0], buffer[1], 64) && !memcmp(buffer[0], buffer[2], 64));

	DO(ibv_destroy_qp(qp));
	DO(ibv_dealloc_mw(mw));
	DO(ibv_dereg_mr(mr));
}

int main(void)
{
	struct ibv_modify_cq_attr moderation = { .attr_mask = IBV_CQ_ATTR_MODERATE };
	struct ibv_device **list = MAKE(ibv_get_device_list(NULL));
	struct ibv_cq_init_attr_ex extended = { .cqe = 16 };
	struct ibv_cq *cq;
	Dl_info library;

	if (!*list)
		errx(1, "no device");
	context = MAKE(ibv_open_device(*list));
	pd = MAKE(ibv_alloc_pd(context));
	use_device();
	use_domains();
	use_memory();

	DO(ibv_destroy_cq(ibv_cq_ex_to_cq(MAKE(ibv_create_cq_ex(context, &extended)))));
	cq = MAKE(ibv_create_cq(context, 16, NULL, NULL, 0));
	DO(ibv_resize_cq(cq, 100));
	DO(ibv_modify_cq(cq, &moderation));
	DO(ibv_req_notify_cq(cq, 1));
	use_xrc(cq);
	use_datagrams(cq);
	/* Raw QPs need a capability. */
	if (!geteuid())
		use_steering(cq);
	move_data(cq);
	DO(ibv_destroy_cq(cq));
	DO(ibv_dealloc_pd(pd));
	DO(ibv_close_device(context));

	dladdr(dlsym(RTLD_DEFAULT, "ibv_cmd_alloc_pd"), &library);
	printf("every verb works with %s\n", realpath(library.dli_fname, NULL));
	return 0;
}
