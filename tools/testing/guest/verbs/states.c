// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Flushing, draining, resetting and destroying QPs, and running out of retries. */
#include "fixture.h"

/* Each queue's completions are in order, but the two queues' may be mixed. */
static void expect_flushes(struct end *end, uint64_t receives, uint64_t first_send, uint64_t sends)
{
	uint64_t next_receive = 0, next_send = first_send;

	for (uint64_t i = 0; i < receives + sends; i++) {
		struct ibv_wc wc = next_completion(end->cq);

		assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(wc.qp_num, end->qp->qp_num);
		assert_int_equal(wc.wr_id, wc.wr_id < first_send ? next_receive++ : next_send++);
	}
	assert_int_equal(next_receive, receives);
	expect_nothing(end->cq);
}

static void err_flushes_old_and_new_requests(void **state)
{
	struct end *end = new_pair(OPTIONS());

	for (int i = 0; i < 8; i++)
		receive(end, 8, i);
	assert_ok(ibv_req_notify_cq(end->cq, 0));
	move_to(end, IBV_QPS_ERR);
	post(end, IBV_WR_SEND, 8, 100);
	receive(end, 8, 8);
	expect_notification(end->cq);
	expect_flushes(end, 9, 100, 1);

	/* By now the adapter has stopped watching both queues. */
	for (int round = 0; round < 3; round++) {
		receive(end, 8, 0);
		expect_flushes(end, 1, 100, 0);
		post(end, IBV_WR_SEND, 8, 100);
		expect_flushes(end, 0, 100, 1);
	}
}

static void err_flushes_any_opcode_even_unsignalled(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2);

	move_to(end, IBV_QPS_ERR);
	for (int opcode = 0; opcode <= IBV_WR_SEND_WITH_INV; opcode++) {
		struct ibv_send_wr wr = request(end, opcode, NULL, 0);

		wr.wr_id = 100 + opcode;
		wr.send_flags = 0;
		wr.bind_mw.mw = mw;
		assert_ok(try_post(end, wr));
	}
	expect_flushes(end, 0, 100, IBV_WR_SEND_WITH_INV + 1);
}

static void leaving_a_cq_takes_only_ones_own_completions(void **state)
{
	struct ibv_cq *cq = new_cq(64);
	struct end *kept = new_pair(OPTIONS(.cq = cq)), *destroyed = new_pair(OPTIONS(.cq = cq));
	struct end *reset = new_pair(OPTIONS(.cq = cq));
	struct end *ends[] = { destroyed, kept, reset };

	for (int i = 0; i < 3; i++)
		move_to(ends[i], IBV_QPS_ERR);
	for (int i = 0; i < 30; i++)
		post(ends[i % 3], IBV_WR_RDMA_WRITE, 8, 100 + i / 3);
	settle();
	assert_ok(ibv_destroy_qp(destroyed->qp));
	move_to(reset, IBV_QPS_RESET);
	expect_flushes(kept, 0, 100, 10);
}

static void a_reset_qp_is_as_good_as_new(void **state)
{
	struct end *end = new_pair(OPTIONS());

	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 7; i++)
			exchange(end);
		receive(end, 8, 0);
		post(end, IBV_WR_SEND, 8, 0);
		if (round == 1)
			move_to(end, IBV_QPS_ERR);
		move_to(end, IBV_QPS_RESET);
		move_to(end->peer, IBV_QPS_RESET);
		connect_ends(end, end->peer);
		exchange(end->peer);
	}
	expect_nothing(end->cq);
}

static void sqd_holds_sends_back(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct end *end = new_pair(OPTIONS());

	exchange(end);
	assert_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	expect_event(IBV_EVENT_SQ_DRAINED, end->qp);
	assert_int_equal(state_of(end), IBV_QPS_SQD);
	post(end, IBV_WR_RDMA_WRITE, 8, 1);
	expect_nothing(end->cq);
	exchange(end->peer);
	move_to(end, IBV_QPS_RTS);
	expect(end->cq, IBV_WC_SUCCESS, 1);
}

static void fail_a_send_and_recover(enum ibv_qp_type type)
{
	struct end *end = new_pair(OPTIONS(.type = type));
	struct ibv_sge sge = sge_of(end->mr, 0, 8);

	sge.lkey++;
	run(end, request(end, IBV_WR_SEND, &sge, 1), IBV_WC_LOC_PROT_ERR);
	assert_int_equal(state_of(end), IBV_QPS_SQE);
	run(end, request(end, IBV_WR_SEND, NULL, 0), IBV_WC_WR_FLUSH_ERR);
	exchange(end->peer);
	move_to(end, IBV_QPS_RTS);
	exchange(end);
}

static void sqe_stops_only_the_send_queue(void **state)
{
	fail_a_send_and_recover(IBV_QPT_UD);
	fail_a_send_and_recover(IBV_QPT_UC);
}

static void first_packet_in_rtr_establishes(void **state)
{
	struct end *end = new_pair(OPTIONS());

	move_to(end->peer, IBV_QPS_RESET);
	to_init(end->peer);
	to_rtr(end->peer, end->qp->qp_num, own_address());
	exchange(end);
	expect_event(IBV_EVENT_COMM_EST, end->peer->qp);
}

static void a_short_receive_fails_both_sides(void **state)
{
	struct end *end = new_pair(OPTIONS());

	fill(end->buffer, 101, 0);
	receive(end->peer, 100, 1);
	post(end, IBV_WR_SEND, 101, 2);
	expect(end->peer->cq, IBV_WC_LOC_LEN_ERR, 1);
	expect(end->cq, IBV_WC_REM_INV_REQ_ERR, 2);
	assert_untouched(end->peer->buffer + 100, 100);
	assert_int_equal(state_of(end), IBV_QPS_ERR);
	assert_int_equal(state_of(end->peer), IBV_QPS_ERR);
}

static void an_absent_peer_exhausts_the_retries(void **state)
{
	struct end *end = new_pair(OPTIONS(.timeout = 14, .retry_cnt = 3));
	uint64_t dropped = read_counter("drop_no_qp"), failed = read_counter("retry_exceeded");
	uint64_t start;

	assert_ok(ibv_destroy_qp(end->peer->qp));
	start = now_ms();
	post(end, IBV_WR_RDMA_WRITE, 8, 1);
	post(end, IBV_WR_RDMA_WRITE, 8, 2);
	expect(end->cq, IBV_WC_RETRY_EXC_ERR, 1);
	assert_true(now_ms() - start >= 265);
	expect(end->cq, IBV_WC_WR_FLUSH_ERR, 2);
	assert_true(read_counter("drop_no_qp") >= dropped + 4);
	assert_int_equal(read_counter("retry_exceeded"), failed + 1);
}

static void rnr_retries_are_counted_and_timed(void **state)
{
	struct end *none = new_pair(OPTIONS(.rnr_retry = 0));
	struct end *two = new_pair(OPTIONS(.rnr_retry = 2, .min_rnr_timer = 26));
	uint64_t naks = read_counter("rx_rnr_naks"), start;

	run(none, request(none, IBV_WR_SEND, NULL, 0), IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(read_counter("rx_rnr_naks"), naks + 1);
	start = now_ms();
	run(two, request(two, IBV_WR_SEND, NULL, 0), IBV_WC_RNR_RETRY_EXC_ERR);
	assert_true(now_ms() - start >= 160);
	assert_int_equal(read_counter("rx_rnr_naks"), naks + 4);
}

static void rnr_retry_7_waits_for_a_receive(void **state)
{
	struct end *end = new_pair(OPTIONS(.min_rnr_timer = 8));

	post(end, IBV_WR_SEND, 8, 1);
	expect_nothing(end->cq);
	receive(end->peer, 8, 2);
	expect(end->peer->cq, IBV_WC_SUCCESS, 2);
	expect(end->cq, IBV_WC_SUCCESS, 1);
	receive(end->peer, 8, 3);
	expect_nothing(end->peer->cq);

	post(end->peer, IBV_WR_SEND, 8, 4);
	settle();
	assert_ok(ibv_destroy_qp(end->peer->qp));
	expect_nothing(end->peer->cq);
}

GROUP(states,
      TEST(err_flushes_old_and_new_requests),
      TEST(err_flushes_any_opcode_even_unsignalled),
      TEST(leaving_a_cq_takes_only_ones_own_completions),
      TEST(a_reset_qp_is_as_good_as_new),
      TEST(sqd_holds_sends_back),
      TEST(sqe_stops_only_the_send_queue),
      TEST(first_packet_in_rtr_establishes),
      TEST(a_short_receive_fails_both_sides),
      TEST(an_absent_peer_exhausts_the_retries),
      TEST(rnr_retries_are_counted_and_timed),
      TEST(rnr_retry_7_waits_for_a_receive))
