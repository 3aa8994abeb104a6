// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's life, and the checks that take a segment to its QP. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/mcast.h"
#include "transport/datagram.h"
#include "transport/strict.h"

#define NO_PKEY (-1)

int port_init(struct port *port, struct scheduler *scheduler, struct bus_frontend *frontend,
	      const struct device_config *config, const struct link_ops *link_ops)
{
	int err;

	port->scheduler = scheduler;
	port->num_active = 0;
	port->num_edges = 0;
	port->last_command = 0;
	list_init(&port->active);
	list_init(&port->blocked);
	list_init(&port->edges);
	port->allowances = NULL;
	if (config->strict) {
		port->allowances = calloc(VERBENA_MAX_CONTEXTS, sizeof(*port->allowances));
		if (!port->allowances)
			return -ENOMEM;
	}
	err = device_init(&port->dev, scheduler->loop, frontend, config, link_ops,
			  config->strict ? &strict_qp_ops : &flow_qp_ops);
	if (err) {
		free(port->allowances);
		return err;
	}
	list_add_tail(&port->node, &scheduler->ports);
	waiter_add_port(&scheduler->waiter, &port->wait);
	return 0;
}

void port_destroy(struct port *port)
{
	device_destroy(&port->dev);
	free(port->allowances);
	list_del(&port->node);
	waiter_remove_port(&port->scheduler->waiter, &port->wait);
}

/*
 * Returns the index of the P_Key that admits @pkey, or NO_PKEY. By the verbs rules QP0 checks
 * no P_Key, and QP1 accepts any that is in the port's table.
 */
static int find_pkey(const struct qp *qp, u16 pkey)
{
	const u16 *pkeys = qp->dev->link.pkeys;

	if (pkeys_match(pkeys[qp->attr.pkey_index], pkey) || qp->type == VERBENA_QP_SMI)
		return qp->attr.pkey_index;
	for (int i = 0; qp->type == VERBENA_QP_GSI && i < VERBENA_MAX_PKEYS; i++)
		if (pkeys_match(pkeys[i], pkey))
			return i;
	return NO_PKEY;
}

static bool takes_service(const struct flow *flow, const struct segment *seg)
{
	if (flow->service == SERVICE_XRC &&
	    segment_is_response(seg) != (flow->qp.type == VERBENA_QP_XRC_INI))
		return false;
	return seg->service == flow->service && flow->qp.type != VERBENA_QP_RAW &&
	       (!segment_is_response(seg) || qp_is_reliable(&flow->qp));
}

static bool same_gid(const u8 *a, const u8 *b)
{
	return !memcmp(a, b, sizeof(((struct route *)0)->sgid));
}

static enum reason check_peer(struct flow *flow, const struct route *in)
{
	const struct route *out = &flow->route;

	if (unlikely(!flow_has_route(flow)))
		return REASON_DROP_WRONG_GID;
	if (in->global && out->global) {
		if (unlikely(!same_gid(in->dgid, out->sgid) || in->vlan != out->vlan))
			return REASON_DROP_WRONG_GID;
		if (unlikely(!same_gid(in->sgid, out->dgid)))
			return REASON_DROP_WRONG_PEER;
	}
	return in->slid == out->dlid ? REASON_NONE : REASON_DROP_WRONG_PEER;
}

/* Returns why @qp does not take @seg, or REASON_NONE. */
static enum reason admit(struct qp *qp, const struct segment *seg, u16 *pkey_index)
{
	struct flow *flow = to_flow(qp);
	int index = find_pkey(qp, seg->pkey);

	if (unlikely(!takes_service(flow, seg)))
		return REASON_DROP_WRONG_SERVICE;
	if (unlikely(!qp_can_receive(qp)))
		return REASON_DROP_QP_STATE;
	if (unlikely(index == NO_PKEY))
		return REASON_DROP_PKEY;
	*pkey_index = index;
	return flow->service == SERVICE_UD ? REASON_NONE : check_peer(flow, seg->route);
}

static enum reason deliver(struct qp *qp, struct segment *seg)
{
	struct flow *flow = to_flow(qp);
	u16 pkey_index;
	enum reason reason = admit(qp, seg, &pkey_index);

	if (unlikely(reason)) {
		if (reason == REASON_DROP_QP_STATE && flow->strict)
			strict_note_failure(flow, reason);
		return reason;
	}
	if (segment_is_message(seg))
		flow_expect_answer(flow);
	if (flow->service == SERVICE_UD) {
		datagram_receive(flow, seg, pkey_index);
		return REASON_NONE;
	}
	if (unlikely(seg->flags & SEG_CONGESTED))
		ecn_marked(flow, seg);
	if (segment_is_response(seg))
		requester_receive(flow, seg);
	else
		responder_receive(flow, seg);
	return REASON_NONE;
}

static void drop(struct device *dev, const struct segment *seg, enum reason reason,
		 u32 qpn)
{
	stats_failure(&dev->stats, segment_op_name(seg->op), OUTCOME_DROPPED, reason, qpn);
}

/* The fabric sends multicast to every port, so a group with no member here is not a failure. */
static __attribute__((noinline)) void receive_multicast(struct device *dev, struct segment *seg)
{
	const struct route *route = seg->route;
	const struct mcast_group *group = mcast_find(dev, route->dgid);
	bool own = device_find_gid(dev, route->sgid, route->vlan);

	for (u32 i = 0; group && i < group->count && dev->running; i++) {
		struct qp *qp = group->qps[i];
		enum reason reason;

		if (own && qp_number(qp) == seg->src_qpn &&
		    (qp->flags & VERBENA_QP_NO_MCAST_LOOPBACK))
			continue;
		reason = deliver(qp, seg);
		if (reason)
			drop(dev, seg, reason, qp_number(qp));
	}
}

/* Only a QP's own peer may slow it down. */
static __cold void receive_cnp(struct device *dev, struct qp *qp, const struct segment *seg)
{
	if (qp && to_flow(qp)->service != SERVICE_UD && qp_can_receive(qp) &&
	    !check_peer(to_flow(qp), seg->route))
		ecn_notified(to_flow(qp));
	else
		dev->stats.counters[VERBENA_CNT_CNP_IGNORED]++;
}

/* For a connected QP, check_peer() makes this check. */
static bool is_datagram_for_another(const struct device *dev, const struct segment *seg)
{
	return seg->service == SERVICE_UD && seg->route->global &&
	       !device_find_gid(dev, seg->route->dgid, seg->route->vlan);
}

struct qp *port_find_receiver(struct port *port, const struct segment *seg, u16 *pkey_index)
{
	struct qp *qp = port->dev.running ? qp_find(&port->dev, seg->dest_qpn) : NULL;

	if (!qp || is_datagram_for_another(&port->dev, seg) || admit(qp, seg, pkey_index))
		return NULL;
	return qp;
}

static enum reason receive_unicast(struct device *dev, struct segment *seg)
{
	struct qp *qp = qp_find(dev, seg->dest_qpn);

	if (unlikely(seg->op == SEG_CNP)) {
		receive_cnp(dev, qp, seg);
		return REASON_NONE;
	}
	if (is_datagram_for_another(dev, seg))
		return REASON_DROP_WRONG_GID;
	return qp ? deliver(qp, seg) : REASON_DROP_NO_QP;
}

__hot_path void port_receive(struct port *port, struct segment *seg)
{
	bool multicast = seg->service == SERVICE_UD && seg->route->global &&
			 gid_is_multicast(seg->route->dgid);
	struct device *dev = &port->dev;
	enum reason reason = REASON_NONE;

	if (unlikely(!dev->running)) {
		if (!multicast)
			drop(dev, seg, REASON_DROP_LINK_DOWN, seg->dest_qpn);
		return;
	}
	dev->stats.counters[VERBENA_CNT_RX_PACKETS] += seg->packets;
	dev->stats.counters[VERBENA_CNT_RX_BYTES] += seg->length;
	if (!multicast)
		reason = receive_unicast(dev, seg);
	else if (seg->dest_qpn == VERBENA_QPN_MULTICAST)
		receive_multicast(dev, seg);
	else
		reason = REASON_DROP_NO_QP;
	if (unlikely(reason))
		drop(dev, seg, reason, seg->dest_qpn);
}
