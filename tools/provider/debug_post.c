// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Why a work request was refused. The ring code returns only an errno, to stay fast. */
#include <inttypes.h>
#include <stdio.h>

#include "provider.h"

#define VERB_SIZE	96

static const char *const op_names[VERBENA_OP_COUNT] = {
	[VERBENA_OP_SEND] = "SEND",
	[VERBENA_OP_SEND_IMM] = "SEND_WITH_IMM",
	[VERBENA_OP_SEND_INV] = "SEND_WITH_INV",
	[VERBENA_OP_WRITE] = "RDMA_WRITE",
	[VERBENA_OP_WRITE_IMM] = "RDMA_WRITE_WITH_IMM",
	[VERBENA_OP_READ] = "RDMA_READ",
	[VERBENA_OP_CMP_SWAP] = "ATOMIC_CMP_AND_SWP",
	[VERBENA_OP_FETCH_ADD] = "ATOMIC_FETCH_AND_ADD",
	[VERBENA_OP_ATOMIC_WRITE] = "ATOMIC_WRITE",
	[VERBENA_OP_FLUSH] = "FLUSH",
	[VERBENA_OP_LOCAL_INV] = "LOCAL_INV",
	[VERBENA_OP_BIND_MW1] = "BIND_MW",
	[VERBENA_OP_BIND_MW2] = "BIND_MW",
};

static const char *type_name(const struct ibv_qp *qp)
{
	if (to_context(qp->context)->status->transport == VERBENA_TRANSPORT_IWARP)
		return "iWARP";

	switch (qp->qp_type) {
	case IBV_QPT_RC:
		return "RC";
	case IBV_QPT_UC:
		return "UC";
	case IBV_QPT_UD:
		return "UD";
	case IBV_QPT_XRC_SEND:
		return "XRC_SEND";
	case IBV_QPT_XRC_RECV:
		return "XRC_RECV";
	default:
		return "RAW_PACKET";
	}
}

/* Only the states before RTS refuse a request. */
static const char *state_name(const struct verbena_wq *wq)
{
	switch (verbena_load(&wq->ring.ctrl->state)) {
	case VERBENA_QPS_RESET:
		return "RESET";
	case VERBENA_QPS_INIT:
		return "INIT";
	default:
		return "RTR";
	}
}

/* Some programs post until a queue is full as their flow control, so each queue says it once. */
static bool said_before(bool *said_full)
{
	return __atomic_exchange_n(said_full, true, __ATOMIC_RELAXED);
}

int verbena_explain_send(int err, const char *name, struct verbena_qp *qp,
			 struct verbena_send_fault fault)
{
	const struct verbena_sq *sq = &qp->sq;
	const char *type;
	char verb[VERB_SIZE];

	if (!verbena_debug)
		return err;
	type = type_name(&qp->ibv.qp);
	snprintf(verb, sizeof(verb), "%s: QP %#x, wr_id %" PRIu64, name, qp->ibv.qp.qp_num,
		 fault.wr_id);

	switch (fault.rule) {
	case VERBENA_SEND_STATE:
		if (!qp->send_source.wq)
			return verbena_refuse(err, verb, "%s QPs have no send queue", type);
		return verbena_refuse(err, verb, "the QP is in %s, but sending needs RTS",
				      state_name(&sq->wq));
	case VERBENA_SEND_OPCODE:
		return verbena_refuse(err, verb, "opcode %s is not allowed on %s QPs of this device",
				      op_names[fault.value], type);
	case VERBENA_SEND_UNKNOWN_OPCODE:
		return verbena_refuse(err, verb,
				      "opcode %" PRIu64 " is not supported; FLUSH and ATOMIC_WRITE need ibv_wr_*()",
				      fault.value);
	case VERBENA_SEND_FULL:
		if (said_before(&qp->sq_said_full))
			return err;
		return verbena_refuse(err, verb,
				      "the send queue is full (max_send_wr %u); a request stays in it until a signalled one from there on is polled",
				      sq->wq.depth);
	case VERBENA_SEND_NO_ADDRESS:
		return verbena_refuse(err, verb,
				      "a UD send needs an address handle, in wr.ud.ah or ibv_wr_set_ud_addr()");
	case VERBENA_SEND_WINDOW_TYPE:
		return verbena_refuse(err, verb,
				      "mw must be a window of type 2; type 1 is bound with ibv_bind_mw()");
	case VERBENA_SEND_SGES:
		if (fault.value > sq->wq.max_sge)
			return verbena_refuse(err, verb,
					      "num_sge is %" PRId64 ", but the QP's max_send_sge is %u",
					      (int64_t)fault.value, sq->wq.max_sge);
		return verbena_refuse(err, verb,
				      "num_sge is %" PRIu64 ", but an atomic takes only 1, and a READ at most %u",
				      fault.value, sq->max_read_sge);
	case VERBENA_SEND_INLINE_OPCODE:
		return verbena_refuse(err, verb, "only a SEND or an RDMA WRITE can be inline");
	case VERBENA_SEND_INLINE_LENGTH:
		return verbena_refuse(err, verb,
				      "%" PRIu64 " bytes are inline, but the QP's max_inline_data is %u",
				      fault.value, sq->max_inline);
	case VERBENA_SEND_FLUSH_LENGTH:
		return verbena_refuse(err, verb,
				      "len is %" PRIu64 ", but a FLUSH of a range is below 4 GiB",
				      fault.value);
	case VERBENA_SEND_NO_REQUEST:
		return verbena_refuse(err, verb,
				      "an ibv_wr_set_*() call came before any operation, such as ibv_wr_send()");
	case VERBENA_SEND_NOT_UD:
		return verbena_refuse(err, verb, "ibv_wr_set_ud_addr() is not allowed on %s QPs",
				      type);
	case VERBENA_SEND_NOT_XRC:
		return verbena_refuse(err, verb, "ibv_wr_set_xrc_srqn() is not allowed on %s QPs",
				      type);
	case VERBENA_SEND_RESET:
		return verbena_refuse(err, verb, "the QP was reset after ibv_wr_start()");
	}
	return err;
}

/*
 * The queue's state and its room may have changed since the refusal. They are blamed only if
 * nothing in the request itself gives that errno.
 */
static struct verbena_send_fault find_fault(int err, const struct verbena_qp *qp,
					    const struct ibv_send_wr *wr, unsigned int op)
{
	bool is_inline = wr->send_flags & IBV_SEND_INLINE;
	const struct verbena_sq *sq = &qp->sq;
	uint32_t max_sge = sq->wq.max_sge;
	uint32_t op_bit = 1U << op;
	uint64_t length = 0;

	if (err == EINVAL) {
		if (!qp->send_source.wq)
			return (struct verbena_send_fault){ .rule = VERBENA_SEND_STATE };
		if (!op)
			return (struct verbena_send_fault){ .rule = VERBENA_SEND_UNKNOWN_OPCODE,
							    .value = wr->opcode };
		if (!(sq->ops & op_bit))
			return (struct verbena_send_fault){ .rule = VERBENA_SEND_OPCODE,
							    .value = op };
		if (qp->ibv.qp.qp_type == IBV_QPT_UD && !wr->wr.ud.ah)
			return (struct verbena_send_fault){ .rule = VERBENA_SEND_NO_ADDRESS };
		if (op == VERBENA_OP_BIND_MW2 &&
		    (!wr->bind_mw.mw || wr->bind_mw.mw->type != IBV_MW_TYPE_2))
			return (struct verbena_send_fault){ .rule = VERBENA_SEND_WINDOW_TYPE };
		if (is_inline && op_bit & (VERBENA_OPS_READ | VERBENA_OPS_ATOMIC))
			return (struct verbena_send_fault){ .rule = VERBENA_SEND_INLINE_OPCODE };
		return (struct verbena_send_fault){ .rule = VERBENA_SEND_STATE };
	}

	if (!(op_bit & VERBENA_OPS_DATA))
		return (struct verbena_send_fault){ .rule = VERBENA_SEND_FULL };
	if (op_bit & VERBENA_OPS_ATOMIC)
		max_sge = 1;
	else if (op_bit & VERBENA_OPS_READ)
		max_sge = verbena_min(max_sge, sq->max_read_sge);
	if ((size_t)wr->num_sge > max_sge)
		return (struct verbena_send_fault){ .rule = VERBENA_SEND_SGES,
						    .value = (int64_t)wr->num_sge };
	for (int i = 0; is_inline && i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (length > sq->max_inline)
		return (struct verbena_send_fault){ .rule = VERBENA_SEND_INLINE_LENGTH,
						    .value = length };
	return (struct verbena_send_fault){ .rule = VERBENA_SEND_FULL };
}

int verbena_explain_post_send(int err, struct verbena_qp *qp, const struct ibv_send_wr *wr,
			      unsigned int op)
{
	struct verbena_send_fault fault = { .rule = VERBENA_SEND_STATE };

	if (verbena_debug && wr) {
		fault = find_fault(err, qp, wr, op);
		fault.wr_id = wr->wr_id;
	}
	return verbena_explain_send(err, "ibv_post_send", qp, fault);
}

int verbena_explain_post_recv(int err, struct verbena_qp *qp, struct verbena_wq *wq,
			      const struct ibv_recv_wr *wr)
{
	uint64_t wr_id = wr ? wr->wr_id : 0;
	char verb[VERB_SIZE];

	if (!verbena_debug)
		return err;
	if (qp)
		snprintf(verb, sizeof(verb), "ibv_post_recv: QP %#x, wr_id %" PRIu64,
			 qp->ibv.qp.qp_num, wr_id);
	else
		snprintf(verb, sizeof(verb), "ibv_post_srq_recv: wr_id %" PRIu64, wr_id);

	if (qp && qp->recv_source.srq)
		return verbena_refuse(err, verb, "the QP has an SRQ; use ibv_post_srq_recv()");
	if (qp && !qp->recv_source.wq)
		return verbena_refuse(err, verb, "%s QPs have no receive queue",
				      type_name(&qp->ibv.qp));
	if (err == ENOMEM) {
		if (said_before(qp ? &qp->rq_said_full :
				&container_of(wq, struct verbena_srq, rq.wq)->said_full))
			return err;
		return verbena_refuse(err, verb,
				      "the queue is full (%s %u); a request stays in it until its completion is polled",
				      qp ? "max_recv_wr" : "max_wr", wq->depth);
	}
	if (wr && (uint32_t)wr->num_sge > wq->max_sge)
		return verbena_refuse(err, verb, "num_sge is %d, but the %s is %u", wr->num_sge,
				      qp ? "QP's max_recv_sge" : "SRQ's max_sge", wq->max_sge);
	return verbena_refuse(err, verb, "the QP is in RESET, but receiving needs INIT or later");
}
