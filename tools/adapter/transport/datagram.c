// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "transport/datagram.h"

/* What lies between a UD packet's network header and its payload: BTH and DETH. */
#define UD_HEADERS		20

/* The most that may wait for on-demand pages in one QP, bookkeeping included. */
#define MAX_HELD_BYTES		(4U << 20)

/* Nobody sends a datagram again, so one whose receive lacks a page waits in the adapter. */
struct held_datagram {
	struct list node;
	struct verbena_cqe cqe;
	u32 length;
	u8 flags;
	u8 offset;
	bool has_header;
	u8 header[GRH_LENGTH];
	u8 payload[];
};

static const char *subject(const struct flow *flow)
{
	return flow->qp.type == VERBENA_QP_RAW ? "frame" : "datagram";
}

static bool drop(struct flow *flow, enum reason reason)
{
	flow_record(flow, subject(flow), OUTCOME_DROPPED, reason, KEY_OTHER);
	return false;
}

static bool fail(struct flow *flow, enum verbena_wc_status status, enum reason reason)
{
	flow_record(flow, "receive", OUTCOME_FAILED, reason, KEY_LOCAL);
	sink_fail(flow, status, reason);
	qp_fail_later(&flow->qp, VERBENA_EV_QP_STATE);
	return false;
}

static bool place(struct flow *flow, struct segment *seg, const u8 *header, u32 offset,
		  struct verbena_cqe *cqe)
{
	struct qp *qp = &flow->qp;
	enum take_result result = sink_acquire(flow, qp->srq, VERBENA_OP_RECV);
	struct cursor header_bytes = cursor_of_bytes(header);
	enum verbena_wc_status injected = 0;
	enum reason reason;

	if (unlikely(result == TAKE_EMPTY))
		return drop(flow, REASON_DROP_NO_RECEIVE);
	if (unlikely(result == TAKE_BROKEN)) {
		qp_fail_later(qp, VERBENA_EV_QP_FATAL);
		return drop(flow, REASON_BAD_RING);
	}

	/*
	 * The verbs rules have an unreliable responder drop an invalid request and keep its
	 * receive (error class D). Otherwise any sender could put this QP into ERR.
	 */
	reason = sink_check_room(flow, offset + seg->length);
	if (unlikely(reason == REASON_RECEIVE_TOO_SMALL)) {
		sink_put_back(flow, qp->srq);
		return drop(flow, reason);
	}
	/* The header goes first, so that nothing is stored after the payload's last word. */
	if (!reason && header)
		reason = sink_fill(flow, qp->srq, 0, &header_bytes, offset, true);
	if (!reason)
		reason = sink_fill(flow, qp->srq, offset, &seg->payload, seg->length, true);
	if (unlikely(reason))
		return reason != REASON_PAGE_MISSING && fail(flow, 0, reason);
	if (qp->type != VERBENA_QP_RAW)
		injected = device_inject(qp->dev, INJECT_RECEIVE, qp_number(qp), VERBENA_OP_RECV);
	if (unlikely(seg->payload.faulted || !qp->dev->running))
		return false;
	if (unlikely(injected))
		return fail(flow, injected, REASON_INJECTED);

	cqe->op = VERBENA_OP_RECV;
	cqe->byte_len = htole32(offset + seg->length);
	sink_complete(flow, cqe, seg->flags & SEG_SOLICITED);
	return true;
}

static void free_held(struct flow *flow, struct held_datagram *held)
{
	list_del(&held->node);
	flow->held_bytes -= sizeof(*held) + held->length;
	device_free(flow->qp.dev, held, sizeof(*held) + held->length);
}

static __cold void hold(struct flow *flow, struct segment *seg, const u8 *header, u32 offset,
			const struct verbena_cqe *cqe)
{
	size_t size = sizeof(struct held_datagram) + seg->length;
	struct device *dev = flow->qp.dev;
	struct held_datagram *held = NULL;

	if (flow->held_bytes + size <= MAX_HELD_BYTES && dev->memory_used < DEVICE_MAX_MEMORY / 2)
		held = device_alloc(dev, size);
	if (!held) {
		drop(flow, REASON_PAGE_MISSING);
		return;
	}

	held->cqe = *cqe;
	held->length = seg->length;
	held->flags = seg->flags;
	held->offset = offset;
	held->has_header = header;
	if (header)
		memcpy(held->header, header, offset);
	list_add_tail(&held->node, &flow->held_datagrams);
	flow->held_bytes += size;
	if (!cursor_read(&seg->payload, held->payload, seg->length))
		free_held(flow, held);
}

bool datagram_deliver(struct flow *flow, struct segment *seg, const u8 *header, u32 offset,
		      struct verbena_cqe *cqe)
{
	if (!qp_awaits_page(&flow->qp, PAGES_FOR_ARRIVAL) && place(flow, seg, header, offset, cqe))
		return true;
	if (qp_awaits_page(&flow->qp, PAGES_FOR_ARRIVAL))
		hold(flow, seg, header, offset, cqe);
	return false;
}

static void count_received(struct flow *flow, u32 length)
{
	flow_count(flow, VERBENA_CNT_RX_SENDS);
	flow_count_delivery(flow, 1, length);
}

void datagrams_resume(struct flow *flow)
{
	struct held_datagram *held, *next;

	list_for_each_entry_safe(held, next, &flow->held_datagrams, node) {
		struct segment seg = {
			.flags = held->flags,
			.length = held->length,
			.payload = cursor_of_bytes(held->payload),
		};

		if (flow->qp.dev->running && qp_can_receive(&flow->qp) &&
		    place(flow, &seg, held->has_header ? held->header : NULL, held->offset,
			  &held->cqe) &&
		    flow->qp.type != VERBENA_QP_RAW)
			count_received(flow, held->length);
		if (qp_awaits_page(&flow->qp, PAGES_FOR_ARRIVAL))
			return;
		free_held(flow, held);
	}
}

void datagrams_discard(struct flow *flow)
{
	struct held_datagram *held, *next;

	list_for_each_entry_safe(held, next, &flow->held_datagrams, node)
		free_held(flow, held);
}

/* A receiver builds its reply's address from this header, so it is as a wire would have it. */
static u8 make_grh(const struct device *dev, const struct segment *seg, u8 *grh)
{
	bool ethernet = dev->rules->ethernet, ipv4 = ethernet && gid_is_ipv4(seg->route->sgid);
	u32 length = (ethernet ? UDP_HEADER_LENGTH : 0) + UD_HEADERS + ALIGN(seg->length, 4) +
		     (seg->flags & SEG_IMM ? sizeof(seg->imm) : 0) + ICRC_LENGTH;

	memset(grh, 0, GRH_LENGTH);
	route_write_header(seg->route, ethernet, length,
			   grh + (ipv4 ? GRH_LENGTH - IPV4_HEADER_LENGTH : 0));
	return VERBENA_CQE_GRH | (ipv4 ? VERBENA_CQE_IPV4 : 0);
}

enum reason datagram_describe(const struct flow *flow, const struct segment *seg, u16 pkey_index,
			      struct verbena_cqe *cqe, u8 *grh)
{
	const struct route *route = seg->route;
	const struct qp *qp = &flow->qp;

	if (seg->op != SEG_SEND)
		return REASON_BAD_OPCODE;
	if (seg->length > qp->dev->active_mtu)
		return REASON_DROP_TOO_LONG;
	/* Subnet management packets pass only between SMI QPs, and have no Q_Key. */
	if (qp->type == VERBENA_QP_SMI ? seg->src_qpn != VERBENA_QPN_SMI :
					 seg->qkey != qp->attr.qkey)
		return REASON_DROP_QKEY;

	*cqe = (struct verbena_cqe){
		.src_qpn = htole32(seg->src_qpn),
		.pkey_index = htole16(pkey_index),
		.slid = htole16(route->slid),
		.vlan = htole16(route->vlan),
		.sl = route->sl,
		.path_bits = route->dlid & (BIT(qp->dev->link.lmc) - 1),
	};
	memcpy(cqe->smac, route->smac, sizeof(cqe->smac));
	if (route->global)
		cqe->flags = make_grh(qp->dev, seg, grh);
	if (route->vlan != VERBENA_NO_VLAN)
		cqe->flags |= VERBENA_CQE_VLAN;
	return REASON_NONE;
}

__hot_path void datagram_receive(struct flow *flow, struct segment *seg, u16 pkey_index)
{
	struct verbena_cqe cqe;
	u8 grh[GRH_LENGTH];
	enum reason reason = datagram_describe(flow, seg, pkey_index, &cqe, grh);

	if (unlikely(reason)) {
		drop(flow, reason);
		return;
	}
	if (seg->flags & SEG_IMM) {
		cqe.flags |= VERBENA_CQE_IMM;
		cqe.imm = seg->imm;
	}
	if (datagram_deliver(flow, seg, seg->route->global ? grh : NULL, GRH_LENGTH, &cqe))
		count_received(flow, seg->length);
}
