/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What fault rules and captures share. It is private to this folder. */
#ifndef VERBENA_FABRIC_INSPECT_INSPECT_H
#define VERBENA_FABRIC_INSPECT_INSPECT_H

#include "fabric/inspect/fault.h"
#include "fabric/path.h"

/* The captures or rules of @port changed. */
void inspect_update(struct fabric_port *port);

/* The far end of a packet that leaves or enters a port. */
static inline struct fault_peer peer_of(const struct segment *seg, enum direction direction)
{
	const struct route *route = seg->route;

	if (direction == DIRECTION_OUT)
		return (struct fault_peer){ route->dgid, route->dlid };
	return (struct fault_peer){ route->sgid, route->slid };
}

/* Applies the rules of @port to each packet of @seg, and sends on what they let pass. */
void fault_apply(struct fabric_port *port, enum direction direction, struct segment *seg);
/* Returns true if a REJECT rule has answered this packet, which then goes no further. */
bool fault_reject_packet(struct fabric_port *port, struct fault *fault, enum direction direction,
			 struct segment *seg);
/* The inject() of struct link_ops. */
unsigned int fault_inject(struct device *dev, enum inject_point point, u32 qpn, unsigned int op);

void held_init(struct fabric_port *port);
void held_destroy(struct fabric_port *port);
/* Keeps a copy of a packet for path_continue() after @delay. Returns NULL if it is lost. */
struct held_packet *hold_packet(struct fabric_port *port, enum direction direction,
				struct segment *seg, u64 delay);

#endif
