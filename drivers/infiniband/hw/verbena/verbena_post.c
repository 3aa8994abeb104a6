// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting the work requests of kernel consumers. */

#include "verbena_trace.h"
#include "verbena_workarounds.h"

static_assert(sizeof(struct ib_sge) == sizeof(struct verbena_cpu_sge));
static_assert((int)IB_SEND_INLINE == VERBENA_SEND_INLINE);

static enum verbena_op verbena_send_op(enum ib_wr_opcode opcode)
{
	static const u8 ops[] = {
		[IB_WR_RDMA_WRITE]		= VERBENA_OP_WRITE,
		[IB_WR_RDMA_WRITE_WITH_IMM]	= VERBENA_OP_WRITE_IMM,
		[IB_WR_SEND]			= VERBENA_OP_SEND,
		[IB_WR_SEND_WITH_IMM]		= VERBENA_OP_SEND_IMM,
		[IB_WR_SEND_WITH_INV]		= VERBENA_OP_SEND_INV,
		[IB_WR_RDMA_READ]		= VERBENA_OP_READ,
		[IB_WR_RDMA_READ_WITH_INV]	= VERBENA_OP_READ_INV,
		[IB_WR_ATOMIC_CMP_AND_SWP]	= VERBENA_OP_CMP_SWAP,
		[IB_WR_ATOMIC_FETCH_AND_ADD]	= VERBENA_OP_FETCH_ADD,
		[IB_WR_LOCAL_INV]		= VERBENA_OP_LOCAL_INV,
		[IB_WR_REG_MR]			= VERBENA_OP_REG_MR,
	};

	return opcode < ARRAY_SIZE(ops) ? ops[opcode] : 0;
}

static void verbena_set_reg(struct verbena_wr *entry, const struct ib_reg_wr *wr)
{
	verbena_wr_set_remote(entry, wr->mr->iova, wr->key);
	verbena_wr_set_reg(entry, &to_vmr(wr->mr)->tree.hw, wr->mr->length,
			   wr->access & VERBENA_MR_ACCESS);
}

static void verbena_set_ud(struct verbena_qp *qp, struct verbena_wr *entry,
			   const struct ib_ud_wr *wr)
{
	verbena_wr_set_ud(entry, &to_vah(wr->ah)->av, wr->remote_qpn, wr->remote_qkey);
	if (qp->type == VERBENA_QP_GSI)
		entry->wqe->ud.pkey_index = cpu_to_le16(wr->pkey_index);
}

static int verbena_fill_send(struct verbena_qp *qp, struct verbena_wr *entry, enum verbena_op op,
			     const struct ib_send_wr *wr)
{
	int err;

	switch (op) {
	case VERBENA_OP_SEND_IMM:
		entry->wqe->imm = wr->ex.imm_data;
		break;
	case VERBENA_OP_WRITE_IMM:
		entry->wqe->imm = wr->ex.imm_data;
		fallthrough;
	case VERBENA_OP_WRITE:
	case VERBENA_OP_READ:
	case VERBENA_OP_READ_INV:
		verbena_wr_set_remote(entry, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
		break;
	case VERBENA_OP_SEND_INV:
	case VERBENA_OP_LOCAL_INV:
		verbena_wr_set_invalidate(entry, wr->ex.invalidate_rkey);
		break;
	case VERBENA_OP_CMP_SWAP:
	case VERBENA_OP_FETCH_ADD:
		verbena_wr_set_remote(entry, atomic_wr(wr)->remote_addr, atomic_wr(wr)->rkey);
		verbena_wr_set_atomic(entry, atomic_wr(wr)->compare_add, atomic_wr(wr)->swap);
		break;
	case VERBENA_OP_REG_MR:
		verbena_set_reg(entry, reg_wr(wr));
		break;
	default:
		break;
	}

	if (verbena_is_datagram(qp->type)) {
		if (unlikely(!ud_wr(wr)->ah))
			return verbena_refuse(qp->ibqp.device, -EINVAL,
					      "post_send on QP %u: no address handle", qp->obj.id);
		verbena_set_ud(qp, entry, ud_wr(wr));
	}

	err = verbena_wr_set_data(&qp->sq, entry, wr->send_flags, wr->sg_list, wr->num_sge);
	if (unlikely(err))
		return verbena_refuse(qp->ibqp.device, err,
				      "post_send on QP %u: %s cannot take these %d %s entries (max_send_sge %u, max_inline_data %u)",
				      qp->obj.id, verbena_op_name(op), wr->num_sge,
				      wr->send_flags & IB_SEND_INLINE ? "inline" : "gather",
				      qp->cap.max_send_sge, qp->cap.max_inline_data);
	return 0;
}

static int verbena_post_one_send(struct verbena_qp *qp, const struct ib_send_wr *wr)
{
	enum verbena_op op = verbena_send_op(wr->opcode);
	struct verbena_wr entry;
	int err;

	err = verbena_sq_reserve(&qp->sq, &entry, op, wr->send_flags, wr->wr_id);
	if (unlikely(err == -EINVAL) && verbena_is_drain_request(qp, op))
		return verbena_sq_reserve(&qp->sq, &entry, VERBENA_OP_SEND, 0, wr->wr_id);
	if (unlikely(err == -EINVAL))
		return verbena_refuse(qp->ibqp.device, err,
				      "post_send on QP %u: no opcode %d on this type of QP",
				      qp->obj.id, wr->opcode);
	if (unlikely(err))
		return verbena_refuse(qp->ibqp.device, err, "post_send on QP %u: the queue is full",
				      qp->obj.id);

	err = verbena_fill_send(qp, &entry, op, wr);
	if (unlikely(err)) {
		verbena_sq_cancel(&qp->sq);
		return err;
	}

	trace_verbena_post_send(&qp->ibqp, wr, op);
	return 0;
}

/*
 * Tells the adapter of new requests, if it asked to be told. A dead one cannot flush them.
 * Polling the CQ does that in its place, so the CQ's consumer is notified.
 */
static void verbena_posted(struct verbena_qp *qp, struct ib_cq *ibcq, bool ring)
{
	struct verbena_adapter *adapter = to_adapter(qp->ibqp.device);

	if (unlikely(verbena_has_died(adapter)))
		irq_work_queue(&to_vcq(ibcq)->flush_work);
	else if (ring)
		adapter->bus->ring_doorbell(adapter, qp->obj.id);
}

static int verbena_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			     const struct ib_send_wr **bad_wr)
{
	struct verbena_qp *qp = to_vqp(ibqp);
	unsigned long flags;
	int err;

	if (unlikely(!verbena_qp_is_kernel(qp))) {
		*bad_wr = wr;
		return verbena_refuse(ibqp->device, -EINVAL,
				      "post_send on QP %u: it has no send queue in the kernel",
				      qp->obj.id);
	}

	if (unlikely(verbena_is_dead_gsi(qp))) {
		*bad_wr = wr;
		return -EIO;
	}

	spin_lock_irqsave(&qp->sq_lock, flags);
	err = verbena_sq_check_state(&qp->sq);
	if (unlikely(err))
		ibdev_dbg(ibqp->device, "post_send on QP %u: not yet in RTS\n", qp->obj.id);
	while (wr && !err) {
		err = verbena_post_one_send(qp, wr);
		if (!err)
			wr = wr->next;
	}
	verbena_posted(qp, ibqp->send_cq, verbena_sq_commit(&qp->sq));
	spin_unlock_irqrestore(&qp->sq_lock, flags);

	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static void verbena_explain_recv(struct ib_device *ibdev, const char *queue, u32 number,
				 const struct ib_recv_wr *wr, int err)
{
	if (err == -ENOMEM)
		ibdev_dbg(ibdev, "post_recv on %s %u: the queue is full\n", queue, number);
	else
		ibdev_dbg(ibdev, "post_recv on %s %u: %d scatter entries are too many\n", queue,
			  number, wr->num_sge);
}

static int verbena_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad_wr)
{
	struct verbena_qp *qp = to_vqp(ibqp);
	unsigned long flags;
	int err;

	if (unlikely(!qp->rq_mem.va)) {
		*bad_wr = wr;
		return verbena_refuse(ibqp->device, -EINVAL,
				      "post_recv on QP %u: it has no receive queue in the kernel",
				      qp->obj.id);
	}

	spin_lock_irqsave(&qp->rq_lock, flags);
	err = verbena_rq_check_state(&qp->rq);
	if (unlikely(err))
		ibdev_dbg(ibqp->device, "post_recv on QP %u: still in RESET\n", qp->obj.id);
	while (wr && !err) {
		err = verbena_rq_post(&qp->rq, wr->wr_id, wr->sg_list, wr->num_sge);
		if (unlikely(err)) {
			verbena_explain_recv(ibqp->device, "QP", qp->obj.id, wr, err);
			break;
		}
		trace_verbena_post_recv(ibqp->device, qp->obj.id, wr);
		wr = wr->next;
	}
	verbena_posted(qp, ibqp->recv_cq, verbena_rq_commit(&qp->rq));
	spin_unlock_irqrestore(&qp->rq_lock, flags);

	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static int verbena_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				 const struct ib_recv_wr **bad_wr)
{
	struct verbena_shared_rq *rq = &to_vsrq(ibsrq)->rq;
	u32 srqn = to_vsrq(ibsrq)->obj.id;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&rq->lock.lock, flags);
	for (; wr; wr = wr->next) {
		err = verbena_srq_post(rq, wr->wr_id, wr->sg_list, wr->num_sge);
		if (unlikely(err)) {
			verbena_explain_recv(ibsrq->device, "SRQ", srqn, wr, err);
			break;
		}
		trace_verbena_post_srq_recv(ibsrq->device, srqn, wr);
	}
	spin_unlock_irqrestore(&rq->lock.lock, flags);

	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

const struct ib_device_ops verbena_post_ops = {
	.post_recv	= verbena_post_recv,
	.post_send	= verbena_post_send,
	.post_srq_recv	= verbena_post_srq_recv,
};
