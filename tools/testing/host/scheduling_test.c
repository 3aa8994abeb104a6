// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Doorbells, sleep, and the sharing of the engine between QPs and ports. */
#include "harness/test.h"

#define BULK (64U << 20)

/* Whenever the post falls, from just after a completion to long into the engine's sleep. */
static void no_post_is_ever_missed(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (u64 pause = 0; pause < 600; pause++) {
		for (u64 step = 0; step < pause && sim_step(*state); step++)
			;
		post(a.qp, .id = pause, .op = VERBENA_OP_WRITE);
		expect_wc(a.cq, pause, SUCCESS);
	}
	expect_counter(a.guest, DOORBELLS, a.guest->doorbells);
	expect_counter(a.guest, BAD_DOORBELL, 0);
}

/* The same, with the two sides running at once. */
static void no_post_is_missed_by_a_real_server(void **state)
{
	struct server *server = server_start(1, NULL, (const char *const []){ "--quiet", NULL });
	struct end end = end_create(server_boot(server, 0), VERBENA_QP_RC);
	struct verbena_completion done;
	u64 seed = 1;

	qp_aim(end.qp, end.qp);
	qp_start(end.qp);
	for (u64 id = 0; id < 3000; id++) {
		u64 until = clock_now() + random_below(&seed, BIT(id % 18));

		while (clock_now() < until)
			;
		post(end.qp, .id = id, .op = VERBENA_OP_WRITE);
		until += 20 * NSEC_PER_USEC;
		while (!verbena_ring_peek(&end.cq->ring.ring) && clock_now() < until)
			;
		done = cq_wait(end.cq);
		assert_int_equal(done.wr_id, id);
	}
	assert_int_equal(server_stop(server), 0);
}

static void doorbells_are_rare(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (u64 id = 0; id < 2000; id++) {
		post_recv(b.qp, id, mr_sge(b.mr, 0, 8));
		post(a.qp, .id = id, .op = VERBENA_OP_SEND);
		expect_wc(a.cq, id, SUCCESS);
		expect_wc(b.cq, id, SUCCESS);
	}
	assert_in_range(a.guest->doorbells, 1, 20);
	assert_int_equal(b.guest->doorbells, 0);
}

static void no_command_is_ever_missed(void **state)
{
	struct guest *guest = sim_guest(*state);
	u64 before = guest_counter(guest, VERBENA_CNT_COMMANDS), rung = guest->command_doorbells;

	for (u64 pause = 0; pause < 600; pause++) {
		for (u64 step = 0; step < pause && sim_step(*state); step++)
			;
		assert_int_equal(guest_counter(guest, VERBENA_CNT_COMMANDS), before + pause + 1);
	}
	/* Some found the engine polling, and some found it asleep. */
	assert_in_range(guest->command_doorbells - rung, 1, 599);
}

static void an_idle_engine_sleeps_without_a_timer(void **state)
{
	struct sim *sim = *state;
	struct end a, b;

	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	expect_traffic(&a, &b, 9000);
	sim_run(sim, 10 * NSEC_PER_SEC);
	assert_false(sim_step(sim));
	assert_null(sim->loop.timers);
}

static void more_busy_qps_than_are_polled(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct qp_spec spec = { guest_create_cq(guest, &(struct cq_spec){ 4096 }), .depth = 4 };
	static struct guest_qp *qps[2000];

	for_each_in(qp, qps) {
		*qp = guest_create_qp(guest, VERBENA_QP_RC, &spec);
		qp_aim(*qp, *qp);
		qp_start(*qp);
	}
	for (u64 round = 0; round < 4; round++) {
		for_each_in(qp, qps)
			post(*qp, .id = round, .op = VERBENA_OP_WRITE);
		for_each_in(qp, qps)
			expect_wc(spec.send_cq, round, SUCCESS);
	}
}

/* Starts a long transfer on each of @count new QPs, from @guest to itself. */
static void start_bulk(struct guest *guest, enum verbena_op op, unsigned int count)
{
	struct mr_spec spec = { .region = { .length = BULK, .layout = REGION_FLAT } };
	struct qp_spec qp_spec = { .send_cq = guest_create_cq(guest, NULL) };
	struct guest_mr *mr = guest_create_mr(guest, &spec);
	struct guest_qp *qps[64];

	for (unsigned int i = 0; i < count; i++) {
		qps[i] = guest_create_qp(guest, VERBENA_QP_RC, &qp_spec);
		qp_aim(qps[i], qps[i]);
		qp_start(qps[i]);
	}
	for (unsigned int i = 0; i < count; i++)
		post(qps[i], .op = op, .local = mr_sge(mr, 0, BULK), .remote = mr_at(mr, 0));
}

/* The most that @busy moves while a small READ of @a's makes its round trip. */
static u64 bytes_ahead_of_a_ping(struct sim *sim, struct guest *busy, struct end *a, struct end *b)
{
	const u64 *moved = &sim_device(busy)->stats.counters[VERBENA_CNT_TX_BYTES];
	u64 worst = 0;

	for (unsigned int i = 0; i < 10; i++) {
		u64 before = *moved;

		post(a->qp, .op = VERBENA_OP_READ, .local = mr_sge(a->mr, 0, 64),
		     .remote = mr_at(b->mr, 0));
		expect_wc(a->cq, 0, SUCCESS);
		worst = max(worst, *moved - before);
	}
	assert_int_not_equal(worst, 0);
	return worst;
}

static void a_port_with_many_qps_starves_no_other(void **state)
{
	static const enum verbena_op ops[] = { VERBENA_OP_WRITE, VERBENA_OP_READ };
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for_each_in(op, ops) {
		struct guest *busy = sim_guest(*state);

		start_bulk(busy, *op, 64);
		assert_in_range(bytes_ahead_of_a_ping(*state, busy, &a, &b), 1, 24 * QUANTUM);
		sim_kill(*state, busy);
	}
}

static void a_long_message_starves_no_other_qp(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	start_bulk(a.guest, VERBENA_OP_WRITE, 1);
	assert_in_range(bytes_ahead_of_a_ping(*state, a.guest, &a, &b), 1, 24 * QUANTUM);
}

static void busy_ports_get_equal_shares(void **state)
{
	struct guest *one = sim_guest(*state), *many = sim_guest(*state);
	const u64 *few_moved = &sim_device(one)->stats.counters[VERBENA_CNT_TX_BYTES];
	const u64 *many_moved = &sim_device(many)->stats.counters[VERBENA_CNT_TX_BYTES];
	u64 before;

	start_bulk(many, VERBENA_OP_WRITE, 64);
	start_bulk(one, VERBENA_OP_WRITE, 1);
	while (!*few_moved)
		assert_true(sim_step(*state));
	before = *many_moved;
	while (*few_moved < BULK / 4)
		assert_true(sim_step(*state));
	assert_in_range(*many_moved - before, BULK / 8, BULK / 2);
}

RUN_TESTS(SIM_TEST(no_post_is_ever_missed),
	  cmocka_unit_test(no_post_is_missed_by_a_real_server),
	  SIM_TEST(doorbells_are_rare),
	  SIM_TEST(no_command_is_ever_missed),
	  SIM_TEST(an_idle_engine_sleeps_without_a_timer),
	  SIM_TEST(more_busy_qps_than_are_polled),
	  SIM_TEST(a_port_with_many_qps_starves_no_other),
	  SIM_TEST(a_long_message_starves_no_other_qp),
	  SIM_TEST(busy_ports_get_equal_shares))
