/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A device with a transport behind it: what the fabric plugs in, and the loop that runs it. */
#ifndef VERBENA_TRANSPORT_PORT_H
#define VERBENA_TRANSPORT_PORT_H

#include "device/qp.h"
#include "transport/segment.h"
#include "wait/waiter.h"

struct scheduler {
	struct loop *loop;
	struct list ports;
	struct list replies;	/* QPs that owe an answer to the turn just taken */
	struct waiter waiter;
	/* Times, for the share that strict mode's holds may take. See strict_hold.c. */
	u64 holds_paid_at;
	u64 last_hold_end;
};

struct port {
	struct scheduler *scheduler;
	struct list node;
	struct list active;	/* QPs that have work or are being polled */
	struct list blocked;	/* QPs that wait for port_resume() */
	struct list edges;	/* of READ responses, the least recently sent first */
	u32 num_active;
	u32 num_edges;
	u64 last_command;	/* a time */
	struct wait_port wait;
	struct hold_allowance *allowances;	/* of a strict port, by context */
	struct device dev;
};

static inline struct port *to_port(struct device *dev)
{
	return container_of(dev, struct port, dev);
}

void scheduler_init(struct scheduler *scheduler, struct loop *loop);

/*
 * Gives every port one turn, and runs the event loop when that is due. With
 * @may_block it sleeps there once polling no longer pays. Returns whether a port
 * did anything. The engine calls this in a loop.
 */
static inline bool scheduler_run_once(struct scheduler *scheduler, bool may_block)
{
	return waiter_run_once(&scheduler->waiter, may_block);
}

/*
 * The link starts DOWN, with the default P_Key. If an earlier engine left a guest
 * attached to @frontend, that guest is asked for a reset. @link_ops are not called
 * before this returns 0 or a negative errno; port_destroy() does call them.
 */
int port_init(struct port *port, struct scheduler *scheduler, struct bus_frontend *frontend,
	      const struct device_config *config, const struct link_ops *link_ops);
void port_destroy(struct port *port);

/*
 * Takes a segment that the fabric has steered here, or a multicast one; it may be
 * the port's own. Only seg->payload.faulted changes, and nothing is transmitted
 * before the return. The port counts its own packets and bytes.
 */
void port_receive(struct port *port, struct segment *seg);
/* The QP to which port_receive() would give a unicast segment, or NULL if it would drop it. */
struct qp *port_find_receiver(struct port *port, const struct segment *seg, u16 *pkey_index);
/* Gives a frame to one raw QP. */
void qp_receive_frame(struct qp *qp, const u8 *frame, size_t length, bool csum_ok);
/* Gives it to each raw QP that is not steered by flow rules, such as the netdev's. */
void port_receive_frame(struct port *port, const u8 *frame, size_t length, bool csum_ok);
/* The link that refused a transmission has room again. */
void port_resume(struct port *port);

#endif
