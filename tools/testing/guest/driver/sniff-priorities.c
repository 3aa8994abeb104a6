// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sniffs the first device as libpcap does, and prints the type of service and VLAN priority of each
 * tagged RoCE packet until it is killed. It fails if a frame arrives before it has a rule.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLOTS		256
#define SLOT_SIZE	10240

/* Offsets in a tagged IPv4 frame. */
#define TAG_TYPE	12
#define TAG		14
#define TOS		19
#define UDP_PORT	40

static unsigned char frames[SLOTS][SLOT_SIZE];

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "cannot %s", what);
	return object;
}

static void post(struct ibv_qp *qp, const struct ibv_mr *mr, uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)frames[slot], SLOT_SIZE, mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	if (ibv_post_recv(qp, &wr, &bad))
		errx(1, "cannot post a receive");
}

int main(void)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "list devices");
	struct ibv_context *context = need(ibv_open_device(need(devices[0], "find a device")),
					   "open it");
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "make a PD");
	struct ibv_cq *cq = need(ibv_create_cq(context, SLOTS, NULL, NULL, 0), "make a CQ");
	struct ibv_mr *mr = need(ibv_reg_mr(pd, frames, sizeof(frames), IBV_ACCESS_LOCAL_WRITE),
				 "register memory");
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, SLOTS, 1, 1 },
		.qp_type = IBV_QPT_RAW_PACKET,
	};
	struct ibv_flow_attr rule = {
		.type = IBV_FLOW_ATTR_SNIFFER, .size = sizeof(rule), .port = 1,
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = need(ibv_create_qp(pd, &init), "make a QP");
	struct ibv_wc wc;

	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT))
		errx(1, "cannot go to INIT");
	attr.qp_state = IBV_QPS_RTR;
	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE))
		errx(1, "cannot go to RTR");
	for (int i = 0; i < SLOTS; i++)
		post(qp, mr, i);

	/* NOLINTNEXTLINE(cert-env33-c) */
	if (system("ping -c 1 -W 30 node$((1 - NODE)) >/dev/null") || ibv_poll_cq(cq, 1, &wc))
		errx(1, "the ping failed, or a frame came before any rule");
	need(ibv_create_flow(qp, &rule), "add a sniffer rule");
	setlinebuf(stdout);
	puts("ready");

	for (int waits = 0; waits < 30000;) {
		const unsigned char *frame;

		if (!ibv_poll_cq(cq, 1, &wc)) {
			usleep(10000);
			waits++;
			continue;
		}
		if (wc.status)
			errx(1, "%s", ibv_wc_status_str(wc.status));
		frame = frames[wc.wr_id];
		if (!memcmp(frame + TAG_TYPE, "\x81\x00", 2) &&
		    !memcmp(frame + UDP_PORT, "\x12\xb7", 2))
			printf("tos %d priority %d\n", frame[TOS] & ~3, frame[TAG] >> 5);
		post(qp, mr, wc.wr_id);
	}
	return 1;
}
