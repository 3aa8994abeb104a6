// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD, GSI and raw QPs, and multicast. */
#include "harness/test.h"

static const u8 group[16] = { 0xff, 0x0e, [15] = 0x42 };

static void header_of_ipv4(void **state)
{
	struct verbena_cqe cqe;
	struct end a, b;
	const u8 *ip;

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	mr_fill(a.mr, 0, 64, 1);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 200));
	post(a.qp, .op = VERBENA_OP_SEND_IMM, .local = mr_sge(a.mr, 0, 64), .imm = htobe32(9));
	cqe = expect_wc(b.cq, 1, SUCCESS);
	assert_int_equal(le32toh(cqe.byte_len), 104);
	assert_int_equal(le32toh(cqe.src_qpn), a.qp->qpn);
	assert_int_equal(cqe.flags, VERBENA_CQE_GRH | VERBENA_CQE_IPV4 | VERBENA_CQE_IMM);
	assert_int_equal(be32toh(cqe.imm), 9);
	assert_memory_equal(cqe.smac, a.guest->device.mac, 6);
	assert_memory_equal(b.mr->data + GRH_LENGTH, a.mr->data, 64);

	ip = b.mr->data + GRH_LENGTH - IPV4_HEADER_LENGTH;
	assert_int_equal(ip[0], 0x45);
	assert_int_equal(internet_checksum(ip, IPV4_HEADER_LENGTH, 0), 0);
	assert_memory_equal(ip + 12, a.guest->gids[GUEST_GID_IPV4] + 12, 4);
	assert_memory_equal(ip + 16, b.guest->gids[GUEST_GID_IPV4] + 12, 4);
}

static void header_of_ipv6(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_UD, &a, &b);
	a.qp->attr.av.sgid_index = GUEST_GID_IPV6;
	qp_connect(a.qp, b.qp);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 104));
	send_bytes(&a, 64);
	assert_int_equal(expect_wc(b.cq, 1, SUCCESS).flags, VERBENA_CQE_GRH);
	assert_int_equal(b.mr->data[0] >> 4, 6);
	assert_memory_equal(b.mr->data + 8, a.guest->gids[GUEST_GID_IPV6], 16);
	assert_memory_equal(b.mr->data + 24, b.guest->gids[GUEST_GID_IPV6], 16);
}

static void one_mtu_at_most(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	expect_traffic(&a, &b, 0);
	expect_traffic(&a, &b, 4096);
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 4097));
	expect_wc(a.cq, 0, LOC_LEN_ERR);
}

static void drops_are_silent_and_counted(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	send_bytes(&a, 8);
	expect_counter(b.guest, DROP_NO_RECEIVE, 1);

	post_recv(b.qp, 1, mr_sge(b.mr, 0, 100));
	post(a.qp, .op = VERBENA_OP_SEND, .qkey = GUEST_QKEY + 1);
	post(a.qp, .op = VERBENA_OP_SEND, .av = &a.qp->attr.av, .qpn = b.qp->qpn + 1);
	expect_wc(a.cq, 0, SUCCESS);
	expect_wc(a.cq, 0, SUCCESS);
	expect_no_wc(b.cq);
	expect_counter(b.guest, DROP_QKEY, 1);
	expect_counter(b.guest, DROP_NO_QP, 1);

	send_bytes(&a, 8);
	expect_wc(b.cq, 1, SUCCESS);
}

static void controlled_qkey_means_the_qps_own(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_UD, &a, &b);
	b.qp->attr.qkey = htole32(0x80010000);
	qp_connect(a.qp, b.qp);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 100));
	post(a.qp, .op = VERBENA_OP_SEND, .qkey = 0x80010000);
	expect_no_wc(b.cq);

	post_recv(a.qp, 2, mr_sge(a.mr, 0, 100));
	expect_wc(a.cq, 0, SUCCESS);
	b.qp->attr.qkey = htole32(GUEST_QKEY);
	assert_int_equal(qp_try_modify(b.qp, VERBENA_QPS_RTS, VERBENA_ATTR_QKEY), 0);
	post(b.qp, .op = VERBENA_OP_SEND, .qkey = 0x80000000);
	expect_wc(a.cq, 2, SUCCESS);
}

static void gsi_has_number_one(void **state)
{
	struct end a, b;
	int status;

	ends_create(*state, VERBENA_QP_GSI, &a, &b);
	assert_int_equal(a.qp->qpn, VERBENA_QPN_GSI);
	assert_null(guest_try_create_qp(a.guest, VERBENA_QP_GSI, &a.qp->spec, &status));
	assert_null(guest_try_create_qp(a.guest, VERBENA_QP_SMI, &a.qp->spec, &status));
	a.qp->attr.qkey = htole32(0x80010000);
	b.qp->attr.qkey = htole32(0x80010000);
	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 256);
}

static int membership(struct end *end, enum verbena_cmd_op op)
{
	struct verbena_cmd cmd = {};

	memcpy(cmd.mcast.gid, group, sizeof(group));
	return guest_try(end->guest, op, end->qp->qpn, &cmd);
}

static void multicast_reaches_members_only(void **state)
{
	struct verbena_av av = { .dmac = { 0x33, 0x33, [5] = 0x42 }, .sgid_index = GUEST_GID_IPV6 };
	struct guest *near = sim_guest(*state), *far = sim_guest(*state);
	struct end ends[4];

	memcpy(av.dgid, group, sizeof(group));
	for (unsigned int i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i] = end_create(i < 2 ? near : far, VERBENA_QP_UD);
		qp_start(ends[i].qp);
		post_recv(ends[i].qp, 1, mr_sge(ends[i].mr, 0, 100));
		post_recv(ends[i].qp, 2, mr_sge(ends[i].mr, 0, 100));
		if (i)
			assert_int_equal(membership(&ends[i], VERBENA_CMD_ATTACH_MCAST), 0);
	}
	/* Attaching twice is attaching once. */
	assert_int_equal(membership(&ends[2], VERBENA_CMD_ATTACH_MCAST), 0);
	post(ends[0].qp, .op = VERBENA_OP_SEND, .av = &av, .qpn = VERBENA_QPN_MULTICAST);
	for (unsigned int i = 0; i < ARRAY_SIZE(ends); i++) {
		expect_wc(ends[i].cq, !!i, SUCCESS);
		expect_no_wc(ends[i].cq);
	}

	assert_int_equal(membership(&ends[2], VERBENA_CMD_DETACH_MCAST), 0);
	assert_int_not_equal(membership(&ends[2], VERBENA_CMD_DETACH_MCAST), 0);
	post(ends[0].qp, .op = VERBENA_OP_SEND, .av = &av, .qpn = VERBENA_QPN_MULTICAST);
	expect_wc(ends[3].cq, 2, SUCCESS);
	expect_no_wc(ends[2].cq);
}

static void raw_qps_carry_frames(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RAW, &a, &b);
	qp_start(a.qp);
	qp_start(b.qp);
	mr_fill(a.mr, 0, 10000, 1);
	memcpy(a.mr->data, b.guest->device.mac, 6);
	memcpy(a.mr->data + 6, a.guest->device.mac, 6);
	memcpy(a.mr->data + 12, "\x88\xb5", 2);

	post_recv(b.qp, 1, mr_sge(b.mr, 0, 10000));
	send_bytes(&a, GUEST_ETH_MTU + 14);
	assert_int_equal(le32toh(expect_wc(b.cq, 1, SUCCESS).byte_len), GUEST_ETH_MTU + 14);
	assert_memory_equal(b.mr->data, a.mr->data, GUEST_ETH_MTU + 14);

	/* With the receiver's own address as the source. */
	post_recv(b.qp, 2, mr_sge(b.mr, 0, 10000));
	memcpy(a.mr->data + 6, b.guest->device.mac, 6);
	send_bytes(&a, 60);
	expect_no_wc(b.cq);
	expect_counter(a.guest, DROP_SPOOFED, 1);
}

RUN_TESTS(SIM_TEST(header_of_ipv4),
	  SIM_TEST(header_of_ipv6),
	  SIM_TEST(one_mtu_at_most),
	  SIM_TEST(drops_are_silent_and_counted),
	  SIM_TEST(controlled_qkey_means_the_qps_own),
	  SIM_TEST(gsi_has_number_one),
	  SIM_TEST(multicast_reaches_members_only),
	  SIM_TEST(raw_qps_carry_frames))
