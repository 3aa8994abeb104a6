// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/frame.h"
#include "transport/shortcut.h"
#include "transport/strict.h"

/* Half of the PSN space: a responder could not tell an older repeat from a future packet. */
#define MAX_PSNS_UNDER_WAY	BIT(23)
#define QKEY_USE_OWN		BIT(31)

static enum verbena_wc_status status_of(const struct request *request, enum reason reason)
{
	switch (reason) {
	case REASON_BAD_WQE:
	case REASON_BAD_OPCODE:
	case REASON_BAD_RING:
	case REASON_READ_DEPTH:
		return VERBENA_WC_LOC_QP_OP_ERR;
	case REASON_MESSAGE_TOO_LONG:
	case REASON_ATOMIC_LENGTH:
		return VERBENA_WC_LOC_LEN_ERR;
	default:
		return op_infos[request->op].class == OP_LOCAL ? VERBENA_WC_MW_BIND_ERR :
								 VERBENA_WC_LOC_PROT_ERR;
	}
}

static void mark_failed(struct request *request, enum reason reason)
{
	request->status = status_of(request, reason);
	request->reason = reason;
}

enum reason requester_reload(struct flow *flow, u32 index, struct work *work)
{
	const struct request *request = request_at(&flow->req, index);
	const void *entry = ring_entry(&flow->qp.sq, index);
	enum reason reason;

	if (unlikely(!entry))
		return REASON_BAD_RING;
	reason = work_load(work, &flow->qp, entry);
	if (unlikely(work->wqe.op != request->op || work->length != request->length))
		return REASON_BAD_WQE;
	return reason;
}

static bool must_wait(const struct flow *flow, const struct work *work, u32 packets)
{
	const struct requester *req = &flow->req;

	if (req->head == req->tail)
		return false;
	/* A fence waits for earlier READs and atomics, and for nothing else. */
	if (req->fetches && (work->wqe.flags & VERBENA_SEND_FENCE))
		return true;
	/* An invalidation or bind waits, since an earlier request may need the key for a retry. */
	if (work->info->class == OP_LOCAL)
		return work->wqe.op != VERBENA_OP_REG_MR;
	if (work->info->class == OP_FETCH && req->fetches >= flow->qp.attr.max_rd_atomic)
		return true;
	return req->tail_psn - req->head_psn + packets > MAX_PSNS_UNDER_WAY;
}

/* What is done once for a request, however often it is transmitted. */
static enum reason prepare(struct flow *flow, struct work *work)
{
	switch (work->info->class) {
	case OP_LOCAL:
		return work_run_local(work, &flow->qp);
	case OP_FETCH:
		/* As on a card, the lkey is checked only when the response has to be stored. */
		return flow->qp.attr.max_rd_atomic ? REASON_NONE : REASON_READ_DEPTH;
	default:
		return REASON_NONE;
	}
}

static const void *next_entry(struct flow *flow)
{
	struct requester *req = &flow->req;
	struct qp *qp = &flow->qp;
	const void *entry;

	if (qp->state != VERBENA_QPS_RTS || !qp->sq.dma || req->tail - req->head == MAX_REQUESTS)
		return NULL;
	entry = ring_entry(&qp->sq, req->tail);
	if (unlikely(!entry)) {
		flow_record(flow, "send queue", OUTCOME_FAILED, REASON_BAD_RING, KEY_OTHER);
		qp_move(qp, VERBENA_QPS_ERR, VERBENA_EV_QP_FATAL);
		return NULL;
	}
	return entry_is_valid(entry, req->tail) ? entry : NULL;
}

struct request *requester_record(struct flow *flow, const struct work *work, u32 packets)
{
	struct requester *req = &flow->req;
	struct request *request = request_at(req, req->tail++);

	*request = (struct request){
		.psn = req->tail_psn,
		.packets = packets,
		.length = work->length,
		.op = work->wqe.op,
		.signaled = (work->wqe.flags & VERBENA_SEND_SIGNALED) ||
			    (flow->qp.flags & VERBENA_QP_SIGNAL_ALL),
		.reason = REASON_INJECTED,
	};
	req->tail_psn += packets;
	return request;
}

/* Takes the next request from the ring, if there is one and it may start. */
static bool begin(struct flow *flow, struct work *work)
{
	const void *entry = next_entry(flow);
	struct requester *req = &flow->req;
	struct qp *qp = &flow->qp;
	enum reason reason;
	struct request *request;
	u32 packets;
	bool ready;

	if (!entry)
		return false;
	ring_prefetch(&qp->sq, entry);
	reason = work_load(work, qp, entry);
	packets = work->info->class == OP_LOCAL ? 0 :
		  flow->service == SERVICE_UD ? 1 : flow_packets(flow, work->length);
	ready = reason || !must_wait(flow, work, packets);
	if (unlikely(flow->strict))
		ready = strict_may_begin(flow, reason ? NULL : work, ready);
	if (!ready)
		return false;

	/* It gets its PSNs only once it is known not to fail before it is sent. */
	request = requester_record(flow, work, 0);
	if (work->info->class == OP_FETCH)
		req->fetches++;
	if (qp->type == VERBENA_QP_RAW)
		req->tso_offset = 0;
	else
		request->status = device_inject(qp->dev, INJECT_SEND, qp_number(qp), request->op);
	if (unlikely(request->status || !qp->dev->running))
		return true;

	if (likely(!reason))
		reason = prepare(flow, work);
	if (unlikely(reason)) {
		mark_failed(request, reason);
		return true;
	}
	request->packets = packets;
	req->tail_psn += packets;
	return true;
}

enum reason requester_address_datagram(struct flow *flow, const struct work *work,
				       struct segment *seg)
{
	const struct qp *qp = &flow->qp;

	if (!flow_has_av(flow, &work->av)) {
		flow->av = work->av;
		flow->route_generation = 0;
	}
	seg->dest_qpn = le32toh(work->wqe.ud.qpn) & QPN_MASK;
	seg->qkey = le32toh(work->wqe.ud.qkey);
	/* The verbs rules: a Q_Key with its top bit set is privileged, and the QP's own is sent. */
	if (seg->qkey & QKEY_USE_OWN)
		seg->qkey = qp->attr.qkey;

	if (qp->type == VERBENA_QP_SMI) {
		seg->pkey = DEFAULT_PKEY;
	} else if (qp->type == VERBENA_QP_GSI) {
		if (le16toh(work->wqe.ud.pkey_index) >= VERBENA_MAX_PKEYS)
			return REASON_BAD_WQE;
		seg->pkey = qp->dev->link.pkeys[le16toh(work->wqe.ud.pkey_index)];
	}
	return REASON_NONE;
}

/* Fills in as many packets of a SEND or WRITE as the window and the quantum allow. */
static enum reason build_payload(struct flow *flow, struct work *work,
				 const struct request *request, struct segment *seg)
{
	const struct requester *req = &flow->req;
	u32 done = req->next_psn - request->psn, left = request->packets - done;
	u32 offset = done << flow->mtu_shift, room = QUANTUM >> flow->mtu_shift;

	if (qp_is_reliable(&flow->qp)) {
		room = min(room, req->congestion.window - (req->next_psn - req->head_psn));
		seg->flags |= SEG_ACK_REQUEST;
	}
	if (done)
		seg->flags &= ~SEG_FIRST;
	if (left > room) {
		seg->flags &= ~SEG_LAST;
		seg->packets = room;
		seg->length = room << flow->mtu_shift;
	} else {
		seg->flags |= work->info->last_flags;
		/* Only a message that consumes a receive can be solicited. */
		if ((work->wqe.flags & VERBENA_SEND_SOLICITED) && request->op != VERBENA_OP_WRITE)
			seg->flags |= SEG_SOLICITED;
		seg->packets = left;
		seg->length = request->length - offset;
	}
	if (seg->flags & SEG_INV)
		seg->invalidate_key = le32toh(work->wqe.invalidate_key);
	else
		seg->imm = work->wqe.imm;
	return work_resident_data(work, &flow->qp, offset, seg->length, &seg->payload);
}

static void build_fetch(struct flow *flow, struct work *work, const struct request *request,
			struct segment *seg)
{
	/* A READ that is tried again asks only for what is missing. */
	u32 offset = (flow->req.next_psn - request->psn) << flow->mtu_shift;

	seg->flags |= SEG_ACK_REQUEST;
	seg->payload = cursor_of_bytes(&work->atomic.swap_add);
	switch (seg->op) {
	case SEG_READ:
		seg->addr += offset;
		seg->dma_length -= offset;
		break;
	case SEG_FLUSH:
		seg->dma_length = le32toh(work->wqe.length);
		seg->flush_type = work->wqe.flush.type;
		seg->flush_level = work->wqe.flush.level;
		break;
	case SEG_ATOMIC_WRITE:
		seg->length = sizeof(u64);
		seg->dma_length = sizeof(u64);
		break;
	default:
		seg->swap_add = le64toh(work->atomic.swap_add);
		seg->compare = le64toh(work->atomic.compare);
	}
}

static enum reason build(struct flow *flow, struct work *work,
			 const struct request *request, struct segment *seg)
{
	flow_segment(flow, seg, work->info->segment_op, flow->req.next_psn);
	if (flow->service == SERVICE_UD) {
		if (flow->qp.type != VERBENA_QP_RAW && requester_address_datagram(flow, work, seg))
			return REASON_BAD_WQE;
	} else {
		seg->addr = le64toh(work->wqe.remote.addr);
		seg->rkey = le32toh(work->wqe.remote.key);
		seg->xrc_srqn = le32toh(work->wqe.remote.xrc_srqn) & QPN_MASK;
		seg->dma_length = request->length;
	}
	if (work->info->class == OP_PAYLOAD)
		return build_payload(flow, work, request, seg);
	build_fetch(flow, work, request, seg);
	return REASON_NONE;
}

static void account_sent(struct flow *flow, const struct request *request, u32 psn, u32 end_psn)
{
	struct requester *req = &flow->req;
	bool was_idle = req->sent_psn == req->head_psn;

	/* A local peer may have answered during the transmission, and so moved next_psn. */
	if (likely(req->next_psn == psn && request == request_at(req, req->next))) {
		req->next_psn = end_psn;
		if (end_psn == request->psn + request->packets)
			req->next++;
	}
	if ((s32)(end_psn - req->sent_psn) > 0)
		req->sent_psn = end_psn;
	if (!qp_is_reliable(&flow->qp))
		requester_acknowledge(flow, end_psn);
	else if (was_idle)
		requester_start_timer(flow);
}

void requester_sent_all(struct flow *flow)
{
	struct requester *req = &flow->req;

	req->next = req->tail - 1;
	req->next_psn = req->tail_psn - 1;
	account_sent(flow, request_at(req, req->next), req->next_psn, req->tail_psn);
}

/* Sends the next segment of a request, or marks it as failed. Returns false if blocked. */
static bool transmit(struct flow *flow, struct work *work, struct request *request, int *budget)
{
	u32 psn = flow->req.next_psn;
	struct segment seg;
	enum reason reason = build(flow, work, request, &seg);

	if (unlikely(reason)) {
		if (reason == REASON_PAGE_MISSING)
			return false;
		mark_failed(request, reason);
		return true;
	}
	if (flow->qp.type == VERBENA_QP_RAW ? !frame_transmit(flow, &work->wqe, &seg, budget) :
					      !flow_transmit(flow, &seg))
		return false;
	*budget -= seg.length;
	if (unlikely(!flow->qp.dev->running || flow->qp.state == VERBENA_QPS_ERR))
		return true;

	if (unlikely(seg.payload.faulted))
		mark_failed(request, REASON_DMA_FAULT);
	else if (work->info->class == OP_FETCH)
		account_sent(flow, request, psn, request->psn + request->packets);
	else
		account_sent(flow, request, psn, psn + seg.packets);
	return true;
}

static bool step(struct flow *flow, int *budget)
{
	struct requester *req = &flow->req;
	struct request *request = request_at(req, req->next);
	bool fresh = req->next == req->tail;
	struct work work;

	if (req->next_psn - req->head_psn >= req->congestion.window ||
	    (fresh && !begin(flow, &work)))
		return false;
	if (unlikely(!flow->qp.dev->running))
		return false;
	*budget -= SEGMENT_COST;

	if (!fresh && !request->status && request->packets) {
		enum reason reason = requester_reload(flow, req->next, &work);

		if (unlikely(reason))
			mark_failed(request, reason);
	}
	if (unlikely(request->status)) {
		/* Requests complete in order, so the failure waits for the earlier ones. */
		if (req->next != req->head)
			return fresh;
		requester_fail(flow, request->status, request->reason);
		return true;
	}
	if (request->packets)
		return transmit(flow, &work, request, budget);

	req->next++;
	requester_acknowledge(flow, req->head_psn);
	return true;
}

static bool may_send(const struct flow *flow)
{
	const struct qp *qp = &flow->qp;

	return (qp->state == VERBENA_QPS_RTS || qp->state == VERBENA_QPS_SQD) &&
	       !qp->pending_error && qp->dev->running && !flow->req.rnr_wait &&
	       !qp_awaits_page(qp, PAGES_FOR_REQUEST);
}

__hot_path bool requester_run(struct flow *flow, int *budget)
{
	bool worked = flow->req.timer_fired && flow->qp.dev->running;
	const void *entry;

	if (unlikely(worked))
		requester_timer_fired(flow);
	if (may_send(flow) && flow->req.next == flow->req.tail) {
		entry = next_entry(flow);
		if (!entry)
			return worked;
		if (shortcut_run(flow, entry, budget))
			return true;
	}
	/* One step is taken even with no budget, so that long responses cannot starve requests. */
	while (may_send(flow) && step(flow, budget)) {
		worked = true;
		if (*budget <= 0)
			break;
	}
	return worked;
}
