// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: resizing, overrun, notification and timestamps. */
#include "fixture.h"

/* Moving to ERR leaves the flushes in the CQ by the time that it returns. */
static struct end *leave_pending(struct ibv_cq *cq, int count)
{
	struct end *end = new_end(OPTIONS(.cq = cq, .depth = count));

	to_init(end);
	for (int i = 0; i < count; i++)
		receive(end, 8, i);
	move_to(end, IBV_QPS_ERR);
	return end;
}

static void resizing_keeps_what_is_pending(void **state)
{
	struct ibv_cq *cq = new_cq(100);
	struct end *end = leave_pending(cq, 100);

	assert_ok(ibv_req_notify_cq(cq, 0));
	assert_ok(ibv_resize_cq(cq, 1000));
	assert_true(cq->cqe >= 1000);
	assert_int_equal(ibv_resize_cq(cq, 50), EINVAL);
	for (int i = 0; i < 100; i++) {
		if (i == 60) {
			assert_ok(ibv_resize_cq(cq, 50));
			assert_in_range(cq->cqe, 50, 99);
		}
		expect(cq, IBV_WC_WR_FLUSH_ERR, i);
	}
	/* It is still armed. */
	receive(end, 8, 100);
	expect_notification(cq);
	expect(cq, IBV_WC_WR_FLUSH_ERR, 100);
}

static void resizing_under_traffic_loses_nothing(void **state)
{
	struct end *end = new_pair(OPTIONS());

	for (int round = 0; round < 40; round++) {
		for (int i = 0; i < 30; i++)
			post(end, IBV_WR_RDMA_WRITE, BUFFER_SIZE, i);
		assert_ok(ibv_resize_cq(end->cq, 32 << round % 4));
		for (int i = 0; i < 30; i++)
			expect(end->cq, IBV_WC_SUCCESS, i);
	}
}

static void overrun_fails_the_cq_and_its_qps(void **state)
{
	struct ibv_cq *cq = new_cq(40);
	struct end *end = new_end(OPTIONS(.cq = cq, .depth = 2 * cq->cqe));
	struct end *other = new_pair(OPTIONS());

	connect_ends(end, new_end(OPTIONS()));
	for (int i = 0; i < cq->cqe; i++)
		post(end, IBV_WR_RDMA_WRITE, 8, i);
	expect_no_event(IBV_EVENT_CQ_ERR);
	post(end, IBV_WR_RDMA_WRITE, 8, 0);
	expect_event(IBV_EVENT_CQ_ERR, cq);
	expect_event(IBV_EVENT_QP_FATAL, end->qp);
	assert_int_equal(state_of(end), IBV_QPS_ERR);
	exchange(other);
	assert_ok(ibv_destroy_qp(end->qp));
	assert_ok(ibv_destroy_cq(cq));
}

static struct ibv_cq_ex *new_cq_ex(uint64_t wc_flags, uint32_t flags)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 32,
		.wc_flags = wc_flags,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = flags,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(context, &attr);

	assert_non_null(cq);
	return cq;
}

static void overrun_can_be_ignored(void **state)
{
	struct ibv_cq *cq = ibv_cq_ex_to_cq(new_cq_ex(0, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN));
	struct end *end = leave_pending(cq, cq->cqe + 5);

	expect_no_event(IBV_EVENT_CQ_ERR);
	for (int i = 0; i < cq->cqe; i++)
		expect(cq, IBV_WC_WR_FLUSH_ERR, i);
	receive(end, 8, 99);
	expect(cq, IBV_WC_WR_FLUSH_ERR, 99);
}

static void arming_gives_one_notification(void **state)
{
	struct end *end = new_pair(OPTIONS());

	exchange(end);
	assert_false(readable(channel->fd, 20));
	assert_ok(ibv_req_notify_cq(end->cq, 0));
	assert_ok(ibv_req_notify_cq(end->cq, 0));
	exchange(end);
	expect_notification(end->cq);
	exchange(end);
	assert_false(readable(channel->fd, 20));
}

static void solicited_only_waits_for_a_solicited_or_failed_one(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, NULL, 0);
	struct ibv_cq *cq = end->peer->cq;

	assert_ok(ibv_req_notify_cq(cq, 1));
	exchange(end);
	assert_false(readable(channel->fd, 20));
	receive(end->peer, 8, 1);
	receive(end->peer, 8, 2);
	wr.send_flags |= IBV_SEND_SOLICITED;
	run(end, wr, IBV_WC_SUCCESS);
	expect_notification(cq);
	expect(cq, IBV_WC_SUCCESS, 1);

	assert_ok(ibv_req_notify_cq(cq, 1));
	move_to(end->peer, IBV_QPS_ERR);
	expect_notification(cq);
}

static void every_vector_notifies(void **state)
{
	for (int vector = 0; vector < context->num_comp_vectors; vector++) {
		struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, channel, vector);

		assert_non_null(cq);
		assert_ok(ibv_req_notify_cq(cq, 0));
		leave_pending(cq, 1);
		expect_notification(cq);
	}
}

static void moderation_waits_for_the_count_or_the_period(void **state)
{
	struct ibv_modify_cq_attr attr = {
		.attr_mask = IBV_CQ_ATTR_MODERATE,
		.moderate = { .cq_count = 4, .cq_period = 60000 },
	};
	struct end *end = new_pair(OPTIONS());
	uint64_t start, quickest = UINT64_MAX;

	assert_true(device.cq_mod_caps.max_cq_period >= attr.moderate.cq_period);
	assert_ok(ibv_modify_cq(end->cq, &attr));
	assert_ok(ibv_req_notify_cq(end->cq, 0));
	start = now_ms();
	post(end, IBV_WR_RDMA_WRITE, 8, 0);
	expect_notification(end->cq);
	assert_true(now_ms() - start >= 59);
	expect(end->cq, IBV_WC_SUCCESS, 0);

	/* A busy host can delay any one try, but not all of them. */
	for (int try = 0; try < 200 && quickest >= 59; try++) {
		assert_ok(ibv_req_notify_cq(end->cq, 0));
		start = now_ms();
		for (int i = 0; i < 4; i++)
			post(end, IBV_WR_RDMA_WRITE, 8, i);
		expect_notification(end->cq);
		quickest = now_ms() - start;
		for (int i = 0; i < 4; i++)
			expect(end->cq, IBV_WC_SUCCESS, i);
	}
	assert_true(quickest < 59);
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_ok(ibv_query_rt_values_ex(context, &values));
	assert_int_equal(values.raw_clock.tv_sec, 0);
	return values.raw_clock.tv_nsec;
}

static void the_extended_cq_has_timestamps(void **state)
{
	struct ibv_cq_ex *cq = new_cq_ex(IBV_WC_STANDARD_FLAGS |
					 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
					 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
					 IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	struct end *end = new_end(OPTIONS());
	struct ibv_poll_cq_attr attr = {};
	uint64_t before;

	assert_int_equal(device.hca_core_clock, 1000000);
	connect_ends(end, new_end(OPTIONS(.cq = ibv_cq_ex_to_cq(cq))));
	assert_int_equal(ibv_start_poll(cq, &attr), ENOENT);
	before = device_clock();
	receive(end->peer, 100, 7);
	post(end, IBV_WR_SEND, 33, 0);
	expect(end->cq, IBV_WC_SUCCESS, 0);
	settle();

	assert_ok(ibv_start_poll(cq, &attr));
	assert_int_equal(cq->wr_id, 7);
	assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	assert_int_equal(ibv_wc_read_byte_len(cq), 33);
	assert_int_equal(ibv_wc_read_qp_num(cq), end->peer->qp->qp_num);
	assert_in_range(ibv_wc_read_completion_ts(cq), before, device_clock());
	assert_in_range(ibv_wc_read_completion_wallclock_ns(cq), before, device_clock());
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

GROUP(cq,
      TEST(resizing_keeps_what_is_pending),
      TEST(resizing_under_traffic_loses_nothing),
      TEST(overrun_fails_the_cq_and_its_qps),
      TEST(overrun_can_be_ignored),
      TEST(arming_gives_one_notification),
      TEST(solicited_only_waits_for_a_solicited_or_failed_one),
      TEST(every_vector_notifies),
      TEST(moderation_waits_for_the_count_or_the_period),
      TEST(the_extended_cq_has_timestamps))
