// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a QP does in and between its states: flushing, draining, SQE and reset. */
#include "harness/test.h"

static void err_flushes_old_and_late_work(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct qp_spec spec = { guest_create_cq(guest, NULL), guest_create_cq(guest, NULL) };
	struct guest_qp *qp = guest_create_qp(guest, VERBENA_QP_RC, &spec);
	struct verbena_cpu_sge none = {};

	qp_move_to(qp, VERBENA_QPS_INIT);
	for (u64 id = 0; id < 8; id++)
		post_recv(qp, id, none);
	verbena_cq_arm(&spec.recv_cq->ring, true);
	qp_move_to(qp, VERBENA_QPS_ERR);
	assert_int_equal(verbena_cq_pending(&spec.recv_cq->ring), 8);
	expect_event(guest, COMPLETION, spec.recv_cq->id);

	/* Each round finds the engine asleep. */
	for (u64 id = 0; id < 100; id++) {
		sim_settle(*state);
		post_recv(qp, id + 8, none);
		post(qp, .id = id, .op = VERBENA_OP_WRITE, .unsignaled = true);
		expect_wc(spec.send_cq, id, WR_FLUSH_ERR);
		expect_wc(spec.recv_cq, id, WR_FLUSH_ERR);
		sim_settle(*state);
		assert_int_equal(verbena_cq_pending(&spec.recv_cq->ring), 8);
	}
	expect_counter(guest, FLUSHED, 208);
}

static void every_operation_is_flushed(void **state)
{
	struct end a, b;
	u32 key;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	key = a.mr->key;
	qp_move_to(a.qp, VERBENA_QPS_ERR);
	for (enum verbena_op op = VERBENA_OP_SEND; op < VERBENA_OP_RECV; op++) {
		if (op == VERBENA_OP_READ_INV)
			continue;
		post(a.qp, .id = op, .op = op, .key = key, .pages = a.mr->region);
		expect_wc(a.cq, op, WR_FLUSH_ERR);
	}
}

static void a_full_queue_is_flushed_within_the_command(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct cq_spec cq = { .entries = 2 * VERBENA_MAX_WR };
	struct qp_spec spec = { guest_create_cq(guest, &cq), .depth = VERBENA_MAX_WR,
				.max_sge = 1 };
	struct guest_qp *qp = guest_create_qp(guest, VERBENA_QP_RC, &spec);

	qp->attr.av = guest_av(guest, GUEST_GID_IPV4);
	qp->attr.timeout = 0;
	qp_start(qp);
	for (u64 id = 0; id < VERBENA_MAX_WR; id++) {
		post(qp, .id = id, .op = VERBENA_OP_SEND);
		post_recv(qp, id, (struct verbena_cpu_sge){});
	}
	assert_int_equal(post_work(qp, &(struct work){ .op = VERBENA_OP_SEND }), -ENOMEM);
	qp_move_to(qp, VERBENA_QPS_ERR);
	assert_int_equal(verbena_cq_pending(&spec.send_cq->ring), 2 * VERBENA_MAX_WR);
}

static void err_in_the_middle_of_a_message(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	sim_fault(a.guest, FAULT_DROP, .every = 3);
	a.qp->attr.timeout = 0;
	ends_reconnect(&a, &b);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, END_MEMORY));
	post_recv(b.qp, 2, mr_sge(b.mr, 0, END_MEMORY));
	post(a.qp, .id = 3, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, END_MEMORY));
	qp_move_to(b.qp, VERBENA_QPS_ERR);
	qp_move_to(a.qp, VERBENA_QPS_ERR);
	expect_wc(b.cq, 1, WR_FLUSH_ERR);
	expect_wc(b.cq, 2, WR_FLUSH_ERR);
	expect_wc(a.cq, 3, WR_FLUSH_ERR);
}

static void failures_complete_in_order(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	/* The first waits for a receive while the second is found wanting. */
	post(a.qp, .id = 1, .op = VERBENA_OP_SEND);
	post(a.qp, .id = 2, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, END_MEMORY, 1));
	post(a.qp, .id = 3, .op = VERBENA_OP_SEND);
	expect_no_wc(a.cq);
	post_recv(b.qp, 4, mr_sge(b.mr, 0, 8));
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, LOC_PROT_ERR);
	expect_wc(a.cq, 3, WR_FLUSH_ERR);
	expect_event(a.guest, QP_STATE, a.qp->qpn);
	assert_int_equal(qp_try_modify(a.qp, VERBENA_QPS_SQD, 0), VERBENA_CMD_BAD_STATE);
	assert_int_equal(a.qp->attr.state, VERBENA_QPS_ERR);
}

static void sqd_finishes_what_has_begun_and_holds_the_rest(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	post(a.qp, .id = 1, .op = VERBENA_OP_SEND);
	sim_run(*state, NSEC_PER_MSEC);
	qp_move_to(a.qp, VERBENA_QPS_SQD);
	post(a.qp, .id = 2, .op = VERBENA_OP_WRITE);
	assert_int_equal(count_events(a.guest, VERBENA_EV_SQ_DRAINED), 0);
	assert_true(qp_query(a.qp).draining);

	post_recv(b.qp, 3, mr_sge(b.mr, 0, 8));
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(b.cq, 3, SUCCESS);
	assert_int_equal(count_events(a.guest, VERBENA_EV_SQ_DRAINED), 1);
	assert_false(qp_query(a.qp).draining);
	expect_no_wc(a.cq);
	expect_traffic(&b, &a, 100);

	qp_move_to(a.qp, VERBENA_QPS_RTS);
	expect_wc(a.cq, 2, SUCCESS);
}

static void sqd_tells_only_when_asked(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	for (u8 notify = 0; notify <= 1; notify++) {
		a.qp->attr.sqd_notify = notify;
		qp_move_to(a.qp, VERBENA_QPS_SQD);
		assert_int_equal(count_events(a.guest, VERBENA_EV_SQ_DRAINED), notify);
		qp_move_to(a.qp, VERBENA_QPS_RTS);
	}
	expect_traffic(&a, &b, 8);
}

static void sqe_stops_only_the_send_queue(void **state)
{
	static const enum verbena_qp_type types[] = { VERBENA_QP_UC, VERBENA_QP_UD };

	for_each_in(type, types) {
		struct end a, b;

		ends_connect(*state, *type, &a, &b);
		post(a.qp, .id = 1, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, END_MEMORY, 1));
		post(a.qp, .id = 2, .op = VERBENA_OP_SEND);
		expect_wc(a.cq, 1, LOC_PROT_ERR);
		expect_wc(a.cq, 2, WR_FLUSH_ERR);
		expect_state(a.qp, SQE);

		sim_settle(*state);
		post(a.qp, .id = 3, .op = VERBENA_OP_SEND);
		expect_wc(a.cq, 3, WR_FLUSH_ERR);
		expect_traffic(&b, &a, 100);

		qp_move_to(a.qp, VERBENA_QPS_RTS);
		expect_traffic(&a, &b, 100);
	}
}

static void reset_forgets_everything(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (unsigned int round = 0; round < 3; round++) {
		expect_traffic(&a, &b, 5000);
		post_recv(a.qp, 1, mr_sge(a.mr, 0, 8));
		post(a.qp, .id = 2, .op = VERBENA_OP_SEND);
		sim_run(*state, NSEC_PER_MSEC);
		qp_move_to(a.qp, VERBENA_QPS_RESET);
		assert_int_equal(post_work(a.qp, &(struct work){ .op = VERBENA_OP_SEND }), -EINVAL);
		expect_no_wc(a.cq);
		ends_reconnect(&a, &b);
		expect_traffic(&b, &a, 5000);
	}
}

static void query_follows_the_psns(void **state)
{
	struct end a, b;
	u32 next;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	next = (le32toh(a.qp->attr.sq_psn) + 5) & PSN_MASK;
	expect_traffic(&a, &b, 5 * 4096);
	assert_int_equal(le32toh(qp_query(a.qp).sq_psn), next);
	assert_int_equal(le32toh(qp_query(b.qp).rq_psn), next);
}

RUN_TESTS(SIM_TEST(err_flushes_old_and_late_work),
	  SIM_TEST(every_operation_is_flushed),
	  SIM_TEST(a_full_queue_is_flushed_within_the_command),
	  SIM_TEST(err_in_the_middle_of_a_message),
	  SIM_TEST(failures_complete_in_order),
	  SIM_TEST(sqd_finishes_what_has_begun_and_holds_the_rest),
	  SIM_TEST(sqd_tells_only_when_asked),
	  SIM_TEST(sqe_stops_only_the_send_queue),
	  SIM_TEST(reset_forgets_everything),
	  SIM_TEST(query_follows_the_psns))
