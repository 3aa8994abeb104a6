// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues and event queues: arming, moderation, overrun and resizing. */
#include "harness/test.h"

/* An end that is connected to itself, so that each WRITE gives one completion. */
static struct end loop_end(struct guest *guest, const struct cq_spec *spec)
{
	struct end end = { .guest = guest, .cq = guest_create_cq(guest, spec) };

	end.qp = guest_create_qp(guest, VERBENA_QP_RC, &(struct qp_spec){ end.cq, .depth = 256 });
	qp_aim(end.qp, end.qp);
	qp_start(end.qp);
	return end;
}

static void complete(struct sim *sim, struct end *end, u64 first, u64 count)
{
	for (u64 id = first; id < first + count; id++)
		post(end->qp, .id = id, .op = VERBENA_OP_WRITE);
	sim_settle(sim);
}

static void expect_completions(struct end *end, u64 first, u64 count)
{
	for (u64 id = first; id < first + count; id++)
		expect_wc(end->cq, id, SUCCESS);
}

static unsigned int notifications(struct end *end)
{
	return count_events(end->guest, VERBENA_EV_COMPLETION);
}

static void one_arming_gives_one_notification(void **state)
{
	struct end end = loop_end(sim_guest(*state), NULL);

	complete(*state, &end, 0, 1);
	assert_int_equal(notifications(&end), 0);

	/* What is there already raises none, but the arming reports it. */
	assert_true(verbena_cq_arm(&end.cq->ring, false));
	assert_int_equal(notifications(&end), 0);
	complete(*state, &end, 1, 1);
	assert_int_equal(notifications(&end), 1);
	complete(*state, &end, 2, 1);
	assert_int_equal(notifications(&end), 0);
	expect_completions(&end, 0, 3);

	/* Past the wrap of the index. */
	for (u64 id = 0; id < 300; id++) {
		assert_false(verbena_cq_arm(&end.cq->ring, false));
		complete(*state, &end, id, 1);
		assert_int_equal(notifications(&end), 1);
		expect_completions(&end, id, 1);
	}
}

static void solicited_only(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (u64 id = 0; id < 4; id++)
		post_recv(b.qp, id, mr_sge(b.mr, 0, 9000));
	verbena_cq_arm(&b.cq->ring, true);
	post(a.qp, .op = VERBENA_OP_SEND);
	post(b.qp, .op = VERBENA_OP_WRITE, .flags = VERBENA_SEND_SOLICITED);
	assert_int_equal(notifications(&b), 0);
	post(a.qp, .op = VERBENA_OP_SEND, .flags = VERBENA_SEND_SOLICITED,
	     .local = mr_sge(a.mr, 0, 9000));
	assert_int_equal(notifications(&b), 1);

	/* The wider arming is not narrowed by a later one. */
	verbena_cq_arm(&b.cq->ring, false);
	verbena_cq_arm(&b.cq->ring, true);
	post(a.qp, .op = VERBENA_OP_SEND);
	assert_int_equal(notifications(&b), 1);
	post(a.qp, .op = VERBENA_OP_SEND, .flags = VERBENA_SEND_SOLICITED);
	assert_int_equal(notifications(&b), 0);
}

static void each_eq_has_its_own_interrupt(void **state)
{
	struct guest *guest = sim_guest(*state);

	for (u32 eq = 0; eq < GUEST_VECTORS; eq++) {
		struct end end = loop_end(guest, &(struct cq_spec){ .eq = eq });
		struct guest_event event;

		count_events(guest, VERBENA_EV_COUNT);
		for (unsigned int armed = 0; armed <= 1; armed++) {
			if (armed)
				assert_false(verbena_ring_arm(&guest->eqs[eq], VERBENA_ARM_NEXT));
			verbena_cq_arm(&end.cq->ring, false);
			complete(*state, &end, 0, 1);
			for (u32 vector = 0; vector < GUEST_VECTORS; vector++)
				assert_int_equal(guest_interrupts(guest, vector),
						 armed && vector == eq);
			assert_true(guest_poll_event(guest, eq, &event));
			assert_int_equal(event.event, VERBENA_EV_COMPLETION);
			assert_int_equal(event.id, end.cq->id);
		}
	}
}

static void a_full_eq_loses_nothing(void **state)
{
	const unsigned int count = GUEST_EQ_ENTRIES + 50;
	struct guest *guest = sim_guest(*state);

	guest->ring_layout = REGION_FLAT;
	for (unsigned int i = 0; i < count; i++) {
		struct end end = loop_end(guest, NULL);

		verbena_cq_arm(&end.cq->ring, false);
		complete(*state, &end, 0, 1);
	}
	for (unsigned int i = 0; i < count; i++)
		guest_wait_event(guest, VERBENA_EV_COMPLETION);
	assert_int_equal(count_events(guest, VERBENA_EV_COMPLETION), 0);
}

static void moderation_by_count_and_by_time(void **state)
{
	struct verbena_cmd cmd = { .moderation = { htole16(4), htole16(50000) } };
	struct end end = loop_end(sim_guest(*state), NULL);
	u64 start;

	guest_run(end.guest, VERBENA_CMD_MODERATE_CQ, end.cq->id, &cmd);
	verbena_cq_arm(&end.cq->ring, false);
	complete(*state, &end, 0, 3);
	assert_int_equal(notifications(&end), 0);
	complete(*state, &end, 3, 1);
	assert_int_equal(notifications(&end), 1);

	verbena_cq_arm(&end.cq->ring, false);
	start = clock_now();
	complete(*state, &end, 4, 1);
	expect_event(end.guest, COMPLETION, end.cq->id);
	assert_in_range(clock_now() - start, 50 * NSEC_PER_MSEC, 52 * NSEC_PER_MSEC);
}

static void overrun_fails_the_cq_and_its_qps(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct end end = loop_end(guest, &(struct cq_spec){ .entries = 32 });
	struct end other = loop_end(guest, NULL);
	struct guest_qp *idle =
		guest_create_qp(guest, VERBENA_QP_UD, &(struct qp_spec){ other.cq, end.cq });

	qp_start(idle);
	complete(*state, &end, 0, 32);
	assert_int_equal(count_events(guest, VERBENA_EV_CQ_ERR), 0);
	complete(*state, &end, 32, 1);
	expect_event(guest, CQ_ERR, end.cq->id);
	assert_int_equal(count_events(guest, VERBENA_EV_QP_FATAL), 2);
	expect_state(end.qp, ERR);
	expect_state(idle, ERR);
	expect_completions(&end, 0, 32);

	complete(*state, &other, 0, 1);
	expect_completions(&other, 0, 1);
}

static void overrun_can_be_ignored(void **state)
{
	struct cq_spec spec = { .entries = 32, .flags = VERBENA_CQ_IGNORE_OVERRUN };
	struct end end = loop_end(sim_guest(*state), &spec);

	complete(*state, &end, 0, 40);
	expect_completions(&end, 0, 32);
	complete(*state, &end, 40, 1);
	expect_completions(&end, 40, 1);
	expect_counter(end.guest, CQ_OVERRUN, 8);
}

static void resizing_keeps_completions_and_arming(void **state)
{
	struct end end = loop_end(sim_guest(*state), &(struct cq_spec){ .entries = 128 });

	for (u64 first = 0; first < 400; first += 200) {
		complete(*state, &end, first, 100);
		verbena_cq_arm(&end.cq->ring, false);
		assert_int_equal(guest_resize_cq(end.cq, 1024), VERBENA_CMD_OK);
		complete(*state, &end, first + 100, 100);
		assert_int_equal(notifications(&end), 1);

		expect_completions(&end, first, 100);
		assert_int_equal(guest_resize_cq(end.cq, 50), VERBENA_CMD_INVALID);
		assert_int_equal(guest_resize_cq(end.cq, 128), VERBENA_CMD_OK);
		expect_completions(&end, first + 100, 100);
	}
}

static void timestamps_are_on_the_devices_clock(void **state)
{
	struct end end =
		loop_end(sim_guest(*state), &(struct cq_spec){ .flags = VERBENA_CQ_TIMESTAMPS });
	struct verbena_cmd after = {};

	complete(*state, &end, 0, 1);
	guest_run(end.guest, VERBENA_CMD_QUERY_DEVICE, 0, &after);
	assert_in_range(le64toh(expect_wc(end.cq, 0, SUCCESS).timestamp),
			le64toh(end.guest->device.clock), le64toh(after.device.clock));
}

static void a_cq_in_use_cannot_be_destroyed(void **state)
{
	struct end end = loop_end(sim_guest(*state), NULL);

	assert_int_equal(guest_try(end.guest, VERBENA_CMD_DESTROY_CQ, end.cq->id, NULL),
			 VERBENA_CMD_BUSY);
	guest_destroy_qp(end.qp);
	guest_destroy_cq(end.cq);
}

RUN_TESTS(SIM_TEST(one_arming_gives_one_notification),
	  SIM_TEST(solicited_only),
	  SIM_TEST(each_eq_has_its_own_interrupt),
	  SIM_TEST(a_full_eq_loses_nothing),
	  SIM_TEST(moderation_by_count_and_by_time),
	  SIM_TEST(overrun_fails_the_cq_and_its_qps),
	  SIM_TEST(overrun_can_be_ignored),
	  SIM_TEST(resizing_keeps_completions_and_arming),
	  SIM_TEST(timestamps_are_on_the_devices_clock),
	  SIM_TEST(a_cq_in_use_cannot_be_destroyed))
