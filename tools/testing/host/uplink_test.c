// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stream uplinks: the transport over packets, a slow or absent peer, and a bad one. */
#include <sys/socket.h>
#include <unistd.h>

#include "cabling.h"
#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"

static struct uplink *first_uplink(struct sim *sim)
{
	return list_first(&sim->fabric.uplinks, struct uplink, node);
}

static void expect_problem(struct uplink *uplink, const char *words)
{
	struct error problem;

	assert_true(uplink_problem(uplink, &problem));
	assert_non_null(strstr(problem.text, words));
}

static void reliable_traffic_crosses_at_every_mtu(void **state)
{
	static const enum verbena_qp_type types[] = { VERBENA_QP_RC, VERBENA_QP_XRC_INI };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct end a, b;

		sim_destroy(*state);
		*state = sim_create();
		ends_create_apart(*state, types[i], &a, &b);
		for (u8 mtu = 1; mtu <= 5; mtu++) {
			a.qp->attr.path_mtu = mtu;
			b.qp->attr.path_mtu = mtu;
			a.qp->attr.av.sgid_index = mtu % 2;
			b.qp->attr.av.sgid_index = mtu % 2;
			ends_reconnect(&a, &b);
			expect_mixed_traffic(&a, &b, 1 << 20, mtu);
		}
		expect_counter(a.guest, ACK_TIMEOUTS, 0);
		expect_counter(b.guest, DUPLICATES, 0);
	}
}

/* Returns how many KiB a QP whose window has grown sends to a peer that has stopped answering. */
static u64 window_of(struct sim *sim, struct end *a, struct end *b)
{
	const u64 *sent = &sim_device(a->guest)->stats.counters[VERBENA_CNT_TX_BYTES];
	u64 before;

	qp_connect(a->qp, b->qp);
	expect_mixed_traffic(a, b, 16 << 20, 1);
	sim_run(sim, NSEC_PER_MSEC);
	add_rule(b->guest, "drop");
	before = *sent;
	for (int i = 0; i < 16; i++)
		post(a->qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a->mr, 0, 256 << 10),
		     .remote = mr_at(b->mr, 0));
	sim_run(sim, NSEC_PER_MSEC);
	return (*sent - before) >> 10;
}

static void the_window_is_wider_over_a_stream(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	assert_in_range(window_of(*state, &a, &b), 512, 530);
	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	assert_in_range(window_of(*state, &a, &b), 2048, 2120);
}

static void unreliable_traffic_crosses(void **state)
{
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_UC, &a, &b);
	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 0);
	/* With no acknowledgements, only back-pressure keeps this from being lost. */
	expect_traffic(&a, &b, END_MEMORY);

	a = end_create(a.guest, VERBENA_QP_UD);
	b = end_create(b.guest, VERBENA_QP_UD);
	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 1);
	expect_traffic(&a, &b, MAX_PATH_MTU);
}

static void flush_and_atomic_write_cross(void **state)
{
	u64 value = 0x0102030405060708;
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	qp_connect(a.qp, b.qp);
	post(a.qp, .id = 1, .op = VERBENA_OP_ATOMIC_WRITE, .remote = mr_at(b.mr, 8),
	     .compare_add = value);
	post(a.qp, .id = 2, .op = VERBENA_OP_FLUSH, .remote = mr_at(b.mr, 0), .length = 8192,
	     .flush_type = VERBENA_FLUSH_GLOBAL);
	post(a.qp, .id = 3, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8),
	     .remote = mr_at(b.mr, END_MEMORY));
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, SUCCESS);
	expect_wc(a.cq, 3, REM_ACCESS_ERR);
	assert_memory_equal(b.mr->data + 8, &value, sizeof(value));
}

static void a_source_that_faults_fails_the_sender(void **state)
{
	struct guest_mr *gone;
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	qp_connect(a.qp, b.qp);
	gone = guest_create_mr(a.guest, &(struct mr_spec){
		.region = { .length = 8192, .layout = REGION_FLAT, .own_mapping = true } });
	region_unmap(gone->region);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(gone, 0, 8192),
	     .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 1, LOC_PROT_ERR);
}

static void many_senders_wait_and_lose_nothing(void **state)
{
	struct end a, b, senders[8];

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		struct end target = end_create(b.guest, VERBENA_QP_RC);

		senders[i] = end_create(a.guest, VERBENA_QP_RC);
		qp_connect(senders[i].qp, target.qp);
	}
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++)
		for (u64 id = 0; id < 4; id++)
			post(senders[i].qp, .id = id,
			     .op = id % 2 ? VERBENA_OP_READ : VERBENA_OP_WRITE,
			     .local = mr_sge(a.mr, 0, END_MEMORY), .remote = mr_at(b.mr, 0));
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++)
		for (u64 id = 0; id < 4; id++)
			expect_wc(senders[i].cq, id, SUCCESS);
	expect_counter(a.guest, ACK_TIMEOUTS, 0);
	expect_counter(a.guest, DROP_CONGESTION, 0);
	expect_counter(b.guest, DROP_CONGESTION, 0);
}

/* Enough of them to outgrow the queue, and nothing else holds UC back. */
static void ports_share_a_full_uplink(void **state)
{
	const u64 messages = 16;
	struct end senders[8], b;

	ends_create_apart(*state, VERBENA_QP_UC, &senders[0], &b);
	for_each_in(sender, senders) {
		if (sender != senders)
			*sender = end_create(sim_boot(*state, sim_add_port(*state,
					VERBENA_TRANSPORT_ROCE, "left")), VERBENA_QP_UC);
		qp_aim(sender->qp, b.qp);
		qp_start(sender->qp);
	}
	for_each_in(sender, senders)
		for (u64 id = 0; id < messages; id++)
			post(sender->qp, .id = id, .op = VERBENA_OP_SEND,
			     .local = mr_sge(sender->mr, 0, END_MEMORY));

	for (u64 id = 0; id < messages / 2; id++)
		expect_wc(senders[0].cq, id, SUCCESS);
	for_each_in(sender, senders) {
		const u64 *counters = sim_device(sender->guest)->stats.counters;

		assert_true(counters[VERBENA_CNT_TX_SENDS] >= messages / 8);
		assert_int_equal(counters[VERBENA_CNT_DROP_CONGESTION], 0);
	}
}

static void a_stopped_peer_holds_up_nobody_for_long(void **state)
{
	struct sim *sim = *state;
	struct uplink *uplink = add_uplink(sim, NULL, socket_path(), true);
	int fd = peer_connect(sim, uplink);
	struct verbena_completion done;
	struct end a, b, outward;
	struct error problem;
	u8 sink[65536];

	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	outward = end_create(a.guest, VERBENA_QP_UC);
	qp_aim(outward.qp, b.qp);
	outward.qp->attr.av.dmac[1] ^= 0xff;
	qp_start(outward.qp);
	for (u64 id = 0; id < 16; id++)
		post(outward.qp, .id = id, .op = VERBENA_OP_SEND, .unsignaled = id < 15,
		     .local = mr_sge(outward.mr, 0, END_MEMORY));

	assert_false(cq_poll_for(outward.cq, 100 * NSEC_PER_MSEC, &done));
	expect_traffic(&a, &b, 100000);
	expect_counter(a.guest, DROP_CONGESTION, 0);
	expect_wc(outward.cq, 15, SUCCESS);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_CONGESTION) > 0);
	expect_problem(uplink, "stopped reading");

	while (read(fd, sink, sizeof(sink)) > 0)
		sim_run(sim, NSEC_PER_MSEC);
	assert_false(uplink_problem(uplink, &problem));
	close(fd);
}

static void a_lost_uplink_comes_back(void **state)
{
	struct sim *sim = *state;
	struct uplink_config config;
	struct end a, b;

	ends_create_apart(sim, VERBENA_QP_RC, &a, &b);
	a.qp->attr.timeout = 16;
	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 64);

	config = first_uplink(sim)->config;
	uplink_remove(first_uplink(sim));
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE);
	sim_run(sim, 500 * NSEC_PER_MSEC);
	expect_problem(first_uplink(sim), "cannot connect");
	add_uplink(sim, config.network, config.target, true);
	expect_wc(a.cq, 1, SUCCESS);
}

static void a_small_mtu_is_named(void **state)
{
	struct uplink *uplink;
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	qp_connect(a.qp, b.qp);
	uplink = first_uplink(*state);
	uplink->mtu = 1500;
	expect_problem(uplink, "MTU of 1500 is too small for port p0");
	expect_traffic(&a, &b, 1024);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 4096),
	     .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_TOO_LONG) > 0);
}

/* Makes a UD packet for @to from an address that no port has. */
static size_t datagram_from_outside(struct end *to, u8 *frame)
{
	struct route route;
	struct segment packet = packet_between(to, to, &route);

	route.smac[1] ^= 0xff;
	route.sgid[15] = 200;
	return roce_encode(&packet, frame);
}

static void bad_frames_are_counted_and_the_next_one_arrives(void **state)
{
	struct sim *sim = *state;
	struct uplink *uplink = add_uplink(sim, NULL, socket_path(), true);
	struct end end = end_create(sim_guest(sim), VERBENA_QP_UD);
	int fd = peer_connect(sim, uplink);
	u8 frame[FRAME_SIZE];
	size_t length;

	qp_start(end.qp);
	post_recv(end.qp, 1, mr_sge(end.mr, 0, 256));
	length = datagram_from_outside(&end, frame);

	peer_send(sim, fd, frame, 0);
	peer_send(sim, fd, frame, 13);
	assert_int_equal(uplink->stats.counters[VERBENA_CNT_DROP_MALFORMED], 2);
	peer_send(sim, fd, frame, length - 1);
	expect_counter(end.guest, DROP_MALFORMED, 1);
	frame[length - 1] ^= 1;
	peer_send(sim, fd, frame, length);
	expect_counter(end.guest, DROP_BAD_ICRC, 1);
	expect_no_wc(end.cq);
	frame[length - 1] ^= 1;
	peer_send(sim, fd, frame, length);
	expect_wc(end.cq, 1, SUCCESS);
	close(fd);
}

static void a_frame_may_come_a_byte_at_a_time(void **state)
{
	struct sim *sim = *state;
	int fd = peer_connect(sim, add_uplink(sim, NULL, socket_path(), true));
	struct end end = end_create(sim_guest(sim), VERBENA_QP_UD);
	u8 stream[FRAME_SIZE];
	size_t length;

	qp_start(end.qp);
	post_recv(end.qp, 1, mr_sge(end.mr, 0, 256));
	length = datagram_from_outside(&end, stream + FRAME_PREFIX);
	put_be32(stream, length);
	for (size_t i = 0; i < FRAME_PREFIX + length; i++) {
		assert_int_equal(write(fd, stream + i, 1), 1);
		sim_run(sim, NSEC_PER_MSEC);
	}
	expect_wc(end.cq, 1, SUCCESS);
	close(fd);
}

static void a_peer_of_another_protocol_is_dropped(void **state)
{
	struct sim *sim = *state;
	struct uplink *uplink = add_uplink(sim, NULL, socket_path(), true);
	int fd, second;
	char byte;

	expect_problem(uplink, "no peer");
	fd = peer_connect(sim, uplink);
	second = peer_connect(sim, uplink);
	assert_int_equal(read(second, &byte, 1), 0);
	close(second);

	assert_int_equal(write(fd, "hello\n", 6), 6);
	sim_run(sim, NSEC_PER_MSEC);
	expect_problem(uplink, "framing");
	assert_int_equal(read(fd, &byte, 1), 0);
	close(fd);
	close(peer_connect(sim, uplink));
}

RUN_TESTS(SIM_TEST(reliable_traffic_crosses_at_every_mtu),
	  SIM_TEST(the_window_is_wider_over_a_stream),
	  SIM_TEST(unreliable_traffic_crosses),
	  SIM_TEST(flush_and_atomic_write_cross),
	  SIM_TEST(a_source_that_faults_fails_the_sender),
	  SIM_TEST(many_senders_wait_and_lose_nothing),
	  SIM_TEST(ports_share_a_full_uplink),
	  SIM_TEST(a_stopped_peer_holds_up_nobody_for_long),
	  SIM_TEST(a_lost_uplink_comes_back),
	  SIM_TEST(a_small_mtu_is_named),
	  SIM_TEST(bad_frames_are_counted_and_the_next_one_arrives),
	  SIM_TEST(a_frame_may_come_a_byte_at_a_time),
	  SIM_TEST(a_peer_of_another_protocol_is_dropped))
