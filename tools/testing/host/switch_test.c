// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The Ethernet switch: who gets what, and who may claim to be whom. */
#include <linux/if_ether.h>
#include <unistd.h>

#include "cabling.h"
#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"
#include "fabric/mad.h"

static void three_netdevs(struct sim *sim, struct end *ends)
{
	for (int i = 0; i < 3; i++)
		ends[i] = netdev(sim_guest(sim));
}

static void unicast_reaches_one_port_and_broadcast_the_others(void **state)
{
	struct end e[3];

	three_netdevs(*state, e);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), 60);
	expect_frames(e, 0, 1, 0);
	send_frame(&e[0], broadcast, mac(&e[0]), 60);
	expect_frames(e, 0, 1, 1);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 0, 0);
	expect_counter(e[0].guest, DROP_NO_ROUTE, 1);
}

static void a_promiscuous_port_sees_only_what_nobody_owns(void **state)
{
	struct end e[3];

	three_netdevs(*state, e);
	guest_set_ethernet(e[2].guest, GUEST_ETH_MTU, VERBENA_ETH_UP | VERBENA_ETH_PROMISCUOUS);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 0, 1);
	send_frame(&e[2], mac(&e[0]), stranger, 60);
	expect_frames(e, 1, 0, 0);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), 60);
	expect_frames(e, 0, 1, 0);
}

static void frames_too_long_or_short_are_counted(void **state)
{
	struct end e[3];

	three_netdevs(*state, e);
	guest_set_ethernet(e[1].guest, 1500, VERBENA_ETH_UP);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), ETH_HLEN + 1500);
	expect_frames(e, 0, 1);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), ETH_HLEN + 1501);
	expect_frames(e, 0, 0);
	expect_counter(e[1].guest, DROP_TOO_LONG, 1);
	send_frame(&e[0], mac(&e[1]), broadcast, 60);
	expect_frames(e, 0, 0);
	expect_counter(e[0].guest, DROP_MALFORMED, 1);
}

static void networks_do_not_meet(void **state)
{
	struct guest *other = sim_boot(*state, sim_add_port(*state, VERBENA_TRANSPORT_ROCE, "other"));
	struct end e[] = { netdev(sim_guest(*state)), netdev(other) };
	struct end a = end_create(e[0].guest, VERBENA_QP_RC), b = end_create(other, VERBENA_QP_RC);

	send_frame(&e[0], broadcast, mac(&e[0]), 60);
	expect_frames(e, 0, 0);
	qp_connect(a.qp, b.qp);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE);
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_NO_ROUTE) > 0);
	/* The same address may then be used in both. */
	assert_int_equal(guest_set_gid(other, 2, a.guest->gids[0], VERBENA_NO_VLAN),
			 VERBENA_CMD_OK);
}

static void a_guest_cannot_pose_as_another(void **state)
{
	struct end a, b, forger, raw;
	struct segment packet;
	struct route route;
	u8 *frame;

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	forger = end_create(sim_guest(*state), VERBENA_QP_UD);
	raw = netdev(forger.guest);
	frame = raw.mr->data + SEND_OFFSET;
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 256));

	packet = packet_between(&a, &b, &route);
	transmit(&raw, roce_encode(&packet, frame));
	expect_no_wc(b.cq);
	memcpy(route.smac, mac(&forger), ETH_ALEN);
	transmit(&raw, roce_encode(&packet, frame));
	expect_no_wc(b.cq);
	expect_counter(forger.guest, DROP_SPOOFED, 2);

	/* A machine that the guest bridges to has addresses of its own. */
	memcpy(route.smac, stranger, ETH_ALEN);
	transmit(&raw, roce_encode(&packet, frame));
	expect_no_wc(b.cq);
	route.sgid[15] ^= 0x80;
	transmit(&raw, roce_encode(&packet, frame));
	expect_wc(b.cq, 1, SUCCESS);
}

/* Any process can have the netdev send such a frame, through a UDP socket. */
static void a_process_cannot_pose_as_its_guests_qps(void **state)
{
	struct segment packet;
	struct end a, b, raw;
	struct route route;

	ends_create(*state, VERBENA_QP_GSI, &a, &b);
	b.qp->attr.qkey = htole32(GSI_QKEY);
	qp_connect(a.qp, b.qp);
	raw = netdev(a.guest);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 256));

	packet = packet_between(&a, &b, &route);
	packet.service = SERVICE_UD;
	packet.qkey = GSI_QKEY;
	transmit(&raw, roce_encode(&packet, raw.mr->data + SEND_OFFSET));
	expect_no_wc(b.cq);
	expect_counter(a.guest, DROP_SPOOFED, 1);
}

static void the_loopback_mac_leads_to_no_other_port(void **state)
{
	struct verbena_cmd zeros = { .ethernet = { htole16(GUEST_ETH_MTU), VERBENA_ETH_UP, 1 } };
	struct guest *guest = sim_guest(*state);
	struct end a = end_create(guest, VERBENA_QP_UD), b = end_create(guest, VERBENA_QP_UD);

	guest_run(sim_guest(*state), VERBENA_CMD_SET_ETHERNET, 0, &zeros);
	qp_connect(a.qp, b.qp);
	memset(a.qp->attr.av.dmac, 0, ETH_ALEN);
	expect_traffic(&a, &b, 100);
}

static void connect_on_vlans(struct end *a, struct end *b, u16 a_vlan, u16 b_vlan)
{
	must(!guest_set_gid(a->guest, 2, a->guest->gids[GUEST_GID_IPV4], a_vlan));
	must(!guest_set_gid(b->guest, 2, b->guest->gids[GUEST_GID_IPV4], b_vlan));
	qp_aim(a->qp, b->qp);
	qp_aim(b->qp, a->qp);
	a->qp->attr.av.sgid_index = 2;
	b->qp->attr.av.sgid_index = 2;
	qp_start(a->qp);
	qp_start(b->qp);
}

static void a_vlan_carries_traffic_here_and_over_an_uplink(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	connect_on_vlans(&a, &b, 5, 5);
	expect_traffic(&a, &b, 10000);
	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	connect_on_vlans(&a, &b, 5, 5);
	expect_traffic(&a, &b, 10000);
}

static void vlans_do_not_meet(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	connect_on_vlans(&a, &b, 5, 6);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE);
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	expect_counter(b.guest, RX_WRITES, 0);
}

static void a_port_reaches_itself(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct end a = end_create(guest, VERBENA_QP_RC), b = end_create(guest, VERBENA_QP_RC);

	qp_connect(a.qp, b.qp);
	expect_mixed_traffic(&a, &b, 1 << 20, 1);
}

static void a_cached_hop_follows_the_receivers_mtu(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	expect_traffic(&a, &b, 4096);
	guest_set_ethernet(b.guest, 1500, VERBENA_ETH_UP);
	expect_traffic(&a, &b, 1024);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 1025),
	     .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	assert_true(guest_counter(b.guest, VERBENA_CNT_DROP_TOO_LONG) > 0);
}

static void traffic_waits_for_a_pulled_cable(void **state)
{
	struct end e[2];

	ends_connect(*state, VERBENA_QP_RC, &e[0], &e[1]);
	for (int i = 0; i < 2; i++) {
		struct verbena_completion done;

		expect_traffic(&e[0], &e[1], 64);
		fabric_enable_port(port_of(e[i].guest), false);
		expect_event(e[i].guest, PORT, 0);
		post(e[0].qp, .id = 1, .op = VERBENA_OP_WRITE);
		assert_false(cq_poll_for(e[0].cq, 100 * NSEC_PER_MSEC, &done));
		fabric_enable_port(port_of(e[i].guest), true);
		expect_wc(e[0].cq, 1, SUCCESS);
	}
	assert_true(guest_counter(e[0].guest, VERBENA_CNT_DROP_LINK_DOWN) > 0);
	assert_true(guest_counter(e[0].guest, VERBENA_CNT_DROP_NO_ROUTE) > 0);
}

static void multicast_reaches_members_here_and_over_an_uplink(void **state)
{
	struct verbena_av av = {
		.dgid = { 0xff, 0x0e, [15] = 1 },
		.dmac = { 0x33, 0x33, 0, 0, 0, 1 },
		.sgid_index = GUEST_GID_IPV6,
		.hop_limit = 1,
	};
	struct end e[4];

	ends_create_apart(*state, VERBENA_QP_UD, &e[0], &e[1]);
	for (int i = 2; i < 4; i++)
		e[i] = end_create(sim_boot(*state, sim_add_port(*state, VERBENA_TRANSPORT_ROCE, "left")),
				  VERBENA_QP_UD);
	for (int i = 0; i < 4; i++) {
		struct verbena_cmd cmd = {};

		qp_start(e[i].qp);
		post_recv(e[i].qp, 1, mr_sge(e[i].mr, 0, 256));
		memcpy(cmd.mcast.gid, av.dgid, sizeof(av.dgid));
		if (i < 3)
			guest_run(e[i].guest, VERBENA_CMD_ATTACH_MCAST, e[i].qp->qpn, &cmd);
	}
	post(e[0].qp, .op = VERBENA_OP_SEND, .av = &av, .qpn = VERBENA_QPN_MULTICAST,
	     .unsignaled = true);
	expect_frames(e, 1, 1, 1, 0);
}

static void addresses_behind_uplinks_are_learned_and_forgotten(void **state)
{
	struct sim *sim = *state;
	struct end guest = netdev(sim_guest(sim));
	int near = peer_connect(sim, add_uplink(sim, NULL, socket_path(), true));
	int far = peer_connect(sim, add_uplink(sim, NULL, socket_path(), true));
	u8 frame[FRAME_SIZE] = {};

	make_frame(frame, broadcast, stranger);
	peer_send(sim, near, frame, 60);
	assert_int_equal(frames(&guest), 1);
	assert_int_equal(peer_receive(sim, near, frame), 0);
	assert_int_equal(peer_receive(sim, far, frame), 60);

	send_frame(&guest, stranger, mac(&guest), 70);
	assert_int_equal(peer_receive(sim, near, frame), 70);
	assert_int_equal(peer_receive(sim, far, frame), 0);

	/* Nobody outside may speak for a port, either. */
	make_frame(frame, broadcast, mac(&guest));
	peer_send(sim, near, frame, 60);
	assert_int_equal(peer_receive(sim, far, frame), 0);

	close(near);
	sim_run(sim, NSEC_PER_MSEC);
	send_frame(&guest, stranger, mac(&guest), 80);
	assert_int_equal(peer_receive(sim, far, frame), 80);
	close(far);
}

RUN_TESTS(SIM_TEST(unicast_reaches_one_port_and_broadcast_the_others),
	  SIM_TEST(a_promiscuous_port_sees_only_what_nobody_owns),
	  SIM_TEST(frames_too_long_or_short_are_counted),
	  SIM_TEST(networks_do_not_meet),
	  SIM_TEST(a_guest_cannot_pose_as_another),
	  SIM_TEST(a_process_cannot_pose_as_its_guests_qps),
	  SIM_TEST(the_loopback_mac_leads_to_no_other_port),
	  SIM_TEST(a_vlan_carries_traffic_here_and_over_an_uplink),
	  SIM_TEST(vlans_do_not_meet),
	  SIM_TEST(a_port_reaches_itself),
	  SIM_TEST(a_cached_hop_follows_the_receivers_mtu),
	  SIM_TEST(traffic_waits_for_a_pulled_cable),
	  SIM_TEST(multicast_reaches_members_here_and_over_an_uplink),
	  SIM_TEST(addresses_behind_uplinks_are_learned_and_forgotten))
