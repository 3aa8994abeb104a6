// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ECN marks, congestion notifications, and the priority that a DSCP chooses. */
#include <netinet/ip.h>
#include <unistd.h>

#include "cabling.h"
#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"

#define BTH_OFFSET	(ETH_HLEN + IPV4_HEADER_LENGTH + UDP_HEADER_LENGTH)

/* In simulated time, which does not depend on the machine. */
static u64 time_of_writes(struct sim *sim, struct end *a, struct end *b)
{
	u64 start = sim->now;

	for (u64 id = 0; id < 64; id++) {
		post(a->qp, .id = id, .op = VERBENA_OP_WRITE, .local = mr_sge(a->mr, 0, 64 << 10),
		     .remote = mr_at(b->mr, 0));
		expect_wc(a->cq, id, SUCCESS);
	}
	return sim->now - start;
}

static void expect_slowdown_and_recovery(struct sim *sim, struct end *a, struct end *b)
{
	u64 unmarked;

	qp_connect(a->qp, b->qp);
	unmarked = time_of_writes(sim, a, b);
	expect_counter(b->guest, ECN_MARKED, 0);

	add_rule(a->guest, "mark");
	assert_true(time_of_writes(sim, a, b) > 5 * unmarked);
	expect_counter(b->guest, ECN_MARKED, 64 * 16);
	assert_true(guest_counter(b->guest, VERBENA_CNT_CNP_SENT) > 0);
	expect_counter(a->guest, CNP_HANDLED, guest_counter(b->guest, VERBENA_CNT_CNP_SENT));
	expect_counter(a->guest, DROP_MALFORMED, 0);

	sim_clear_faults(a->guest);
	sim_run(sim, 20 * NSEC_PER_MSEC);
	assert_true(time_of_writes(sim, a, b) < 2 * unmarked);
}

static void marks_slow_the_sender_down_for_a_while(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	expect_slowdown_and_recovery(*state, &a, &b);
}

static void marks_and_notifications_cross_an_uplink(void **state)
{
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	expect_slowdown_and_recovery(*state, &a, &b);
}

static void marked_traffic_stays_correct(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	add_rule(a.guest, "mark --direction=both");
	expect_mixed_traffic(&a, &b, 4 << 20, 1);
	assert_true(guest_counter(b.guest, VERBENA_CNT_CNP_HANDLED) > 0);
	expect_counter(a.guest, ACK_TIMEOUTS, 0);
}

static void only_the_peer_slows_a_qp_down(void **state)
{
	struct sim *sim = *state;
	int peer = peer_connect(sim, add_uplink(sim, NULL, socket_path(), true));
	u8 frame[FRAME_SIZE], reserved[16] = {};
	struct segment cnp;
	struct route route;
	struct end a, b;

	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	cnp = packet_between(&b, &a, &route);
	cnp.op = SEG_CNP;
	memcpy(route.smac, stranger, ETH_ALEN);

	/* The layout of annex A17.9.3: opcode, BECN, PSN 0, and 16 reserved bytes. */
	assert_int_equal(roce_encode(&cnp, frame), 74);
	assert_int_equal(get_be32(frame + BTH_OFFSET), 0x8100ffff);
	assert_int_equal(get_be32(frame + BTH_OFFSET + 4), 0x40000000 | a.qp->qpn);
	assert_int_equal(get_be32(frame + BTH_OFFSET + 8), 0);
	assert_memory_equal(frame + BTH_OFFSET + BTH_LENGTH, reserved, sizeof(reserved));
	peer_send(sim, peer, frame, 74);
	expect_counter(a.guest, CNP_HANDLED, 1);

	route.sgid[15] ^= 0x80;
	peer_send(sim, peer, frame, roce_encode(&cnp, frame));
	expect_counter(a.guest, CNP_IGNORED, 1);
	expect_counter(a.guest, CNP_HANDLED, 1);
	close(peer);
}

static void the_dscp_map_chooses_the_priority_on_the_wire(void **state)
{
	struct sim *sim = *state;
	int peer = peer_connect(sim, add_uplink(sim, NULL, socket_path(), true));
	struct end a = end_create(sim_guest(sim), VERBENA_QP_UC);
	struct verbena_cmd cmd = {};
	u8 frame[FRAME_SIZE];

	must(!guest_set_gid(a.guest, 2, a.guest->gids[GUEST_GID_IPV4], 7));
	a.qp->attr.av = (struct verbena_av){
		.dgid = { [10] = 0xff, 0xff, 10, 0, 0, 99 }, .dmac = { 2, 0xaa },
		.sgid_index = 2, .sl = 1, .traffic_class = 26 << 2,
	};
	qp_start(a.qp);
	post(a.qp, .op = VERBENA_OP_SEND);
	assert_true(peer_receive(sim, peer, frame));
	assert_int_equal(get_be16(frame + ETH_HLEN), 1 << 13 | 7);
	assert_int_equal(frame[ETH_HLEN + VLAN_TAG_LENGTH + 1], 26 << 2 | IPTOS_ECN_ECT0);

	memset(cmd.body, 0xff, VERBENA_DSCPS);
	cmd.body[26] = 3;
	guest_run(a.guest, VERBENA_CMD_SET_DSCP_MAP, 0, &cmd);
	post(a.qp, .op = VERBENA_OP_SEND);
	assert_true(peer_receive(sim, peer, frame));
	assert_int_equal(get_be16(frame + ETH_HLEN), 3 << 13 | 7);
	close(peer);
}

RUN_TESTS(SIM_TEST(marks_slow_the_sender_down_for_a_while),
	  SIM_TEST(marks_and_notifications_cross_an_uplink),
	  SIM_TEST(marked_traffic_stays_correct),
	  SIM_TEST(only_the_peer_slows_a_qp_down),
	  SIM_TEST(the_dscp_map_chooses_the_priority_on_the_wire))
