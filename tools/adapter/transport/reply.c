// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/verbena_ring.h>

#include "transport/edges.h"
#include "transport/flow.h"

static struct response *response_at(struct responder *resp, u32 number)
{
	return &resp->responses[number % VERBENA_MAX_RD_ATOMIC];
}

void reply_acknowledge(struct flow *flow, u8 syndrome)
{
	flow->resp.ack_pending = true;
	flow->resp.syndrome = syndrome;
	flow_owe_reply(flow);
}

void reply_fatal_nak(struct flow *flow, enum nak_code code, enum verbena_event failure)
{
	flow->resp.failure = failure;
	reply_acknowledge(flow, AETH_NAK | code);
}

/*
 * mlx5 and rxe keep a read depth as a power of two, rounded up, on both sides. Such a requester
 * that has agreed on 3 keeps 4 under way, so the responder must round up too.
 */
bool reply_has_room(struct flow *flow)
{
	struct responder *resp = &flow->resp;
	u8 depth = flow->qp.attr.max_dest_rd_atomic;

	return depth && !response_at(resp, resp->num_responses - BIT(verbena_log2_up(depth)))->owed;
}

void reply_queue(struct flow *flow, const struct response *response)
{
	struct responder *resp = &flow->resp;
	struct response *slot = response_at(resp, resp->num_responses);

	/* If the queue is full, its oldest entry is a repeat that the requester no longer needs. */
	if (resp->num_responses - resp->next_response == VERBENA_MAX_RD_ATOMIC)
		resp->next_response++;
	resp->num_responses++;
	if (unlikely(slot->edges))
		edges_free(slot);
	/* Field by field: a wider load would stall until the caller's stores are done. */
	slot->psn = response->psn;
	slot->packets = response->packets;
	slot->first = 0;
	slot->done = 0;
	slot->msn = response->msn;
	slot->length = response->length;
	slot->rkey = response->rkey;
	slot->pd = response->pd;
	slot->addr = response->addr;
	slot->atomic = response->atomic;
	slot->owed = true;
	slot->repeated = false;
	slot->edges_lost = false;
	/* A response acknowledges all earlier requests, so no separate ACK is needed. */
	resp->ack_pending = false;
	flow_owe_reply(flow);
}

void reply_repeat(struct flow *flow, u32 psn)
{
	struct responder *resp = &flow->resp;

	for (u32 age = 1; age <= VERBENA_MAX_RD_ATOMIC; age++) {
		struct response *response = response_at(resp, resp->num_responses - age);
		u32 packet = (psn - response->psn) & PSN_MASK;

		if (packet >= response->packets)
			continue;
		resp->rnr_nak_due = qp_awaits_page(&flow->qp, PAGES_FOR_RESPONSE);
		response->repeated = true;
		response->first = packet;
		response->done = packet;
		if (age > resp->num_responses - resp->next_response)
			resp->next_response = resp->num_responses - age;
		flow_owe_reply(flow);
		return;
	}
}

/* The request was accepted, but its memory or its edges have gone since. */
static __cold void abandon_read(struct flow *flow, const struct response *response,
				enum reason reason)
{
	flow_record(flow, segment_op_name(SEG_READ), OUTCOME_REFUSED, reason, KEY_REMOTE);
	responder_stop(&flow->resp);
	flow->resp.psn = (response->psn + response->done) & PSN_MASK;
	if (reason == REASON_DMA_FAULT || reason == REASON_READ_NOT_KEPT)
		reply_fatal_nak(flow, NAK_OPERATION, VERBENA_EV_QP_FATAL);
	else
		reply_fatal_nak(flow, NAK_ACCESS, VERBENA_EV_QP_ACCESS_ERR);
}

static enum reason build_response(struct flow *flow, struct response *response,
				  struct segment *seg, struct read_source *source)
{
	u32 offset = response->done << flow->mtu_shift, phase;
	struct extent *extent = source->extents;
	struct key_user user = flow->qp.user;
	enum reason reason;

	flow_segment(flow, seg, response->atomic ? SEG_ATOMIC_ACK : SEG_READ_RESPONSE,
		     response->psn + response->done);
	seg->syndrome = AETH_ACK | AETH_NO_CREDITS;
	seg->msn = response->msn;
	seg->original = response->original;
	seg->payload = cursor_of_extents(&user.dev->bus.dma, extent);
	if (!response->length)
		return REASON_NONE;

	seg->length = min(response->length - offset, QUANTUM);
	seg->packets = flow_packets(flow, seg->length);
	if (response->done != response->first)
		seg->flags &= ~SEG_FIRST;
	if (response->done + seg->packets != response->packets)
		seg->flags &= ~SEG_LAST;
	user.pd = response->pd;
	/* With a word to spare, if the READ goes on, for edges_keep_whole(). */
	reason = key_check_remote(&user, response->rkey, response->addr + offset,
				  min(response->length - offset, QUANTUM + WORD_SIZE),
				  VERBENA_ACCESS_REMOTE_READ, extent);
	if (likely(!reason))
		reason = pages_check(&flow->qp, extent, (struct page_use){
			.user = PAGES_FOR_RESPONSE,
			.length = extent->length,
			.ahead = response->length - offset - extent->length,
		});
	if (reason || response->packets == 1)
		return reason;
	phase = buffer_page_offset(extent->buf, extent->offset) % WORD_SIZE;
	return likely(!phase) ? REASON_NONE : edges_keep_whole(flow, response, seg, source, phase);
}

static bool transmit_ack(struct flow *flow, u32 psn, u8 syndrome)
{
	struct segment seg;

	flow_segment(flow, &seg, SEG_ACK, psn);
	seg.syndrome = syndrome;
	seg.msn = flow->resp.msn;
	seg.payload = cursor_of_bytes(&seg);
	return flow_transmit(flow, &seg);
}

/* A response waits for a page. If the peer has timed out meanwhile, tell it that it is heard. */
static __cold void keep_peer_waiting(struct flow *flow, u32 psn)
{
	if (flow->resp.rnr_nak_due &&
	    transmit_ack(flow, psn, AETH_RNR_NAK | flow->qp.attr.min_rnr_timer))
		flow->resp.rnr_nak_due = false;
}

/* Sends the next segment of a response. Returns false if it waits for the link or a page. */
static bool send_response(struct flow *flow, struct response *response, int *budget)
{
	struct read_source source = {};
	struct segment seg;
	enum reason reason = build_response(flow, response, &seg, &source);

	if (unlikely(reason == REASON_PAGE_MISSING)) {
		keep_peer_waiting(flow, seg.psn);
		return false;
	}
	/* A duplicate READ can arrive after the program has rightly deregistered the memory. */
	if (unlikely(reason) && !response->owed) {
		flow_drop(flow, &seg, reason);
		response->done = response->packets;
		return true;
	}
	if (likely(!reason)) {
		if (!flow_transmit(flow, &seg))
			return false;
		*budget -= seg.length + SEGMENT_COST;
		reason = seg.payload.faulted ? REASON_DMA_FAULT : REASON_NONE;
	}
	if (unlikely(flow->qp.state == VERBENA_QPS_ERR))
		return true;
	if (unlikely(reason)) {
		abandon_read(flow, response, reason);
		return true;
	}
	/* A local peer may have asked for a repeat during the transmission, and so moved it. */
	if (likely(((response->psn + response->done) & PSN_MASK) == seg.psn)) {
		response->done += seg.packets;
		memcpy(response->edge, source.edge, sizeof(source.edge));
	}
	return true;
}

static bool send_acknowledgement(struct flow *flow)
{
	struct responder *resp = &flow->resp;
	bool positive = (resp->syndrome & AETH_KIND_MASK) == AETH_ACK;

	resp->ack_pending = false;
	/* An ACK names the last packet taken, and a NAK the one that was not. */
	if (!transmit_ack(flow, positive ? resp->psn - 1 : resp->psn, resp->syndrome)) {
		resp->ack_pending = true;
		return false;
	}
	if (unlikely(resp->failure) && !resp->ack_pending)
		qp_move(&flow->qp, VERBENA_QPS_ERR, resp->failure);
	return true;
}

bool responder_reply(struct flow *flow, int *budget)
{
	struct responder *resp = &flow->resp;
	bool worked = false;

	if (unlikely(resp->cnp_pending) && flow->qp.dev->running) {
		if (!ecn_send_cnp(flow))
			return false;
		worked = true;
	}
	while (resp->next_response != resp->num_responses && flow->qp.dev->running) {
		struct response *response = response_at(resp, resp->next_response);

		if (response->done == response->packets) {
			response->owed = false;
			resp->next_response++;
			continue;
		}
		if (*budget <= 0 || !send_response(flow, response, budget))
			return worked;
		worked = true;
	}
	if (!resp->ack_pending || resp->ack_withheld || !flow->qp.dev->running)
		return worked;
	return send_acknowledgement(flow) || worked;
}
