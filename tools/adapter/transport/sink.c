// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/cq.h"
#include "transport/flow.h"
#include "transport/strict.h"

enum take_result sink_acquire(struct flow *flow, struct srq *srq, enum verbena_op op)
{
	struct sink *sink = &flow->resp.sink;
	u32 srqn = srq ? srq->object.id : 0;
	struct qp *qp = &flow->qp;
	enum take_result result;

	if (unlikely(sink->held)) {
		if (sink->srqn == srqn)
			return TAKE_DONE;
		sink_release(flow);
	}
	/* The overrun of an XRC SRQ's CQ fails no QP by itself, so a QP fails on using it. */
	if (unlikely(srq && srq->cq && srq->cq->broken))
		return TAKE_BROKEN;
	if (qp->type != VERBENA_QP_RAW &&
	    (device_inject(qp->dev, INJECT_RNR, qp_number(qp), op) || !qp->dev->running))
		return TAKE_EMPTY;
	if (srq)
		result = srq_take(srq, &sink->recv);
	else
		result = qp->rq.ring.dma ? recv_queue_take(&qp->rq, &sink->recv) : TAKE_EMPTY;
	sink->held = result == TAKE_DONE;
	sink->srqn = srqn;
	return result;
}

enum reason sink_check_room(const struct flow *flow, u64 length)
{
	const struct receive *recv = &flow->resp.sink.recv;

	if (unlikely(recv->malformed))
		return REASON_BAD_WQE;
	if (unlikely(length > min_t(u64, recv->capacity, VERBENA_MAX_MESSAGE)))
		return REASON_RECEIVE_TOO_SMALL;
	return REASON_NONE;
}

/* A SEND does not say how long it is. Guess that as much again follows, if it would fit. */
static u32 guess_rest(const struct receive *recv, u32 so_far)
{
	return recv->num_sge == 1 ? min_t(u64, recv->capacity - so_far, max(so_far, QUANTUM)) : 0;
}

enum reason sink_fill(struct flow *flow, const struct srq *srq, u32 offset, struct cursor *from,
		      u32 length, bool last)
{
	const struct receive *recv = &flow->resp.sink.recv;
	struct split_word *split = &flow->resp.split;
	struct extent extents[VERBENA_MAX_SGE];
	struct cursor to = cursor_of_extents(&flow->qp.dev->bus.dma, extents);
	enum reason reason;

	reason = key_check_list(srq ? &srq->user : &flow->qp.user, recv->sges, recv->num_sge,
				offset - split->length, length + split->length,
				VERBENA_ACCESS_LOCAL_WRITE, extents);
	if (likely(!reason))
		reason = pages_check(&flow->qp, extents, (struct page_use){
			.user = PAGES_FOR_ARRIVAL,
			.write = true,
			.length = length + split->length,
			.ahead = last ? 0 : guess_rest(recv, offset + length),
		});
	if (unlikely(reason))
		return reason;
	if (unlikely(flow->strict) && strict_fill_later(flow, offset, from, length, last, &to))
		return REASON_NONE;
	to.uncached = offset >= CACHED_MESSAGE_BYTES;
	cursor_place(&to, from, length, split, last);
	return to.faulted ? REASON_DMA_FAULT : REASON_NONE;
}

void sink_put_back(struct flow *flow, struct srq *srq)
{
	if (srq && recv_queue_put_back(&srq->queue, &flow->resp.sink.recv))
		flow->resp.sink.held = false;
}

void sink_complete(struct flow *flow, struct verbena_cqe *cqe, bool solicited)
{
	struct sink *sink = &flow->resp.sink;
	struct qp *qp = &flow->qp;
	struct cq *cq = qp->recv_cq;

	sink->held = false;
	cqe->cookie = htole32(qp->cookie);
	if (qp->type == VERBENA_QP_XRC_TGT) {
		const struct srq *srq = srq_find(qp->dev, sink->srqn);

		if (!srq || !srq->cq)
			return;
		cq = srq->cq;
		cqe->cookie = htole32(srq->cookie);
	}
	cqe->index = htole32(sink->recv.tag);
	cqe->qpn = htole32(qp_number(qp));
	if (likely(!flow->strict) || !strict_complete_later(flow, cqe, solicited))
		cq_push(cq, cqe, solicited);
}

static enum verbena_wc_status status_of(enum reason reason)
{
	switch (reason) {
	case REASON_FLUSHED:
		return VERBENA_WC_WR_FLUSH_ERR;
	case REASON_BAD_WQE:
		return VERBENA_WC_LOC_QP_OP_ERR;
	case REASON_RECEIVE_TOO_SMALL:
		return VERBENA_WC_LOC_LEN_ERR;
	default:
		return VERBENA_WC_LOC_PROT_ERR;
	}
}

void sink_fail(struct flow *flow, enum verbena_wc_status status, enum reason reason)
{
	struct verbena_cqe cqe = {
		.op = VERBENA_OP_RECV,
		.status = status ?: status_of(reason),
		.reason = reason,
	};

	sink_complete(flow, &cqe, false);
}

void sink_release(struct flow *flow)
{
	if (!flow->resp.sink.held)
		return;
	flow_count(flow, VERBENA_CNT_FLUSHED);
	sink_fail(flow, 0, REASON_FLUSHED);
}

bool sink_flush(struct flow *flow)
{
	struct sink *sink = &flow->resp.sink;
	struct recv_queue *rq = &flow->qp.rq;
	bool flushed = sink->held;

	sink_release(flow);
	for (u32 i = 0; rq->ring.dma && i < ring_size(&rq->ring); i++) {
		if (recv_queue_take(rq, &sink->recv) != TAKE_DONE)
			break;
		sink->held = true;
		sink_release(flow);
		flushed = true;
	}
	return flushed;
}
