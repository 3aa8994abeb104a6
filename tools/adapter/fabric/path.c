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

/* Why @seg may not leave or enter @port, or REASON_NONE. */
static enum reason check_link(const struct fabric_port *port, enum direction direction,
			      const struct segment *seg)
{
	/* Only subnet management crosses a link that is not yet active (IBA 7.2). */
	enum verbena_port_state needed = direction == DIRECTION_OUT ? VERBENA_PORT_ACTIVE :
								      VERBENA_PORT_ARMED;

	if (!fabric_port_has_link(port) ||
	    (port->port.dev.link.state < needed && own_qpn(seg, direction) != VERBENA_QPN_SMI))
		return REASON_DROP_LINK_DOWN;
	return port->silent ? REASON_PORT_SILENT : REASON_NONE;
}

/* Drops @seg unless the link lets it pass. Asked before and after the rules, which may delay it. */
static bool crosses_link(struct fabric_port *port, enum direction direction,
			 const struct segment *seg)
{
	enum reason reason = check_link(port, direction, seg);

	if (reason)
		path_drop(port, direction, seg, reason);
	return !reason;
}

void fabric_cache_hop(struct fabric_port *from, struct fabric_port *to, struct route *route)
{
	if (!fabric_ports_can_talk(from, to))
		return;
	route->cached_hop = to;
	route->cached_generation = from->fabric->generation;
	route->tapped = from->tapped || to->tapped;
}

static struct fabric_port *cached_hop(const struct fabric_port *from, const struct route *route)
{
	return route->cached_generation == from->fabric->generation ? route->cached_hop : NULL;
}

/* The cached hop, if no rule or capture has to see the packets on their way there. */
static struct fabric_port *direct_hop(const struct fabric_port *from, const struct route *route)
{
	return likely(!route->tapped) ? cached_hop(from, route) : NULL;
}

static void leave_port(struct fabric_port *from, struct segment *seg)
{
	struct fabric_port *to = cached_hop(from, seg->route);

	if (unlikely(from->tapped))
		from->inspector->capture(from, seg);
	from->forwarding = true;
	if (to)
		fabric_deliver(to, seg);
	else
		from->layer->forward(from, seg);
	from->forwarding = false;
}

static void enter_port(struct fabric_port *to, struct segment *seg)
{
	if (!fits_mtu(to, seg))
		path_drop(to, DIRECTION_IN, seg, REASON_DROP_TOO_LONG);
	else if (seg->flags & SEG_DAMAGED)
		path_drop(to, DIRECTION_IN, seg, REASON_DROP_BAD_ICRC);
	else
		port_receive(&to->port, seg);
}

void path_continue(struct fabric_port *port, enum direction direction, struct segment *seg)
{
	if (!crosses_link(port, direction, seg))
		return;
	if (direction == DIRECTION_OUT)
		leave_port(port, seg);
	else
		enter_port(port, seg);
}

static void pass_rules(struct fabric_port *port, enum direction direction, struct segment *seg)
{
	if (likely(!port->tapped) || list_empty(&port->faults))
		path_continue(port, direction, seg);
	else if (crosses_link(port, direction, seg))
		port->inspector->apply_rules(port, direction, seg);
}

void path_receive(struct fabric_port *to, struct segment *seg)
{
	pass_rules(to, DIRECTION_IN, seg);
}

void fabric_deliver(struct fabric_port *to, struct segment *seg)
{
	/* A port's own packet was captured as it left. */
	if (unlikely(to->tapped) && !to->forwarding && !check_link(to, DIRECTION_IN, seg))
		to->inspector->capture(to, seg);
	pass_rules(to, DIRECTION_IN, seg);
}

static __attribute__((noinline)) bool transmit_in_steps(struct fabric_port *from,
							struct segment *seg)
{
	if (!crosses_link(from, DIRECTION_OUT, seg))
		return true;
	if (!fits_mtu(from, seg)) {
		fabric_drop(from, seg, REASON_DROP_TOO_LONG);
		return true;
	}
	if (from->layer->must_wait && from->layer->must_wait(from, seg->route, seg->length))
		return false;
	pass_rules(from, DIRECTION_OUT, seg);
	return true;
}

struct device *path_neighbour(struct device *dev, const struct route *route)
{
	struct fabric_port *to = direct_hop(to_fabric_port(dev), route);

	return to ? &to->port.dev : NULL;
}

bool path_transmit(struct device *dev, struct segment *seg)
{
	struct fabric_port *from = to_fabric_port(dev), *to = direct_hop(from, seg->route);

	if (unlikely(!to || !fits_mtu(from, seg) || !fits_mtu(to, seg)))
		return transmit_in_steps(from, seg);
	port_receive(&to->port, seg);
	return true;
}

bool path_transmit_frame(const struct qp *qp, const u8 *frame, size_t length, bool csum_ok)
{
	struct device *dev = qp->dev;
	struct fabric_port *from = to_fabric_port(dev);

	if (fabric_port_passes_traffic(from))
		return from->layer->transmit_frame(qp, frame, length, csum_ok);
	stats_failure(&dev->stats, "frame", OUTCOME_DROPPED,
		      fabric_port_has_link(from) ? REASON_PORT_SILENT : REASON_DROP_LINK_DOWN,
		      NO_QPN);
	return true;
}
