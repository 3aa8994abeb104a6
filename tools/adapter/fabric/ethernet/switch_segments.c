// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the Ethernet switch forwards the RDMA segments of its own ports. */
#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/uplink.h"
#include "fabric/link.h"

bool ethernet_must_wait(struct fabric_port *from, const struct route *route, size_t length)
{
	struct network *network = from->network;
	struct uplink *uplink;
	struct location to;

	if (list_empty(&network->uplinks))
		return false;
	to = mac_locate(network, route->dmac, route->vlan);
	if (to.port)
		return false;
	if (to.uplink)
		return uplink_must_wait(to.uplink, from, length);
	list_for_each_entry(uplink, &network->uplinks, network_node)
		if (uplink_must_wait(uplink, from, length))
			return true;
	return false;
}

/* Sends to @known, or with NULL to every uplink. Returns REASON_NONE if any took @seg. */
static enum reason segment_to_uplinks(struct fabric_port *from, struct uplink *known,
				      struct segment *seg)
{
	enum reason result = REASON_DROP_NO_ROUTE, reason;
	struct uplink *uplink;

	if (from->layer != &roce_link_layer)
		return result;
	list_for_each_entry(uplink, &from->network->uplinks, network_node) {
		if (!uplink->connected || (known && uplink != known))
			continue;
		if (groups_are_apart(from->group, uplink_group_of(uplink, seg->route->dmac))) {
			if (result)
				result = REASON_PARTITIONED;
			continue;
		}
		result = REASON_NONE;
		reason = uplink_send_segment(uplink, seg);
		if (reason)
			fabric_drop(from, seg, reason);
	}
	return result;
}

static void multicast_segment(struct fabric_port *from, struct segment *seg)
{
	struct fabric_port *to;

	list_for_each_entry(to, &from->network->ports, network_node)
		if (to->layer == from->layer && to->port.dev.num_mcast_groups &&
		    fabric_ports_can_talk(from, to))
			fabric_deliver(to, seg);
	segment_to_uplinks(from, NULL, seg);
}

static enum reason segment_to_port(struct fabric_port *from, struct fabric_port *to,
				   struct segment *seg)
{
	if (to->layer != from->layer)
		return REASON_DROP_NO_ROUTE;
	if (groups_are_apart(from->group, to->group))
		return REASON_PARTITIONED;
	if (gid_is_waiting(to, seg->route))
		return REASON_DESTINATION_WAITS;
	fabric_cache_hop(from, to, seg->route);
	fabric_deliver(to, seg);
	return REASON_NONE;
}

static enum reason unicast_segment(struct fabric_port *from, struct segment *seg)
{
	const struct route *route = seg->route;
	struct location to;
	enum reason reason;

	/* For one of its own addresses a guest may have resolved the loopback device's MAC. */
	if (device_find_gid(&from->port.dev, route->dgid, route->vlan))
		return segment_to_port(from, from, seg);
	to = mac_locate(from->network, route->dmac, route->vlan);
	if (to.port)
		return segment_to_port(from, mac_sharer_for(to.port, seg), seg);

	seg->route->lossless = to.uplink && to.uplink->config.kind == UPLINK_STREAM;
	reason = segment_to_uplinks(from, to.uplink, seg);
	if (reason == REASON_DROP_NO_ROUTE && mac_claimant(from->network, route->dmac))
		return REASON_DESTINATION_DOWN;
	return reason;
}

void ethernet_forward(struct fabric_port *from, struct segment *seg)
{
	const struct route *route = seg->route;
	enum reason reason = REASON_NONE;

	if (mac_is_taken(from->network, from, route->smac) ||
	    gid_is_taken(from, route->sgid, route->vlan)) {
		fabric_drop(from, seg, REASON_SOURCE_WAITS);
		return;
	}
	if (!from->network->guarded)
		mac_learn(from->network, route->smac, route->vlan,
			  (struct location){ .port = from });

	if (gid_is_multicast(route->dgid))
		multicast_segment(from, seg);
	else
		reason = unicast_segment(from, seg);
	if (reason)
		fabric_drop(from, seg, reason);
}
