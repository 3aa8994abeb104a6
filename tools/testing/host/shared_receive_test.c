// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues and XRC. */
#include "harness/test.h"

/* Two senders, each connected to its own QP of one SRQ. */
struct shared {
	struct end senders[2];
	struct end receivers[2];
	struct guest_srq *srq;
};

static struct shared share(struct sim *sim, enum verbena_qp_type type)
{
	struct end receiver = end_create(sim_guest(sim), type);
	struct shared shared = { .srq = guest_create_srq(receiver.guest,
							 &(struct srq_spec){ 16 }) };

	for (unsigned int i = 0; i < 2; i++) {
		receiver.qp = guest_create_qp(receiver.guest, type,
					      &(struct qp_spec){ receiver.cq, .srq = shared.srq });
		shared.receivers[i] = receiver;
		shared.senders[i] = end_create(sim_guest(sim), type);
		qp_connect(shared.senders[i].qp, receiver.qp);
	}
	return shared;
}

static void fill(struct shared *shared, u64 first, u64 count)
{
	for (u64 id = first; id < first + count; id++)
		post_recv(shared->receivers[0].qp, id, mr_sge(shared->receivers[0].mr, 0, 100));
}

static void consume(struct shared *shared, u64 first, u64 count)
{
	for (u64 id = first; id < first + count; id++) {
		struct end *receiver = &shared->receivers[id % 2];

		post(shared->senders[id % 2].qp, .op = VERBENA_OP_SEND);
		expect_wc(shared->senders[id % 2].cq, 0, SUCCESS);
		assert_int_equal(le32toh(expect_wc(receiver->cq, id, SUCCESS).qpn),
				 receiver->qp->qpn);
	}
}

static void qps_take_receives_in_turn(void **state)
{
	static const enum verbena_qp_type types[] = { VERBENA_QP_RC, VERBENA_QP_UC, VERBENA_QP_UD };

	for_each_in(type, types) {
		struct shared shared = share(*state, *type);

		for (u64 first = 0; first < 320; first += 16) {
			fill(&shared, first, 16);
			consume(&shared, first, 16);
		}
	}
}

static void long_messages_interleave(void **state)
{
	struct shared shared = share(*state, VERBENA_QP_RC);
	struct end *receiver = &shared.receivers[0];
	const u32 half = END_MEMORY / 2;

	for (u64 i = 0; i < 2; i++) {
		post_recv(receiver->qp, i, mr_sge(receiver->mr, i * half, half));
		mr_fill(shared.senders[i].mr, 0, half, i);
		post(shared.senders[i].qp, .op = VERBENA_OP_SEND,
		     .local = mr_sge(shared.senders[i].mr, 0, half));
	}
	for (unsigned int i = 0; i < 2; i++) {
		struct verbena_completion done = cq_wait(receiver->cq);
		struct end *sender = &shared.senders[done.owner != receiver->qp];

		assert_int_equal(done.cqe.status, VERBENA_WC_SUCCESS);
		assert_memory_equal(receiver->mr->data + done.wr_id * half, sender->mr->data, half);
	}
}

static void the_limit_fires_once(void **state)
{
	struct shared shared = share(*state, VERBENA_QP_RC);
	struct verbena_cmd cmd = { .srq.limit = htole32(4) };
	struct guest *guest = shared.srq->guest;

	fill(&shared, 0, 10);
	guest_run(guest, VERBENA_CMD_ARM_SRQ, shared.srq->id, &cmd);
	consume(&shared, 0, 6);
	assert_int_equal(count_events(guest, VERBENA_EV_SRQ_LIMIT), 0);
	consume(&shared, 6, 1);
	expect_event(guest, SRQ_LIMIT, shared.srq->id);
	consume(&shared, 7, 3);
	assert_int_equal(count_events(guest, VERBENA_EV_SRQ_LIMIT), 0);
	guest_run(guest, VERBENA_CMD_QUERY_SRQ, shared.srq->id, &cmd);
	assert_int_equal(cmd.srq.limit, 0);
}

static void resizing_keeps_the_receives(void **state)
{
	struct shared shared = share(*state, VERBENA_QP_RC);

	fill(&shared, 0, 16);
	consume(&shared, 0, 5);
	guest_resize_srq(shared.srq, 128);
	fill(&shared, 16, 117);
	consume(&shared, 5, 128);
}

static void one_qp_fails_and_the_other_goes_on(void **state)
{
	struct shared shared = share(*state, VERBENA_QP_RC);
	struct end *failed = &shared.receivers[0];

	fill(&shared, 1, 1);
	qp_move_to(failed->qp, VERBENA_QPS_ERR);
	qp_move_to(failed->qp, VERBENA_QPS_ERR);
	assert_int_equal(count_events(failed->guest, VERBENA_EV_LAST_WQE), 1);
	expect_no_wc(failed->cq);
	consume(&shared, 1, 1);
	assert_int_equal(guest_try(failed->guest, VERBENA_CMD_DESTROY_SRQ, shared.srq->id, NULL),
			 VERBENA_CMD_BUSY);
}

static void a_receive_in_use_is_flushed(void **state)
{
	struct shared shared = share(*state, VERBENA_QP_RC);
	struct end *sender = &shared.senders[0], *receiver = &shared.receivers[0];

	post_recv(receiver->qp, 1, mr_sge(receiver->mr, 0, 9000));
	sim_fault(sender->guest, FAULT_DROP, .nth = 3);
	post(sender->qp, .op = VERBENA_OP_SEND, .local = mr_sge(sender->mr, 0, 9000));
	sim_settle(*state);
	qp_move_to(receiver->qp, VERBENA_QPS_ERR);
	expect_wc(receiver->cq, 1, WR_FLUSH_ERR);
	expect_event(receiver->guest, LAST_WQE, receiver->qp->qpn);
}

static void receives_use_the_srqs_pd(void **state)
{
	struct end a = end_create(sim_guest(*state), VERBENA_QP_RC);
	struct end b = end_create(sim_guest(*state), VERBENA_QP_RC);
	struct qp_spec spec = { b.cq, .srq = guest_create_srq(b.guest, NULL), .pd = GUEST_PD + 1 };

	b.qp = guest_create_qp(b.guest, VERBENA_QP_RC, &spec);
	qp_connect(a.qp, b.qp);
	expect_traffic(&a, &b, 100);
}

static void xrc_picks_the_srq_for_each_request(void **state)
{
	struct mr_spec mr_spec = { .region.length = 100, .pd = GUEST_PD + 1 };
	struct srq_spec spec = { .xrcd = GUEST_XRCD, .pd = mr_spec.pd };
	struct verbena_cpu_sge sge;
	struct guest_srq *second;
	struct guest_mr *mr;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_XRC_INI, &a, &b);
	spec.cq = guest_create_cq(b.guest, NULL);
	second = guest_create_srq(b.guest, &spec);
	mr = guest_create_mr(b.guest, &mr_spec);
	sge = mr_sge(mr, 0, 100);
	assert_int_equal(verbena_srq_post(&second->ring, 9, &sge, 1), 0);

	expect_traffic(&a, &b, 100);
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 100), .srqn = second->id);
	assert_int_equal(le32toh(expect_wc(spec.cq, 9, SUCCESS).qpn), b.qp->qpn);
	assert_memory_equal(mr->data, a.mr->data, 100);
	expect_wc(a.cq, 0, SUCCESS);

	/* The SRQ also decides which PD an rkey must belong to. */
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8),
	     .remote = mr_at(mr, 0), .srqn = second->id);
	post(a.qp, .id = 2, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8),
	     .remote = mr_at(mr, 0));
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, REM_ACCESS_ERR);
}

static void xrc_stays_inside_its_domain(void **state)
{
	struct srq_spec other = { .xrcd = GUEST_XRCD + 1 };
	struct end a, b;
	u32 srqns[3];

	ends_connect(*state, VERBENA_QP_XRC_INI, &a, &b);
	other.cq = b.cq;
	srqns[0] = guest_create_srq(b.guest, &other)->id;
	srqns[1] = guest_create_srq(b.guest, NULL)->id;
	srqns[2] = 0x1234;
	for_each_in(srqn, srqns) {
		ends_reconnect(&a, &b);
		post(a.qp, .op = VERBENA_OP_SEND, .srqn = *srqn);
		expect_wc(a.cq, 0, REM_INV_REQ_ERR);
	}
	expect_counter(b.guest, BAD_XRC_SRQ, 3);
}

static void an_xrc_srq_may_go_in_the_middle_of_a_message(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_XRC_INI, &a, &b);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 9000));
	sim_fault(a.guest, FAULT_DROP, .nth = 3);
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 9000));
	sim_settle(*state);
	guest_destroy_srq(b.qp->spec.srq);
	guest_destroy_cq(b.cq);
	expect_wc(a.cq, 0, REM_INV_REQ_ERR);
}

static void an_xrc_target_acknowledges_nothing_for_a_broken_cq(void **state)
{
	struct srq_spec spec = { .xrcd = GUEST_XRCD };
	struct guest_srq *srq;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_XRC_INI, &a, &b);
	spec.cq = guest_create_cq(b.guest, &(struct cq_spec){ .entries = 32 });
	srq = guest_create_srq(b.guest, &spec);
	/* The 33rd overruns the CQ. */
	for (u64 id = 1; id <= 34; id++) {
		assert_int_equal(verbena_srq_post(&srq->ring, id, NULL, 0), 0);
		post(a.qp, .id = id, .op = VERBENA_OP_SEND, .srqn = srq->id);
		if (id < 34)
			expect_wc(a.cq, id, SUCCESS);
	}
	expect_wc(a.cq, 34, REM_OP_ERR);
	expect_event(b.guest, CQ_ERR, spec.cq->id);
	expect_state(b.qp, ERR);
}

RUN_TESTS(SIM_TEST(qps_take_receives_in_turn),
	  SIM_TEST(long_messages_interleave),
	  SIM_TEST(the_limit_fires_once),
	  SIM_TEST(resizing_keeps_the_receives),
	  SIM_TEST(one_qp_fails_and_the_other_goes_on),
	  SIM_TEST(a_receive_in_use_is_flushed),
	  SIM_TEST(receives_use_the_srqs_pd),
	  SIM_TEST(xrc_picks_the_srq_for_each_request),
	  SIM_TEST(xrc_stays_inside_its_domain),
	  SIM_TEST(an_xrc_target_acknowledges_nothing_for_a_broken_cq),
	  SIM_TEST(an_xrc_srq_may_go_in_the_middle_of_a_message))
