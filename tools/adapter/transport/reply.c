// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/verbena_ring.h>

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

	/* If the queue is full, its oldest entry is a repeat that the requester no longer needs. */
	if (resp->num_responses - resp->next_response == VERBENA_MAX_RD_ATOMIC)
		resp->next_response++;
	*response_at(resp, resp->num_responses++) = *response;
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
		response->first = packet;
		response->done = packet;
		if (age > resp->num_responses - resp->next_response)
			resp->next_response = resp->num_responses - age;
		flow_owe_reply(flow);
		return;
	}
}

/* The memory went away after the request was accepted. */
static void abandon_read(struct flow *flow, const struct response *response,
			 enum reason reason)
{
	flow_record(flow, segment_op_name(SEG_READ), OUTCOME_REFUSED, reason, KEY_REMOTE);
	responder_stop(&flow->resp);
	flow->resp.psn = (response->psn + response->done) & PSN_MASK;
	if (reason == REASON_DMA_FAULT)
		reply_fatal_nak(flow, NAK_OPERATION, VERBENA_EV_QP_FATAL);
	else
		reply_fatal_nak(flow, NAK_ACCESS, VERBENA_EV_QP_ACCESS_ERR);
}

static enum reason build_response(struct flow *flow, const struct response *response,
				  struct segment *seg, struct extent *extent)
{
	u32 offset = response->done << flow->mtu_shift;
	struct key_user user = flow->qp.user;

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
	return key_check_remote(&user, response->rkey, response->addr + offset, seg->length,
				VERBENA_ACCESS_REMOTE_READ, extent);
}

/* Sends the next segment of a response. Returns false if the link has no room. */
static bool send_response(struct flow *flow, struct response *response, int *budget)
{
	struct extent extent;
	struct segment seg;
	enum reason reason = build_response(flow, response, &seg, &extent);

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
	if (unlikely(reason))
		abandon_read(flow, response, reason);
	/* A local peer may have asked for a repeat during the transmission, and so moved it. */
	else if (likely(((response->psn + response->done) & PSN_MASK) == seg.psn))
		response->done += seg.packets;
	return true;
}

static bool send_acknowledgement(struct flow *flow)
{
	struct responder *resp = &flow->resp;
	bool positive = (resp->syndrome & AETH_KIND_MASK) == AETH_ACK;
	struct segment seg;

	/* An ACK names the last packet taken, and a NAK the one that was not. */
	flow_segment(flow, &seg, SEG_ACK, positive ? resp->psn - 1 : resp->psn);
	seg.syndrome = resp->syndrome;
	seg.msn = resp->msn;
	seg.payload = cursor_of_bytes(&seg);
	resp->ack_pending = false;
	if (!flow_transmit(flow, &seg)) {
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
