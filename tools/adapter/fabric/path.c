// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric/link.h"
#include "fabric/path.h"
#include "fabric/wire.h"

void path_drop(struct fabric_port *port, enum direction direction, const struct segment *seg,
	       enum reason reason)
{
	stats_failure(&port->port.dev.stats, segment_op_name(seg->op), OUTCOME_DROPPED, reason,
		      own_qpn(seg, direction));
}

void fabric_drop(struct fabric_port *port, const struct segment *seg, enum reason reason)
{
	path_drop(port, DIRECTION_OUT, seg, reason);
}

static bool fits_mtu(const struct fabric_port *port, const struct segment *seg)
{
	return segment_packet_length(seg) <= port->port.dev.active_mtu;
}

void fabric_cache_hop(struct fabric_port *from, struct fabric_port *to, struct route *route)
{
	if (from->tapped || to->tapped || !from->enabled || !to->enabled)
		return;
	route->cached_hop = to;
	route->cached_generation = from->fabric->generation;
}

void path_update(struct fabric_port *port)
{
	struct fault *fault;

	port->tapped = !list_empty(&port->captures);
	port->port.dev.inject = false;
	list_for_each_entry(fault, &port->faults, node) {
		if (fault_is_for_packets(&fault->spec))
			port->tapped = true;
		else
			port->port.dev.inject = true;
	}
	fabric_forget_hops(port->fabric);
}

static void leave_port(struct fabric_port *from, struct segment *seg)
{
	if (!from->enabled) {
		fabric_drop(from, seg, REASON_DROP_LINK_DOWN);
		return;
	}
	if (unlikely(from->tapped))
		capture_segment(from, seg);
	from->forwarding = true;
	from->layer->forward(from, seg);
	from->forwarding = false;
}

static void enter_port(struct fabric_port *to, struct segment *seg)
{
	if (!to->enabled)
		path_drop(to, DIRECTION_IN, seg, REASON_DROP_LINK_DOWN);
	else if (!fits_mtu(to, seg))
		path_drop(to, DIRECTION_IN, seg, REASON_DROP_TOO_LONG);
	else if (seg->flags & SEG_DAMAGED)
		path_drop(to, DIRECTION_IN, seg, REASON_DROP_BAD_ICRC);
	else
		port_receive(&to->port, seg);
}

void path_continue(struct fabric_port *port, enum direction direction, struct segment *seg)
{
	if (direction == DIRECTION_OUT)
		leave_port(port, seg);
	else
		enter_port(port, seg);
}

static void pass_rules(struct fabric_port *port, enum direction direction, struct segment *seg)
{
	struct segment packet;

	if (likely(!port->tapped) || list_empty(&port->faults)) {
		path_continue(port, direction, seg);
		return;
	}
	for (u32 i = 0; i < seg->packets && !seg->payload.faulted; i++) {
		segment_slice(seg, i, 1, &packet);
		packet.flags |= seg->flags & SEG_DAMAGED;
		fault_packet(port, direction, &packet);
		seg->payload.faulted = packet.payload.faulted;
	}
}

void path_receive(struct fabric_port *to, struct segment *seg)
{
	pass_rules(to, DIRECTION_IN, seg);
}

void fabric_deliver(struct fabric_port *to, struct segment *seg)
{
	/* A port's own packet was captured as it left. */
	if (unlikely(to->tapped) && to->enabled && !to->forwarding)
		capture_segment(to, seg);
	pass_rules(to, DIRECTION_IN, seg);
}

static __attribute__((noinline)) bool transmit_uncached(struct fabric_port *from,
							struct segment *seg)
{
	if (!fits_mtu(from, seg)) {
		fabric_drop(from, seg, REASON_DROP_TOO_LONG);
		return true;
	}
	if (from->layer->must_wait && from->layer->must_wait(from, seg->route, seg->length))
		return false;
	pass_rules(from, DIRECTION_OUT, seg);
	return true;
}

bool path_transmit(struct device *dev, struct segment *seg)
{
	struct fabric_port *from = to_fabric_port(dev), *to = seg->route->cached_hop;

	if (unlikely(seg->route->cached_generation != from->fabric->generation ||
		     !fits_mtu(from, seg) || !fits_mtu(to, seg)))
		return transmit_uncached(from, seg);
	port_receive(&to->port, seg);
	return true;
}
