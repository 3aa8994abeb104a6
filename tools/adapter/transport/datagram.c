// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "transport/datagram.h"

/* What lies between a UD packet's network header and its payload: BTH and DETH. */
#define UD_HEADERS		20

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

bool datagram_deliver(struct flow *flow, struct segment *seg, const u8 *header, u32 offset,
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
		return fail(flow, 0, reason);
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
	if (!datagram_deliver(flow, seg, seg->route->global ? grh : NULL, GRH_LENGTH, &cqe))
		return;
	flow_count(flow, VERBENA_CNT_RX_SENDS);
	flow_count_delivery(flow, 1, seg->length);
}
