/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The way of a segment between a port and its link layer, past fault rules and captures. */
#ifndef VERBENA_FABRIC_PATH_H
#define VERBENA_FABRIC_PATH_H

#include "fabric/fabric.h"

enum direction {
	DIRECTION_OUT	= BIT(0),
	DIRECTION_IN	= BIT(1),
};

/* How inspect/ gets at the traffic of a port, from the port's first rule or capture on. */
struct inspector {
	/* These two are called only while port->tapped is set. */
	void (*capture)(struct fabric_port *port, struct segment *seg);
	/* Calls path_continue(), now or later, for each packet that is not to be lost. */
	void (*apply_rules)(struct fabric_port *port, enum direction direction,
			    struct segment *seg);
	/* As in struct link_ops. */
	unsigned int (*inject)(struct device *dev, enum inject_point point, u32 qpn,
			       unsigned int op);
	void (*remove_port)(struct fabric_port *port);
};

/* The QP of the port that @seg leaves or enters. */
static inline u32 own_qpn(const struct segment *seg, enum direction direction)
{
	return direction == DIRECTION_OUT ? seg->src_qpn : seg->dest_qpn;
}

/* These three are members of struct link_ops. */
struct device *path_neighbour(struct device *dev, const struct route *route);
bool path_transmit(struct device *dev, struct segment *seg);
bool path_transmit_frame(const struct qp *qp, const u8 *frame, size_t length, bool csum_ok);
/* fabric_deliver() for a packet that has been captured already. */
void path_receive(struct fabric_port *to, struct segment *seg);
/* Sends a packet on from where the rules of @port act. */
void path_continue(struct fabric_port *port, enum direction direction, struct segment *seg);
void path_drop(struct fabric_port *port, enum direction direction, const struct segment *seg,
	       enum reason reason);

#endif
