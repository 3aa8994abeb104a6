// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the InfiniBand switch and its agents refuse. The lab tests them with opensm. */
#include <stdlib.h>
#include <string.h>

#include "cabling.h"
#include "fabric/infiniband/subnet.h"

#define GUESTS		3
#define SWITCH_LID	9
#define REPLY_OFFSET	4096
#define NO_REPLY	(-1)

/* Guest N has LID N + 1 and is on that port of the switch. The manager is on the first. */
struct subnet {
	struct sim *sim;
	struct guest *guests[GUESTS];
	struct end manager;
	u64 mkey;
};

/* How far an SMP goes; other targets are the number of a port, and go through it. */
enum {
	TO_SWITCH,
	TO_SELF,
};

static bool receive(struct subnet *net, struct mad *mad)
{
	struct end *end = &net->manager;
	struct verbena_completion done;

	if (!cq_poll_for(end->cq, NSEC_PER_MSEC, &done))
		return false;
	assert_int_equal(done.cqe.status, VERBENA_WC_SUCCESS);
	if (done.cqe.op != VERBENA_OP_RECV)
		return receive(net, mad);
	memcpy(mad, end->mr->data + REPLY_OFFSET + GRH_LENGTH, sizeof(*mad));
	post_recv(end->qp, 0, mr_sge(end->mr, REPLY_OFFSET, GRH_LENGTH + sizeof(*mad)));
	return true;
}

static void send_smp(struct end *from, const struct mad *smp, u16 dlid)
{
	memcpy(from->mr->data, smp, sizeof(*smp));
	post(from->qp, .op = VERBENA_OP_SEND, .local = mr_sge(from->mr, 0, sizeof(*smp)),
	     .av = &(struct verbena_av){ .dlid = htole16(dlid) }, .qpn = VERBENA_QPN_SMI);
}

/* Sends the data in @smp, and leaves the response there. Returns its status, or NO_REPLY. */
static int ask(struct subnet *net, u8 target, u8 method, u16 attribute, u32 modifier,
	       struct mad *smp)
{
	struct mad request = {
		.base_version = MAD_VERSION, .class = MAD_CLASS_DIRECTED,
		.class_version = MAD_VERSION, .method = method,
		.attribute = htobe16(attribute), .modifier = htobe32(modifier),
		.mkey = htobe64(net->mkey),
		.directed_slid = PERMISSIVE_LID, .directed_dlid = PERMISSIVE_LID,
		.hop_count = target == TO_SELF ? 0 : 1 + (target != TO_SWITCH),
		.hop_pointer = target != TO_SELF,
		.initial_path = { 0, 1, target },
	};
	struct verbena_cmd cmd = {};

	memcpy(request.data, smp->data, SMP_DATA_SIZE);
	if (target == TO_SELF) {
		memcpy(cmd.body, &request, sizeof(request));
		guest_run(net->guests[0], VERBENA_CMD_IB_MAD, 0, &cmd);
		memcpy(smp, cmd.body, sizeof(*smp));
	} else {
		send_smp(&net->manager, &request, PERMISSIVE_LID);
		if (!receive(net, smp))
			return NO_REPLY;
	}
	return be16toh(smp->status) & ~SMP_RETURNING;
}

static int set_port(struct subnet *net, u8 target, u8 port, struct port_info info)
{
	return ask(net, target, MAD_SET, SMP_PORT_INFO, port, &(struct mad){ .port_info = info });
}

static void set_link(struct subnet *net, u8 number, enum verbena_port_state state)
{
	struct port_info info = { .lid = htobe16(number), .speeds_state = state };

	assert_int_equal(set_port(net, number, 1, info), MAD_OK);
	assert_int_equal(set_port(net, TO_SWITCH, number, info), MAD_OK);
}

static struct subnet discover(struct sim *sim)
{
	struct mad routes = {}, top = { .switch_info.linear_top = htobe16(SWITCH_LID) };
	struct subnet net = { .sim = sim };

	memset(routes.data, IB_NO_PORT, SMP_DATA_SIZE);
	routes.data[SWITCH_LID] = 0;
	for (unsigned int i = 0; i < GUESTS; i++) {
		net.guests[i] = sim_boot(sim, sim_add_port(sim, VERBENA_TRANSPORT_IB, NULL));
		guest_run(net.guests[i], VERBENA_CMD_IB_SET_PORT, 0, NULL);
		routes.data[i + 1] = i + 1;
	}
	net.manager = end_create(net.guests[0], VERBENA_QP_SMI);
	qp_start(net.manager.qp);
	post_recv(net.manager.qp, 0, mr_sge(net.manager.mr, REPLY_OFFSET, 512));
	assert_int_equal(ask(&net, TO_SWITCH, MAD_SET, SMP_LINEAR_TABLE, 0, &routes), MAD_OK);
	assert_int_equal(ask(&net, TO_SWITCH, MAD_SET, SMP_SWITCH_INFO, 0, &top), MAD_OK);
	return net;
}

static struct subnet activate(struct sim *sim)
{
	struct subnet net = discover(sim);

	for (u8 number = 1; number <= GUESTS; number++) {
		set_link(&net, number, VERBENA_PORT_ARMED);
		set_link(&net, number, VERBENA_PORT_ACTIVE);
	}
	return net;
}

static void join(struct subnet *net, struct end *a, struct end *b)
{
	*a = end_create(net->guests[1], VERBENA_QP_RC);
	*b = end_create(net->guests[2], VERBENA_QP_RC);
	qp_connect(a->qp, b->qp);
	expect_traffic(a, b, 20000);
}

static void expect_lost(struct end *from)
{
	post(from->qp, .id = 1, .op = VERBENA_OP_SEND, .local = mr_sge(from->mr, 0, 8));
	expect_wc(from->cq, 1, RETRY_EXC_ERR);
}

static void ports_go_through_their_states_in_order(void **state)
{
	struct subnet net = discover(*state);
	struct port_info active = { .speeds_state = VERBENA_PORT_ACTIVE };
	struct port_info armed = { .speeds_state = VERBENA_PORT_ARMED };

	assert_int_equal(sim_device(net.guests[1])->link.state, VERBENA_PORT_INIT);
	assert_int_equal(set_port(&net, 2, 1, active), MAD_BAD_VALUE);
	assert_int_equal(set_port(&net, TO_SWITCH, GUESTS + 1, armed), MAD_BAD_VALUE);
	assert_int_equal(set_port(&net, TO_SWITCH, IB_SWITCH_PORTS + 1, armed), MAD_BAD_VALUE);
	assert_int_equal(set_port(&net, GUESTS + 1, 1, armed), NO_REPLY);
}

static void a_new_route_applies_to_connected_qps(void **state)
{
	struct subnet net = activate(*state);
	struct mad routes = {};
	struct end a, b;

	join(&net, &a, &b);
	ask(&net, TO_SWITCH, MAD_GET, SMP_LINEAR_TABLE, 0, &routes);
	routes.data[3] = IB_NO_PORT;
	ask(&net, TO_SWITCH, MAD_SET, SMP_LINEAR_TABLE, 0, &routes);
	expect_lost(&a);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_NO_ROUTE));
}

static void a_link_that_flapped_carries_no_data(void **state)
{
	struct subnet net = activate(*state);
	struct end a, b;

	join(&net, &a, &b);
	fabric_enable_port(&sim_port_of(b.guest)->fabric_port, false);
	fabric_enable_port(&sim_port_of(b.guest)->fabric_port, true);
	expect_lost(&a);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_LINK_DOWN));
}

static void disable_at_the_switch(struct subnet *net, u8 number)
{
	struct port_info disabled = { .physical_default = PHYSICAL_DISABLED << 4 };

	assert_int_equal(set_port(net, TO_SWITCH, number, disabled), MAD_OK);
}

static void a_port_that_is_down_does_not_reach_itself(void **state)
{
	struct subnet net = activate(*state);
	struct end a = end_create(net.guests[1], VERBENA_QP_UC);
	struct end b = end_create(net.guests[1], VERBENA_QP_UC);

	qp_connect(a.qp, b.qp);
	assert_true(write_arrives(*state, &a, &b));
	disable_at_the_switch(&net, 2);
	assert_false(write_arrives(*state, &a, &b));
}

static void a_delayed_packet_enters_no_port_that_is_not_active(void **state)
{
	struct subnet net = activate(*state);
	struct end a, b;

	join(&net, &a, &b);
	add_rule(b.guest, "delay --time=30ms --direction=in");
	assert_false(write_arrives(*state, &a, &b));
	fabric_enable_port(port_of(b.guest), false);
	fabric_enable_port(port_of(b.guest), true);
	sim_run(*state, 100 * NSEC_PER_MSEC);
	assert_memory_not_equal(a.mr->data, b.mr->data, 64);
}

static void a_silent_port_stays_active_and_answers_nothing(void **state)
{
	struct subnet net = activate(*state);
	struct mad smp = {};
	struct end a, b;

	join(&net, &a, &b);
	fabric_silence_port(port_of(b.guest), true);
	assert_int_equal(sim_device(b.guest)->link.state, VERBENA_PORT_ACTIVE);
	assert_false(write_arrives(*state, &a, &b));
	assert_int_equal(ask(&net, 3, MAD_GET, SMP_PORT_INFO, 1, &smp), NO_REPLY);
	fabric_silence_port(port_of(b.guest), false);
	sim_run(*state, 100 * NSEC_PER_MSEC);
	assert_true(write_arrives(*state, &a, &b));
}

static void a_partition_cuts_data_and_spares_management(void **state)
{
	struct subnet net = activate(*state);
	struct mad smp = {};
	struct end a, b;

	join(&net, &a, &b);
	for (unsigned int i = 0; i < GUESTS; i++)
		port_of(net.guests[i])->group = i + 1;
	fabric_forget_hops(&net.sim->fabric);
	assert_false(write_arrives(*state, &a, &b));
	assert_int_equal(ask(&net, 3, MAD_GET, SMP_PORT_INFO, 1, &smp), MAD_OK);
}

static void a_rule_knows_its_peer_by_lid(void **state)
{
	struct subnet net = activate(*state);
	struct error err;
	struct end a, b;

	join(&net, &a, &b);
	assert_null(try_rule(a.guest, "drop --peer=10.0.0.1", &err));
	add_rule(a.guest, "drop --peer=p0");
	assert_true(write_arrives(*state, &a, &b));
	add_rule(a.guest, "drop --peer=p2");
	assert_false(write_arrives(*state, &a, &b));
}

static void a_port_cannot_send_from_another_lid(void **state)
{
	struct subnet net = activate(*state);
	struct end a, b;

	join(&net, &a, &b);
	assert_int_equal(set_port(&net, 2, 1, (struct port_info){ .lid = htobe16(1) }), MAD_OK);
	expect_lost(&a);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_SPOOFED));
}

static void only_qp0_sends_smps(void **state)
{
	struct subnet net = activate(*state);
	struct end user = end_create(net.guests[1], VERBENA_QP_UD);
	struct mad smp = { .base_version = MAD_VERSION, .class = MAD_CLASS_SUBNET,
			   .class_version = MAD_VERSION, .method = MAD_SET,
			   .attribute = htobe16(SMP_PORT_INFO) };

	qp_start(user.qp);
	send_smp(&user, &smp, 3);
	sim_settle(*state);
	expect_counter(user.guest, DROP_WRONG_SERVICE, 1);
	assert_int_equal(sim_device(net.guests[2])->link.lid, 3);
}

static void an_mkey_protects_until_its_lease_ends(void **state)
{
	struct port_info locked = { .mkey = htobe64(77), .mkey_lease = htobe16(60),
				    .protection_lmc = 2 << PORT_PROTECTION_SHIFT };
	struct subnet net = discover(*state);
	struct mad smp = {};

	assert_int_equal(set_port(&net, 2, 1, locked), MAD_OK);
	assert_int_equal(ask(&net, 2, MAD_GET, SMP_PORT_INFO, 1, &smp), NO_REPLY);
	sim_run(*state, 61 * NSEC_PER_SEC);
	assert_int_equal(ask(&net, 2, MAD_GET, SMP_PORT_INFO, 1, &smp), MAD_OK);
	assert_int_equal(be64toh(smp.port_info.mkey), 77);
	assert_int_equal(be16toh(smp.port_info.mkey_violations), 1);
	assert_int_equal(set_port(&net, 2, 1, locked), NO_REPLY);
	net.mkey = 77;
	assert_int_equal(set_port(&net, 2, 1, locked), MAD_OK);
}

static void a_trap_repeats_until_it_is_repressed(void **state)
{
	struct port_info managed = { .lid = htobe16(SWITCH_LID), .sm_lid = htobe16(1) };
	struct subnet net = activate(*state);
	struct mad trap;

	assert_int_equal(set_port(&net, TO_SWITCH, 0, managed), MAD_OK);
	fabric_enable_port(&sim_port_of(net.guests[2])->fabric_port, false);
	for (int i = 0; i < 2; i++) {
		sim_run(*state, 500 * NSEC_PER_MSEC);
		assert_true(receive(&net, &trap));
		assert_int_equal(be16toh(trap.notice.trap), TRAP_LINK_STATE);
	}
	trap.method = MAD_TRAP_REPRESS;
	send_smp(&net.manager, &trap, SWITCH_LID);
	sim_run(*state, 5 * NSEC_PER_SEC);
	assert_false(receive(&net, &trap));
}

/* Random SMPs, with most fields in range so that they get somewhere. ASan is the judge. */
static void any_smp_is_safe(void **state)
{
	static const u8 methods[] = { MAD_GET, MAD_SET, MAD_GET_RESPONSE, MAD_TRAP_REPRESS };
	struct subnet net = activate(*state);
	struct ib_adapter *own = sim_port_of(net.guests[0])->fabric_port.link_data;
	unsigned int seed = 1, answered = 0;

	for (unsigned int round = 0; round < 50000; round++) {
		struct mad smp;

		for (unsigned int i = 0; i < sizeof(smp); i++)
			((u8 *)&smp)[i] = rand_r(&seed) % (rand_r(&seed) % 16 ? 4 : 256);
		smp.base_version = MAD_VERSION;
		smp.class_version = MAD_VERSION;
		smp.class = round % 4 ? MAD_CLASS_DIRECTED : MAD_CLASS_SUBNET;
		smp.method = methods[rand_r(&seed) % ARRAY_SIZE(methods)];
		smp.attribute = htobe16(SMP_NODE_DESCRIPTION + rand_r(&seed) % 18);
		smp.modifier = htobe32((u32)rand_r(&seed) << 1 >> rand_r(&seed) % 32);
		smp.directed_slid = htobe16(rand_r(&seed) % 4);
		smp.directed_dlid = PERMISSIVE_LID;
		smp.mkey = 0;
		smp.port_info.mkey = 0;
		ib_smp_from_guest(own, &smp, rand_r(&seed) % (SWITCH_LID + 1));
		answered += smp.method == MAD_GET_RESPONSE && !(be16toh(smp.status) & 0xff);

		own->node.port.disabled = false;
		ib_far_end(own)->disabled = false;
		if (own->node.port.state == VERBENA_PORT_DOWN)
			ib_link_retrain(own);
	}
	assert_true(answered > 1000);
	sim_settle(*state);
}

RUN_TESTS(SIM_TEST(ports_go_through_their_states_in_order),
	  SIM_TEST(a_new_route_applies_to_connected_qps),
	  SIM_TEST(a_link_that_flapped_carries_no_data),
	  SIM_TEST(a_port_that_is_down_does_not_reach_itself),
	  SIM_TEST(a_delayed_packet_enters_no_port_that_is_not_active),
	  SIM_TEST(a_silent_port_stays_active_and_answers_nothing),
	  SIM_TEST(a_partition_cuts_data_and_spares_management),
	  SIM_TEST(a_rule_knows_its_peer_by_lid),
	  SIM_TEST(a_port_cannot_send_from_another_lid),
	  SIM_TEST(only_qp0_sends_smps),
	  SIM_TEST(an_mkey_protects_until_its_lease_ends),
	  SIM_TEST(a_trap_repeats_until_it_is_repressed),
	  SIM_TEST(any_smp_is_safe))
