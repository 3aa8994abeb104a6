// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every port and uplink is a trunk that carries all VLANs; the receiver tells them
 * apart. Unicast goes to the port that owns the address, else to the uplink where
 * it was learned, else to every uplink and promiscuous port.
 */
#include <linux/if_ether.h>
#include <pcap/dlt.h>

#include "fabric/ethernet/ethernet.h"
#include "fabric/link.h"
#include "fabric/path.h"
#include "fabric/ethernet/roce.h"
#include "fabric/ethernet/uplink.h"

/* A frame on its way through the switch. */
struct frame {
	const u8 *bytes;
	size_t length;
	bool csum_ok;
	bool is_roce;
	struct roce_frame roce;	/* its MACs and VLAN are good for any frame */

	struct network *network;
	struct fabric_port *port;	/* it came from this or from @uplink */
	struct uplink *uplink;
	struct stats *stats;
};

void ethernet_carrier_changed(struct fabric_port *port)
{
	port->port.dev.link.state = port->enabled ? VERBENA_PORT_ACTIVE : VERBENA_PORT_DOWN;
	device_link_changed(&port->port.dev);
}

static bool port_is_live(const struct fabric_port *port)
{
	return port->enabled && port->port.dev.running;
}

static bool ethernet_must_wait(struct fabric_port *from, const struct route *route, size_t length)
{
	struct network *network = from->network;
	struct uplink *uplink;

	if (list_empty(&network->uplinks) || mac_owner(network, route->dmac))
		return false;
	uplink = mac_uplink(network, route->dmac, route->vlan);
	if (uplink)
		return uplink_must_wait(uplink, from, length);
	list_for_each_entry(uplink, &network->uplinks, network_node)
		if (uplink_must_wait(uplink, from, length))
			return true;
	return false;
}

/* Returns whether any uplink was there to take @seg. */
static bool segment_to_uplinks(struct fabric_port *from, struct segment *seg)
{
	struct uplink *known = mac_uplink(from->network, seg->route->dmac, seg->route->vlan);
	enum reason reason;
	struct uplink *uplink;
	bool taken = false;

	if (from->layer != &roce_link_layer)
		return false;
	list_for_each_entry(uplink, &from->network->uplinks, network_node) {
		if (!uplink->connected || (known && uplink != known))
			continue;
		taken = true;
		reason = uplink_send_segment(uplink, seg);
		if (reason != REASON_NONE)
			fabric_drop(from, seg, reason);
	}
	return taken;
}

static void multicast_segment(struct fabric_port *from, struct segment *seg)
{
	struct fabric_port *to;

	list_for_each_entry(to, &from->network->ports, network_node)
		if (to->layer == from->layer && port_is_live(to) && to->port.dev.num_mcast_groups)
			fabric_deliver(to, seg);
	segment_to_uplinks(from, seg);
}

static void segment_to_port(struct fabric_port *from, struct fabric_port *to, struct segment *seg)
{
	if (to->layer != from->layer || !port_is_live(to)) {
		fabric_drop(from, seg, REASON_DROP_NO_ROUTE);
		return;
	}
	fabric_cache_hop(from, to, seg->route);
	fabric_deliver(to, seg);
}

void ethernet_forward(struct fabric_port *from, struct segment *seg)
{
	const struct route *route = seg->route;
	struct fabric_port *owner = mac_owner(from->network, route->dmac);

	if (gid_is_multicast(route->dgid))
		multicast_segment(from, seg);
	/* For one of its own addresses a guest may have resolved the loopback device's MAC. */
	else if (device_find_gid(&from->port.dev, route->dgid, route->vlan))
		segment_to_port(from, from, seg);
	else if (owner)
		segment_to_port(from, owner, seg);
	else if (!segment_to_uplinks(from, seg))
		fabric_drop(from, seg, REASON_DROP_NO_ROUTE);
}

const struct link_layer roce_link_layer = {
	.carrier_changed = ethernet_carrier_changed,
	.must_wait = ethernet_must_wait,
	.forward = ethernet_forward,
	.encode = roce_encode,
	.pcap_link_type = DLT_EN10MB,
};

static void drop_frame(struct stats *stats, enum reason reason)
{
	stats_failure(stats, "frame", OUTCOME_DROPPED, reason, NO_QPN);
}

/* @addressed is false for what a port sees only because it is promiscuous. */
static void frame_to_port(struct frame *frame, struct fabric_port *to, bool addressed)
{
	struct device *dev = &to->port.dev;
	enum reason reason;
	struct segment seg;

	if (unlikely(to->tapped) && to != frame->port)
		capture_frame(to, frame->bytes, frame->length);

	if (frame_payload_length(frame->bytes, frame->length) > dev->ethernet.mtu) {
		drop_frame(&dev->stats, REASON_DROP_TOO_LONG);
	} else if (!frame->is_roce || !addressed || to->layer != &roce_link_layer) {
		port_receive_frame(&to->port, frame->bytes, frame->length, frame->csum_ok);
	} else if (!mac_is_group(frame->bytes) || dev->num_mcast_groups) {
		reason = roce_decode(&frame->roce, &seg);
		if (reason == REASON_NONE)
			path_receive(to, &seg);
		else
			drop_frame(&dev->stats, reason);
	}
}

static void frame_to_uplink(struct frame *frame, struct uplink *to)
{
	enum reason reason = uplink_send_frame(to, frame->bytes, frame->length);

	if (reason != REASON_NONE)
		drop_frame(frame->stats, reason);
}

static bool takes_frames(const struct fabric_port *port)
{
	return port_is_live(port) && port->port.dev.ethernet.up;
}

static void flood_frame(struct frame *frame)
{
	bool group = mac_is_group(frame->bytes), taken = group;
	struct fabric_port *port;
	struct uplink *uplink;

	list_for_each_entry(port, &frame->network->ports, network_node) {
		if (port == frame->port || !port->ethernet || !takes_frames(port) ||
		    !(group || port->port.dev.ethernet.promiscuous))
			continue;
		frame_to_port(frame, port, group);
		taken = true;
	}
	list_for_each_entry(uplink, &frame->network->uplinks, network_node) {
		if (uplink == frame->uplink || !uplink->connected)
			continue;
		frame_to_uplink(frame, uplink);
		taken = true;
	}
	if (!taken)
		drop_frame(frame->stats, REASON_DROP_NO_ROUTE);
}

/*
 * A port's own segments take their source from its tables. A frame can say
 * anything, and with RoCE inside it would speak for another guest's QPs. Or for its
 * own guest's, with any Q_Key: to send one takes no more than a UDP socket.
 */
static bool source_is_forged(const struct frame *frame)
{
	const struct route *route = &frame->roce.route;
	const struct fabric_port *owner = mac_owner(frame->network, route->smac);

	if (owner && owner != frame->port)
		return true;
	if (!frame->is_roce)
		return false;
	if (owner && owner->layer == &roce_link_layer)
		return true;
	owner = gid_owner(frame->network, route->sgid, route->vlan);
	return owner && owner != frame->port;
}

static void switch_frame(struct frame *frame)
{
	const struct route *route = &frame->roce.route;
	struct fabric_port *port;
	struct uplink *uplink;

	if (source_is_forged(frame)) {
		drop_frame(frame->stats, REASON_DROP_SPOOFED);
		return;
	}
	mac_learn(frame->network, route->smac, route->vlan, frame->uplink);

	port = mac_owner(frame->network, route->dmac);
	uplink = port ? NULL : mac_uplink(frame->network, route->dmac, route->vlan);
	if (port && takes_frames(port))
		frame_to_port(frame, port, true);
	else if (uplink && uplink != frame->uplink)
		frame_to_uplink(frame, uplink);
	else if (port || uplink)
		drop_frame(frame->stats, REASON_DROP_NO_ROUTE);
	else
		flood_frame(frame);
}

static bool parse_frame(struct frame *frame)
{
	if (frame->length < ETH_HLEN || mac_is_group(frame->bytes + ETH_ALEN)) {
		drop_frame(frame->stats, REASON_DROP_MALFORMED);
		return false;
	}
	frame->is_roce = roce_recognize(&frame->roce, frame->bytes, frame->length);
	return true;
}

bool ethernet_transmit_frame(struct device *dev, const u8 *bytes, size_t length, bool csum_ok)
{
	struct fabric_port *from = to_fabric_port(dev);
	struct frame frame = {
		.bytes = bytes,
		.length = length,
		.csum_ok = csum_ok,
		.network = from->network,
		.port = from,
		.stats = &dev->stats,
	};

	if (!from->enabled || !from->ethernet) {
		drop_frame(&dev->stats, REASON_DROP_LINK_DOWN);
		return true;
	}
	if (!parse_frame(&frame))
		return true;
	if (frame_payload_length(bytes, length) > dev->ethernet.mtu) {
		drop_frame(&dev->stats, REASON_DROP_TOO_LONG);
		return true;
	}
	if (ethernet_must_wait(from, &frame.roce.route, length))
		return false;

	if (unlikely(from->tapped))
		capture_frame(from, bytes, length);
	switch_frame(&frame);
	return true;
}

void ethernet_receive(struct uplink *from, const u8 *bytes, size_t length)
{
	struct frame frame = {
		.bytes = bytes,
		.length = length,
		.network = from->network,
		.uplink = from,
		.stats = &from->stats,
	};

	from->stats.counters[VERBENA_CNT_RX_FRAMES]++;
	from->stats.counters[VERBENA_CNT_RX_BYTES] += length;
	if (parse_frame(&frame))
		switch_frame(&frame);
}
