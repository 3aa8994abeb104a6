// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Other verbs, called between ibv_start_poll() and ibv_end_poll() or between ibv_wr_start()
 * and ibv_wr_complete(). The fault that these look for is a hang, so an alarm ends the program.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "fixture.h"

#define HANG_SECONDS	120
#define WRITES		20000

static void *do_nothing(void *unused)
{
	return NULL;
}

/* The provider takes no lock until the process has started a thread. */
static int set_up(void **state)
{
	pthread_t thread;

	alarm(HANG_SECONDS);
	if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
		return -1;
	return fixture_open(state);
}

static int tear_down(void **state)
{
	alarm(0);
	return fixture_close(state);
}

#define BATCH_TEST(function)	cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static struct end *new_pair_on(struct ibv_cq_ex **cq)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 64, .channel = channel };

	*cq = ibv_create_cq_ex(context, &attr);
	assert_non_null(*cq);
	return new_pair(OPTIONS(.cq = ibv_cq_ex_to_cq(*cq),
				.builders = IBV_QP_EX_WITH_RDMA_WRITE));
}

static void start_batch(struct ibv_cq_ex *cq)
{
	while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}))
		sched_yield();
}

/* Every verb that touches a CQ. Returns NULL if one fails. */
static void *use_the_cq(void *cq)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC,
	};
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	if (!qp || ibv_req_notify_cq(cq, 0) || ibv_modify_qp(qp, &reset, IBV_QP_STATE) ||
	    ibv_destroy_qp(qp) || ibv_resize_cq(cq, 4 * ((struct ibv_cq *)cq)->cqe) ||
	    ibv_poll_cq(cq, 0, NULL))
		return NULL;
	return cq;
}

static void any_thread_may_use_a_cq_during_a_batch(void **state)
{
	struct ibv_cq_ex *cq;
	struct end *end = new_pair_on(&cq);
	pthread_t thread;
	void *result;

	post(end, IBV_WR_RDMA_WRITE, 8, 1);
	post(end, IBV_WR_RDMA_WRITE, 8, 2);
	start_batch(cq);

	assert_non_null(use_the_cq(end->cq));
	assert_ok(pthread_create(&thread, NULL, use_the_cq, end->cq));
	assert_ok(pthread_join(thread, &result));
	assert_non_null(result);

	assert_int_equal(cq->wr_id, 1);
	assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RDMA_WRITE);
	while (ibv_next_poll(cq))
		sched_yield();
	assert_int_equal(cq->wr_id, 2);
	/* The arming was made inside the batch, and has lasted through two resizes. */
	post(end, IBV_WR_RDMA_WRITE, 8, 3);
	ibv_end_poll(cq);
	expect_notification(end->cq);
	expect(end->cq, IBV_WC_SUCCESS, 3);
}

static void a_reset_inside_a_send_batch_fails_the_batch(void **state)
{
	struct ibv_cq_ex *cq;
	struct end *end = new_pair_on(&cq);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, 0, 0);
	move_to(end, IBV_QPS_RESET);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);

	move_to(end->peer, IBV_QPS_RESET);
	connect_ends(end, end->peer);
	exchange(end);
}

static void *reset_the_qp(void *qp)
{
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };

	return ibv_modify_qp(qp, &reset, IBV_QP_STATE) ? NULL : qp;
}

static void a_send_batch_may_poll_while_another_thread_resets(void **state)
{
	struct ibv_cq_ex *cq;
	struct end *end = new_pair_on(&cq);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	pthread_t thread;
	struct ibv_wc wc;
	void *result;

	ibv_wr_start(qp);
	assert_ok(pthread_create(&thread, NULL, reset_the_qp, end->qp));
	/* Long enough for that thread to reach the send queue's lock. */
	for (uint64_t until = now_ms() + 300; now_ms() < until; sched_yield())
		assert_int_equal(ibv_poll_cq(end->cq, 1, &wc), 0);
	ibv_wr_abort(qp);
	assert_ok(pthread_join(thread, &result));
	assert_non_null(result);
}

struct pollers {
	struct ibv_cq_ex *cq;
	atomic_uint polled, overlaps;
	atomic_bool in_batch;
	atomic_uchar seen[WRITES];
};

static void poll_one_batch(struct pollers *pollers)
{
	if (ibv_start_poll(pollers->cq, &(struct ibv_poll_cq_attr){})) {
		sched_yield();
		return;
	}
	if (atomic_exchange(&pollers->in_batch, true))
		pollers->overlaps++;
	do {
		pollers->seen[pollers->cq->wr_id % WRITES]++;
		pollers->polled++;
	} while (!ibv_next_poll(pollers->cq));
	/* Let the other thread run inside this batch now and then, on one CPU too. */
	if (pollers->polled % 4096 < 32)
		sched_yield();
	pollers->in_batch = false;
	ibv_end_poll(pollers->cq);
}

static void *poll_until_done(void *argument)
{
	struct pollers *pollers = argument;

	while (pollers->polled < WRITES)
		poll_one_batch(pollers);
	return NULL;
}

static void two_threads_take_turns_at_batches(void **state)
{
	struct pollers *pollers = test_calloc(1, sizeof(*pollers));
	struct end *end = new_pair_on(&pollers->cq);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, NULL, 0), *bad;
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, poll_until_done, pollers));
	for (wr.wr_id = 0; wr.wr_id < WRITES; wr.wr_id++)
		while (ibv_post_send(end->qp, &wr, &bad))
			poll_one_batch(pollers);
	assert_ok(pthread_join(thread, NULL));

	assert_int_equal(pollers->overlaps, 0);
	for (int i = 0; i < WRITES; i++)
		assert_int_equal(pollers->seen[i], 1);
	test_free(pollers);
}

GROUP(batches,
      BATCH_TEST(any_thread_may_use_a_cq_during_a_batch),
      BATCH_TEST(a_reset_inside_a_send_batch_fails_the_batch),
      BATCH_TEST(a_send_batch_may_poll_while_another_thread_resets),
      BATCH_TEST(two_threads_take_turns_at_batches))
