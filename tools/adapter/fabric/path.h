/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The way of a segment between a port and its link layer, past rules and captures. */
#ifndef VERBENA_FABRIC_PATH_H
#define VERBENA_FABRIC_PATH_H

#include "fabric/inspect/fault.h"

/* The QP of the port that @seg leaves or enters. */
static inline u32 own_qpn(const struct segment *seg, enum direction direction)
{
	return direction == DIRECTION_OUT ? seg->src_qpn : seg->dest_qpn;
}

/* The transmit() of struct link_ops. */
bool path_transmit(struct device *dev, struct segment *seg);
/* The part of fabric_deliver() that comes after the capture. */
void path_receive(struct fabric_port *to, struct segment *seg);
/* Sends a packet on from where the rules of @port act. */
void path_continue(struct fabric_port *port, enum direction direction, struct segment *seg);
void path_drop(struct fabric_port *port, enum direction direction, const struct segment *seg,
	       enum reason reason);
/* The captures or rules of @port changed. */
void path_update(struct fabric_port *port);

/* Applies the rules of @port to a segment of one packet. */
void fault_packet(struct fabric_port *port, enum direction direction, struct segment *seg);
/* Returns true if a REJECT rule has answered this packet, which then goes no further. */
bool fault_reject_packet(struct fabric_port *port, struct fault *fault, enum direction direction,
			 struct segment *seg);

void held_init(struct fabric_port *port);
void held_destroy(struct fabric_port *port);
/* Keeps a copy of a packet for path_continue() after @delay. Returns NULL if it is lost. */
struct held_packet *hold_packet(struct fabric_port *port, enum direction direction,
				struct segment *seg, u64 delay);

#endif
