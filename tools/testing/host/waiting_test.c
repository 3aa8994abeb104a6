// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the engine waits, against guests that have cores of their own, on the simulation's clock. */
#include "harness/test.h"

#define STREAM_PERIOD	(10 * NSEC_PER_USEC)
#define THINKING_TIME	(5 * NSEC_PER_USEC)
#define DOORBELL_TIME	(10 * NSEC_PER_USEC)
#define MANY_QPS	512
#define SLOW_PING	(100 * NSEC_PER_USEC)

/* A guest that posts one WRITE after another: at a fixed rate, or each when the last is done. */
struct poster {
	struct end end;
	u64 next_post;		/* a time, or 0 while it waits */
	u64 posted_at;
	u64 completed;
	u64 slow;
};

static struct poster poster_create(struct sim *sim)
{
	struct poster poster = {};
	struct end peer;

	ends_connect(sim, VERBENA_QP_RC, &poster.end, &peer);
	poster.next_post = sim->now;
	return poster;
}

static void poster_run(struct sim *sim, struct poster *poster, bool streams)
{
	struct verbena_completion done;

	while (verbena_cq_poll(&poster->end.cq->ring, &done)) {
		poster->completed++;
		if (sim->now - poster->posted_at > SLOW_PING)
			poster->slow++;
		if (!streams)
			poster->next_post = sim->now + THINKING_TIME;
	}
	if (!poster->next_post || sim->now < poster->next_post)
		return;
	post(poster->end.qp, .op = VERBENA_OP_WRITE);
	poster->posted_at = sim->now;
	poster->next_post = streams ? sim->now + STREAM_PERIOD : 0;
}

static struct waiter *waiter_of(struct sim *sim)
{
	return &sim->fabric.scheduler.waiter;
}

static void one_ports_batching_does_not_slow_anothers_ping(void **state)
{
	struct sim *sim = *state;
	struct poster stream = poster_create(sim), ping = poster_create(sim);
	struct wait_port *streaming = &to_port(sim_device(stream.end.guest))->wait;
	u64 steps = 0, rested = 0;

	for (u64 end = sim->now + 200 * NSEC_PER_MSEC; sim->now < end; steps++) {
		/* As if batching paid, which it does for guests that are short of CPU. */
		waiter_of(sim)->batching = (struct batching){
			.on = true, .nap = 25 * STREAM_PERIOD, .start = sim->now,
		};
		poster_run(sim, &stream, true);
		poster_run(sim, &ping, false);
		sim_step(sim);
		if (streaming->resting)
			rested++;
	}
	assert_true(rested > steps * 9 / 10);
	assert_true(stream.completed > 15000);
	assert_true(ping.completed > 15000);
	assert_in_range(ping.slow, 0, 15);
	assert_true(waiter_of(sim)->naps > 700);
}

/* Returns how many doorbells a thousand pings took. */
static u64 doorbells_of_pings(struct sim *sim, enum poll_mode mode)
{
	struct poster ping = poster_create(sim);

	waiter_of(sim)->mode = mode;
	for (u64 end = sim->now + NSEC_PER_SEC; ping.completed < 1000 && sim->now < end;) {
		poster_run(sim, &ping, false);
		sim_step(sim);
	}
	assert_int_equal(ping.completed, 1000);
	waiter_of(sim)->mode = POLL_ADAPTIVE;
	return ping.end.guest->doorbells;
}

static void each_poll_mode_waits_as_it_says(void **state)
{
	assert_int_equal(doorbells_of_pings(*state, POLL_NEVER), 1000);
	assert_int_equal(doorbells_of_pings(*state, POLL_ALWAYS), 1);
	/* With a core to spare, the engine learns to poll. */
	assert_in_range(doorbells_of_pings(*state, POLL_ADAPTIVE), 1, 20);
}

/* Returns how many doorbells a thousand pings took, of guests that take turns. */
static u64 ping_from_the_engines_cpu(struct sim *sim, unsigned int guests)
{
	struct poster pings[] = { poster_create(sim), poster_create(sim) };
	struct waiter *waiter = waiter_of(sim);
	u64 moves = waiter->moves;

	for (unsigned int i = 0; i < 1000; i++) {
		struct end *end = &pings[i % guests].end;

		/* Until the engine has moved, the guest runs only while the engine sleeps. */
		for (int steps = 0; waiter->moves == moves && (!steps || !sim->asleep); steps++) {
			must(steps < 1000);
			sim_step(sim);
		}
		for (u64 ready = sim->now + 4 * THINKING_TIME; sim->now < ready;)
			sim_step(sim);
		post(end->qp, .id = i, .op = VERBENA_OP_WRITE);
		expect_wc(end->cq, i, SUCCESS);
	}
	return pings[0].end.guest->doorbells + pings[1].end.guest->doorbells;
}

static void the_engine_leaves_the_cpu_of_a_guest_that_it_blocks(void **state)
{
	assert_in_range(ping_from_the_engines_cpu(*state, 2), 900, 1000);
	assert_int_equal(waiter_of(*state)->moves, 0);
	assert_in_range(ping_from_the_engines_cpu(*state, 1), 1, 50);
	assert_int_equal(waiter_of(*state)->moves, 1);
}

static void a_stream_gets_pauses_and_a_ping_does_not(void **state)
{
	struct sim *sim = *state;
	struct poster stream = poster_create(sim), ping = poster_create(sim);
	struct verbena_completion done;

	for (int burst = 0; burst < 200; burst++) {
		for (int i = 0; i < 16; i++)
			post(stream.end.qp, .op = VERBENA_OP_WRITE);
		/* A round that serves them, and one that finds nothing. */
		sim_step(sim);
		sim_step(sim);
		while (verbena_cq_poll(&stream.end.cq->ring, &done))
			;
	}
	assert_true(to_port(sim_device(stream.end.guest))->wait.pauses.credit > 16);

	for (u64 end = sim->now + 20 * NSEC_PER_MSEC; sim->now < end; sim_step(sim))
		poster_run(sim, &ping, false);
	assert_true(to_port(sim_device(ping.end.guest))->wait.pauses.backoff > 500);
}

static void sleep_engine(struct sim *sim)
{
	sim_run(sim, NSEC_PER_MSEC);
	must(waiter_of(sim)->way == WAIT_SLEEP);
}

static void a_new_connection_does_not_pay_for_old_failures(void **state)
{
	struct sim *sim = *state;
	struct end a, b;
	u64 doorbells;

	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	for (u64 id = 0; id < 1100; id++) {
		sleep_engine(sim);
		post(a.qp, .id = id, .op = VERBENA_OP_WRITE);
		expect_wc(a.cq, id, SUCCESS);
	}
	ends_reconnect(&a, &b);
	doorbells = a.guest->doorbells;
	for (u64 id = 0; id < 1000; id++) {
		for (u64 ready = sim->now + THINKING_TIME; sim->now < ready;)
			sim_step(sim);
		post(a.qp, .id = id, .op = VERBENA_OP_WRITE);
		expect_wc(a.cq, id, SUCCESS);
	}
	assert_in_range(a.guest->doorbells - doorbells, 1, 20);
}

static void an_answer_needs_no_doorbell(void **state)
{
	struct sim *sim = *state;
	struct end a, b;

	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	for (u64 id = 0; id < 100; id++) {
		sleep_engine(sim);
		/* As with a core to spare. */
		waiter_of(sim)->mode = POLL_ALWAYS;
		post(a.qp, .id = id, .op = VERBENA_OP_WRITE);
		expect_wc(a.cq, id, SUCCESS);
		post(b.qp, .id = id, .op = VERBENA_OP_WRITE);
		expect_wc(b.cq, id, SUCCESS);
		waiter_of(sim)->mode = POLL_ADAPTIVE;
	}
	assert_int_equal(a.guest->doorbells, 100);
	assert_in_range(b.guest->doorbells, 1, 2);
}

/* Whether and when each side posts is random, so requests meet every state of the handshake. */
static void no_doorbell_is_lost_to_an_expected_answer(void **state)
{
	struct sim *sim = *state;
	struct end ends[2];
	u64 seed = 1;

	ends_connect(sim, VERBENA_QP_RC, &ends[0], &ends[1]);
	for (u64 id = 0; id < 5000; id++) {
		struct end *end = &ends[random_below(&seed, 2)];

		waiter_of(sim)->mode = random_below(&seed, 2) ? POLL_ALWAYS : POLL_NEVER;
		for (u32 steps = random_below(&seed, 4); steps; steps--)
			sim_step(sim);
		if (!random_below(&seed, 50))
			ends_reconnect(&ends[0], &ends[1]);
		post(end->qp, .id = id, .op = VERBENA_OP_WRITE);
		expect_wc(end->cq, id, SUCCESS);
	}
	waiter_of(sim)->mode = POLL_ADAPTIVE;
}

static void going_round_many_qps_soon_needs_no_doorbell(void **state)
{
	struct sim *sim = *state;
	struct guest_qp *qps[MANY_QPS];
	struct end a, b;

	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	for (int i = 0; i < MANY_QPS; i++) {
		qps[i] = guest_create_qp(a.guest, VERBENA_QP_RC,
					 &(struct qp_spec){ .send_cq = a.cq, .depth = 8 });
		qp_connect(qps[i], guest_create_qp(b.guest, VERBENA_QP_RC,
						   &(struct qp_spec){ .send_cq = b.cq, .depth = 1 }));
	}
	sleep_engine(sim);
	waiter_of(sim)->mode = POLL_ALWAYS;
	for (int i = 0; i < 4 * MANY_QPS; i++) {
		u64 doorbells = a.guest->doorbells;

		post(qps[i % MANY_QPS], .op = VERBENA_OP_WRITE, .unsignaled = true);
		if (a.guest->doorbells != doorbells)
			sim_run(sim, DOORBELL_TIME);
	}
	waiter_of(sim)->mode = POLL_ADAPTIVE;
	assert_int_equal(a.guest->doorbells, MANY_QPS);
}

RUN_TESTS(SIM_TEST(one_ports_batching_does_not_slow_anothers_ping),
	  SIM_TEST(the_engine_leaves_the_cpu_of_a_guest_that_it_blocks),
	  SIM_TEST(a_stream_gets_pauses_and_a_ping_does_not),
	  SIM_TEST(a_new_connection_does_not_pay_for_old_failures),
	  SIM_TEST(an_answer_needs_no_doorbell),
	  SIM_TEST(no_doorbell_is_lost_to_an_expected_answer),
	  SIM_TEST(going_round_many_qps_soon_needs_no_doorbell),
	  SIM_TEST(each_poll_mode_waits_as_it_says))
