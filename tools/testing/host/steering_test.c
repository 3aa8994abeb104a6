// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Flow rules, sniffers and receive-side scaling. */
#include <netinet/in.h>

#include "cabling.h"
#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"
#include "fabric/ethernet/steering.h"

/* TCP from 66.9.149.187:2794 to 161.142.100.80:1766, the first of the usual RSS examples. */
static const u8 tcp_packet[40] = {
	0x45, 0, 0, 40, [8] = 64, IPPROTO_TCP, [12] = 66, 9, 149, 187, 161, 142, 100, 80,
	2794 >> 8, 2794 & 0xff, 1766 >> 8, 1766 & 0xff,
};

static const struct verbena_rss example_rss = {
	.key = { 0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
		 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
		 0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa },
	.hashed = 0xff,
};

static size_t make_tcp_frame(u8 *frame, const u8 *to, const u8 *from)
{
	make_frame(frame, to, from);
	put_be16(frame + ETH_HLEN - 2, ETH_P_IP);
	memcpy(frame + ETH_HLEN, tcp_packet, sizeof(tcp_packet));
	return ETH_HLEN + sizeof(tcp_packet);
}

static void send_tcp(struct end *from, const u8 *to)
{
	transmit(from, make_tcp_frame(from->mr->data + SEND_OFFSET, to, mac(from)));
}

static struct end steered(struct guest *guest)
{
	return raw_end(guest, (struct qp_spec){ .flags = VERBENA_QP_STEERED });
}

static int try_flow(struct end *to, struct verbena_cmd_flow flow, u32 *id)
{
	struct verbena_cmd cmd = {};
	int status;

	if (!flow.to.log_size)
		flow.to.qpns[0] = htole32(to->qp->qpn);
	memcpy(cmd.body, &flow, sizeof(flow));
	status = guest_try(to->guest, VERBENA_CMD_CREATE_FLOW, 0, &cmd);
	*id = le32toh(cmd.id);
	return status;
}

#define add_flow(end, kind, ...) ({ \
	u32 new_id; \
	\
	assert_int_equal(try_flow(end, (struct verbena_cmd_flow){ \
		.type = VERBENA_FLOW_##kind, __VA_ARGS__ }, &new_id), VERBENA_CMD_OK); \
	new_id; \
})

#define TO_PORT(port) \
	.value = { .dst_port = htobe16(port), .layers = VERBENA_FLOW_TCP }, \
	.mask = { .dst_port = 0xffff, .layers = VERBENA_FLOW_TCP }

/* The sender, the receiver's netdev, and two of its steered QPs. */
static void set_up(struct sim *sim, struct end *e)
{
	e[0] = netdev(sim_guest(sim));
	e[1] = netdev(sim_guest(sim));
	e[2] = steered(e[1].guest);
	e[3] = steered(e[1].guest);
}

static void a_rule_takes_what_it_matches_from_the_netdev(void **state)
{
	struct end e[4];
	u32 flow;

	set_up(*state, e);
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 1, 0, 0);

	flow = add_flow(&e[2], NORMAL, TO_PORT(1766));
	add_flow(&e[3], NORMAL, TO_PORT(1767));
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 0, 1, 0);

	guest_run(e[1].guest, VERBENA_CMD_DESTROY_FLOW, flow, NULL);
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 1, 0, 0);
}

static void priorities_decide_unless_a_rule_does_not_trap(void **state)
{
	struct end e[4];
	u32 flow;

	set_up(*state, e);
	add_flow(&e[2], NORMAL, .priority = htole16(2));
	flow = add_flow(&e[3], NORMAL, .priority = htole16(1));
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 0, 0, 1);

	guest_run(e[1].guest, VERBENA_CMD_DESTROY_FLOW, flow, NULL);
	for (int i = 0; i < 2; i++)
		add_flow(&e[3], NORMAL, .flags = VERBENA_FLOW_DONT_TRAP);
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 0, 1, 1);
}

static void a_default_rule_gets_what_no_other_takes(void **state)
{
	struct end e[4];

	set_up(*state, e);
	add_flow(&e[2], NORMAL, TO_PORT(1766));
	add_flow(&e[3], DEFAULT);
	send_tcp(&e[0], stranger);
	expect_frames(e, 0, 0, 1, 0);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 0, 0, 1);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), 60);
	expect_frames(e, 0, 1, 0, 1);
}

static void a_sniffer_sees_both_directions_and_roce(void **state)
{
	struct roce_frame roce;
	struct end e[4], a, b;

	set_up(*state, e);
	a = end_create(e[0].guest, VERBENA_QP_RC);
	b = end_create(e[1].guest, VERBENA_QP_RC);
	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 64);

	add_flow(&e[2], SNIFFER);
	expect_traffic(&a, &b, 5000);
	expect_frames(e, 0, 0, 3, 0);
	assert_true(roce_recognize(&roce, e[2].mr->data, FRAME_SIZE));
	send_tcp(&e[0], mac(&e[1]));
	send_tcp(&e[1], mac(&e[0]));
	expect_frames(e, 1, 1, 2, 0);

	guest_probe(e[1].guest);
	assert_false(port_of(e[1].guest)->tapped);
}

static void a_process_hears_the_multicast_of_others_but_not_its_own(void **state)
{
	struct end e[4];

	set_up(*state, e);
	add_flow(&e[2], NORMAL);
	send_tcp(&e[1], broadcast);
	expect_frames(e, 1, 0, 1, 0);
	send_tcp(&e[3], broadcast);
	expect_frames(e, 1, 0, 0, 0);
}

static void the_hash_is_toeplitz_and_chooses_the_queue(void **state)
{
	struct verbena_rss rss = example_rss;
	struct verbena_flow_fields fields;
	u8 frame[FRAME_SIZE];
	struct end e[4];

	frame_classify(frame, make_tcp_frame(frame, stranger, stranger), &fields);
	assert_int_equal(rss_hash(&rss, &fields), 0x51ccc178);
	rss.hashed = VERBENA_HASH_SRC_IPV4 | VERBENA_HASH_DST_IPV4;
	assert_int_equal(rss_hash(&rss, &fields), 0x323e8fc2);

	set_up(*state, e);
	rss.log_size = 2;
	for (int i = 0; i < 4; i++)
		rss.qpns[i] = htole32(e[i == 0x323e8fc2 % 4 ? 3 : 2].qp->qpn);
	add_flow(&e[2], NORMAL, .to = rss);
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 0, 0, 1);
}

static void rules_are_checked_limited_and_may_outlive_their_qp(void **state)
{
	struct verbena_cmd_flow flow = { .type = VERBENA_FLOW_NORMAL };
	struct end e[4];
	u32 id;

	set_up(*state, e);
	assert_int_equal(try_flow(&e[1], flow, &id), VERBENA_CMD_INVALID);
	assert_int_equal(try_flow(&e[2], (struct verbena_cmd_flow){ .to.log_size = 7 }, &id),
			 VERBENA_CMD_INVALID);
	for (int i = 0; i < VERBENA_MAX_FLOWS; i++)
		add_flow(&e[2], NORMAL);
	assert_int_equal(try_flow(&e[2], flow, &id), VERBENA_CMD_NO_RESOURCES);
	guest_destroy_qp(e[2].qp);
	send_tcp(&e[0], mac(&e[1]));
	expect_frames(e, 0, 0);
}

/* Each frame is in an allocation of its own length, so ASan sees a read past its end. */
static void any_frame_can_be_classified(void **state)
{
	static const u8 likely_bytes[] = { 0, 0, 6, 17, 0x45, 0x4f, 0x60, 8 };
	static const u16 types[] = { ETH_P_IP, ETH_P_IPV6, ETH_P_8021Q };
	struct verbena_flow_fields fields;
	unsigned int with_ports = 0;
	u64 seed = 1;

	for (int round = 0; round < 100000; round++) {
		size_t length = ETH_HLEN + random_below(&seed, 80);
		u8 *frame = must_alloc(length);

		for (size_t i = 0; i < length; i++)
			frame[i] = likely_bytes[random_below(&seed, sizeof(likely_bytes))];
		put_be16(frame + ETH_HLEN - 2, types[round % ARRAY_SIZE(types)]);
		frame_classify(frame, length, &fields);
		rss_hash(&example_rss, &fields);
		if (fields.layers & (VERBENA_FLOW_TCP | VERBENA_FLOW_UDP))
			with_ports++;
		free(frame);
	}
	assert_true(with_ports > 100);
}

RUN_TESTS(SIM_TEST(a_rule_takes_what_it_matches_from_the_netdev),
	  SIM_TEST(priorities_decide_unless_a_rule_does_not_trap),
	  SIM_TEST(a_default_rule_gets_what_no_other_takes),
	  SIM_TEST(a_sniffer_sees_both_directions_and_roce),
	  SIM_TEST(a_process_hears_the_multicast_of_others_but_not_its_own),
	  SIM_TEST(the_hash_is_toeplitz_and_chooses_the_queue),
	  SIM_TEST(rules_are_checked_limited_and_may_outlive_their_qp),
	  cmocka_unit_test(any_frame_can_be_classified))
