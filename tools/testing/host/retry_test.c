// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receivers that are not ready, peers that are absent, and packets that go missing. */
#include "cabling.h"

/* 4.096 us << 14 */
#define TIMEOUT_14	(4096ULL << 14)
#define RNR_TIMER_26	(81920 * NSEC_PER_USEC)

static void post_small(struct end *from, u64 id)
{
	post(from->qp, .id = id, .op = VERBENA_OP_SEND, .local = mr_sge(from->mr, 0, 8));
}

static void no_rnr_retry_fails_at_once(void **state)
{
	struct end a, b;
	u64 start;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.rnr_retry = 0;
	b.qp->attr.min_rnr_timer = 26;
	qp_connect(a.qp, b.qp);
	start = clock_now();
	post_small(&a, 1);
	expect_wc(a.cq, 1, RNR_RETRY_EXC_ERR);
	assert_true(clock_now() - start < RNR_TIMER_26);
	expect_state(a.qp, ERR);
	expect_state(b.qp, RTS);
}

static void rnr_retries_wait_for_the_peers_timer(void **state)
{
	struct end a, b;
	u64 start;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.rnr_retry = 2;
	b.qp->attr.min_rnr_timer = 26;
	qp_connect(a.qp, b.qp);
	start = clock_now();
	post_small(&a, 1);
	expect_wc(a.cq, 1, RNR_RETRY_EXC_ERR);
	assert_in_range(clock_now() - start, 2 * RNR_TIMER_26, 3 * RNR_TIMER_26);
	expect_counter(b.guest, TX_RNR_NAKS, 3);
}

static void endless_rnr_retry_delivers_once(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, END_MEMORY, 1);
	post(a.qp, .id = 1, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 9000));
	/* This one needs its receive only at its last packet. */
	post(a.qp, .id = 2, .op = VERBENA_OP_WRITE_IMM, .local = mr_sge(a.mr, 9000, QUANTUM + 9000),
	     .remote = mr_at(b.mr, 9000));
	for (u64 id = 1; id <= 2; id++) {
		expect_no_wc(a.cq);
		post_recv(b.qp, id, mr_sge(b.mr, 0, 9000));
		expect_wc(a.cq, id, SUCCESS);
		expect_wc(b.cq, id, SUCCESS);
	}
	post_recv(b.qp, 3, mr_sge(b.mr, 0, 9000));
	expect_no_wc(b.cq);
	assert_false(memcmp(a.mr->data, b.mr->data, QUANTUM + 18000));
}

static void progress_renews_the_rnr_retries(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.rnr_retry = 1;
	qp_connect(a.qp, b.qp);
	for (u64 id = 0; id < 5; id++) {
		post_small(&a, id);
		sim_run(*state, 100 * NSEC_PER_USEC);
		post_recv(b.qp, id, mr_sge(b.mr, 0, 8));
		expect_wc(a.cq, id, SUCCESS);
	}
	expect_counter(a.guest, RX_RNR_NAKS, 5);
}

/* How many RNR NAKs come within half of the timer, if @sends requests find @receives. */
static u64 early_rnr_naks(struct sim *sim, u8 rnr_retry, u64 sends, u64 receives)
{
	struct end a, b;
	u64 naks;

	ends_create(sim, VERBENA_QP_RC, &a, &b);
	a.qp->attr.rnr_retry = rnr_retry;
	b.qp->attr.min_rnr_timer = 26;
	qp_connect(a.qp, b.qp);
	for (u64 id = 0; id < receives; id++)
		post_recv(b.qp, id, mr_sge(b.mr, 0, 8));
	for (u64 id = 0; id < sends; id++)
		post_small(&a, id);
	sim_run(sim, RNR_TIMER_26 / 2);
	naks = guest_counter(a.guest, VERBENA_CNT_RX_RNR_NAKS);

	for (u64 id = 0; id < sends; id++) {
		if (id >= receives)
			post_recv(b.qp, id, mr_sge(b.mr, 0, 8));
		expect_wc(a.cq, id, SUCCESS);
		expect_wc(b.cq, id, SUCCESS);
	}
	return naks;
}

static void only_an_endless_stream_retries_early_and_only_once(void **state)
{
	assert_int_equal(early_rnr_naks(*state, 7, 32, 16), 2);
	assert_int_equal(early_rnr_naks(*state, 6, 32, 16), 1);
	assert_int_equal(early_rnr_naks(*state, 7, 32, 15), 1);
	assert_int_equal(early_rnr_naks(*state, 7, 31, 16), 1);
}

static void destroying_a_waiting_qp(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	post_small(&a, 1);
	post_small(&b, 2);
	sim_run(*state, 10 * NSEC_PER_MSEC);
	guest_destroy_qp(a.qp);
	expect_wc(b.cq, 2, RETRY_EXC_ERR);
	expect_no_wc(a.cq);
}

static void an_absent_peer_takes_every_retry(void **state)
{
	struct verbena_cqe cqe;
	struct end a, b;
	u64 start;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.retry_cnt = 3;
	qp_connect(a.qp, b.qp);
	sim_kill(*state, b.guest);
	start = clock_now();
	post_small(&a, 1);
	post_small(&a, 2);
	cqe = expect_wc(a.cq, 1, RETRY_EXC_ERR);
	assert_in_range(clock_now() - start, 4 * TIMEOUT_14, 8 * TIMEOUT_14);
	assert_int_equal(cqe.reason, REASON_RETRY_EXCEEDED);
	expect_wc(a.cq, 2, WR_FLUSH_ERR);
	assert_true(guest_counter(a.guest, VERBENA_CNT_DROP_NO_ROUTE) >= 4);
}

static void a_timeout_of_zero_never_comes(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.timeout = 0;
	qp_connect(a.qp, b.qp);
	guest_destroy_qp(b.qp);
	post_small(&a, 1);
	sim_run(*state, 3600 * NSEC_PER_SEC);
	expect_no_wc(a.cq);
}

static void a_late_peer_is_reached_by_a_retry(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	qp_aim(a.qp, b.qp);
	qp_aim(b.qp, a.qp);
	qp_start(a.qp);
	qp_move_to(b.qp, VERBENA_QPS_INIT);
	post_recv(b.qp, 2, mr_sge(b.mr, 0, 8));
	post_small(&a, 1);
	sim_run(*state, TIMEOUT_14 / 2);
	expect_counter(b.guest, DROP_QP_STATE, 1);

	qp_move_to(b.qp, VERBENA_QPS_RTR);
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(b.cq, 2, SUCCESS);
	expect_event(b.guest, COMM_EST, b.qp->qpn);
}

/* Starts both as they are aimed, and expects the peer to drop what comes for @reason. */
static void expect_unanswered(struct end *a, struct end *b, struct guest *dropper,
			      enum reason reason)
{
	qp_start(a->qp);
	qp_start(b->qp);
	post_recv(b->qp, 2, mr_sge(b->mr, 0, 8));
	post_small(a, 1);
	expect_wc(a->cq, 1, RETRY_EXC_ERR);
	expect_no_wc(b->cq);
	assert_int_not_equal(reason_count(dropper, reason), 0);
}

static void aim_both(struct sim *sim, struct end *a, struct end *b)
{
	ends_create(sim, VERBENA_QP_RC, a, b);
	qp_aim(a->qp, b->qp);
	qp_aim(b->qp, a->qp);
}

static void wrong_addresses_fail_as_on_a_card(void **state)
{
	struct end a, b;

	aim_both(*state, &a, &b);
	a.qp->attr.av.dgid[15] ^= 0x80;
	expect_unanswered(&a, &b, b.guest, REASON_DROP_WRONG_GID);

	aim_both(*state, &a, &b);
	a.qp->attr.av.dmac[4] ^= 0x80;
	expect_unanswered(&a, &b, a.guest, REASON_DROP_NO_ROUTE);

	aim_both(*state, &a, &b);
	a.qp->attr.dest_qpn ^= htole32(0x1000);
	expect_unanswered(&a, &b, b.guest, REASON_DROP_NO_QP);

	aim_both(*state, &a, &b);
	b.qp->attr.av.dgid[15] ^= 0x80;
	expect_unanswered(&a, &b, b.guest, REASON_DROP_WRONG_PEER);

	aim_both(*state, &a, &b);
	b.qp->attr.rq_psn = htole32(le32toh(a.qp->attr.sq_psn) - 5);
	expect_unanswered(&a, &b, b.guest, REASON_OUT_OF_SEQUENCE);

	aim_both(*state, &a, &b);
	b = end_create(b.guest, VERBENA_QP_UC);
	qp_aim(a.qp, b.qp);
	qp_aim(b.qp, a.qp);
	expect_unanswered(&a, &b, b.guest, REASON_DROP_WRONG_SERVICE);
}

static void a_gap_is_repaired_without_a_timeout(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	sim_fault(a.guest, FAULT_DROP, .nth = 3);
	expect_traffic(&a, &b, 40000);
	expect_counter(a.guest, RX_SEQUENCE_NAKS, 1);
	expect_counter(a.guest, ACK_TIMEOUTS, 0);
}

static void a_lost_acknowledgement_delivers_once(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	sim_fault(b.guest, FAULT_DROP, .nth = 1);
	expect_traffic(&a, &b, 8);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 8));
	expect_no_wc(b.cq);
	expect_counter(a.guest, ACK_TIMEOUTS, 1);
	expect_counter(b.guest, DUPLICATES, 1);
}

static void a_read_resumes_where_its_response_broke(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(b.mr, 0, END_MEMORY, 1);
	sim_fault(b.guest, FAULT_DROP, .every = 97);
	post(a.qp, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, END_MEMORY),
	     .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 0, SUCCESS);
	assert_false(memcmp(a.mr->data, b.mr->data, END_MEMORY));
}

static void a_lost_atomic_reply_is_not_run_again(void **state)
{
	const u64 count = 1000, depth = 20;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	sim_fault(b.guest, FAULT_DROP, .ops = BIT(SEG_ATOMIC_ACK), .every = 10);
	for (u64 i = 0; i < count + depth; i++) {
		if (i >= depth)
			expect_wc(a.cq, i - depth, SUCCESS);
		if (i < count)
			post(a.qp, .id = i, .op = VERBENA_OP_FETCH_ADD,
			     .local = mr_sge(a.mr, 8 * i, 8), .remote = mr_at(b.mr, 0),
			     .compare_add = 1);
	}
	for (u64 i = 0; i < count; i++)
		assert_int_equal(((u64 *)a.mr->data)[i], i);
	assert_int_equal(*(u64 *)b.mr->data, count);
}

/* Lost NAKs, repeats, tails and ACKs, which no later packet shows up. */
static void a_lossy_path_is_not_left_to_the_timeout(void **state)
{
	static const char *const actions[] = { "drop", "duplicate", "reorder" };
	struct end a, b;

	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	qp_connect(a.qp, b.qp);
	for_each_in(action, actions)
		add_rule(a.guest, "%s --rate=5%% --direction=both", *action);
	expect_mixed_traffic(&a, &b, 16 << 20, 1);
	assert_in_range(guest_counter(a.guest, VERBENA_CNT_ACK_TIMEOUTS), 0, 2);
	assert_true(guest_counter(a.guest, VERBENA_CNT_EARLY_RETRIES) > 100);
}

static void lose_one_packet(struct end *a, struct end *b)
{
	sim_fault(a->guest, FAULT_DROP, .nth = 3);
	expect_traffic(a, b, 40000);
	sim_clear_faults(a->guest);
}

static void early_retries_neither_hasten_nor_delay_the_failure(void **state)
{
	struct end a, b;
	u64 start;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.retry_cnt = 3;
	qp_connect(a.qp, b.qp);
	lose_one_packet(&a, &b);
	sim_kill(*state, b.guest);
	start = clock_now();
	post_small(&a, 1);
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	assert_in_range(clock_now() - start, 4 * TIMEOUT_14, 4 * TIMEOUT_14 + NSEC_PER_MSEC);
	assert_in_range(guest_counter(a.guest, VERBENA_CNT_EARLY_RETRIES), 1, 10);
}

static void early_retries_learn_of_a_longer_path(void **state)
{
	u64 learning = 0;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	lose_one_packet(&a, &b);
	sim_fault(a.guest, FAULT_DELAY, .delay = 10 * NSEC_PER_MSEC);
	for (unsigned int i = 0; i < 50; i++) {
		expect_traffic(&a, &b, 8);
		if (i == 2)
			learning = guest_counter(a.guest, VERBENA_CNT_EARLY_RETRIES);
	}
	assert_in_range(learning, 1, 10);
	expect_counter(a.guest, EARLY_RETRIES, learning);
}

static void early_retries_end_when_the_losses_do(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	lose_one_packet(&a, &b);
	for (unsigned int i = 0; i < 40; i++) {
		post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, END_MEMORY),
		     .remote = mr_at(b.mr, 0));
		expect_wc(a.cq, 0, SUCCESS);
	}
	sim_fault(a.guest, FAULT_DELAY, .delay = TIMEOUT_14 / 2);
	expect_traffic(&a, &b, 8);
	expect_counter(a.guest, EARLY_RETRIES, 0);
}

static void read_depth_is_kept_and_enforced(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.max_rd_atomic = 1;
	b.qp->attr.max_dest_rd_atomic = 1;
	qp_connect(a.qp, b.qp);
	for (u64 id = 0; id < 8; id++)
		post(a.qp, .id = id, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, END_MEMORY),
		     .remote = mr_at(b.mr, 0));
	for (u64 id = 0; id < 8; id++)
		expect_wc(a.cq, id, SUCCESS);

	b.qp->attr.max_dest_rd_atomic = 0;
	ends_reconnect(&a, &b);
	post(a.qp, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, 8), .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 0, REM_INV_REQ_ERR);
}

static void uc_loses_only_the_broken_message(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UC, &a, &b);
	mr_fill(a.mr, 0, 30000, 1);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 20000));
	sim_fault(a.guest, FAULT_DROP, .nth = 2);
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 20000));
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 20000, 9000));
	assert_int_equal(le32toh(expect_wc(b.cq, 1, SUCCESS).byte_len), 9000);
	assert_memory_equal(b.mr->data, a.mr->data + 20000, 9000);
}

RUN_TESTS(SIM_TEST(no_rnr_retry_fails_at_once),
	  SIM_TEST(rnr_retries_wait_for_the_peers_timer),
	  SIM_TEST(endless_rnr_retry_delivers_once),
	  SIM_TEST(progress_renews_the_rnr_retries),
	  SIM_TEST(only_an_endless_stream_retries_early_and_only_once),
	  SIM_TEST(destroying_a_waiting_qp),
	  SIM_TEST(an_absent_peer_takes_every_retry),
	  SIM_TEST(a_timeout_of_zero_never_comes),
	  SIM_TEST(a_late_peer_is_reached_by_a_retry),
	  SIM_TEST(wrong_addresses_fail_as_on_a_card),
	  SIM_TEST(a_gap_is_repaired_without_a_timeout),
	  SIM_TEST(a_lost_acknowledgement_delivers_once),
	  SIM_TEST(a_read_resumes_where_its_response_broke),
	  SIM_TEST(a_lost_atomic_reply_is_not_run_again),
	  SIM_TEST(a_lossy_path_is_not_left_to_the_timeout),
	  SIM_TEST(early_retries_neither_hasten_nor_delay_the_failure),
	  SIM_TEST(early_retries_learn_of_a_longer_path),
	  SIM_TEST(early_retries_end_when_the_losses_do),
	  SIM_TEST(read_depth_is_kept_and_enforced),
	  SIM_TEST(uc_loses_only_the_broken_message))
