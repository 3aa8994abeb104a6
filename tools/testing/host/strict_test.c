// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's half of strict mode, as a guest with no provider meets it: the kernel's view. */
#include "device/report.h"
#include "harness/test.h"

#define ROUNDS		3000

static struct strict_config config;

static struct end kernel_end(struct sim *sim)
{
	struct end end = { .guest = sim_guest(sim) };

	end.cq = guest_create_cq(end.guest, NULL);
	end.qp = guest_create_qp(end.guest, VERBENA_QP_RC,
				 &(struct qp_spec){ .send_cq = end.cq, .kernel = true });
	end.mr = guest_register(end.guest, END_MEMORY);
	return end;
}

static void strict_ends(struct sim *sim, struct end *a, struct end *b, unsigned int seed)
{
	config = (struct strict_config){ .on = true, .seed = seed };
	sim->strict = &config;
	*a = kernel_end(sim);
	*b = kernel_end(sim);
}

static void post_write(struct end *a, struct end *b, u64 id)
{
	post(a->qp, .id = id, .op = VERBENA_OP_WRITE, .local = mr_sge(a->mr, 0, 64),
	     .remote = mr_at(b->mr, 0));
}

static u64 time_one_write(struct sim *sim, unsigned int seed)
{
	struct end a, b;
	u64 start;

	strict_ends(sim, &a, &b, seed);
	qp_connect(a.qp, b.qp);
	sim_run(sim, NSEC_PER_SEC);
	start = sim->now;
	post_write(&a, &b, 1);
	expect_wc(a.cq, 1, SUCCESS);
	return sim->now - start;
}

static void the_seed_decides_how_long_a_request_is_held(void **state)
{
	u64 first = time_one_write(*state, 1), again = time_one_write(*state, 1);
	u64 other = time_one_write(*state, 2), noise = 30 * NSEC_PER_USEC;

	assert_in_range(first, NSEC_PER_MSEC, 2 * NSEC_PER_MSEC + noise);
	assert_in_range(again, first - noise, first + noise);
	assert_not_in_range(other, first - noise, first + noise);
}

static void a_kernel_destination_is_poisoned_until_it_is_filled(void **state)
{
	struct end a, b;

	strict_ends(*state, &a, &b, 1);
	qp_connect(a.qp, b.qp);
	post(a.qp, .id = 1, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, 64),
	     .remote = mr_at(b.mr, 0));
	sim_run(*state, 500 * NSEC_PER_USEC);
	assert_int_equal(*(u64 *)a.mr->data, VERBENA_POISON);
	expect_wc(a.cq, 1, SUCCESS);
	assert_true(is_zero(a.mr->data, 64));

	sim_run(*state, NSEC_PER_SEC);
	post_recv(b.qp, 2, mr_sge(b.mr, 0, 64));
	post(a.qp, .id = 3, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 64));
	expect_wc(a.cq, 3, SUCCESS);
	assert_int_equal(*(u64 *)b.mr->data, VERBENA_POISON);
	expect_wc(b.cq, 2, SUCCESS);
	assert_true(is_zero(b.mr->data, 64));
}

static void a_message_that_was_acknowledged_comes_before_the_flush(void **state)
{
	struct end a, b;

	strict_ends(*state, &a, &b, 1);
	qp_connect(a.qp, b.qp);
	sim_run(*state, NSEC_PER_SEC);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 64));
	post_recv(b.qp, 2, mr_sge(b.mr, 64, 64));
	post(a.qp, .id = 3, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 64));
	expect_wc(a.cq, 3, SUCCESS);
	qp_move_to(b.qp, VERBENA_QPS_ERR);
	expect_wc(b.cq, 1, SUCCESS);
	expect_wc(b.cq, 2, WR_FLUSH_ERR);
}

/* Returns how many of the messages were held, for a receiver that polls @polls times for each. */
static unsigned int held_messages(struct sim *sim, struct end *a, struct end *b, int count,
				  u32 polls)
{
	__le32 *empty_polls = &b->cq->ring.ring.ctrl->empty_polls;
	unsigned int held = 0;

	for (int id = 0; id < count; id++) {
		post_recv(b->qp, id, mr_sge(b->mr, 0, 64));
		*empty_polls += polls;
		post(a->qp, .id = id, .op = VERBENA_OP_SEND, .local = mr_sge(a->mr, 0, 64));
		expect_wc(a->cq, id, SUCCESS);
		held += b->cq->ring.ring.ctrl->withheld;
		expect_wc(b->cq, id, SUCCESS);
		/* Time enough to pay for the holds. */
		sim_run(sim, NSEC_PER_SEC);
	}
	return held;
}

static void a_receiver_that_spins_is_soon_held_only_now_and_then(void **state)
{
	struct end a, b;

	strict_ends(*state, &a, &b, 1);
	qp_connect(a.qp, b.qp);
	sim_run(*state, NSEC_PER_SEC);
	assert_int_equal(held_messages(*state, &a, &b, 256, 10), 256);
	assert_int_equal(held_messages(*state, &a, &b, 310, 10), 10);
	assert_int_equal(held_messages(*state, &a, &b, 50, 1), 50);
}

static void holds_take_a_bounded_share_of_the_time(void **state)
{
	u64 work = 100 * NSEC_PER_USEC, start;
	struct sim *sim = *state;
	struct end a, b;

	strict_ends(sim, &a, &b, 1);
	qp_connect(a.qp, b.qp);
	start = sim->now;
	for (int i = 0; i < ROUNDS; i++) {
		post_write(&a, &b, i);
		expect_wc(a.cq, i, SUCCESS);
		sim_run(sim, work);
	}
	assert_in_range(sim->now - start, ROUNDS * work * 5 / 4, ROUNDS * work * 2);
}

static void write_then_invalidate(struct sim *sim, u8 flags, enum verbena_wc_status status)
{
	struct guest_mr *fast;
	struct end a, b;

	strict_ends(sim, &a, &b, 1);
	qp_connect(a.qp, b.qp);
	fast = guest_create_mr(a.guest, &(struct mr_spec){ .type = VERBENA_MR_FAST_REG });
	post(a.qp, .id = 1, .op = VERBENA_OP_REG_MR, .pages = a.mr->region, .length = 4096,
	     .remote = { GUEST_IOVA, fast->key }, .access = ACCESS_ALL);
	post(a.qp, .id = 2, .op = VERBENA_OP_WRITE, .local = { GUEST_IOVA, 64, fast->key },
	     .remote = mr_at(b.mr, 0));
	post(a.qp, .id = 3, .op = VERBENA_OP_LOCAL_INV, .key = fast->key, .flags = flags);
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc_at(__FILE__, __LINE__, a.cq, 2, status);
}

static void an_invalidation_overtakes_unless_fenced(void **state)
{
	write_then_invalidate(*state, 0, VERBENA_WC_LOC_PROT_ERR);
	write_then_invalidate(*state, VERBENA_SEND_FENCE, VERBENA_WC_SUCCESS);
}

static void no_retry_comes_early(void **state)
{
	struct end a, b;

	strict_ends(*state, &a, &b, 1);
	qp_connect(a.qp, b.qp);
	sim_fault(a.guest, FAULT_DROP, .every = 5);
	for (int i = 0; i < 50; i++) {
		post_write(&a, &b, i);
		post_write(&a, &b, i);
		expect_wc(a.cq, i, SUCCESS);
		expect_wc(a.cq, i, SUCCESS);
	}
	assert_true(guest_counter(a.guest, VERBENA_CNT_ACK_TIMEOUTS) > 0);
	expect_counter(a.guest, EARLY_RETRIES, 0);
}

static const struct reports *after_a_mismatch(struct sim *sim, struct suppression suppression)
{
	struct end a, b;

	strict_ends(sim, &a, &b, 1);
	config.suppressions[config.num_suppressions++] = suppression;
	b.qp->attr.path_mtu = 1;
	qp_connect(a.qp, b.qp);
	for (int i = 0; i < 2; i++) {
		post_write(&a, &b, i);
		expect_wc(a.cq, i, SUCCESS);
	}
	assert_int_equal(sim_device(b.guest)->reports->count, 0);
	return sim_device(a.guest)->reports;
}

static void the_kernel_is_reported_once_unless_suppressed(void **state)
{
	const struct reports *reports;

	reports = after_a_mismatch(*state, (struct suppression){ BIT(VERBENA_RULE_STALE_MR), "*" });
	assert_int_equal(reports->count, 1);
	assert_int_equal(reports->list[0].count, 1);
	assert_int_equal(reports->list[0].body.rule, VERBENA_RULE_MTU_MISMATCH);

	reports = after_a_mismatch(*state,
				   (struct suppression){ BIT(VERBENA_RULE_MTU_MISMATCH), "*" });
	assert_int_equal(reports->count, 0);
	assert_int_equal(reports->suppressed, 1);
}

RUN_TESTS(SIM_TEST(the_seed_decides_how_long_a_request_is_held),
	  SIM_TEST(a_kernel_destination_is_poisoned_until_it_is_filled),
	  SIM_TEST(a_message_that_was_acknowledged_comes_before_the_flush),
	  SIM_TEST(a_receiver_that_spins_is_soon_held_only_now_and_then),
	  SIM_TEST(holds_take_a_bounded_share_of_the_time),
	  SIM_TEST(an_invalidation_overtakes_unless_fenced),
	  SIM_TEST(no_retry_comes_early),
	  SIM_TEST(the_kernel_is_reported_once_unless_suppressed))
