// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/flow.h"
#include "transport/progress.h"

/* Entries become valid in order, so a binary search finds how many from @first on are. */
static struct queue_use queue_use(const struct qp *qp, struct ring *ring, u32 first)
{
	u32 low = 0, high;

	if (!ring->dma || !qp->dev->running)
		return (struct queue_use){};
	for (high = ring_size(ring); low < high;) {
		u32 middle = low + (high - low) / 2;

		if (ring_has(ring, first + middle))
			low = middle + 1;
		else
			high = middle;
	}
	return (struct queue_use){ low, ring_size(ring) };
}

static const char *waits_for(struct flow *flow, const struct qp_progress *progress)
{
	const struct responder *resp = &flow->resp;
	struct requester *req = &flow->req;

	if (flow->qp.state == VERBENA_QPS_RESET || flow->qp.state == VERBENA_QPS_ERR)
		return NULL;
	if (flow->qp.state == VERBENA_QPS_INIT)
		return "its program to move it to RTR";
	if (flow->place == FLOW_BLOCKED)
		return "room on the link";
	if (req->rnr_wait)
		return "the peer to post a receive";
	if (req->sent_psn != req->head_psn)
		return op_infos[request_at(req, req->head)->op].class == OP_FETCH ?
		       "the response to a READ or an atomic" : "an acknowledgement";
	if (progress->sends.posted && flow->qp.state == VERBENA_QPS_SQD)
		return "its program to move it back to RTS";
	if (resp->nak_sent && (resp->syndrome & AETH_KIND_MASK) == AETH_RNR_NAK &&
	    !progress->receives.posted)
		return "its program to post a receive";
	if (resp->in_message)
		return "the rest of a message";
	/* Management and Ethernet QPs do this all their lives, which is not worth saying. */
	if (progress->receives.posted && flow->qp.type >= VERBENA_QP_RC &&
	    flow->qp.type != VERBENA_QP_RAW)
		return "a message";
	return NULL;
}

struct qp_progress qp_progress(struct qp *qp)
{
	struct recv_queue *rq = qp->srq ? &qp->srq->queue : &qp->rq;
	struct flow *flow = to_flow(qp);
	struct qp_progress progress = {
		.sq_psn = flow->req.head_psn & PSN_MASK,
		.rq_psn = flow->resp.psn,
		.sends = queue_use(qp, &qp->sq, flow->req.head),
		.receives = queue_use(qp, &rq->ring, rq->next),
	};

	if (flow->resp.sink.held)
		progress.receives.posted++;
	progress.waits_for = waits_for(flow, &progress);
	return progress;
}
