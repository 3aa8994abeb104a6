// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs that post sends. They check each request after it has been built and before the
 * adapter can see it, so their helpers are called with the send queue's lock and not the context's.
 */
#include "strict.h"

static struct strict_qp *strict_qp_of(struct ibv_qp *qp)
{
	return to_qp(qp)->strict;
}

static void note_sends(struct strict_qp *qp, const struct site *site)
{
	strict_lock(qp->strict);
	while (qp->posted != qp->qp->sq.next)
		strict_note_send(qp, site);
	strict_unlock(qp->strict);
}

/* A post has been refused for lack of room. */
static void check_full(struct strict_qp *qp, const struct site *site)
{
	struct verbena_sq *sq = &qp->qp->sq;
	struct stack call = stack_of(site);
	bool stuck;

	strict_lock(qp->strict);
	stuck = verbena_wq_is_full(&sq->wq, sq->next) && !qp->signaled &&
		qp->retired != qp->posted && strict_qp_is_live(qp);
	for (uint32_t index = qp->posted; index != sq->next; index++) {
		const struct verbena_send_wqe *wqe = verbena_ring_entry(&sq->wq.ring, index);

		if (wqe->flags & VERBENA_SEND_SIGNALED)
			stuck = false;
	}
	if (stuck)
		strict_report(qp->strict,
			      &(struct finding){ VERBENA_RULE_NOTHING_SIGNALED, qp,
						 &strict_send_at(qp, qp->posted - 1)->id, &call },
			      "The call was refused. That request is the last of %u in the queue, all without IBV_SEND_SIGNALED.",
			      qp->posted - qp->retired);
	strict_unlock(qp->strict);
}

static void check_inline_sources(struct strict_qp *qp, const struct ibv_send_wr *wr,
				 const struct site *site)
{
	for (; wr; wr = wr->next) {
		if (!(wr->send_flags & IBV_SEND_INLINE) ||
		    (size_t)wr->num_sge > qp->qp->sq.wq.max_sge)
			continue;
		for (int i = 0; i < wr->num_sge; i++)
			strict_check_inline(qp, (void *)(uintptr_t)wr->sg_list[i].addr,
					    wr->sg_list[i].length, wr->wr_id, site);
	}
}

static bool first_is_seen(void *qp)
{
	return adapter_index((struct strict_qp *)qp, seen) != VERBENA_RING_START ||
	       !strict_qp_is_live(qp);
}

/*
 * The adapter compares a QP with its peer when it first sees a request. The program must not
 * get ahead of that, and make the peer ready meanwhile. This is called with no lock held.
 */
static void await_first_look(struct strict_qp *qp)
{
	if (verbena_likely(verbena_acquire(&qp->has_posted)))
		return;
	strict_lock(qp->strict);
	if (qp->posted != VERBENA_RING_START) {
		verbena_release(&qp->has_posted, true);
		strict_await(qp->strict, first_is_seen, qp);
		strict_check_for_reports(qp);
	}
	strict_unlock(qp->strict);
}

static int strict_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct strict_qp *qp = strict_qp_of(ibv);
	struct site site = CALL_SITE;
	int err;

	if (!qp)
		return verbena_post_ops.post_send(ibv, wr, bad);
	verbena_lock(&qp->qp->sq_lock);
	check_inline_sources(qp, wr, &site);
	err = verbena_build_sends(qp->qp, wr, bad);
	note_sends(qp, &site);
	if (err == ENOMEM)
		check_full(qp, &site);
	verbena_qp_commit_sends(qp->qp);
	await_first_look(qp);
	return err;
}

static int strict_bind_mw(struct ibv_qp *ibv, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct strict_qp *qp = strict_qp_of(ibv);
	struct site site = CALL_SITE;
	int err;

	if (!qp)
		return verbena_post_ops.bind_mw(ibv, mw, bind);
	verbena_lock(&qp->qp->sq_lock);
	err = verbena_build_bind(qp->qp, mw, bind);
	note_sends(qp, &site);
	if (err == ENOMEM)
		check_full(qp, &site);
	verbena_qp_commit_sends(qp->qp);
	return err;
}

static int strict_wr_complete(struct ibv_qp_ex *ibv)
{
	struct strict_qp *qp = strict_qp_of(&ibv->qp_base);
	struct site site = CALL_SITE;
	int err;

	if (!qp->qp->wr_error && !qp->qp->wr_lacks_address)
		note_sends(qp, &site);
	else if (qp->qp->wr_error == -ENOMEM)
		check_full(qp, &site);
	err = qp->plain.wr_complete(ibv);
	await_first_look(qp);
	return err;
}

static void strict_wr_set_inline_data(struct ibv_qp_ex *ibv, void *addr, size_t length)
{
	struct strict_qp *qp = strict_qp_of(&ibv->qp_base);
	struct site site = CALL_SITE;

	strict_check_inline(qp, addr, length, ibv->wr_id, &site);
	qp->plain.wr_set_inline_data(ibv, addr, length);
}

static void strict_wr_set_inline_data_list(struct ibv_qp_ex *ibv, size_t count,
					   const struct ibv_data_buf *pieces)
{
	struct strict_qp *qp = strict_qp_of(&ibv->qp_base);
	struct site site = CALL_SITE;

	for (size_t i = 0; i < count; i++)
		strict_check_inline(qp, pieces[i].addr, pieces[i].length, ibv->wr_id, &site);
	qp->plain.wr_set_inline_data_list(ibv, count, pieces);
}

void strict_wrap_builders(struct strict_qp *qp, struct ibv_qp_ex *ibv)
{
	qp->plain.wr_complete = ibv->wr_complete;
	qp->plain.wr_set_inline_data = ibv->wr_set_inline_data;
	qp->plain.wr_set_inline_data_list = ibv->wr_set_inline_data_list;
	ibv->wr_complete = strict_wr_complete;
	ibv->wr_set_inline_data = strict_wr_set_inline_data;
	ibv->wr_set_inline_data_list = strict_wr_set_inline_data_list;
}

const struct verbs_context_ops strict_send_ops = {
	.bind_mw = strict_bind_mw,
	.post_send = strict_post_send,
};
