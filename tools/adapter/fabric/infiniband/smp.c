// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The way of subnet management packets: by LID, by a directed route, or by LID to
 * the switch and directed from there (IBA 14.2.2). They pass any link that is up.
 *
 * The agents answer here, as a card's firmware does, so a busy or stopped guest
 * does not hold up a sweep. A response is never answered, so the recursion ends.
 */
#include "fabric/infiniband/subnet.h"
#include "fabric/inspect/capture.h"

static bool is_returning(const struct mad *smp)
{
	return be16toh(smp->status) & SMP_RETURNING;
}

/* Whether @smp is on the directed part of its route. While it goes by LID, no hop is taken. */
static bool is_between_hops(const struct mad *smp)
{
	return smp->class == MAD_CLASS_DIRECTED && smp->hop_pointer;
}

static bool is_up(const struct ib_node *node)
{
	return ib_is_switch(node) || fabric_port_passes_traffic(node->port.adapter->port);
}

/* Makes a segment of @smp and passes it to @take, which delivers or captures it. */
static void pass_segment(struct ib_adapter *adapter, const struct mad *smp, u16 slid, u16 dlid,
			 void (*take)(struct fabric_port *port, struct segment *seg))
{
	struct route route = { .slid = slid, .dlid = dlid };
	struct segment seg;

	ib_mad_segment(&seg, &route, smp, VERBENA_QPN_SMI);
	take(adapter->port, &seg);
}

/* Hands @smp to the adapter's agent or its guest. Returns whether it has become a response. */
static bool visit(struct ib_adapter *adapter, struct mad *smp, u16 slid, u16 dlid)
{
	/* The sender's captures get both the request and the response elsewhere. */
	bool capture = adapter->port->tapped && !adapter->port->forwarding;

	if (!ib_sma_claims(smp)) {
		pass_segment(adapter, smp, slid, dlid, fabric_deliver);
		return false;
	}
	if (capture)
		pass_segment(adapter, smp, slid, dlid, capture_segment);
	if (is_between_hops(smp))
		smp->return_path[smp->hop_pointer] = IB_ADAPTER_PORT;
	if (!ib_sma_run(&adapter->node, IB_ADAPTER_PORT, smp))
		return false;
	if (capture)
		pass_segment(adapter, smp, dlid, slid, capture_segment);
	return true;
}

/* Returns the adapter at the other end of a port whose link is up, or NULL. */
static struct ib_adapter *neighbour(struct ib_switch *sw, u8 number)
{
	struct ib_port *port = ib_switch_port(sw, number);

	return port && port->adapter && is_up(&port->adapter->node) ? port->adapter : NULL;
}

/* A response's last hop, from the switch. */
static enum reason hop_home(struct ib_switch *sw, const struct mad *smp)
{
	struct ib_adapter *to = neighbour(sw, smp->return_path[smp->hop_pointer]);

	if (!to)
		return REASON_DROP_NO_ROUTE;
	pass_segment(to, smp, PERMISSIVE_LID, PERMISSIVE_LID, ib_deliver_reply);
	return REASON_NONE;
}

/* A response has come from an adapter to the switch. */
static enum reason pass_back(struct ib_switch *sw, struct mad *smp)
{
	u16 home = be16toh(smp->directed_slid);
	struct ib_node *to;

	if (--smp->hop_pointer)
		return hop_home(sw, smp);

	to = ib_switch_lookup(sw, home);
	if (!to || ib_is_switch(to) || !is_up(to))
		return REASON_DROP_NO_ROUTE;
	pass_segment(to->port.adapter, smp, ib_lid(&sw->node), home, ib_deliver_reply);
	return REASON_NONE;
}

/* A request at the switch has further to go. An adapter passes nothing on. */
static enum reason pass_on(struct ib_switch *sw, struct mad *smp)
{
	struct ib_adapter *to = neighbour(sw, smp->initial_path[++smp->hop_pointer]);

	if (!to || smp->hop_pointer != smp->hop_count)
		return REASON_DROP_NO_ROUTE;
	if (!visit(to, smp, PERMISSIVE_LID, PERMISSIVE_LID))
		return REASON_NONE;
	return pass_back(sw, smp);
}

static enum reason follow_path(struct ib_adapter *from, struct mad *smp)
{
	struct ib_switch *sw = from->node.sw;

	if (!is_up(&from->node))
		return REASON_DROP_LINK_DOWN;
	if (is_returning(smp))
		return pass_back(sw, smp);

	smp->return_path[smp->hop_pointer] = from->switch_port;
	if (smp->hop_pointer < smp->hop_count)
		return pass_on(sw, smp);
	return ib_sma_run(&sw->node, from->switch_port, smp) ? hop_home(sw, smp) : REASON_NONE;
}

enum reason ib_smp_to_lid(struct ib_node *from, struct mad *smp, u16 dlid)
{
	struct ib_adapter *sender = from->port.adapter;
	struct ib_node *to = from;
	u16 slid = ib_lid(from);
	bool answered;

	if (!ib_has_lid(from, dlid)) {
		to = ib_switch_lookup(from->sw, dlid);
		if (!to)
			return REASON_DROP_NO_ROUTE;
		if (!is_up(from) || !is_up(to))
			return REASON_DROP_LINK_DOWN;
	}

	if (smp->class == MAD_CLASS_DIRECTED && smp->hop_count && !is_returning(smp))
		return ib_is_switch(to) ? pass_on(to->sw, smp) : REASON_DROP_NO_ROUTE;
	if (ib_is_switch(to))
		answered = ib_sma_run(to, sender ? sender->switch_port : 0, smp);
	else
		answered = visit(to->port.adapter, smp, slid, dlid);
	if (answered && sender)
		pass_segment(sender, smp, dlid, slid, ib_deliver_reply);
	return REASON_NONE;
}

enum reason ib_smp_from_guest(struct ib_adapter *from, struct mad *smp, u16 dlid)
{
	if (!mad_is_smp(smp))
		return REASON_DROP_MALFORMED;
	if (smp->class == MAD_CLASS_DIRECTED) {
		if (smp->hop_count >= SMP_PATH_SIZE || smp->hop_pointer > smp->hop_count)
			return REASON_DROP_MALFORMED;
		/* With one switch, a route has no need to go on by LID after its hops. */
		if (smp->hop_count && be16toh(smp->directed_dlid) != PERMISSIVE_LID)
			return REASON_DROP_NO_ROUTE;
	}
	if (is_between_hops(smp))
		return follow_path(from, smp);
	return ib_smp_to_lid(&from->node, smp, dlid);
}
