// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues and XRC. */
#include <fcntl.h>

#include "fixture.h"

/* Returns a sender whose peer takes its receives from @srq. */
static struct end *new_sender(struct ibv_srq *srq)
{
	struct end *end = new_end(OPTIONS());

	connect_ends(end, new_end(OPTIONS(.srq = srq)));
	return end;
}

static void deliver(struct end *end, uint64_t wr_id)
{
	run(end, request(end, IBV_WR_SEND, NULL, 0), IBV_WC_SUCCESS);
	expect(end->peer->cq, IBV_WC_SUCCESS, wr_id);
}

static void one_qp_in_err_leaves_the_srq_to_the_other(void **state)
{
	struct ibv_srq *srq = new_srq(8);
	struct end *failed = new_sender(srq), *other = new_sender(srq);
	struct ibv_recv_wr wr = {}, *bad;

	assert_int_equal(ibv_post_recv(other->peer->qp, &wr, &bad), EINVAL);
	receive(other->peer, 8, 1);
	move_to(failed->peer, IBV_QPS_ERR);
	expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, failed->peer->qp);
	move_to(failed->peer, IBV_QPS_ERR);
	expect_no_event(IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_nothing(failed->peer->cq);
	deliver(other, 1);
	assert_int_equal(ibv_destroy_srq(srq), EBUSY);
}

static void a_destroyed_qp_returns_its_unpolled_receives(void **state)
{
	struct ibv_srq *srq = new_srq(4);

	for (int round = 0; round < 3; round++) {
		struct end *end = new_sender(srq);

		for (int i = 0; i < 4; i++) {
			receive(end->peer, 8, i);
			run(end, request(end, IBV_WR_SEND, NULL, 0), IBV_WC_SUCCESS);
		}
		assert_int_equal(try_receive(end->peer, 8, 0), ENOMEM);
		assert_ok(ibv_destroy_qp(end->peer->qp));
	}
}

static void resizing_keeps_the_posted_receives(void **state)
{
	struct ibv_srq *srq = new_srq(8);
	struct end *end = new_sender(srq);
	struct ibv_srq_attr attr = { .max_wr = 4 };
	uint64_t posted = 0, done = 0;

	for (; posted < 8; posted++)
		receive(end->peer, 8, posted);
	for (; done < 3; done++)
		deliver(end, done);
	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
	attr.max_wr = 64;
	assert_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
	assert_ok(ibv_query_srq(srq, &attr));
	assert_int_equal(attr.max_wr, 64);

	for (; posted < done + 64; posted++)
		receive(end->peer, 8, posted);
	assert_int_equal(try_receive(end->peer, 8, 0), ENOMEM);
	for (; done < posted; done++)
		deliver(end, done);
}

static void the_limit_raises_one_event(void **state)
{
	struct ibv_srq *srq = new_srq(8);
	struct end *end = new_sender(srq);
	struct ibv_srq_attr attr = { .srq_limit = 9 };

	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
	for (int i = 0; i < 4; i++)
		receive(end->peer, 8, i);
	attr.srq_limit = 3;
	assert_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
	deliver(end, 0);
	expect_no_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	deliver(end, 1);
	expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	deliver(end, 2);
	expect_no_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	assert_ok(ibv_query_srq(srq, &attr));
	assert_int_equal(attr.srq_limit, 0);
}

static struct ibv_xrcd *new_xrcd(void)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_xrcd *xrcd = ibv_open_xrcd(context, &attr);

	assert_non_null(xrcd);
	return xrcd;
}

/* Returns the SRQ's number. It has one empty receive, named by that number. */
static uint32_t new_xrc_srq(struct ibv_xrcd *xrcd, struct ibv_cq *cq)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = 4, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = xrcd,
		.cq = cq,
	};
	struct ibv_srq *srq = ibv_create_srq_ex(context, &attr);
	struct ibv_recv_wr *bad;
	uint32_t number = 0;

	assert_non_null(srq);
	assert_ok(ibv_get_srq_num(srq, &number));
	assert_ok(ibv_post_srq_recv(srq, &(struct ibv_recv_wr){ .wr_id = number }, &bad));
	return number;
}

static void xrc_reaches_any_srq_of_its_domain_and_no_other(void **state)
{
	struct ibv_xrcd *xrcd = new_xrcd();
	struct end *end = new_end(OPTIONS(.type = IBV_QPT_XRC_SEND));
	struct end *target = new_end(OPTIONS(.type = IBV_QPT_XRC_RECV, .xrcd = xrcd));
	struct ibv_qp_open_attr open = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = target->qp->qp_num,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, NULL, 0);

	connect_ends(end, target);
	assert_int_equal(try_receive(end, 8, 0), EINVAL);
	assert_int_equal(try_post(target, wr), EINVAL);
	/* The target lives on while anyone has it open. */
	assert_non_null(ibv_open_qp(context, &open));
	assert_ok(ibv_destroy_qp(target->qp));

	for (int i = 0; i < 2; i++) {
		struct ibv_cq *cq = new_cq(4);

		wr.qp_type.xrc.remote_srqn = new_xrc_srq(xrcd, cq);
		run(end, wr, IBV_WC_SUCCESS);
		assert_int_equal(expect(cq, IBV_WC_SUCCESS, wr.qp_type.xrc.remote_srqn).qp_num,
				 open.qp_num);
	}
	wr.qp_type.xrc.remote_srqn = new_xrc_srq(new_xrcd(), target->cq);
	run(end, wr, IBV_WC_REM_INV_REQ_ERR);
	expect_nothing(target->cq);
}

GROUP(srq,
      TEST(one_qp_in_err_leaves_the_srq_to_the_other),
      TEST(a_destroyed_qp_returns_its_unpolled_receives),
      TEST(resizing_keeps_the_posted_receives),
      TEST(the_limit_raises_one_event),
      TEST(xrc_reaches_any_srq_of_its_domain_and_no_other))
