// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* misbehave crash|hoard|hang|stray: programs that fail, for the lab to explain. */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_SUCH_QP	0x123456
#define RETRY_FOR_EVER	7

static void hoard(void)
{
	for (int i = 0; i < 4096; i++) {
		char *volatile chunk = malloc(1 << 20);

		memset(chunk, 1, 1 << 20);
	}
}

/* An RC QP that is connected to QP @peer of its own port, or to itself if that is 0. */
static struct ibv_qp *connect_qp(uint32_t peer)
{
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	struct ibv_qp *qp = ibv_create_qp(ibv_alloc_pd(context), &(struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC });
	struct ibv_qp_attr attr = {
		.port_num = 1, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer ?: qp->qp_num,
		.timeout = peer ? 10 : 0, .retry_cnt = 1, .rnr_retry = RETRY_FOR_EVER,
		.min_rnr_timer = 26, .ah_attr = { .port_num = 1, .is_global = 1, .grh.hop_limit = 1 },
	};
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};

	ibv_query_gid(context, 1, 0, &attr.ah_attr.grh.dgid);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]))
			errx(2, "cannot move the QP to state %d", attr.qp_state);
	return qp;
}

static __attribute__((noinline)) int send_and_wait(struct ibv_qp *qp)
{
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_wc wc = {};

	if (ibv_post_send(qp, &wr, &bad))
		errx(2, "cannot post");
	for (int i = 0; i < 6000 && !ibv_poll_cq(qp->send_cq, 1, &wc); i++)
		usleep(100000);
	return wc.status == IBV_WC_SUCCESS ? 0 : 1;
}

int main(int argc, char **argv)
{
	const char *how = argc == 2 ? argv[1] : "";

	if (!strcmp(how, "crash"))
		*(volatile char *)argv[argc] = 0;
	if (!strcmp(how, "hoard"))
		hoard();
	if (!strcmp(how, "hang"))
		return send_and_wait(connect_qp(0));
	if (!strcmp(how, "stray"))
		return send_and_wait(connect_qp(NO_SUCH_QP));
	return 2;
}
