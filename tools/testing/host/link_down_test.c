// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Nothing enters or leaves an Ethernet port that is down, silent, or across a partition. */
#include <unistd.h>

#include "cabling.h"
#include "fabric/link.h"

static void pull_cable(struct guest *guest, bool down)
{
	fabric_enable_port(port_of(guest), !down);
}

static void set_interface(struct guest *guest, bool down)
{
	must(!guest_set_ethernet(guest, GUEST_ETH_MTU, down ? 0 : VERBENA_ETH_UP));
}

static void silence(struct guest *guest, bool down)
{
	fabric_silence_port(port_of(guest), down);
}

static void (*const ways[])(struct guest *guest, bool down) = {
	pull_cable, set_interface, silence,
};

/* UC, so that a WRITE that was lost does not come again in a later step. */
static void expect_cut_at_either_end(struct sim *sim, struct end *a, struct end *b)
{
	struct guest *guests[] = { a->guest, b->guest };

	qp_connect(a->qp, b->qp);
	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		for (size_t i = 0; i < ARRAY_SIZE(guests); i++) {
			assert_true(write_arrives(sim, a, b));
			ways[way](guests[i], true);
			assert_false(write_arrives(sim, a, b));
			ways[way](guests[i], false);
		}
	}
	assert_true(write_arrives(sim, a, b));
}

static void rdma_between_two_ports_stops(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_UC, &a, &b);
	expect_cut_at_either_end(*state, &a, &b);
}

static void rdma_over_an_uplink_stops(void **state)
{
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_UC, &a, &b);
	expect_cut_at_either_end(*state, &a, &b);
}

static void loopback_stops(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct end a = end_create(guest, VERBENA_QP_UC), b = end_create(guest, VERBENA_QP_UC);

	expect_cut_at_either_end(*state, &a, &b);
}

static void frames_stop(void **state)
{
	struct end e[] = { netdev(sim_guest(*state)), netdev(sim_guest(*state)) };

	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		ways[way](e[0].guest, true);
		for (int i = 0; i < 2; i++) {
			send_frame(&e[i], broadcast, mac(&e[i]), 60);
			expect_frames(e, 0, 0);
			send_frame(&e[i], mac(&e[1 - i]), mac(&e[i]), 60);
			expect_frames(e, 0, 0);
		}
		ways[way](e[0].guest, false);
		send_frame(&e[0], broadcast, mac(&e[0]), 60);
		expect_frames(e, 0, 1);
	}
}

static void send_multicast(struct end *from)
{
	struct verbena_av av = {
		.dgid = { 0xff, 0x0e, [15] = 1 },
		.dmac = { 0x33, 0x33, 0, 0, 0, 1 },
		.sgid_index = GUEST_GID_IPV6,
		.hop_limit = 1,
	};

	post(from->qp, .op = VERBENA_OP_SEND, .av = &av, .qpn = VERBENA_QPN_MULTICAST,
	     .unsignaled = true);
}

static struct end joined_end(struct sim *sim)
{
	struct verbena_cmd cmd = { .mcast.gid = { 0xff, 0x0e, [15] = 1 } };
	struct end end = end_create(sim_guest(sim), VERBENA_QP_UD);

	qp_start(end.qp);
	for (u64 i = 0; i < 16; i++)
		post_recv(end.qp, i, mr_sge(end.mr, 0, 256));
	guest_run(end.guest, VERBENA_CMD_ATTACH_MCAST, end.qp->qpn, &cmd);
	return end;
}

static void multicast_stops(void **state)
{
	struct end e[] = { joined_end(*state), joined_end(*state) };

	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		ways[way](e[0].guest, true);
		send_multicast(&e[0]);
		expect_frames(e, 0, 0);
		send_multicast(&e[1]);
		expect_frames(e, 0, 1);
		ways[way](e[0].guest, false);
	}
}

static void a_delayed_packet_is_lost_with_the_link(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UC, &a, &b);
	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		for (int inwards = 0; inwards < 2; inwards++) {
			struct guest *guest = inwards ? b.guest : a.guest;

			add_rule(guest, "delay --time=30ms --direction=both");
			assert_false(write_arrives(*state, &a, &b));
			ways[way](guest, true);
			sim_run(*state, 30 * NSEC_PER_MSEC);

			/* Nor does a rule keep a packet from a port that is down until it is up. */
			assert_false(write_arrives(*state, &a, &b));
			ways[way](guest, false);
			sim_run(*state, 30 * NSEC_PER_MSEC);
			assert_true(is_zero(b.mr->data, 64));
			sim_clear_faults(guest);
		}
	}
}

static void a_silent_port_tells_its_guest_nothing(void **state)
{
	struct guest *guest = sim_guest(*state);

	count_events(guest, VERBENA_EV_PORT);
	silence(guest, true);
	assert_int_equal(count_events(guest, VERBENA_EV_PORT), 0);
	assert_int_equal(sim_device(guest)->link.state, VERBENA_PORT_ACTIVE);
}

static void a_partition_cuts_only_between_groups(void **state)
{
	struct sim *sim = *state;
	struct end members[3], netdevs[3], a, b;

	for (int i = 0; i < 3; i++) {
		members[i] = joined_end(sim);
		netdevs[i] = netdev(members[i].guest);
	}
	a = end_create(members[0].guest, VERBENA_QP_UC);
	b = end_create(members[1].guest, VERBENA_QP_UC);
	qp_connect(a.qp, b.qp);
	assert_true(write_arrives(sim, &a, &b));

	for (int i = 0; i < 3; i++)
		port_of(members[i].guest)->group = i ? 2 : 1;
	fabric_forget_hops(&sim->fabric);
	assert_false(write_arrives(sim, &a, &b));
	send_multicast(&members[1]);
	expect_frames(members, 0, 1, 1);
	send_frame(&netdevs[1], broadcast, mac(&netdevs[1]), 60);
	expect_frames(netdevs, 0, 0, 1);
	send_frame(&netdevs[0], mac(&netdevs[1]), mac(&netdevs[0]), 60);
	expect_frames(netdevs, 0, 0, 0);
}

static void a_partition_knows_machines_behind_an_uplink(void **state)
{
	static const u8 friend[ETH_ALEN] = { 0x02, 0xbb };
	struct sim *sim = *state;
	struct end guest = netdev(sim_guest(sim));
	struct uplink *uplink = add_uplink(sim, NULL, socket_path(), true);
	int peer = peer_connect(sim, uplink);
	u8 frame[FRAME_SIZE] = {};

	port_of(guest.guest)->group = 1;
	uplink->group = 2;
	sim->fabric.partition = (struct partition){ 1, { { { 0x02, 0xbb }, 1 } } };

	make_frame(frame, mac(&guest), stranger);
	peer_send(sim, peer, frame, 60);
	assert_int_equal(frames(&guest), 0);
	make_frame(frame, mac(&guest), friend);
	peer_send(sim, peer, frame, 60);
	assert_int_equal(frames(&guest), 1);

	send_frame(&guest, stranger, mac(&guest), 60);
	assert_int_equal(peer_receive(sim, peer, frame), 0);
	send_frame(&guest, friend, mac(&guest), 60);
	assert_int_equal(peer_receive(sim, peer, frame), 60);
	close(peer);
}

static void a_rule_with_a_peer_spares_the_others(void **state)
{
	static const char *const rules[] = {
		"drop --peer=p1", "drop --peer=10.0.0.2", "error --peer=p1",
	};
	struct end to_b, b, to_c, c;
	struct error err;

	ends_connect(*state, VERBENA_QP_UC, &to_b, &b);
	to_c = end_create(to_b.guest, VERBENA_QP_UC);
	c = end_create(sim_guest(*state), VERBENA_QP_UC);
	qp_connect(to_c.qp, c.qp);

	add_rule(to_b.guest, "drop --peer=p1 --direction=in");
	assert_false(write_arrives(*state, &b, &to_b));
	assert_true(write_arrives(*state, &c, &to_c));
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		sim_clear_faults(to_b.guest);
		add_rule(to_b.guest, "%s", rules[i]);
		assert_false(write_arrives(*state, &to_b, &b));
		assert_true(write_arrives(*state, &to_c, &c));
	}
	assert_null(try_rule(to_b.guest, "drop --peer=p9", &err));
	assert_null(try_rule(to_b.guest, "command --peer=p1", &err));
}

RUN_TESTS(SIM_TEST(rdma_between_two_ports_stops),
	  SIM_TEST(rdma_over_an_uplink_stops),
	  SIM_TEST(loopback_stops),
	  SIM_TEST(frames_stop),
	  SIM_TEST(multicast_stops),
	  SIM_TEST(a_delayed_packet_is_lost_with_the_link),
	  SIM_TEST(a_silent_port_tells_its_guest_nothing),
	  SIM_TEST(a_partition_cuts_only_between_groups),
	  SIM_TEST(a_partition_knows_machines_behind_an_uplink),
	  SIM_TEST(a_rule_with_a_peer_spares_the_others))
