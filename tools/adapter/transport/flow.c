// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/datagram.h"
#include "transport/edges.h"
#include "transport/sink.h"
#include "transport/strict.h"

void flow_record(struct flow *flow, const char *subject, enum outcome outcome, enum reason reason,
		 enum key_role key)
{
	stats_record(&flow->qp.dev->stats, &(struct failure){
		.subject = subject,
		.outcome = outcome,
		.reason = reason,
		.key = key,
		.qpn = qp_number(&flow->qp),
	});
	if (flow->strict)
		strict_note_failure(flow, reason);
}

__attribute__((noinline)) void flow_make_route(struct flow *flow)
{
	const struct qp *qp = &flow->qp;
	const struct device *dev = qp->dev;

	flow->blank = (struct segment){
		.route = &flow->route,
		.service = flow->service,
		.flags = SEG_FIRST | SEG_LAST,
		.pkey = dev->link.pkeys[qp->attr.pkey_index],
		.mtu = qp->attr.mtu,
		.dest_qpn = qp->attr.dest_qpn,
		.src_qpn = qp_number(qp),
		.packets = 1,
	};
	flow->route_valid = route_from_av(&flow->route, dev, &flow->av) &&
			    (flow->service == SERVICE_UD || qp->attr.has_av);
	ecn_update_rate(flow);
	flow->route_generation = dev->address_generation;
}

static void pace(struct flow *flow, u32 bytes_sent)
{
	ecn_update_rate(flow);
	if (flow->pacer.rate)
		pacer_sent(&flow->pacer, flow->qp.dev->loop, bytes_sent);
}

bool flow_transmit(struct flow *flow, struct segment *seg)
{
	struct device *dev = flow->qp.dev;

	if (unlikely(!flow_has_route(flow))) {
		flow_drop(flow, seg, REASON_DROP_NO_SOURCE_GID);
		return true;
	}
	/* Asleep and not blocked, so that it still acknowledges what it receives. */
	if (unlikely(flow->pacer.rate) && seg->length && !pacer_may_send(&flow->pacer, dev->loop)) {
		flow_move(flow, FLOW_ASLEEP);
		return false;
	}
	if (unlikely(!dev->link_ops->transmit(dev, seg))) {
		flow_move(flow, FLOW_BLOCKED);
		return false;
	}
	if (unlikely(flow->pacer.rate))
		pace(flow, seg->length);
	dev->stats.counters[VERBENA_CNT_TX_PACKETS] += seg->packets;
	dev->stats.counters[VERBENA_CNT_TX_BYTES] += seg->length;
	return true;
}

static bool flow_flush(struct flow *flow)
{
	bool flushed = requester_flush(flow);

	/* In SQE only the send queue is flushed. */
	if (flow->qp.state == VERBENA_QPS_ERR && sink_flush(flow))
		flushed = true;
	return flushed;
}

bool flow_run(struct flow *flow, int *budget)
{
	struct qp *qp = &flow->qp;
	bool worked = false;

	if (unlikely(qp->pending_error)) {
		qp_move(qp, VERBENA_QPS_ERR, qp->pending_error);
		*budget = 0;
		return true;
	}
	/* This is the sender's work, done late. As this port's it would mislead the waiter. */
	if (unlikely(flow->strict))
		strict_place_run(flow);
	if (unlikely(responder_has_replies(&flow->resp)))
		worked = responder_reply(flow, budget);
	if (likely(qp->state < VERBENA_QPS_SQE))
		return requester_run(flow, budget) || worked;
	if (!qp->dev->running || !flow_flush(flow))
		return worked;
	/* The flush may have emptied two whole rings, so it ends the turn. */
	*budget = 0;
	return true;
}

static enum service service_of(enum verbena_qp_type type)
{
	switch (type) {
	case VERBENA_QP_RC:
		return SERVICE_RC;
	case VERBENA_QP_UC:
		return SERVICE_UC;
	case VERBENA_QP_XRC_INI:
	case VERBENA_QP_XRC_TGT:
		return SERVICE_XRC;
	default:
		return SERVICE_UD;
	}
}

static void gap_over(struct timer *timer)
{
	flow_wake(container_of(timer, struct flow, pacer.timer));
}

static void last_look_due(struct timer *timer)
{
	flow_wake(container_of(timer, struct flow, last_look));
}

static void flow_init(struct qp *qp)
{
	struct flow *flow = to_flow(qp);

	flow->service = service_of(qp->type);
	list_init(&flow->node);
	list_init(&flow->reply_node);
	list_init(&flow->held_datagrams);
	timer_init(&flow->pacer.timer, gap_over);
	timer_init(&flow->last_look, last_look_due);
	requester_init(flow);
}

static void flow_reset(struct flow *flow)
{
	flow_move(flow, FLOW_ASLEEP);
	list_del(&flow->reply_node);
	timer_cancel(flow->qp.dev->loop, &flow->pacer.timer);
	flow->was_posting = false;
	flow_end_streak(flow);
	timer_cancel(flow->qp.dev->loop, &flow->last_look);
	/* An SRQ outlives the QP, so a receive that the QP holds is flushed and not lost. */
	if (flow->qp.dev->running && flow->resp.sink.srqn)
		sink_release(flow);
	requester_stop(flow);
	requester_init(flow);
	for (size_t i = 0; i < ARRAY_SIZE(flow->resp.responses); i++)
		edges_free(&flow->resp.responses[i]);
	flow->resp = (struct responder){};
	flow->ecn = (struct ecn){};
}

static void flow_changed(struct qp *qp, enum verbena_qp_state old, u32 mask)
{
	struct flow *flow = to_flow(qp);

	flow->mtu_shift = __builtin_ctz(qp->attr.mtu);
	flow->av = qp->attr.av;
	flow->route_generation = 0;
	if (mask & VERBENA_ATTR_RQ_PSN)
		flow->resp.psn = qp->attr.rq_psn;
	if (!qp_can_receive(qp))
		datagrams_discard(flow);
	if (qp->state == VERBENA_QPS_RESET) {
		flow_reset(flow);
		return;
	}

	requester_changed(flow, old, mask);
	if (old == VERBENA_QPS_RTR)
		waiter_note_connection(&flow_port(flow)->wait);
	if (qp->state == VERBENA_QPS_ERR) {
		responder_stop(&flow->resp);
		flow_fence_receives(flow);
	} else {
		qp_waive_fence(qp, &qp->rq.ring, true);
	}
	if (qp->state >= VERBENA_QPS_SQE && qp->dev->running)
		flow_flush(flow);
	/* Requests may have been posted in SQD or SQE, and in ERR new ones must be flushed. */
	if (old >= VERBENA_QPS_RTS || qp->state > VERBENA_QPS_RTS)
		flow_wake(flow);
}

static void flow_kick(struct qp *qp)
{
	/* A flow in RESET stays off every list, so that it can be freed at any time. */
	if (qp->state != VERBENA_QPS_RESET)
		flow_wake(to_flow(qp));
}

static void flow_resume(struct qp *qp, enum page_user user)
{
	struct flow *flow = to_flow(qp);

	if (user != PAGES_FOR_ARRIVAL)
		flow_wake(flow);
	else if (flow->service == SERVICE_UD)
		datagrams_resume(flow);
	else
		responder_resume(flow);
}

static void flow_query(struct qp *qp, struct verbena_cmd_qp_attr *attr)
{
	struct flow *flow = to_flow(qp);

	attr->sq_psn = htole32(flow->req.tail_psn & PSN_MASK);
	attr->rq_psn = htole32(flow->resp.psn);
	attr->draining = flow->req.draining;
}

const struct qp_ops flow_qp_ops = {
	.size = sizeof(struct flow),
	.init = flow_init,
	.changed = flow_changed,
	.kick = flow_kick,
	.resume = flow_resume,
	.query = flow_query,
};
