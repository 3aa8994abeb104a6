// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/flow.h"
#include "transport/strict.h"

#define FLUSH_TYPES (VERBENA_FLUSH_GLOBAL | VERBENA_FLUSH_PERSISTENT)
/* In the encoding of min_rnr_timer: 10 us. */
#define SHORTEST_RNR_TIMER 1

/* A segment being checked and executed. A check that returns false has already refused it. */
struct incoming {
	struct flow *flow;
	struct segment *seg;
	struct srq *srq;
	struct key_user user;
};

/* Gives up the message. A reliable QP sends a NAK and then fails with the event @failure. */
static __cold bool abandon(struct flow *flow, enum nak_code code, enum verbena_event failure)
{
	flow->resp.in_message = false;
	if (qp_is_reliable(&flow->qp))
		reply_fatal_nak(flow, code, failure);
	/* UC only drops a peer's bad request (error class D), but fails for a fault of its own. */
	else if (failure == VERBENA_EV_QP_STATE || failure == VERBENA_EV_QP_FATAL)
		qp_fail_later(&flow->qp, failure);
	return false;
}

static __cold bool refuse_with(const struct incoming *in, enum reason reason, enum nak_code code,
			       enum verbena_event failure)
{
	flow_record(in->flow, segment_op_name(in->seg->op), OUTCOME_REFUSED, reason, KEY_REMOTE);
	return abandon(in->flow, code, failure);
}

static __cold bool invalid_request(const struct incoming *in, enum reason reason)
{
	return refuse_with(in, reason, NAK_INVALID_REQUEST, VERBENA_EV_QP_REQ_ERR);
}

static bool access_error(const struct incoming *in, enum reason reason)
{
	return refuse_with(in, reason, NAK_ACCESS, VERBENA_EV_QP_ACCESS_ERR);
}

static bool operation_error(const struct incoming *in, enum reason reason)
{
	return refuse_with(in, reason, NAK_OPERATION, VERBENA_EV_QP_FATAL);
}

/* The peer's request fails the receive. That completion tells the guest, so no event is due. */
static __cold bool refuse_into_receive(const struct incoming *in, enum verbena_wc_status status,
				       enum reason reason, enum nak_code code)
{
	sink_fail(in->flow, status, reason);
	return refuse_with(in, reason, code, VERBENA_EV_QP_STATE);
}

/* The request was good, and the receive that this side posted is not. */
static __cold bool bad_receive(struct flow *flow, enum reason reason)
{
	flow_record(flow, "receive", OUTCOME_FAILED, reason, KEY_LOCAL);
	sink_fail(flow, 0, reason);
	return abandon(flow, NAK_OPERATION, VERBENA_EV_QP_STATE);
}

/*
 * The request has met a missing page, and will have to be sent again. The RNR NAK that asks for
 * that is kept back until the page is there, so a fault costs the peer one RNR retry and no
 * longer than it takes. A peer that times out first gets a NAK each time, to show that this QP
 * is alive.
 */
static __cold bool await_page(const struct incoming *in)
{
	struct flow *flow = in->flow;

	if (!qp_is_reliable(&flow->qp)) {
		flow->resp.in_message = false;
		flow_drop(flow, in->seg, REASON_PAGE_MISSING);
		return false;
	}
	if (flow->resp.awaits_page)
		reply_acknowledge(flow, AETH_RNR_NAK | flow->qp.attr.min_rnr_timer);
	flow->resp.awaits_page = true;
	flow->resp.nak_sent = true;
	return false;
}

void responder_resume(struct flow *flow)
{
	struct responder *resp = &flow->resp;

	if (resp->awaits_page && resp->nak_sent && !resp->failure)
		reply_acknowledge(flow, AETH_RNR_NAK | SHORTEST_RNR_TIMER);
	resp->awaits_page = false;
	/* UC has dropped the message, so a failure must not fall on a later one. */
	if (!qp_is_reliable(&flow->qp))
		flow->qp.page_faults[PAGES_FOR_ARRIVAL].failed = false;
}

/* For the target of a WRITE or an atomic. */
static bool need_pages(const struct incoming *in, struct extent *extent, u32 length)
{
	enum reason reason = pages_check(&in->flow->qp, extent, (struct page_use){
		.user = PAGES_FOR_ARRIVAL,
		.write = true,
		.length = length,
		.ahead = extent->length - length,
	});

	if (likely(!reason))
		return true;
	return reason == REASON_PAGE_MISSING ? await_page(in) : access_error(in, reason);
}

static bool check_sequence(const struct incoming *in)
{
	const struct responder *resp = &in->flow->resp;
	const struct segment *seg = in->seg;

	if (seg->flags & SEG_FIRST ? !resp->in_message : resp->in_message && resp->op == seg->op)
		return true;
	return invalid_request(in, REASON_BAD_SEQUENCE);
}

/* The verbs rules: every packet of a message but its last is exactly one path MTU long. */
static bool check_packet_lengths(const struct incoming *in)
{
	const struct segment *seg = in->seg;
	bool last = seg->flags & SEG_LAST;
	u32 mtu = in->flow->qp.attr.mtu, full = last ? seg->packets - 1 : seg->packets;
	u32 rest = seg->length - full * mtu;

	if ((!full || seg->mtu == mtu) && rest <= (last ? mtu : 0))
		return true;
	return invalid_request(in, REASON_BAD_PACKET_LENGTH);
}

/* An XRC request names the SRQ, and the SRQ gives the protection domain. */
static bool find_queue(struct incoming *in)
{
	const struct qp *qp = &in->flow->qp;
	const struct responder *resp = &in->flow->resp;

	in->srq = qp->srq;
	in->user = qp->user;
	if (qp->type != VERBENA_QP_XRC_TGT)
		return true;
	in->srq = responder_find_xrc_srq(qp, in->seg->xrc_srqn);
	if (!in->srq ||
	    (resp->in_message && resp->op == SEG_SEND && resp->sink.srqn != in->seg->xrc_srqn))
		return invalid_request(in, REASON_BAD_XRC_SRQ);
	in->user.pd = in->srq->user.pd;
	return true;
}

/* The QP's own access flags must allow the operation, whatever the key allows. */
static bool check_qp_access(const struct incoming *in, u32 access)
{
	return (in->flow->qp.attr.access & access) == access ||
	       invalid_request(in, REASON_QP_ACCESS);
}

/* The verbs rules check no rkey for a request of length 0. */
static bool check_rkey(const struct incoming *in, u32 rkey, u64 addr, u32 length, u32 access,
		       struct extent *extent)
{
	enum reason reason;

	if (!length)
		return true;
	reason = key_check_remote(&in->user, rkey, addr, length, access, extent);
	return !reason || access_error(in, reason);
}

static bool need_receive(const struct incoming *in, enum verbena_op op)
{
	struct flow *flow = in->flow;
	enum take_result result = sink_acquire(flow, in->srq, op);

	if (likely(result == TAKE_DONE))
		return true;
	if (result == TAKE_BROKEN)
		return operation_error(in, REASON_BAD_RING);
	/* iWARP has no RNR NAK: a message with no receive ends the connection. */
	if (!flow->qp.dev->rules->rnr_retry)
		return operation_error(in, REASON_DROP_NO_RECEIVE);
	if (!qp_is_reliable(&flow->qp)) {
		flow->resp.in_message = false;
		flow_drop(flow, in->seg, REASON_DROP_NO_RECEIVE);
		return false;
	}
	flow_count(flow, VERBENA_CNT_TX_RNR_NAKS);
	flow->resp.nak_sent = true;
	reply_acknowledge(flow, AETH_RNR_NAK | flow->qp.attr.min_rnr_timer);
	return false;
}

__hot_path static bool complete_receive(const struct incoming *in, enum verbena_op op, u32 length)
{
	const struct segment *seg = in->seg;
	struct qp *qp = &in->flow->qp;
	enum verbena_wc_status injected = device_inject(qp->dev, INJECT_RECEIVE, qp_number(qp), op);
	struct verbena_cqe cqe;

	responder_blank_cqe(&cqe, qp, seg->route);
	cqe.op = op;
	cqe.byte_len = htole32(length);
	if (unlikely(!qp->dev->running))
		return false;
	if (unlikely(injected))
		return refuse_into_receive(in, injected, REASON_INJECTED, NAK_OPERATION);
	if (seg->flags & SEG_IMM) {
		cqe.flags = VERBENA_CQE_IMM;
		cqe.imm = seg->imm;
	} else if (seg->flags & SEG_INV) {
		enum reason reason = key_invalidate(&in->user, seg->invalidate_key);

		if (reason)
			return refuse_into_receive(in, VERBENA_WC_LOC_ACCESS_ERR, reason,
						   NAK_ACCESS);
		cqe.flags = VERBENA_CQE_INV;
		cqe.invalidated_key = htole32(seg->invalidate_key);
	}
	sink_complete(in->flow, &cqe, seg->flags & SEG_SOLICITED);
	return true;
}

static bool message_too_long(const struct incoming *in)
{
	if (qp_is_reliable(&in->flow->qp))
		return refuse_into_receive(in, 0, REASON_RECEIVE_TOO_SMALL, NAK_INVALID_REQUEST);
	/* UC keeps the receive for the next message, as UD does. */
	sink_put_back(in->flow, in->srq);
	return invalid_request(in, REASON_RECEIVE_TOO_SMALL);
}

static bool execute_send(const struct incoming *in, u32 offset)
{
	struct segment *seg = in->seg;
	bool last = seg->flags & SEG_LAST;
	enum reason reason;

	if (!need_receive(in, VERBENA_OP_RECV))
		return false;
	reason = sink_check_room(in->flow, (u64)offset + seg->length);
	if (unlikely(reason == REASON_RECEIVE_TOO_SMALL))
		return message_too_long(in);
	if (likely(!reason))
		reason = sink_fill(in->flow, in->srq, offset, &seg->payload, seg->length, last);
	if (unlikely(reason))
		return reason == REASON_PAGE_MISSING ? await_page(in) :
						       bad_receive(in->flow, reason);
	if (unlikely(seg->payload.faulted))
		return false;
	return !last || complete_receive(in, VERBENA_OP_RECV, offset + seg->length);
}

/*
 * A WRITE with immediate data consumes a receive, and on RC its access error is reported there,
 * as LOC_ACCESS_ERR. Only the last packet carries the immediate, so a longer WRITE is refused at
 * its first packet like any other, and the receive is flushed.
 */
static __cold bool write_access_error(const struct incoming *in, enum reason reason)
{
	struct flow *flow = in->flow;

	if ((in->seg->flags & SEG_IMM) && in->seg->packets == 1 && qp_is_reliable(&flow->qp) &&
	    sink_acquire(flow, in->srq, VERBENA_OP_RECV_WRITE_IMM) == TAKE_DONE)
		return refuse_into_receive(in, VERBENA_WC_LOC_ACCESS_ERR, reason, NAK_ACCESS);
	return access_error(in, reason);
}

static bool execute_write(const struct incoming *in, u32 offset)
{
	struct responder *resp = &in->flow->resp;
	struct segment *seg = in->seg;
	struct extent extent;
	struct cursor to = cursor_of_extents(&in->user.dev->bus.dma, &extent);
	u32 stored = offset - resp->split.length, left;
	bool last = seg->flags & SEG_LAST;
	enum reason reason = REASON_NONE;

	if (seg->flags & SEG_FIRST) {
		resp->addr = seg->addr;
		resp->rkey = seg->rkey;
		resp->dma_length = seg->dma_length;
	}
	left = resp->dma_length - offset;
	if (resp->dma_length > VERBENA_MAX_MESSAGE ||
	    (last ? seg->length != left : seg->length >= left))
		return invalid_request(in, REASON_BAD_PACKET_LENGTH);
	if (!check_qp_access(in, VERBENA_ACCESS_REMOTE_WRITE))
		return false;
	/*
	 * The whole rest of the WRITE is checked, so one that would overrun stores nothing.
	 * The verbs rules check no rkey for a WRITE of length 0.
	 */
	if (resp->dma_length)
		reason = key_check_remote(&in->user, resp->rkey, resp->addr + stored,
					  resp->dma_length - stored, VERBENA_ACCESS_REMOTE_WRITE,
					  &extent);
	if (unlikely(reason))
		return write_access_error(in, reason);
	if (resp->dma_length && !need_pages(in, &extent, resp->split.length + seg->length))
		return false;
	if ((seg->flags & SEG_IMM) && !need_receive(in, VERBENA_OP_RECV_WRITE_IMM))
		return false;

	if (unlikely(in->flow->strict) && strict_write_later(in->flow, seg, offset, &to))
		return true;
	to.uncached = offset >= CACHED_MESSAGE_BYTES;
	if (unlikely(!cursor_place(&to, &seg->payload, seg->length, &resp->split, last)))
		return to.faulted && operation_error(in, REASON_DMA_FAULT);
	return !(seg->flags & SEG_IMM) ||
	       complete_receive(in, VERBENA_OP_RECV_WRITE_IMM, resp->dma_length);
}

static void advance(struct flow *flow, u32 packets)
{
	struct responder *resp = &flow->resp;

	resp->psn = (resp->psn + packets) & PSN_MASK;
	/* The missing packet has come, so a NAK that is still queued becomes an ACK. */
	if (unlikely(resp->nak_sent))
		resp->syndrome = AETH_ACK | AETH_NO_CREDITS;
	resp->nak_sent = false;
}

static void serve_message(const struct incoming *in)
{
	struct flow *flow = in->flow;
	struct responder *resp = &flow->resp;
	const struct segment *seg = in->seg;
	u32 offset = seg->flags & SEG_FIRST ? 0 : resp->offset;
	bool send = seg->op == SEG_SEND;

	if (seg->flags & SEG_FIRST)
		resp->split.length = 0;
	if (!check_packet_lengths(in) ||
	    !(send ? execute_send(in, offset) : execute_write(in, offset)))
		return;

	advance(flow, seg->packets);
	flow_count_delivery(flow, seg->packets, seg->length);
	resp->in_message = !(seg->flags & SEG_LAST);
	resp->op = seg->op;
	resp->offset = offset + seg->length;
	if (!resp->in_message) {
		resp->msn = (resp->msn + 1) & PSN_MASK;
		flow_count(flow, send ? VERBENA_CNT_RX_SENDS : VERBENA_CNT_RX_WRITES);
	}
	if (qp_is_reliable(&flow->qp) && (seg->flags & (SEG_LAST | SEG_ACK_REQUEST)))
		reply_acknowledge(flow, AETH_ACK | AETH_NO_CREDITS);
}

void responder_took_messages(struct flow *flow, u32 count)
{
	advance(flow, count);
	flow->resp.msn = (flow->resp.msn + count) & PSN_MASK;
	if (qp_is_reliable(&flow->qp))
		reply_acknowledge(flow, AETH_ACK | AETH_NO_CREDITS);
}

static bool accept_read(const struct incoming *in, struct response *response)
{
	const struct segment *seg = in->seg;
	struct extent extent;

	if (seg->dma_length > VERBENA_MAX_MESSAGE)
		return invalid_request(in, REASON_MESSAGE_TOO_LONG);
	response->packets = flow_packets(in->flow, seg->dma_length);
	response->length = seg->dma_length;
	response->addr = seg->addr;
	response->rkey = seg->rkey;
	response->pd = in->user.pd;
	return check_qp_access(in, VERBENA_ACCESS_REMOTE_READ) &&
	       check_rkey(in, seg->rkey, seg->addr, seg->dma_length, VERBENA_ACCESS_REMOTE_READ,
			  &extent);
}

/* The target of an atomic. The verbs rules require it to be aligned to 8 bytes. */
static __le64 *map_word(const struct incoming *in, u32 access)
{
	const struct segment *seg = in->seg;
	u64 length = sizeof(u64);
	struct extent extent = {};
	u8 *word;

	if (!check_qp_access(in, access))
		return NULL;
	if (seg->addr % sizeof(u64)) {
		invalid_request(in, REASON_MISALIGNED);
		return NULL;
	}
	if (!check_rkey(in, seg->rkey, seg->addr, sizeof(u64), access, &extent) ||
	    !need_pages(in, &extent, sizeof(u64)))
		return NULL;

	word = buffer_map(&in->user.dev->bus.dma, extent.buf, extent.offset, &length, true);
	if (word && length == sizeof(u64) && !((uintptr_t)word % sizeof(u64)))
		return (__le64 *)word;
	if (word)
		invalid_request(in, REASON_MISALIGNED);
	else
		operation_error(in, REASON_DMA_FAULT);
	return NULL;
}

static bool execute_atomic(const struct incoming *in, struct response *response)
{
	__le64 *word = map_word(in, VERBENA_ACCESS_REMOTE_ATOMIC);
	const struct segment *seg = in->seg;
	__le64 original = htole64(seg->compare);

	static_assert(__BYTE_ORDER == __LITTLE_ENDIAN, "FETCH_ADD adds in the host's byte order");
	if (!word)
		return false;
	if (seg->op == SEG_FETCH_ADD)
		original = __atomic_fetch_add(word, seg->swap_add, __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n(word, &original, htole64(seg->swap_add), false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	response->atomic = true;
	response->original = le64toh(original);
	return true;
}

static bool execute_atomic_write(const struct incoming *in)
{
	struct segment *seg = in->seg;
	__le64 value, *word;

	if (seg->length != sizeof(value) || seg->dma_length != sizeof(value))
		return invalid_request(in, REASON_BAD_PACKET_LENGTH);
	word = map_word(in, VERBENA_ACCESS_REMOTE_WRITE);
	if (!word || !cursor_read(&seg->payload, &value, sizeof(value)))
		return false;
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
	return true;
}

/* Earlier WRITEs are already in guest RAM, so a FLUSH has only its access rights to check. */
static bool execute_flush(const struct incoming *in)
{
	const struct segment *seg = in->seg;
	u32 access = (seg->flush_type & VERBENA_FLUSH_GLOBAL ? VERBENA_ACCESS_FLUSH_GLOBAL : 0) |
		     (seg->flush_type & VERBENA_FLUSH_PERSISTENT ?
		      VERBENA_ACCESS_FLUSH_PERSISTENT : 0);
	enum reason reason;
	struct extent extent;

	if (!access || (seg->flush_type & ~FLUSH_TYPES) || seg->flush_level > VERBENA_FLUSH_MR)
		return invalid_request(in, REASON_BAD_OPCODE);
	if (!check_qp_access(in, access))
		return false;
	full_fence();
	if (seg->flush_level == VERBENA_FLUSH_RANGE)
		return check_rkey(in, seg->rkey, seg->addr, seg->dma_length, access, &extent);
	reason = key_check_region(&in->user, seg->rkey, access);
	return !reason || access_error(in, reason);
}

static bool execute_fetch(const struct incoming *in, struct response *response)
{
	if (!qp_is_reliable(&in->flow->qp))
		return invalid_request(in, REASON_BAD_OPCODE);
	if (!reply_has_room(in->flow))
		return invalid_request(in, REASON_READ_DEPTH);
	switch (in->seg->op) {
	case SEG_READ:
		return accept_read(in, response);
	case SEG_ATOMIC_WRITE:
		return execute_atomic_write(in);
	case SEG_FLUSH:
		return execute_flush(in);
	default:
		return execute_atomic(in, response);
	}
}

__hot_path static void serve_fetch(const struct incoming *in)
{
	struct flow *flow = in->flow;
	struct responder *resp = &flow->resp;
	struct response response = { .psn = resp->psn, .packets = 1 };

	if (!execute_fetch(in, &response))
		return;
	advance(flow, response.packets);
	flow_count_delivery(flow, 1, in->seg->length);
	resp->msn = (resp->msn + 1) & PSN_MASK;
	response.msn = resp->msn;
	reply_queue(flow, &response);
	flow_count(flow, in->seg->op == SEG_READ ? VERBENA_CNT_RX_READS : VERBENA_CNT_RX_ATOMICS);
}

__hot_path static void serve(struct flow *flow, struct segment *seg)
{
	struct incoming in = { .flow = flow, .seg = seg };

	if (unlikely(flow->strict))
		strict_before_request(flow, seg);
	if (!check_sequence(&in) || !find_queue(&in))
		return;
	if (segment_is_message(seg))
		serve_message(&in);
	else
		serve_fetch(&in);
}

/* UC has no retries: after a gap it gives up the message, and follows the next one. */
static void serve_unreliable(struct flow *flow, struct segment *seg)
{
	struct responder *resp = &flow->resp;
	bool first = seg->flags & SEG_FIRST;

	if (seg->psn != resp->psn || first)
		resp->in_message = false;
	if (seg->psn != resp->psn)
		flow_count(flow, VERBENA_CNT_OUT_OF_SEQUENCE);
	if (!first && !resp->in_message)
		return;
	resp->psn = seg->psn;
	serve(flow, seg);
}

/* The verbs rules allow one NAK for a gap. Later packets are dropped in silence. */
static __cold void serve_early(struct flow *flow, const struct segment *seg)
{
	if (flow->resp.nak_sent)
		return;
	flow_drop(flow, seg, REASON_OUT_OF_SEQUENCE);
	flow->resp.nak_sent = true;
	reply_acknowledge(flow, AETH_NAK | NAK_SEQUENCE);
}

/* Nothing is executed twice, but the answer that the requester missed is sent again. */
static __cold void serve_duplicate(struct flow *flow, struct segment *seg, u32 seen)
{
	struct segment rest;

	/* Before the first request nothing can be a repeat: the two sides disagree on the PSN. */
	if (unlikely(flow->resp.psn == flow->qp.attr.rq_psn && !flow->resp.msn))
		flow_drop(flow, seg, REASON_PSN_NEVER_SEEN);
	else
		flow_count(flow, VERBENA_CNT_DUPLICATES);
	if (!segment_is_message(seg)) {
		reply_repeat(flow, seg->psn);
	} else if (seen < seg->packets) {
		segment_slice(seg, seen, seg->packets - seen, &rest);
		serve(flow, &rest);
		seg->payload.faulted = rest.payload.faulted;
	} else if (!flow->resp.ack_pending) {
		reply_acknowledge(flow, AETH_ACK | AETH_NO_CREDITS);
	}
}

void responder_receive(struct flow *flow, struct segment *seg)
{
	struct responder *resp = &flow->resp;
	u32 ahead = (seg->psn - resp->psn) & PSN_MASK;

	if (unlikely(resp->failure)) {
		flow_count(flow, VERBENA_CNT_DROP_QP_STATE);
		return;
	}
	/* The first packet in RTR raises an event, in case the CM's RTU message was lost. */
	if (unlikely(!resp->established) && flow->qp.state == VERBENA_QPS_RTR)
		qp_raise(&flow->qp, VERBENA_EV_COMM_EST);
	resp->established = true;

	if (!qp_is_reliable(&flow->qp))
		serve_unreliable(flow, seg);
	else if (likely(!ahead))
		serve(flow, seg);
	else if (ahead <= PSN_MASK / 2)
		serve_early(flow, seg);
	else
		serve_duplicate(flow, seg, PSN_MASK + 1 - ahead);
}
