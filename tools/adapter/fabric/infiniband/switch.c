// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The InfiniBand switch: forwarding by the tables that the subnet manager has filled. */
#include "fabric/infiniband/subnet.h"
#include "fabric/inspect/capture.h"
#include "fabric/wire.h"

/* An armed port takes data packets, but only an active one sends them. */
static bool carries_data(const struct ib_port *sender, const struct ib_port *receiver)
{
	return sender->state == VERBENA_PORT_ACTIVE && receiver->state >= VERBENA_PORT_ARMED;
}

static bool reaches(struct ib_adapter *to)
{
	return carries_data(ib_far_end(to), &to->node.port);
}

struct ib_node *ib_switch_lookup(struct ib_switch *sw, u16 lid)
{
	struct ib_node *node = &sw->node;
	struct ib_port *port;

	if (lid > sw->linear_top)
		return NULL;
	port = ib_switch_port(sw, sw->linear[lid]);
	if (!port)
		return NULL;
	if (port->adapter)
		node = &port->adapter->node;
	else if (port != &node->port)
		return NULL;
	return ib_has_lid(node, lid) ? node : NULL;
}

void ib_mad_segment(struct segment *seg, struct route *route, const struct mad *mad, u32 qpn)
{
	route->vlan = VERBENA_NO_VLAN;
	*seg = (struct segment){
		.route = route,
		.service = SERVICE_UD,
		.op = SEG_SEND,
		.flags = SEG_FIRST | SEG_LAST,
		.pkey = DEFAULT_PKEY,
		.mtu = sizeof(*mad),
		.dest_qpn = qpn,
		.src_qpn = qpn,
		.packets = 1,
		.length = sizeof(*mad),
		.qkey = qpn == VERBENA_QPN_GSI ? GSI_QKEY : 0,
		.payload = cursor_of_bytes(mad),
	};
}

void ib_deliver_reply(struct fabric_port *to, struct segment *seg)
{
	/* fabric_deliver() would take this for the port's own packet, and not capture it. */
	if (to->forwarding && to->tapped)
		capture_segment(to, seg);
	fabric_deliver(to, seg);
}

static enum reason read_mad(struct segment *seg, struct mad *mad)
{
	if (seg->service != SERVICE_UD)
		return REASON_DROP_WRONG_SERVICE;
	if (seg->flags & SEG_DAMAGED)
		return REASON_DROP_BAD_ICRC;
	if (seg->length != sizeof(*mad))
		return REASON_DROP_MALFORMED;
	return cursor_read(&seg->payload, mad, sizeof(*mad)) ? REASON_NONE : REASON_DMA_FAULT;
}

/* Returns the switch's own key for the partition of @pkey if the two may talk, or 0. */
static u16 matching_pkey(const struct ib_switch *sw, u16 pkey)
{
	for (unsigned int i = 0; i < VERBENA_MAX_PKEYS; i++)
		if (pkeys_match(sw->node.pkeys[i], pkey))
			return sw->node.pkeys[i];
	return 0;
}

/* Answers a packet for the switch itself, whose QP 1 serves only the performance agent. */
static enum reason ask_switch(struct ib_adapter *from, struct segment *seg)
{
	struct route back = { .slid = seg->route->dlid, .dlid = seg->route->slid,
			      .sl = seg->route->sl };
	struct ib_switch *sw = from->node.sw;
	u16 pkey = matching_pkey(sw, seg->pkey);
	enum reason reason;
	struct segment reply;
	struct mad mad = {};

	if (seg->dest_qpn != VERBENA_QPN_GSI)
		return REASON_DROP_NO_QP;
	reason = read_mad(seg, &mad);
	if (reason)
		return reason;
	if (!pkey)
		return REASON_DROP_PKEY;
	if (seg->qkey != GSI_QKEY)
		return REASON_DROP_QKEY;
	if (!mad_wants_answer(&mad) || mad_is_smp(&mad))
		return REASON_DROP_MALFORMED;

	ib_pma_run(&sw->node, &mad);
	ib_mad_segment(&reply, &back, &mad, VERBENA_QPN_GSI);
	reply.dest_qpn = seg->src_qpn;
	reply.pkey = pkey;
	ib_deliver_reply(from->port, &reply);
	return REASON_NONE;
}

static enum reason replicate(struct ib_adapter *from, struct segment *seg)
{
	unsigned int group = seg->route->dlid - FIRST_MULTICAST_LID;
	struct ib_switch *sw = from->node.sw;

	if (group >= IB_MULTICAST_LIDS || seg->dest_qpn != VERBENA_QPN_MULTICAST)
		return REASON_DROP_NO_ROUTE;
	/* The switch never sends a packet back; the sender's adapter makes that copy. */
	fabric_deliver(from->port, seg);
	for (unsigned int number = 1; number <= IB_SWITCH_PORTS; number++) {
		struct ib_adapter *to = ib_switch_port(sw, number)->adapter;

		if (sw->multicast[group][number / 16] & BIT(number % 16) &&
		    to && to != from && reaches(to) && fabric_ports_can_talk(from->port, to->port))
			fabric_deliver(to->port, seg);
	}
	return REASON_NONE;
}

static bool is_subnet_administration(struct segment *seg)
{
	struct mad mad = {};

	return seg->src_qpn == VERBENA_QPN_GSI && seg->dest_qpn == VERBENA_QPN_GSI &&
	       !read_mad(seg, &mad) && mad.class == MAD_CLASS_ADMINISTRATION;
}

static enum reason deliver(struct ib_adapter *from, struct ib_adapter *to,
			   struct segment *seg)
{
	/* A group without the subnet manager still needs path records to connect within itself. */
	if (groups_are_apart(from->port->group, to->port->group) && !is_subnet_administration(seg))
		return REASON_PARTITIONED;
	/* A datagram's hop is never cached, since the next one may be for QP 0. */
	if (seg->service != SERVICE_UD)
		fabric_cache_hop(from->port, to->port, seg->route);
	fabric_deliver(to->port, seg);
	return REASON_NONE;
}

static enum reason forward_data(struct ib_adapter *from, struct segment *seg)
{
	struct ib_switch *sw = from->node.sw;
	u16 dlid = seg->route->dlid;
	struct ib_node *to;

	if (ib_has_lid(&from->node, dlid))
		return deliver(from, from, seg);
	if (!carries_data(&from->node.port, ib_far_end(from)))
		return REASON_DROP_LINK_DOWN;
	/* A guest can give its own port any LID, but that does not change the switch. */
	if (ib_switch_lookup(sw, seg->route->slid) != &from->node)
		return REASON_DROP_SPOOFED;
	if (dlid >= FIRST_MULTICAST_LID)
		return replicate(from, seg);

	to = ib_switch_lookup(sw, dlid);
	if (!to)
		return REASON_DROP_NO_ROUTE;
	if (ib_is_switch(to))
		return ask_switch(from, seg);
	if (!reaches(to->port.adapter))
		return REASON_DROP_LINK_DOWN;
	return deliver(from, to->port.adapter, seg);
}

/* Management has a virtual lane of its own, from QP 0 to QP 0. */
static enum reason forward_management(struct ib_adapter *from, struct segment *seg)
{
	enum reason reason;
	struct mad smp;

	if (seg->src_qpn != seg->dest_qpn)
		return REASON_DROP_WRONG_SERVICE;
	reason = read_mad(seg, &smp);
	return reason ?: ib_smp_from_guest(from, &smp, seg->route->dlid);
}

void ib_forward(struct fabric_port *from, struct segment *seg)
{
	enum reason reason;

	if (seg->src_qpn == VERBENA_QPN_SMI || seg->dest_qpn == VERBENA_QPN_SMI)
		reason = forward_management(from->link_data, seg);
	else
		reason = forward_data(from->link_data, seg);
	/* A sender whose memory could not be read counts that itself. */
	if (reason && !seg->payload.faulted)
		fabric_drop(from, seg, reason);
}
