// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Addresses that move between ports or are shared by them, with the guard on and off. */
#include <unistd.h>

#include "cabling.h"
#include "fabric/ethernet/addresses.h"
#include "fabric/ethernet/roce.h"
#include "vfio/state.h"

#define VIP_INDEX	5

static const u8 vip[16] = { [10] = 0xff, 0xff, 10, 0, 0, 50 };

static void claim_vip(struct guest *guest)
{
	assert_int_equal(guest_set_gid(guest, VIP_INDEX, vip, VERBENA_NO_VLAN), VERBENA_CMD_OK);
}

/* The guest keeps its own MAC too. */
static void claim_mac(struct guest *guest, const u8 *address)
{
	struct verbena_cmd cmd = { .ethernet = { htole16(GUEST_ETH_MTU), VERBENA_ETH_UP, 2 } };

	memcpy(cmd.ethernet.macs[0], guest->device.mac, ETH_ALEN);
	memcpy(cmd.ethernet.macs[1], address, ETH_ALEN);
	guest_run(guest, VERBENA_CMD_SET_ETHERNET, 0, &cmd);
}

static void release_mac(struct guest *guest)
{
	must(!guest_set_ethernet(guest, GUEST_ETH_MTU, VERBENA_ETH_UP));
}

/* Whether RDMA works between @client and the VIP at @server. Both directions must agree. */
static bool serves_vip(struct sim *sim, struct guest *client, struct guest *server)
{
	struct end a = end_create(client, VERBENA_QP_UC), b = end_create(server, VERBENA_QP_UC);
	bool inwards;

	qp_aim(a.qp, b.qp);
	qp_aim(b.qp, a.qp);
	memcpy(a.qp->attr.av.dgid, vip, sizeof(vip));
	b.qp->attr.av.sgid_index = VIP_INDEX;
	qp_start(a.qp);
	qp_start(b.qp);
	inwards = write_arrives(sim, &a, &b);
	assert_int_equal(write_arrives(sim, &b, &a), inwards);
	return inwards;
}

static struct guest *second_port_of(struct sim *sim, struct guest *first)
{
	struct guest *second = sim_guest(sim);

	sim_port_of(second)->state->client_pid = sim_port_of(first)->state->client_pid;
	return second;
}

static void turn_guard_off(struct sim *sim)
{
	static const struct guard_setting off = { .on = false };

	sim->fabric.guard_settings = &off;
	sim->fabric.num_guard_settings = 1;
}

static void a_claim_waits_until_the_holder_lets_go_loses_its_link_or_detaches(void **state)
{
	struct guest *client = sim_guest(*state), *g[4];

	for (int i = 0; i < 4; i++) {
		g[i] = sim_guest(*state);
		claim_vip(g[i]);
	}
	assert_true(serves_vip(*state, client, g[0]));
	assert_false(serves_vip(*state, client, g[1]));

	guest_run(g[0], VERBENA_CMD_CLEAR_GID, VIP_INDEX, NULL);
	assert_true(serves_vip(*state, client, g[1]));
	assert_false(serves_vip(*state, client, g[2]));

	/* A holder whose link comes back does not take the address from its successor. */
	fabric_enable_port(port_of(g[1]), false);
	fabric_enable_port(port_of(g[1]), true);
	assert_true(serves_vip(*state, client, g[2]));
	assert_false(serves_vip(*state, client, g[1]));

	sim_kill(*state, g[2]);
	assert_true(serves_vip(*state, client, g[3]));
}

static void vlans_have_their_own_addresses_but_vlan_0_is_untagged(void **state)
{
	struct guest *holder = sim_guest(*state), *other = sim_guest(*state);

	claim_vip(holder);
	assert_false(gid_is_taken(port_of(other), vip, 5));
	assert_true(gid_is_taken(port_of(other), vip, 0));
}

static void a_mac_moves_only_when_it_is_free(void **state)
{
	struct end e[3];

	for (int i = 0; i < 3; i++)
		e[i] = netdev(sim_guest(*state));
	claim_mac(e[1].guest, stranger);
	claim_mac(e[2].guest, stranger);
	send_frame(&e[2], broadcast, stranger, 60);
	expect_frames(e, 0, 0, 0);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 1, 0);

	release_mac(e[1].guest);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 0, 1);
}

static void a_port_always_gets_its_permanent_mac_back(void **state)
{
	struct end e[3];

	for (int i = 0; i < 3; i++)
		e[i] = netdev(sim_guest(*state));
	claim_mac(e[2].guest, mac(&e[1]));
	fabric_enable_port(port_of(e[1].guest), false);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), 60);
	expect_frames(e, 0, 0, 1);
	fabric_enable_port(port_of(e[1].guest), true);
	send_frame(&e[0], mac(&e[1]), mac(&e[0]), 60);
	expect_frames(e, 0, 1, 0);
}

static void a_bond_gets_its_frames_where_it_last_sent(void **state)
{
	struct end e[4];

	for (int i = 0; i < 3; i++)
		e[i] = netdev(sim_guest(*state));
	e[3] = netdev(second_port_of(*state, e[2].guest));
	claim_mac(e[1].guest, mac(&e[2]));
	claim_mac(e[3].guest, mac(&e[2]));
	for (int active = 3; active >= 2; active--) {
		send_frame(&e[active], mac(&e[0]), mac(&e[2]), 60);
		expect_frames(e, 1, 0, 0, 0);
		send_frame(&e[0], mac(&e[2]), mac(&e[0]), 60);
		assert_int_equal(frames(&e[active]), 1);
	}

	/* It fails over past another guest's earlier claim, and not back to the idle port. */
	for (int up = 0; up < 2; up++) {
		fabric_enable_port(port_of(e[2].guest), up);
		send_frame(&e[0], mac(&e[2]), mac(&e[0]), 60);
		expect_frames(e, 0, 0, 0, 1);
	}
}

static void a_packet_for_a_bond_reaches_the_port_that_has_its_qp(void **state)
{
	struct guest *client = sim_guest(*state), *first = sim_guest(*state);
	struct guest *ports[] = { first, second_port_of(*state, first) };

	for (int i = 0; i < 2; i++) {
		claim_mac(ports[i], stranger);
		claim_vip(ports[i]);
	}
	for (int i = 0; i < 2; i++) {
		struct end a = end_create(client, VERBENA_QP_UC);
		struct end b = end_create(ports[i], VERBENA_QP_UC);

		qp_aim(a.qp, b.qp);
		qp_aim(b.qp, a.qp);
		memcpy(a.qp->attr.av.dgid, vip, sizeof(vip));
		memcpy(a.qp->attr.av.dmac, stranger, ETH_ALEN);
		b.qp->attr.av.sgid_index = VIP_INDEX;
		qp_start(a.qp);
		qp_start(b.qp);
		assert_true(write_arrives(*state, &a, &b));
	}
}

static void a_routed_packet_is_not_forged(void **state)
{
	struct sim *sim = *state;
	int router = peer_connect(sim, add_uplink(sim, NULL, socket_path(), true));
	struct segment packet;
	u8 frame[FRAME_SIZE];
	struct route route;
	struct end a, b;

	ends_connect(sim, VERBENA_QP_UD, &a, &b);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 256));
	packet = packet_between(&a, &b, &route);
	peer_send(sim, router, frame, roce_encode(&packet, frame));
	expect_no_wc(b.cq);
	memcpy(route.smac, stranger, ETH_ALEN);
	peer_send(sim, router, frame, roce_encode(&packet, frame));
	expect_wc(b.cq, 1, SUCCESS);
	close(router);
}

static void a_full_table_loses_no_frames(void **state)
{
	struct end e[] = { netdev(sim_guest(*state)), netdev(sim_guest(*state)) };
	struct verbena_cmd cmd = {
		.ethernet = { htole16(GUEST_ETH_MTU), VERBENA_ETH_UP, VERBENA_MAX_MACS },
	};

	for (unsigned int i = 0; i < VERBENA_MAX_MACS; i++)
		memcpy(cmd.ethernet.macs[i], (u8[]){ 0x02, 0xcc, 0, 0, 0, i }, ETH_ALEN);
	guest_run(e[1].guest, VERBENA_CMD_SET_ETHERNET, 0, &cmd);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 1);
}

/* ASan is the judge: a port's claims must have room for full tables that change all at once. */
static void full_tables_can_be_replaced(void **state)
{
	struct guest *guest = sim_guest(*state);

	for (int round = 0; round < 3; round++) {
		struct verbena_cmd cmd = {};

		for (u32 i = 0; i < VERBENA_MAX_GIDS; i++) {
			cmd.gid = (struct verbena_cmd_gid){ { 0xfd, i, round }, { 2, i, round } };
			guest_run(guest, VERBENA_CMD_SET_GID, i, &cmd);
		}
		cmd.ethernet = (struct verbena_cmd_ethernet){
			htole16(GUEST_ETH_MTU), VERBENA_ETH_UP, VERBENA_MAX_MACS
		};
		for (unsigned int i = 0; i < VERBENA_MAX_MACS; i++)
			memcpy(cmd.ethernet.macs[i], (u8[]){ 2, 0xcc, 0, 0, round, i }, ETH_ALEN);
		guest_run(guest, VERBENA_CMD_SET_ETHERNET, 0, &cmd);
		assert_true(mac_is_claimed_by(port_of(guest),
					      cmd.ethernet.macs[VERBENA_MAX_MACS - 1]));
	}
}

static void without_the_guard_a_standby_takes_over_from_a_live_holder(void **state)
{
	struct end e[3];
	u8 frame[FRAME_SIZE] = {};
	int peer;

	turn_guard_off(*state);
	peer = peer_connect(*state, add_uplink(*state, NULL, socket_path(), true));
	for (int i = 0; i < 3; i++)
		e[i] = netdev(sim_guest(*state));
	claim_vip(e[1].guest);
	claim_vip(e[2].guest);
	assert_true(serves_vip(*state, e[0].guest, e[2].guest));

	claim_mac(e[1].guest, stranger);
	claim_mac(e[2].guest, stranger);
	send_frame(&e[2], mac(&e[0]), stranger, 60);
	expect_frames(e, 1, 0, 0);
	send_frame(&e[0], stranger, mac(&e[0]), 60);
	expect_frames(e, 0, 0, 1);

	make_frame(frame, mac(&e[0]), stranger);
	peer_send(*state, peer, frame, 60);
	send_frame(&e[0], stranger, mac(&e[0]), 70);
	assert_int_equal(peer_receive(*state, peer, frame), 70);
	expect_frames(e, 1, 0, 0);
	close(peer);
}

RUN_TESTS(SIM_TEST(a_claim_waits_until_the_holder_lets_go_loses_its_link_or_detaches),
	  SIM_TEST(vlans_have_their_own_addresses_but_vlan_0_is_untagged),
	  SIM_TEST(a_mac_moves_only_when_it_is_free),
	  SIM_TEST(a_port_always_gets_its_permanent_mac_back),
	  SIM_TEST(a_bond_gets_its_frames_where_it_last_sent),
	  SIM_TEST(a_packet_for_a_bond_reaches_the_port_that_has_its_qp),
	  SIM_TEST(a_routed_packet_is_not_forged),
	  SIM_TEST(a_full_table_loses_no_frames),
	  SIM_TEST(full_tables_can_be_replaced),
	  SIM_TEST(without_the_guard_a_standby_takes_over_from_a_live_holder))
