// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* iWARP connection management, through the commands that the driver uses. */
#include <rdma/verbena_hw_link.h>
#include <stdlib.h>
#include <string.h>

#include "cabling.h"
#include "fabric/iwarp/cm.h"

#define SERVICE		4420
#define MANY_CONNECTIONS 4000

struct side {
	struct end end;
	u32 id;
};

static struct guest *boot_on(struct sim *sim, enum verbena_transport transport, const char *network)
{
	return sim_boot(sim, sim_add_port(sim, transport, network));
}

static struct guest *boot(struct sim *sim)
{
	return boot_on(sim, VERBENA_TRANSPORT_IWARP, NULL);
}

static struct side side_create(struct guest *guest)
{
	struct side side = { .end = end_create(guest, VERBENA_QP_RC) };

	qp_move_to(side.end.qp, VERBENA_QPS_INIT);
	return side;
}

static struct verbena_iw_addr address(const u8 *ip)
{
	struct verbena_iw_addr addr = { .port = htobe16(SERVICE) };

	memcpy(addr.ip, ip, sizeof(addr.ip));
	return addr;
}

static int try_listen(struct guest *guest, const u8 *ip, u32 backlog, u32 flags, u32 *id)
{
	struct verbena_cmd cmd = {};
	int status;

	*(struct verbena_cmd_iw_listen *)cmd.body = (struct verbena_cmd_iw_listen){
		.local = address(ip), .backlog = htole32(backlog), .flags = htole32(flags),
	};
	status = guest_try(guest, VERBENA_CMD_IW_LISTEN, 0, &cmd);
	*id = le32toh(cmd.id);
	return status;
}

static u32 listen_on(struct guest *guest, u32 backlog)
{
	u32 id;

	assert_int_equal(try_listen(guest, guest->gids[GUEST_GID_IPV4], backlog, 0, &id), 0);
	return id;
}

static int try_offer(struct side *side, u16 op, const u8 *from, const u8 *to, u8 ird, u8 ord)
{
	struct verbena_cmd cmd = {};
	int status;

	*(struct verbena_cmd_iw_conn *)cmd.body = (struct verbena_cmd_iw_conn){
		.local = address(from), .remote = address(to), .qpn = htole32(side->end.qp->qpn),
		.offer = { .ird = ird, .ord = ord },
	};
	status = guest_try(side->end.guest, op, side->id, &cmd);
	side->id = le32toh(cmd.id);
	return status;
}

static struct side call(struct guest *from, struct guest *to, unsigned int gid)
{
	struct side side = side_create(from);

	assert_int_equal(try_offer(&side, VERBENA_CMD_IW_CONNECT, from->gids[gid], to->gids[gid],
				   0, 4), 0);
	return side;
}

static int try_accept(struct side *side, u8 ird)
{
	const u8 *unused = side->end.guest->gids[0];

	return try_offer(side, VERBENA_CMD_IW_ACCEPT, unused, unused, ird, 4);
}

static struct verbena_cmd_iw_event next_event(struct guest *guest)
{
	struct verbena_cmd cmd = {};

	guest_run(guest, VERBENA_CMD_IW_NEXT_EVENT, 0, &cmd);
	return *(struct verbena_cmd_iw_event *)cmd.body;
}

/* Returns the connection's number. */
#define expect_iw(sim, guest, kind, result) ({ \
	struct verbena_cmd_iw_event event; \
	\
	sim_run(sim, 5 * NSEC_PER_MSEC); \
	event = next_event(guest); \
	assert_int_equal(event.type, VERBENA_IW_EV_##kind); \
	assert_int_equal(event.status, VERBENA_IW_##result); \
	le32toh(event.id); \
})

static void join(struct sim *sim, struct side *active, struct side *passive)
{
	struct guest *client = boot(sim), *server = boot(sim);

	listen_on(server, 1);
	*active = call(client, server, GUEST_GID_IPV4);
	*passive = side_create(server);
	passive->id = expect_iw(sim, server, REQUEST, OK);
	assert_int_equal(try_accept(passive, 2), 0);
	assert_int_equal(expect_iw(sim, client, REPLY, OK), active->id);
	active->end.qp->attr.state = VERBENA_QPS_RTS;
	passive->end.qp->attr.state = VERBENA_QPS_RTS;
}

static void read_depths_are_negotiated(void **state)
{
	struct side a, b;

	join(*state, &a, &b);
	expect_traffic(&a.end, &b.end, 100000);
	expect_traffic(&b.end, &a.end, 1);
	assert_int_equal(qp_find(sim_device(a.end.guest), a.end.qp->qpn)->attr.max_rd_atomic, 2);
	assert_int_equal(qp_find(sim_device(b.end.guest), b.end.qp->qpn)->attr.max_rd_atomic, 0);
}

static void graceful_close_finishes_a_started_request(void **state)
{
	struct fault_spec delay = { .action = FAULT_DELAY, .qpn = NO_QPN, .ops = ~0U,
				    .directions = DIRECTION_OUT, .delay = 100 * NSEC_PER_MSEC };
	struct error err;
	struct side a, b;

	join(*state, &a, &b);
	assert_non_null(fault_add(&sim_port_of(a.end.guest)->fabric_port, &delay, &err));
	post_recv(b.end.qp, 1, mr_sge(b.end.mr, 0, 64));
	post_recv(b.end.qp, 2, mr_sge(b.end.mr, 0, 64));
	post(a.end.qp, .id = 3, .op = VERBENA_OP_SEND, .local = mr_sge(a.end.mr, 0, 64));
	sim_run(*state, NSEC_PER_MSEC);
	assert_int_equal(qp_try_modify(a.end.qp, VERBENA_QPS_SQD, 0), 0);
	expect_iw(*state, b.end.guest, NONE, OK);

	expect_wc(a.end.cq, 3, SUCCESS);
	expect_wc(b.end.cq, 1, SUCCESS);
	expect_wc(b.end.cq, 2, WR_FLUSH_ERR);
	expect_iw(*state, a.end.guest, CLOSED, OK);
	expect_iw(*state, b.end.guest, CLOSED, OK);
	expect_state(a.end.qp, ERR);
}

static void a_refused_request_keeps_its_status(void **state)
{
	struct side a, b;

	join(*state, &a, &b);
	post(a.end.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.end.mr, 0, 64),
	     .remote = mr_at(b.end.mr, END_MEMORY));
	expect_wc(a.end.cq, 1, REM_ACCESS_ERR);
	expect_iw(*state, a.end.guest, CLOSED, RESET);
	expect_iw(*state, b.end.guest, CLOSED, RESET);
}

static void a_dead_guest_resets_its_peers(void **state)
{
	struct side a, b;

	join(*state, &a, &b);
	call(a.end.guest, b.end.guest, GUEST_GID_IPV4);
	call(a.end.guest, b.end.guest, GUEST_GID_IPV4);
	sim_kill(*state, b.end.guest);
	expect_iw(*state, a.end.guest, REPLY, RESET);
	expect_iw(*state, a.end.guest, REPLY, RESET);
	expect_iw(*state, a.end.guest, CLOSED, RESET);
	expect_state(a.end.qp, ERR);
}

static void connections_are_freed_in_batches(void **state)
{
	struct guest *guest = boot(*state), *peer = boot(*state);
	struct qp_spec spec = { .send_cq = guest_create_cq(guest, NULL), .depth = 1 };
	const struct iw_port *iw = sim_port_of(guest)->fabric_port.link_data;
	struct side side = { .end.guest = guest };

	listen_on(peer, 1);
	for (int i = 0; i < MANY_CONNECTIONS; i++) {
		side.id = 0;
		side.end.qp = guest_create_qp(guest, VERBENA_QP_RC, &spec);
		qp_move_to(side.end.qp, VERBENA_QPS_INIT);
		must(!try_offer(&side, VERBENA_CMD_IW_CONNECT, guest->gids[GUEST_GID_IPV4],
				peer->gids[GUEST_GID_IPV4], 1, 1));
	}
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	assert_in_range(iw->connections.count, 1, MANY_CONNECTIONS - 1);
	assert_int_equal(guest_read(guest, VERBENA_REG_STATE), VERBENA_HW_DISABLED);
	assert_int_equal(iw->connections.count, 0);
}

static void requests_wait_for_room_and_time_out(void **state)
{
	struct guest *client = boot(*state), *server = boot(*state);
	struct side late = side_create(server);
	u32 first;

	listen_on(server, 1);
	call(client, server, GUEST_GID_IPV4);
	call(client, server, GUEST_GID_IPV4);
	first = expect_iw(*state, server, REQUEST, OK);
	expect_iw(*state, server, NONE, OK);
	guest_run(server, VERBENA_CMD_IW_REJECT, first, NULL);
	expect_iw(*state, client, REPLY, REFUSED);
	late.id = expect_iw(*state, server, REQUEST, OK);

	sim_run(*state, 9 * NSEC_PER_SEC);
	expect_iw(*state, client, NONE, OK);
	sim_run(*state, NSEC_PER_SEC);
	expect_iw(*state, client, REPLY, TIMED_OUT);
	assert_int_equal(try_accept(&late, 0), VERBENA_CMD_NO_OBJECT);
}

static void a_fetched_request_outlives_its_listener(void **state)
{
	struct guest *client = boot(*state), *server = boot(*state);
	struct side passive = side_create(server);
	u32 listener = listen_on(server, 2);

	for (int i = 0; i < 3; i++)
		call(client, server, GUEST_GID_IPV4);
	passive.id = expect_iw(*state, server, REQUEST, OK);
	guest_run(server, VERBENA_CMD_IW_UNLISTEN, listener, NULL);
	expect_iw(*state, client, REPLY, RESET);
	expect_iw(*state, client, REPLY, RESET);
	assert_int_equal(try_accept(&passive, 0), 0);
	expect_iw(*state, client, REPLY, OK);
}

static void a_call_waits_for_the_link(void **state)
{
	struct guest *client = boot(*state), *server = boot(*state);

	listen_on(server, 1);
	fabric_enable_port(&sim_port_of(server)->fabric_port, false);
	call(client, server, GUEST_GID_IPV4);
	sim_run(*state, NSEC_PER_SEC);
	expect_iw(*state, server, NONE, OK);
	fabric_enable_port(&sim_port_of(server)->fabric_port, true);
	sim_run(*state, NSEC_PER_SEC);
	expect_iw(*state, server, REQUEST, OK);
}

static void set_interface(struct guest *guest, bool up)
{
	must(!guest_set_ethernet(guest, GUEST_ETH_MTU, up ? VERBENA_ETH_UP : 0));
}

static void a_reset_crosses_only_once_the_link_is_back(void **state)
{
	struct side a, b;

	join(*state, &a, &b);
	set_interface(b.end.guest, false);
	assert_false(write_arrives(*state, &a.end, &b.end));
	sim_run(*state, 10 * NSEC_PER_SEC);
	expect_iw(*state, a.end.guest, CLOSED, RESET);
	expect_iw(*state, b.end.guest, NONE, OK);
	expect_state(b.end.qp, RTS);

	set_interface(b.end.guest, true);
	sim_run(*state, NSEC_PER_SEC);
	expect_iw(*state, b.end.guest, CLOSED, RESET);
}

static void no_answer_or_request_crosses_a_link_that_is_down(void **state)
{
	struct guest *client = boot(*state), *server = boot(*state);
	struct side passive = side_create(server);
	u32 rejected;

	listen_on(server, 2);
	for (int i = 0; i < 3; i++)
		call(client, server, GUEST_GID_IPV4);
	passive.id = expect_iw(*state, server, REQUEST, OK);
	rejected = expect_iw(*state, server, REQUEST, OK);
	set_interface(client, false);
	assert_int_equal(try_accept(&passive, 0), VERBENA_CMD_NO_OBJECT);
	guest_run(server, VERBENA_CMD_IW_REJECT, rejected, NULL);
	expect_iw(*state, server, NONE, OK);
	expect_iw(*state, client, NONE, OK);

	/* The third call, which was waiting for room, gets through now. */
	set_interface(client, true);
	sim_run(*state, NSEC_PER_SEC);
	expect_iw(*state, server, REQUEST, OK);
	sim_run(*state, 10 * NSEC_PER_SEC);
	for (int i = 0; i < 3; i++)
		expect_iw(*state, client, REPLY, TIMED_OUT);
}

static void wildcards_cover_their_families(void **state)
{
	static const u8 any4[16] = { [10] = 0xff, 0xff }, any6[16];
	struct guest *client = boot(*state), *server = boot(*state);
	u32 v6, v4;

	assert_int_equal(try_listen(server, any6, 8, VERBENA_IW_LISTEN_V6_ONLY, &v6), 0);
	call(client, server, GUEST_GID_IPV4);
	expect_iw(*state, client, REPLY, REFUSED);
	assert_int_equal(try_listen(server, any4, 8, 0, &v4), 0);
	call(client, server, GUEST_GID_IPV4);
	call(client, server, GUEST_GID_IPV6);
	assert_int_equal(le32toh(next_event(server).listener), v4);
	assert_int_equal(le32toh(next_event(server).listener), v6);

	guest_run(server, VERBENA_CMD_IW_UNLISTEN, v6, NULL);
	assert_int_equal(try_listen(server, any6, 8, 0, &v6), VERBENA_CMD_ADDRESS_IN_USE);
	assert_int_equal(try_listen(server, server->gids[GUEST_GID_IPV4], 8, 0, &v6),
			 VERBENA_CMD_ADDRESS_IN_USE);
}

static void only_iwarp_ports_of_the_network_are_reached(void **state)
{
	struct guest *client = boot(*state), *server = boot(*state);
	struct side impostor = side_create(client);

	call(client, boot_on(*state, VERBENA_TRANSPORT_ROCE, NULL), GUEST_GID_IPV4);
	expect_iw(*state, client, REPLY, NO_ROUTE);
	call(client, boot_on(*state, VERBENA_TRANSPORT_IWARP, "other"), GUEST_GID_IPV4);
	expect_iw(*state, client, REPLY, NO_ROUTE);

	listen_on(server, 1);
	assert_int_equal(try_offer(&impostor, VERBENA_CMD_IW_CONNECT, server->gids[0],
				   server->gids[0], 0, 0), 0);
	expect_iw(*state, client, REPLY, NO_SOURCE);
	expect_counter(client, CONNECT_FAILED, 3);
}

/* Whatever the order of commands, a reset of the ports leaves nothing allocated. */
static void random_commands_leak_nothing(void **state)
{
	struct guest *guests[] = { boot(*state), boot(*state) };
	u64 before = sim_device(guests[0])->memory_used;
	u32 listeners[2] = {}, requests[2] = {};
	unsigned int seed = 1, accepted = 0;
	struct side sides[8];

	for (unsigned int i = 0; i < ARRAY_SIZE(sides); i++)
		sides[i] = side_create(guests[i % 2]);
	for (unsigned int round = 0; round < 20000; round++) {
		unsigned int n = rand_r(&seed) % ARRAY_SIZE(sides), own = n % 2;
		struct guest *guest = guests[own], *other = guests[rand_r(&seed) % 2];
		struct verbena_cmd_iw_event event = next_event(guest);
		struct side *side = &sides[n];
		u32 id;

		if (event.type == VERBENA_IW_EV_REQUEST)
			requests[own] = le32toh(event.id);
		side->end.qp->attr.state = qp_query(side->end.qp).state;
		switch (rand_r(&seed) % 12) {
		case 0:
			if (!try_listen(guest, guest->gids[0], 2, 0, &id))
				listeners[own] = id;
			else if (rand_r(&seed) % 4 == 0)
				guest_run(guest, VERBENA_CMD_IW_UNLISTEN, listeners[own], NULL);
			break;
		case 1 ... 2:
			try_offer(side, VERBENA_CMD_IW_CONNECT, guest->gids[0], other->gids[0],
				  1, 1);
			break;
		case 3 ... 5:
			side->id = requests[own];
			accepted += !try_accept(side, 1);
			break;
		case 6:
			guest_try(guest, VERBENA_CMD_IW_REJECT, requests[own], NULL);
			break;
		case 7:
			guest_try(guest, VERBENA_CMD_IW_ABORT, side->id, NULL);
			break;
		case 8:
			qp_try_modify(side->end.qp, VERBENA_QPS_SQD + rand_r(&seed) % 3, 0);
			break;
		case 9 ... 10:
			qp_try_modify(side->end.qp, VERBENA_QPS_RESET, 0);
			qp_try_modify(side->end.qp, VERBENA_QPS_INIT, 0);
			break;
		default:
			sim_run(*state, rand_r(&seed) % 3 * NSEC_PER_SEC);
		}
	}
	assert_true(accepted > 100);
	for (unsigned int i = 0; i < ARRAY_SIZE(guests); i++) {
		guest_probe(guests[i]);
		assert_int_equal(sim_device(guests[i])->memory_used, before);
	}
}

RUN_TESTS(SIM_TEST(read_depths_are_negotiated),
	  SIM_TEST(graceful_close_finishes_a_started_request),
	  SIM_TEST(a_refused_request_keeps_its_status),
	  SIM_TEST(a_dead_guest_resets_its_peers),
	  SIM_TEST(connections_are_freed_in_batches),
	  SIM_TEST(requests_wait_for_room_and_time_out),
	  SIM_TEST(a_fetched_request_outlives_its_listener),
	  SIM_TEST(a_call_waits_for_the_link),
	  SIM_TEST(a_reset_crosses_only_once_the_link_is_back),
	  SIM_TEST(no_answer_or_request_crosses_a_link_that_is_down),
	  SIM_TEST(wildcards_cover_their_families),
	  SIM_TEST(only_iwarp_ports_of_the_network_are_reached),
	  SIM_TEST(random_commands_leak_nothing))
