// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Strict mode's checks of a connection: its two ends agree, are ready, and post receives. */
#include "transport/strict.h"

#define LONGEST_RNR_WAIT	(2 * NSEC_PER_SEC)

static bool leads_to(const struct route *route, const struct device *dev)
{
	if (dev->rules->ethernet)
		return device_find_gid(dev, route->dgid, route->vlan);
	return route->dlid >> dev->link.lmc == dev->link.lid >> dev->link.lmc;
}

/* Returns NULL for a peer that does not exist, or is not on this adapter. */
static struct qp *find_peer(struct flow *flow)
{
	const struct qp *qp = &flow->qp;
	struct port *port;

	if (!flow_has_route(flow))
		return NULL;
	list_for_each_entry(port, &flow_port(flow)->scheduler->ports, node) {
		struct qp *peer = qp_find(&port->dev, qp->attr.dest_qpn);

		if (peer && to_flow(peer)->service == flow->service &&
		    port->dev.config.transport == qp->dev->config.transport &&
		    leads_to(&flow->route, &port->dev))
			return peer;
	}
	return NULL;
}

/* The peer will see the packets fail, and must not report the same fault again. */
#define report_both(flow, peer, rule, format, ...) do { \
	report_finding(&(flow)->qp, rule, send_at((flow)->req.tail), \
		       format " QP %u on port %s.", __VA_ARGS__, qp_number(peer), \
		       (peer)->dev->config.name); \
	(peer)->reported_rules |= BIT(rule); \
} while (0)

static void compare_paths(struct flow *flow, struct qp *peer)
{
	const struct qp_attr *attr = &flow->qp.attr;

	/* On iWARP these are the adapter's choices, and no program's. */
	if (flow->qp.dev->config.transport == VERBENA_TRANSPORT_IWARP)
		return;
	if (attr->mtu != peer->attr.mtu)
		report_both(flow, peer, VERBENA_RULE_MTU_MISMATCH,
			    "path_mtu is %u bytes here, and %u for", attr->mtu, peer->attr.mtu);
	/* UC takes up the PSN of each new message. */
	if (qp_is_reliable(peer) && !to_flow(peer)->resp.established &&
	    attr->sq_psn != peer->attr.rq_psn)
		report_both(flow, peer, VERBENA_RULE_PSN_MISMATCH,
			    "sq_psn is 0x%x here, and rq_psn is 0x%x for", attr->sq_psn,
			    peer->attr.rq_psn);
}

void strict_check_peer(struct strict_flow *strict, const struct work *work)
{
	/* A QP that never reads may have any depth. */
	bool check_depth = work->info->class == OP_FETCH && !strict->depth_checked;
	struct flow *flow = &strict->flow;
	const struct qp *qp = &flow->qp;
	struct qp *peer;

	if (flow->service == SERVICE_UD || (strict->path_checked && !check_depth))
		return;
	peer = find_peer(flow);
	if (peer && peer->state < VERBENA_QPS_RTR && !strict->path_checked) {
		report_both(flow, peer, VERBENA_RULE_QP_NOT_READY,
			    "The %s was posted while %s was still the state of", work->info->name,
			    qp_state_name(peer->state));
		return;
	}

	if (peer && qp_can_receive(peer) && peer->attr.dest_qpn == qp_number(qp)) {
		if (!strict->path_checked)
			compare_paths(flow, peer);
		if (check_depth && qp->attr.max_rd_atomic > peer->attr.max_dest_rd_atomic)
			report_both(flow, peer, VERBENA_RULE_READ_DEPTH_MISMATCH,
				    "max_rd_atomic is %u here, and max_dest_rd_atomic is %u for",
				    qp->attr.max_rd_atomic, peer->attr.max_dest_rd_atomic);
	}
	strict->path_checked = true;
	if (check_depth)
		strict->depth_checked = true;
}

void strict_note_failure(struct flow *flow, enum reason reason)
{
	struct culprit none = {};
	struct qp *qp = &flow->qp;

	switch (reason) {
	case REASON_BAD_PACKET_LENGTH:
		report_finding(qp, VERBENA_RULE_MTU_MISMATCH, none,
			       "A packet from QP %u does not fit this QP's path_mtu of %u bytes.",
			       qp->attr.dest_qpn, qp->attr.mtu);
		break;
	case REASON_PSN_NEVER_SEEN:
		report_finding(qp, VERBENA_RULE_PSN_MISMATCH, none,
			       "The first packet from QP %u is behind this QP's rq_psn of 0x%x.",
			       qp->attr.dest_qpn, qp->attr.rq_psn);
		break;
	case REASON_PSN_MISMATCH:
		report_finding(qp, VERBENA_RULE_PSN_MISMATCH, send_at(flow->req.head),
			       "QP %u expects another PSN than this QP's sq_psn of 0x%x.",
			       qp->attr.dest_qpn, qp->attr.sq_psn);
		break;
	case REASON_READ_DEPTH:
		if (!reply_has_room(flow) && flow->resp.established)
			report_finding(qp, VERBENA_RULE_READ_DEPTH_MISMATCH, none,
				       "QP %u sent more READs at once than this QP's max_dest_rd_atomic of %u.",
				       qp->attr.dest_qpn, qp->attr.max_dest_rd_atomic);
		break;
	case REASON_DROP_QP_STATE:
		/* Not in RESET, where the last packets of an old connection may still come. */
		if (qp->state == VERBENA_QPS_INIT && flow->service != SERVICE_UD)
			report_finding(qp, VERBENA_RULE_QP_NOT_READY, none,
				       "A packet arrived while this QP was still in INIT.");
		break;
	default:
		break;
	}
}

void strict_note_rnr_nak(struct flow *flow)
{
	struct strict_flow *strict = to_strict(flow);
	u32 request = flow->req.head;

	if (!strict->rnr_since || strict->rnr_request != request) {
		strict->rnr_request = request;
		strict->rnr_since = flow_now(flow);
	} else if (flow_now(flow) - strict->rnr_since >= LONGEST_RNR_WAIT) {
		report_finding(&flow->qp, VERBENA_RULE_NO_RECEIVE, send_at(request),
			       "QP %u has answered with nothing but RNR NAKs for %llu s.",
			       flow->qp.attr.dest_qpn, LONGEST_RNR_WAIT / NSEC_PER_SEC);
	}
}
