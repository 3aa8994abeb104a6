/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What each transport adds to the fabric, and what the fabric does for all of them.
 *
 * A segment goes through the sender's rules and captures, the link layer's
 * forward(), fabric_deliver(), and the receiver's captures and rules.
 */
#ifndef VERBENA_FABRIC_LINK_H
#define VERBENA_FABRIC_LINK_H

#include "fabric/fabric.h"

/* Only @forward and @carrier_changed are required. */
struct link_layer {
	/* After port_init(). Returns 0 or -1. */
	int (*add_port)(struct fabric_port *port, struct error *err);
	/* After port_destroy(), while @port is still on its network's list. */
	void (*remove_port)(struct fabric_port *port);
	/* Frees what outlasts the ports. */
	void (*destroy)(struct fabric *fabric);
	/* The port is new, or port->enabled changed. This brings dev->link up to date. */
	void (*carrier_changed)(struct fabric_port *port);
	/* The port's speed changed, or it is no longer silent. A subnet manager must be told. */
	void (*announce)(struct fabric_port *port);
	/* These five are the members of struct link_ops. */
	void (*changed)(struct fabric_port *port);
	void (*reset)(struct fabric_port *port);
	bool (*destroy_any)(struct fabric_port *port);
	enum verbena_cmd_status (*command)(struct fabric_port *port, struct verbena_cmd *cmd);
	void (*qp_changed)(struct fabric_port *port, struct qp *qp);

	/* Whether an uplink has no room for @length bytes. If so, port_resume() follows. */
	bool (*must_wait)(struct fabric_port *from, const struct route *route, size_t length);
	/*
	 * Steers a segment that has left a port with a link and fits that port's MTU, and
	 * ends in fabric_deliver() or fabric_drop(). A rule may have delayed it, so
	 * its QP may be gone.
	 */
	void (*forward)(struct fabric_port *from, struct segment *seg);
	/* As in struct link_ops, for a port that passes traffic. Raw QPs require it. */
	bool (*transmit_frame)(const struct qp *qp, const u8 *frame, size_t length, bool csum_ok);
	/* Gets what a capture would, while port->sniffed is set. */
	void (*sniff)(struct fabric_port *port, const u8 *frame, size_t length);

	/*
	 * For captures: writes a segment of one packet into WIRE_MAX_FRAME bytes.
	 * Returns the length, or 0 if the payload could not be read.
	 */
	size_t (*encode)(struct segment *seg, u8 *frame);
	int pcap_link_type;
};

extern const struct link_layer roce_link_layer;
extern const struct link_layer iwarp_link_layer;
extern const struct link_layer ib_link_layer;

/* Hands @seg to @to, unless that port's link is down or its MTU too small. */
void fabric_deliver(struct fabric_port *to, struct segment *seg);
/* Counts a segment that @port sent as lost. */
void fabric_drop(struct fabric_port *port, const struct segment *seg, enum reason reason);

/*
 * Lets later segments on @route skip forward() and go straight to @to. That lasts
 * until fabric_forget_hops(), which the fabric itself calls when a port comes or
 * goes, and on every @carrier_changed, @changed and @reset.
 */
void fabric_cache_hop(struct fabric_port *from, struct fabric_port *to, struct route *route);

static inline void fabric_forget_hops(struct fabric *fabric)
{
	fabric->generation++;
}

#endif
