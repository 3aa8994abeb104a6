/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * iWARP connection set-up, offloaded as on a card. Both ends are in this adapter, so
 * there is no TCP or MPA: an end points at its peer, and data moves as RC segments.
 *
 * No news crosses a link that is down or a partition. An end whose peer went away meanwhile
 * is left without one, like a half-open TCP connection, and is reset once the path is back.
 */
#ifndef VERBENA_FABRIC_IWARP_CM_H
#define VERBENA_FABRIC_IWARP_CM_H

#include <rdma/verbena_hw_link.h>

#include "fabric/link.h"

#define IW_MAX_LISTENERS	WITH_RESERVE(VERBENA_MAX_LISTENERS)
#define IW_MAX_BACKLOG		4096
/* A QP that connects to its own port takes two, until the listener answers. */
#define IW_MAX_CONNECTIONS	(2 * WITH_RESERVE(DEVICE_MAX_QPS))

struct iw_port {
	struct fabric_port *port;
	struct table listeners;
	struct table connections;
	struct list all_listeners;
	struct list all_connections;
	struct list events;		/* connections that the driver has yet to hear about */
};

struct iw_listener {
	struct object object;
	struct iw_port *owner;
	struct list node;
	struct verbena_iw_addr local;
	bool v6_only;
	u32 room;			/* what is left of the backlog */
	struct list waiting;		/* active ends, for which there was none */
	struct list requests;		/* passive ends that are not yet answered */
};

enum iw_state {
	IW_CALLING,		/* active: the request cannot get through yet */
	IW_WAITING,		/* active: for room at the listener, and then for its answer */
	IW_REQUESTED,		/* passive */
	IW_CONNECTED,
	IW_DRAINING,		/* a graceful close lets the requests in progress finish */
	IW_CLOSING,		/* the QP is about to go to ERR */
	IW_CLOSED,		/* only events are left */
};

/* One end. It is charged to its own port. */
struct iw_conn {
	struct object object;
	struct iw_port *owner;
	struct list node;
	enum iw_state state;
	enum verbena_iw_status status;
	struct qp *qp;
	struct iw_conn *peer;
	struct iw_listener *listener;	/* whose backlog a passive end is using */
	struct list queue_node;		/* in one of a listener's lists */
	struct list event_node;
	u8 events;			/* bits of enum verbena_iw_event_type */
	u64 deadline;
	struct timer timer;
	struct verbena_iw_addr local;
	struct verbena_iw_addr remote;
	struct verbena_iw_offer own;
	struct verbena_iw_offer theirs;
};

static inline struct device *iw_device(const struct iw_port *iw)
{
	return &iw->port->port.dev;
}

/*
 * Whether what @from says about a connection reaches @to. The reset of a device that has
 * failed or lost its guest still does, if the link was up until then.
 */
static inline bool iw_can_signal(const struct iw_port *from, const struct iw_port *to)
{
	const struct fabric_port *port = from->port;

	return port->enabled && !port->silent && port->port.dev.ethernet.up &&
	       fabric_port_passes_traffic(to->port) &&
	       !groups_are_apart(port->group, to->port->group);
}

/* listener.c */
enum verbena_cmd_status iw_listen_cmd(struct iw_port *iw, struct verbena_cmd *cmd);
void iw_listener_destroy(struct iw_listener *listener);
struct iw_listener *iw_listener_find(struct iw_port *iw, const struct verbena_iw_addr *addr);
/* Turns waiting ends into requests while there is room. */
void iw_listener_admit(struct iw_listener *listener);

/* connect.c */
enum verbena_cmd_status iw_connect_cmd(struct iw_port *iw, struct verbena_cmd *cmd);
/* Takes a waiting end back to IW_CALLING if it cannot reach @listener. Returns true if so. */
bool iw_call_again_if_cut_off(struct iw_conn *active, const struct iw_listener *listener);
/* The port that has the remote address of @conn, whether or not it can be reached; or NULL. */
struct fabric_port *iw_remote_port(const struct iw_conn *conn);
enum verbena_cmd_status iw_accept_cmd(struct iw_conn *conn, struct verbena_cmd *cmd);
enum verbena_cmd_status iw_reject_cmd(struct iw_conn *conn, struct verbena_cmd *cmd);

/* conn.c */
/* Returns NULL at one of the port's limits. */
struct iw_conn *iw_conn_create(struct iw_port *iw, enum iw_state state);
/* Frees one end with no event for its driver, and resets the other. */
void iw_conn_destroy(struct iw_conn *conn);
/* Takes @conn out of its listener's lists, which may let another in. */
void iw_conn_dequeue(struct iw_conn *conn);
/* Ends an active end's attempt. @subject names it among the port's latest failures. */
void iw_conn_fail(struct iw_conn *conn, enum verbena_iw_status status, const char *subject);
/* Makes both ends CONNECTED. */
void iw_conn_established(struct iw_conn *active);
void iw_conn_qp_changed(struct fabric_port *port, struct qp *qp);
void iw_conn_raise(struct iw_conn *conn, enum verbena_iw_event_type type);
void iw_next_event(struct iw_port *iw, struct verbena_cmd_iw_event *event);

#endif
