// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What rules do to packets, and the packets that they keep for later. */
#include <stdlib.h>

#include "fabric/inspect/inspect.h"
#include "fabric/wire.h"
#include "transport/ecn.h"

#define MAX_HELD_BYTES		(64U << 20)
#define RELEASE_BATCH		256

struct held_packet {
	struct list node;	/* by deadline */
	u64 deadline;
	enum direction direction;
	struct route route;
	struct segment seg;
	u8 payload[];
};

/* What all the rules of a port decide for one packet. */
struct verdict {
	u32 actions;		/* bits of enum fault_action */
	u64 delay;
	u64 overtake_time;
	bool damaged;
	bool altered;
};

static struct held_packet **overtake_slot(struct fabric_port *port, enum direction direction)
{
	return &port->held.to_overtake[direction == DIRECTION_IN ? 1 : 0];
}

static void release(struct fabric_port *port, struct held_packet *held)
{
	struct held_packet **slot = overtake_slot(port, held->direction);

	if (*slot == held)
		*slot = NULL;
	list_del(&held->node);
	port->held.bytes -= sizeof(*held) + held->seg.length;
	path_continue(port, held->direction, &held->seg);
	free(held);
}

static void release_due_packets(struct timer *timer)
{
	struct fabric_port *port = container_of(timer, struct fabric_port, held.timer);
	struct loop *loop = port->fabric->loop;
	unsigned int budget = RELEASE_BATCH;
	struct held_packet *held;

	while ((held = list_first(&port->held.packets, struct held_packet, node))) {
		if (held->deadline > loop_now(loop) || !budget--) {
			timer_arm(loop, timer,
				  max(held->deadline, loop_now(loop) + 1) - loop_now(loop));
			return;
		}
		release(port, held);
	}
}

void held_init(struct fabric_port *port)
{
	list_init(&port->held.packets);
	timer_init(&port->held.timer, release_due_packets);
}

void held_destroy(struct fabric_port *port)
{
	struct held_packet *held, *next;

	timer_cancel(port->fabric->loop, &port->held.timer);
	list_for_each_entry_safe(held, next, &port->held.packets, node)
		free(held);
}

static u64 deadline_of(struct list *node)
{
	return container_of(node, struct held_packet, node)->deadline;
}

/* A new packet is nearly always due last, or first. */
static void insert_by_deadline(struct fabric_port *port, struct held_packet *held)
{
	struct list *head = &port->held.packets, *before = head->prev;
	struct loop *loop = port->fabric->loop;

	if (list_empty(head) || held->deadline < deadline_of(head->next)) {
		before = head;
		timer_arm(loop, &port->held.timer, held->deadline - loop_now(loop));
	}
	while (before != head && deadline_of(before) > held->deadline)
		before = before->prev;
	list_add(&held->node, before);
}

struct held_packet *hold_packet(struct fabric_port *port, enum direction direction,
				struct segment *seg, u64 delay)
{
	size_t size = sizeof(struct held_packet) + seg->length;
	struct held_packet *held = NULL;

	if (port->held.bytes + size <= MAX_HELD_BYTES)
		held = malloc(size);
	if (!held) {
		path_drop(port, direction, seg, REASON_DROP_CONGESTION);
		return NULL;
	}
	if (seg->length && !cursor_read(&seg->payload, held->payload, seg->length)) {
		free(held);
		return NULL;
	}
	held->deadline = loop_now(port->fabric->loop) + delay;
	held->direction = direction;
	held->route = *seg->route;
	held->seg = *seg;
	held->seg.route = &held->route;
	held->seg.payload = cursor_of_bytes(held->payload);
	port->held.bytes += size;
	insert_by_deadline(port, held);
	return held;
}

/* Every rule sees every packet, so that none changes which events another one counts. */
static struct verdict judge(struct fabric_port *port, enum direction direction,
			    struct segment *seg)
{
	struct verdict verdict = {};
	struct fault *fault;

	list_for_each_entry(fault, &port->faults, node) {
		const struct fault_spec *spec = &fault->spec;

		if (spec->action == FAULT_REJECT) {
			if (!(verdict.actions & BIT(FAULT_REJECT)) &&
			    fault_reject_packet(port, fault, direction, seg))
				verdict.actions |= BIT(FAULT_REJECT);
			continue;
		}
		if (!fault_is_for_packets(spec) || !(spec->directions & direction) ||
		    (spec->undetected && !seg->length) ||
		    (spec->action == FAULT_MARK && !segment_is_ecn_capable(seg)) ||
		    !fault_strikes(fault, own_qpn(seg, direction), seg->op,
				   peer_of(seg, direction)))
			continue;

		verdict.actions |= BIT(spec->action);
		if (spec->action == FAULT_DELAY)
			verdict.delay += spec->delay;
		if (spec->action == FAULT_REORDER)
			verdict.overtake_time = spec->delay;
		if (spec->action == FAULT_CORRUPT) {
			verdict.altered |= spec->undetected;
			verdict.damaged |= !spec->undetected;
		}
	}
	return verdict;
}

static void pass_on(struct fabric_port *port, enum direction direction, struct segment *seg,
		    const struct verdict *verdict)
{
	struct held_packet **slot = overtake_slot(port, direction);

	if (verdict->actions & BIT(FAULT_DELAY)) {
		hold_packet(port, direction, seg, verdict->delay);
	} else if ((verdict->actions & BIT(FAULT_REORDER)) && !*slot) {
		*slot = hold_packet(port, direction, seg, verdict->overtake_time);
	} else {
		path_continue(port, direction, seg);
		if (*slot)
			release(port, *slot);
	}
}

static void fault_packet(struct fabric_port *port, enum direction direction, struct segment *seg)
{
	struct verdict verdict = judge(port, direction, seg);
	u8 altered[MAX_PATH_MTU];

	if (verdict.actions & BIT(FAULT_FATAL))
		device_fail(&port->port.dev, FAULT_FATAL_CAUSE);
	if (verdict.actions & (BIT(FAULT_FATAL) | BIT(FAULT_REJECT) | BIT(FAULT_DROP))) {
		path_drop(port, direction, seg, REASON_DROP_INJECTED);
		return;
	}

	if (verdict.actions & BIT(FAULT_MARK))
		seg->flags |= SEG_CONGESTED;
	if (verdict.damaged)
		seg->flags |= SEG_DAMAGED;
	if (verdict.altered) {
		if (seg->length > sizeof(altered) ||
		    !cursor_read(&seg->payload, altered, seg->length))
			return;
		altered[seg->length / 2] ^= 1;
		seg->payload = cursor_of_bytes(altered);
	}
	pass_on(port, direction, seg, &verdict);
	if (verdict.actions & BIT(FAULT_DUPLICATE))
		pass_on(port, direction, seg, &verdict);
}

/* Whether a rule has to count the packets of @seg, or one that is held waits to be overtaken. */
static bool needs_judging(struct fabric_port *port, enum direction direction,
			  const struct segment *seg)
{
	struct fault *fault;

	list_for_each_entry(fault, &port->faults, node) {
		const struct fault_spec *spec = &fault->spec;

		if (spec->action == FAULT_REJECT && seg->service == SERVICE_UD)
			return true;
		if (fault_is_for_packets(spec) && (spec->directions & direction) &&
		    fault_matches(fault, own_qpn(seg, direction), seg->op, peer_of(seg, direction)))
			return true;
	}
	return *overtake_slot(port, direction);
}

void fault_apply(struct fabric_port *port, enum direction direction, struct segment *seg)
{
	struct segment packet;

	if (!needs_judging(port, direction, seg)) {
		path_continue(port, direction, seg);
		return;
	}
	for (u32 i = 0; i < seg->packets && !seg->payload.faulted; i++) {
		wire_slice(seg, i, &packet);
		fault_packet(port, direction, &packet);
		seg->payload.faulted = packet.payload.faulted;
	}
}
