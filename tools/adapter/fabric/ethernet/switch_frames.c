// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the Ethernet switch forwards frames: those of netdevs and raw QPs, and all from uplinks. */
#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/train.h"
#include "fabric/ethernet/uplink.h"
#include "fabric/inspect/capture.h"
#include "fabric/link.h"
#include "fabric/path.h"

/* A frame on its way through the switch. */
struct frame {
	const u8 *bytes;
	size_t length;
	bool csum_ok;
	const struct qp *sender;	/* or NULL, from an uplink */
	bool is_roce;
	struct roce_frame roce;	/* its MACs and VLAN are filled in for any frame */

	/* If it lies in a frame queue: that queue's end, and how many frames went with it. */
	const u8 *queue_end;
	u32 followers;

	struct network *network;
	struct location source;
	u8 group;		/* the source's, in a partition */
	struct stats *stats;	/* the source's */
};

static void drop_frame(struct stats *stats, enum reason reason)
{
	stats_failure(stats, "frame", OUTCOME_DROPPED, reason, NO_QPN);
}

static void roce_to_port(struct frame *frame, struct fabric_port *to)
{
	struct segment seg;
	enum reason reason = roce_decode(&frame->roce, &seg);

	if (!reason && to != frame->source.port && !mac_is_group(frame->bytes)) {
		struct fabric_port *sharer = mac_sharer_for(to, &seg);

		if (!groups_are_apart(frame->group, sharer->group))
			to = sharer;
	}
	if (unlikely(to->tapped) && to != frame->source.port)
		capture_frame(to, frame->bytes, frame->length);
	if (!reason && gid_is_waiting(to, seg.route))
		reason = REASON_DESTINATION_WAITS;
	if (reason) {
		drop_frame(&to->port.dev.stats, reason);
		return;
	}
	/* A capture needs each frame, and so do the other ports that a multicast goes to. */
	if (frame->queue_end && !to->tapped && !mac_is_group(frame->bytes))
		frame->followers = train_decode(&seg, frame->bytes, frame->length, frame->queue_end);
	path_receive(to, &seg);
}

static void frame_to_raw_qps(const struct frame *frame, struct fabric_port *to, bool addressed)
{
	const struct steered_frame steered = { frame->bytes, frame->length, frame->csum_ok, NULL };

	to->port.dev.stats.counters[VERBENA_CNT_RX_FRAMES]++;
	if (!steering_receive(to, &steered) && (addressed || netdev_takes_unknown_macs(to)))
		port_receive_frame(&to->port, frame->bytes, frame->length, frame->csum_ok);
}

/* The switch sends no frame back. The sender's adapter offers a copy to its own flow rules. */
static bool loop_back(const struct frame *frame)
{
	const struct steered_frame steered = {
		frame->bytes, frame->length, frame->csum_ok, frame->sender
	};

	return frame->source.port && steering_receive(frame->source.port, &steered);
}

/* @addressed is false for what a port sees only because it is promiscuous. */
static enum reason frame_to_port(struct frame *frame, struct fabric_port *to, bool addressed)
{
	struct device *dev = &to->port.dev;
	bool for_rdma = frame->is_roce && addressed && to->layer == &roce_link_layer;
	bool fits = frame_payload_length(frame->bytes, frame->length) <= dev->ethernet.mtu;

	if (!fabric_port_passes_traffic(to))
		return REASON_DESTINATION_DOWN;
	if (groups_are_apart(frame->group, to->group))
		return REASON_PARTITIONED;
	if (for_rdma && fits && (!mac_is_group(frame->bytes) || dev->num_mcast_groups)) {
		roce_to_port(frame, to);
		return REASON_NONE;
	}

	if (unlikely(to->tapped) && to != frame->source.port)
		capture_frame(to, frame->bytes, frame->length);
	if (!fits)
		drop_frame(&dev->stats, REASON_DROP_TOO_LONG);
	else if (!for_rdma)
		frame_to_raw_qps(frame, to, addressed);
	return REASON_NONE;
}

static enum reason frame_to_uplink(struct frame *frame, struct uplink *to)
{
	if (to == frame->source.uplink || !to->connected)
		return REASON_DROP_NO_ROUTE;
	if (groups_are_apart(frame->group, uplink_group_of(to, frame->bytes)))
		return REASON_PARTITIONED;
	return uplink_send_frame(to, frame->bytes, frame->length);
}

static enum reason flood_frame(struct frame *frame)
{
	bool multicast = mac_is_group(frame->bytes), taken = loop_back(frame) || multicast;
	struct fabric_port *port;
	struct uplink *uplink;
	enum reason reason;

	list_for_each_entry(port, &frame->network->ports, network_node)
		if (port != frame->source.port && port->ethernet &&
		    (multicast || port_takes_unknown_macs(port)) &&
		    !frame_to_port(frame, port, multicast))
			taken = true;
	list_for_each_entry(uplink, &frame->network->uplinks, network_node) {
		reason = frame_to_uplink(frame, uplink);
		if (reason == REASON_DROP_NO_ROUTE || reason == REASON_PARTITIONED)
			continue;
		taken = true;
		if (reason)
			drop_frame(frame->stats, reason);
	}
	return taken ? REASON_NONE : REASON_DROP_NO_ROUTE;
}

/* A port's own segments take their source addresses from its tables. A frame can claim any. */
static bool source_is_forged(const struct frame *frame)
{
	const struct fabric_port *port = frame->source.port;
	const struct route *route = &frame->roce.route;

	if (mac_is_taken(frame->network, port, route->smac))
		return true;
	/* From an uplink, a local port's IP address behind a foreign MAC has been routed. */
	if (!frame->is_roce || !port)
		return false;
	/* With a UDP socket, any process could otherwise speak for its guest's QPs. */
	if (port->layer == &roce_link_layer && mac_is_claimed_by(port, route->smac))
		return true;
	return gid_is_taken(port, route->sgid, route->vlan);
}

static enum reason forward_frame(struct frame *frame)
{
	const struct route *route = &frame->roce.route;
	struct location to;

	if (source_is_forged(frame))
		return REASON_DROP_SPOOFED;
	mac_learn(frame->network, route->smac, route->vlan, frame->source);

	to = mac_locate(frame->network, route->dmac, route->vlan);
	if (to.port)
		return frame_to_port(frame, to.port, mac_is_claimed_by(to.port, route->dmac));
	return to.uplink ? frame_to_uplink(frame, to.uplink) : flood_frame(frame);
}

static void switch_frame(struct frame *frame)
{
	enum reason reason = forward_frame(frame);

	if (reason)
		drop_frame(frame->stats, reason);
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

bool ethernet_transmit_frame(const struct qp *qp, const u8 *bytes, size_t length, bool csum_ok)
{
	struct device *dev = qp->dev;
	struct fabric_port *from = to_fabric_port(dev);
	struct frame frame = {
		.bytes = bytes,
		.length = length,
		.csum_ok = csum_ok,
		.sender = qp,
		.network = from->network,
		.source.port = from,
		.group = from->group,
		.stats = &dev->stats,
	};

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

u32 ethernet_receive(struct uplink *from, const u8 *bytes, size_t length, const u8 *queue_end)
{
	struct frame frame = {
		.bytes = bytes,
		.length = length,
		.queue_end = queue_end,
		.network = from->network,
		.source.uplink = from,
		.stats = &from->stats,
	};

	if (parse_frame(&frame)) {
		frame.group = uplink_group_of(from, frame.roce.route.smac);
		switch_frame(&frame);
	}
	from->stats.counters[VERBENA_CNT_RX_FRAMES] += 1 + frame.followers;
	from->stats.counters[VERBENA_CNT_RX_BYTES] += (1 + frame.followers) * length;
	return 1 + frame.followers;
}
