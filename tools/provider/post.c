// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting lists of work requests. The ibv_wr_*() interface is in wr.c. */
#include "provider.h"

static_assert(VERBENA_SEND_FENCE == (int)IBV_SEND_FENCE &&
	      VERBENA_SEND_SIGNALED == (int)IBV_SEND_SIGNALED &&
	      VERBENA_SEND_SOLICITED == (int)IBV_SEND_SOLICITED &&
	      VERBENA_SEND_INLINE == (int)IBV_SEND_INLINE);
static_assert(sizeof(struct ibv_sge) == sizeof(struct verbena_cpu_sge));

/* FLUSH and ATOMIC WRITE are missing: struct ibv_send_wr has no room for their operands. */
static const uint8_t send_ops[] = {
	[IBV_WR_RDMA_WRITE] = VERBENA_OP_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = VERBENA_OP_WRITE_IMM,
	[IBV_WR_SEND] = VERBENA_OP_SEND,
	[IBV_WR_SEND_WITH_IMM] = VERBENA_OP_SEND_IMM,
	[IBV_WR_RDMA_READ] = VERBENA_OP_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = VERBENA_OP_CMP_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = VERBENA_OP_FETCH_ADD,
	[IBV_WR_LOCAL_INV] = VERBENA_OP_LOCAL_INV,
	[IBV_WR_BIND_MW] = VERBENA_OP_BIND_MW2,
	[IBV_WR_SEND_WITH_INV] = VERBENA_OP_SEND_INV,
};

static __always_inline int build_send(struct verbena_qp *qp, struct verbena_wr *to,
				      const struct ibv_send_wr *wr)
{
	if (to->op_bit & (VERBENA_OPS_WRITE | VERBENA_OPS_READ)) {
		verbena_wr_set_remote(to, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	} else if (to->op_bit & VERBENA_OPS_SEND) {
		if (qp->ibv.qp.qp_type == IBV_QPT_UD) {
			if (verbena_unlikely(!wr->wr.ud.ah))
				return -EINVAL;
			verbena_wr_set_ud(to, &to_ah(wr->wr.ud.ah)->av, wr->wr.ud.remote_qpn,
					  wr->wr.ud.remote_qkey);
		}
	} else if (to->op_bit & VERBENA_OPS_ATOMIC) {
		verbena_wr_set_remote(to, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
		verbena_wr_set_atomic(to, wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	} else if (to->op_bit == VERBENA_OP_BIT(BIND_MW2)) {
		if (!wr->bind_mw.mw || wr->bind_mw.mw->type != IBV_MW_TYPE_2)
			return -EINVAL;
		verbena_wr_set_window(to, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	} else {
		verbena_wr_set_invalidate(to, wr->invalidate_rkey);
	}

	if (to->op_bit & (VERBENA_OP_BIT(SEND_IMM) | VERBENA_OP_BIT(WRITE_IMM)))
		to->wqe->imm = wr->imm_data;
	if (verbena_unlikely(qp->ibv.qp.qp_type == IBV_QPT_XRC_SEND))
		verbena_wr_set_xrc(to, wr->qp_type.xrc.remote_srqn);
	return verbena_wr_set_data(&qp->sq, to, wr->send_flags, wr->sg_list, wr->num_sge);
}

/* Returns 0 for an opcode that is not in the table. */
static __always_inline enum verbena_op op_of(const struct ibv_send_wr *wr)
{
	return wr->opcode < sizeof(send_ops) ? send_ops[wr->opcode] : 0;
}

static __always_inline int post_one_send(struct verbena_qp *qp, const struct ibv_send_wr *wr)
{
	struct verbena_wr to;
	int err;

	err = verbena_sq_reserve(&qp->sq, &to, op_of(wr), wr->send_flags, wr->wr_id);
	if (verbena_unlikely(err))
		return err;
	err = build_send(qp, &to, wr);
	if (verbena_unlikely(err))
		verbena_sq_cancel(&qp->sq);
	return err;
}

static __always_inline int build_sends(struct verbena_qp *qp, struct ibv_send_wr *wr,
				       struct ibv_send_wr **bad)
{
	int err = verbena_sq_check_state(&qp->sq);

	while (!err && wr) {
		err = post_one_send(qp, wr);
		if (!err)
			wr = wr->next;
	}
	if (verbena_likely(!err))
		return 0;
	*bad = wr;
	return verbena_explain_post_send(-err, qp, wr, wr ? op_of(wr) : 0);
}

int verbena_build_sends(struct verbena_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	return build_sends(qp, wr, bad);
}

static int verbena_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct verbena_qp *qp = to_qp(ibv);
	int err;

	verbena_lock(&qp->sq_lock);
	err = build_sends(qp, wr, bad);
	verbena_qp_commit_sends(qp);
	return err;
}

int verbena_build_bind(struct verbena_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct verbena_wr wr;
	int err;

	err = verbena_sq_check_state(&qp->sq);
	if (!err)
		err = verbena_sq_reserve(&qp->sq, &wr, VERBENA_OP_BIND_MW1, bind->send_flags,
					 bind->wr_id);
	if (!err) {
		mw->rkey = ibv_inc_rkey(mw->rkey);
		verbena_wr_set_window(&wr, mw, mw->rkey, &bind->bind_info);
	}
	if (!err)
		return 0;
	return verbena_explain_send(-err, "ibv_bind_mw", qp, (struct verbena_send_fault){
		.rule = verbena_reserve_rule(qp, VERBENA_OP_BIND_MW1, err),
		.value = VERBENA_OP_BIND_MW1,
		.wr_id = bind->wr_id,
	});
}

static int verbena_bind_mw(struct ibv_qp *ibv, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct verbena_qp *qp = to_qp(ibv);
	int err;

	verbena_lock(&qp->sq_lock);
	err = verbena_build_bind(qp, mw, bind);
	verbena_qp_commit_sends(qp);
	return err;
}

int verbena_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct verbena_qp *qp = to_qp(ibv);
	bool ring;
	int err;

	verbena_lock(&qp->rq_lock);
	err = verbena_rq_check_state(&qp->rq);
	while (!err && wr) {
		err = verbena_rq_post(&qp->rq, wr->wr_id, wr->sg_list, wr->num_sge);
		if (!err)
			wr = wr->next;
	}
	ring = verbena_rq_commit(&qp->rq);
	verbena_unlock(&qp->rq_lock);
	if (verbena_unlikely(ring))
		verbena_ring_doorbell(qp);
	if (verbena_likely(!err))
		return 0;
	*bad = wr;
	return verbena_explain_post_recv(-err, qp, &qp->rq, wr);
}

static int verbena_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
				 struct ibv_recv_wr **bad)
{
	struct verbena_shared_rq *rq = &to_srq(srq)->rq;
	int err = 0;

	verbena_lock(&rq->lock);
	for (; wr; wr = wr->next) {
		err = verbena_srq_post(rq, wr->wr_id, wr->sg_list, wr->num_sge);
		if (verbena_unlikely(err)) {
			*bad = wr;
			break;
		}
	}
	verbena_unlock(&rq->lock);
	return verbena_likely(!err) ? 0 : verbena_explain_post_recv(-err, NULL, &rq->wq, wr);
}

const struct verbs_context_ops verbena_post_ops = {
	.bind_mw = verbena_bind_mw,
	.post_recv = verbena_post_recv,
	.post_send = verbena_post_send,
	.post_srq_recv = verbena_post_srq_recv,
};
