// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() interface. Its calls return nothing, so the first error is kept,
 * later calls do nothing, and ibv_wr_complete() reports it and posts none of the batch.
 */
#include "provider.h"

static struct verbena_qp *from_qp_ex(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct verbena_qp, ibv.qp_ex);
}

static void wr_start(struct ibv_qp_ex *ibv)
{
	struct verbena_qp *qp = from_qp_ex(ibv);

	verbena_lock(&qp->sq_lock);
	verbena_release(&qp->wr_thread, __builtin_thread_pointer());
	qp->wr.op_bit = 0;
	qp->wr_lacks_address = false;
	qp->wr_error = verbena_sq_check_state(&qp->sq);
	if (verbena_unlikely(qp->wr_error))
		verbena_fail_batch(qp, qp->wr_error, VERBENA_SEND_STATE, 0);
}

static void wr_abort(struct ibv_qp_ex *ibv)
{
	struct verbena_qp *qp = from_qp_ex(ibv);

	verbena_release(&qp->wr_thread, NULL);
	verbena_sq_abort(&qp->sq);
	verbena_unlock(&qp->sq_lock);
}

/* A UD send without an address is an error: it would use the old one in its ring entry. */
static inline int batch_error(struct verbena_qp *qp)
{
	if (verbena_unlikely(qp->wr_lacks_address) && !qp->wr_error) {
		verbena_fail_batch(qp, -EINVAL, VERBENA_SEND_NO_ADDRESS, 0);
		/* The program has gone on to the next request's wr_id. */
		qp->wr_fault.wr_id = verbena_wq_slot(&qp->sq.wq, qp->sq.next - 1)->wr_id;
	}
	return qp->wr_error;
}

static __cold int refuse_batch(struct verbena_qp *qp)
{
	struct verbena_send_fault fault = qp->wr_fault;
	int err = -qp->wr_error;

	wr_abort(&qp->ibv.qp_ex);
	return verbena_explain_send(err, "ibv_wr_complete", qp, fault);
}

static int wr_complete(struct ibv_qp_ex *ibv)
{
	struct verbena_qp *qp = from_qp_ex(ibv);

	if (verbena_unlikely(batch_error(qp)))
		return refuse_batch(qp);
	verbena_release(&qp->wr_thread, NULL);
	verbena_qp_commit_sends(qp);
	return 0;
}

/* Returns the new request, or NULL if the batch has failed. */
static __always_inline struct verbena_wr *begin(struct ibv_qp_ex *ibv, enum verbena_op op)
{
	struct verbena_qp *qp = from_qp_ex(ibv);
	int err;

	if (verbena_unlikely(batch_error(qp)))
		return NULL;
	err = verbena_sq_reserve(&qp->sq, &qp->wr, op, ibv->wr_flags, ibv->wr_id);
	if (verbena_unlikely(err)) {
		verbena_fail_batch(qp, err, verbena_reserve_rule(qp, op, err), op);
		return NULL;
	}
	if (1U << op & VERBENA_OPS_SEND)
		qp->wr_lacks_address = ibv->qp_base.qp_type == IBV_QPT_UD;
	return &qp->wr;
}

static __always_inline struct verbena_wr *begin_remote(struct ibv_qp_ex *qp, enum verbena_op op,
						       uint32_t rkey, uint64_t addr)
{
	struct verbena_wr *wr = begin(qp, op);

	if (wr)
		verbena_wr_set_remote(wr, addr, rkey);
	return wr;
}

static void wr_send(struct ibv_qp_ex *qp)
{
	begin(qp, VERBENA_OP_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	struct verbena_wr *wr = begin(qp, VERBENA_OP_SEND_IMM);

	if (wr)
		wr->wqe->imm = imm;
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct verbena_wr *wr = begin(qp, VERBENA_OP_SEND_INV);

	if (wr)
		verbena_wr_set_invalidate(wr, rkey);
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct verbena_wr *wr = begin(qp, VERBENA_OP_LOCAL_INV);

	if (wr)
		verbena_wr_set_invalidate(wr, rkey);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_remote(qp, VERBENA_OP_WRITE, rkey, addr);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm)
{
	struct verbena_wr *wr = begin_remote(qp, VERBENA_OP_WRITE_IMM, rkey, addr);

	if (wr)
		wr->wqe->imm = imm;
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_remote(qp, VERBENA_OP_READ, rkey, addr);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
			      uint64_t compare, uint64_t swap)
{
	struct verbena_wr *wr = begin_remote(qp, VERBENA_OP_CMP_SWAP, rkey, addr);

	if (wr)
		verbena_wr_set_atomic(wr, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	struct verbena_wr *wr = begin_remote(qp, VERBENA_OP_FETCH_ADD, rkey, addr);

	if (wr)
		verbena_wr_set_atomic(wr, add, 0);
}

#ifdef HAVE_WR_ATOMIC_WRITE
static void wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, const void *value)
{
	struct verbena_wr *wr = begin_remote(qp, VERBENA_OP_ATOMIC_WRITE, rkey, addr);

	if (wr)
		verbena_wr_set_atomic_write(wr, value);
}
#endif

#ifdef HAVE_WR_FLUSH
static void wr_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, size_t length,
		     uint8_t type, uint8_t level)
{
	struct verbena_wr *wr = begin_remote(qp, VERBENA_OP_FLUSH, rkey, addr);

	if (!wr)
		return;
	if (level == IBV_FLUSH_RANGE && length > UINT32_MAX)
		verbena_fail_batch(from_qp_ex(qp), -EINVAL, VERBENA_SEND_FLUSH_LENGTH, length);
	else
		verbena_wr_set_flush(wr, length, type, level);
}
#endif

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	struct verbena_wr *wr = begin(qp, VERBENA_OP_BIND_MW2);

	if (!wr)
		return;
	if (mw->type != IBV_MW_TYPE_2)
		verbena_fail_batch(from_qp_ex(qp), -EINVAL, VERBENA_SEND_WINDOW_TYPE, 0);
	else
		verbena_wr_set_window(wr, mw, rkey, info);
}

/* Whether a setter may go on: the batch has not failed, and has a request. */
static inline bool can_set(struct verbena_qp *qp)
{
	if (verbena_unlikely(qp->wr_error))
		return false;
	if (verbena_likely(qp->wr.op_bit))
		return true;
	verbena_fail_batch(qp, -EINVAL, VERBENA_SEND_NO_REQUEST, 0);
	return false;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibv, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct verbena_qp *qp = from_qp_ex(ibv);
	bool ud = ibv->qp_base.qp_type == IBV_QPT_UD;

	if (!can_set(qp))
		return;
	if (verbena_unlikely(!ud || !ah)) {
		verbena_fail_batch(qp, -EINVAL, ud ? VERBENA_SEND_NO_ADDRESS : VERBENA_SEND_NOT_UD,
				   0);
		return;
	}
	verbena_wr_set_ud(&qp->wr, &to_ah(ah)->av, qpn, qkey);
	qp->wr_lacks_address = false;
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *ibv, uint32_t srqn)
{
	struct verbena_qp *qp = from_qp_ex(ibv);

	if (!can_set(qp))
		return;
	if (verbena_likely(ibv->qp_base.qp_type == IBV_QPT_XRC_SEND))
		verbena_wr_set_xrc(&qp->wr, srqn);
	else
		verbena_fail_batch(qp, -EINVAL, VERBENA_SEND_NOT_XRC, 0);
}

static __always_inline void wr_set_sge_list(struct ibv_qp_ex *ibv, size_t count,
					    const struct ibv_sge *sges)
{
	struct verbena_qp *qp = from_qp_ex(ibv);
	int err;

	if (!can_set(qp))
		return;
	err = verbena_wr_set_sges(&qp->sq, &qp->wr, sges, count);
	if (verbena_unlikely(err))
		verbena_fail_batch(qp, err, VERBENA_SEND_SGES, count);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(qp, 1, &(struct ibv_sge){ .addr = addr, .length = length, .lkey = lkey });
}

static __always_inline void wr_set_inline_data_list(struct ibv_qp_ex *ibv, size_t count,
						    const struct ibv_data_buf *pieces)
{
	struct verbena_qp *qp = from_qp_ex(ibv);
	uint32_t offset = 0;

	for (size_t i = 0; i < count && can_set(qp); i++) {
		int err = verbena_wr_set_inline(&qp->sq, &qp->wr, offset, pieces[i].addr,
						pieces[i].length);

		if (verbena_unlikely(err))
			verbena_fail_batch(qp, err, err == -EINVAL ? VERBENA_SEND_INLINE_OPCODE :
					   VERBENA_SEND_INLINE_LENGTH, offset + pieces[i].length);
		offset += pieces[i].length;
	}
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	wr_set_inline_data_list(qp, 1, &(struct ibv_data_buf){ .addr = addr, .length = length });
}

/* The send_ops_flags that a QP of this type can have. */
uint64_t verbena_qp_builders(const struct verbena_qp *qp)
{
	static const uint64_t flags[VERBENA_OP_COUNT] = {
		[VERBENA_OP_SEND] = IBV_QP_EX_WITH_SEND,
		[VERBENA_OP_SEND_IMM] = IBV_QP_EX_WITH_SEND_WITH_IMM,
		[VERBENA_OP_SEND_INV] = IBV_QP_EX_WITH_SEND_WITH_INV,
		[VERBENA_OP_WRITE] = IBV_QP_EX_WITH_RDMA_WRITE,
		[VERBENA_OP_WRITE_IMM] = IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
		[VERBENA_OP_READ] = IBV_QP_EX_WITH_RDMA_READ,
		[VERBENA_OP_CMP_SWAP] = IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
		[VERBENA_OP_FETCH_ADD] = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
#ifdef HAVE_WR_ATOMIC_WRITE
		[VERBENA_OP_ATOMIC_WRITE] = IBV_QP_EX_WITH_ATOMIC_WRITE,
#endif
#ifdef HAVE_WR_FLUSH
		[VERBENA_OP_FLUSH] = IBV_QP_EX_WITH_FLUSH,
#endif
		[VERBENA_OP_LOCAL_INV] = IBV_QP_EX_WITH_LOCAL_INV,
		[VERBENA_OP_BIND_MW2] = IBV_QP_EX_WITH_BIND_MW,
	};
	uint64_t builders = 0;

	for (unsigned int op = 0; op < VERBENA_OP_COUNT; op++)
		if (qp->sq.ops & 1U << op)
			builders |= flags[op];
	return builders;
}

void verbena_qp_set_builders(struct ibv_qp_ex *qp)
{
	qp->wr_start = wr_start;
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;

	qp->wr_send = wr_send;
	qp->wr_send_imm = wr_send_imm;
	qp->wr_send_inv = wr_send_inv;
	qp->wr_local_inv = wr_local_inv;
	qp->wr_rdma_write = wr_rdma_write;
	qp->wr_rdma_write_imm = wr_rdma_write_imm;
	qp->wr_rdma_read = wr_rdma_read;
	qp->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = wr_atomic_fetch_add;
#ifdef HAVE_WR_ATOMIC_WRITE
	qp->wr_atomic_write = wr_atomic_write;
#endif
#ifdef HAVE_WR_FLUSH
	qp->wr_flush = wr_flush;
#endif
	qp->wr_bind_mw = wr_bind_mw;

	qp->wr_set_ud_addr = wr_set_ud_addr;
	qp->wr_set_xrc_srqn = wr_set_xrc_srqn;
	qp->wr_set_sge = wr_set_sge;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_inline_data = wr_set_inline_data;
	qp->wr_set_inline_data_list = wr_set_inline_data_list;
}
