// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of an iWARP connection: its life, its close, and its events. */
#include "fabric/iwarp/cm.h"

#define DRAIN_POLL		NSEC_PER_MSEC
#define HALF_OPEN_POLL		(200 * NSEC_PER_MSEC)

struct iw_conn *iw_conn_create(struct iw_port *iw, enum iw_state state)
{
	struct iw_conn *conn = device_new_object(iw_device(iw), &iw->connections, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->owner = iw;
	conn->state = state;
	list_init(&conn->queue_node);
	list_init(&conn->event_node);
	list_add_tail(&conn->node, &iw->all_connections);
	return conn;
}

void iw_conn_dequeue(struct iw_conn *conn)
{
	struct iw_listener *listener = conn->listener;

	list_del(&conn->queue_node);
	if (!listener)
		return;
	conn->listener = NULL;
	listener->room++;
	iw_listener_admit(listener);
}

/* Returns the QP, if there was one. */
static struct qp *release_qp(struct iw_conn *conn)
{
	struct qp *qp = conn->qp;

	if (qp)
		qp->link_data = NULL;
	conn->qp = NULL;
	return qp;
}

/* Returns the other end, if there was one. */
static struct iw_conn *unpair(struct iw_conn *conn)
{
	struct iw_conn *peer = conn->peer;

	if (peer)
		peer->peer = NULL;
	conn->peer = NULL;
	return peer;
}

static void conn_free(struct iw_conn *conn)
{
	struct iw_port *iw = conn->owner;

	timer_cancel(iw_device(iw)->loop, &conn->timer);
	list_del(&conn->event_node);
	list_del(&conn->node);
	iw_conn_dequeue(conn);
	device_delete_object(iw_device(iw), &iw->connections, &conn->object, sizeof(*conn));
}

void iw_conn_fail(struct iw_conn *conn, enum verbena_iw_status status, const char *subject)
{
	struct device *dev = iw_device(conn->owner);
	struct iw_conn *request = unpair(conn);

	stats_failure(&dev->stats, subject, OUTCOME_FAILED, REASON_CONNECT_FAILED,
		      qp_number(release_qp(conn)));
	timer_cancel(dev->loop, &conn->timer);
	iw_conn_dequeue(conn);
	conn->state = IW_CLOSED;
	conn->status = status;
	iw_conn_raise(conn, VERBENA_IW_EV_REPLY);
	if (request)
		conn_free(request);
}

/*
 * The QP goes to ERR from a timer, not here: it may be in the middle of a transmission, or
 * be about to receive the NAK that says why its peer failed.
 */
static void start_closing(struct iw_conn *conn, enum verbena_iw_status status)
{
	conn->state = IW_CLOSING;
	conn->status = status;
	timer_arm(iw_device(conn->owner)->loop, &conn->timer, 0);
}

/* Resets the established end @peer, or leaves it half-open if @conn cannot reach it. */
static void close_peer(struct iw_conn *conn, struct iw_conn *peer, enum verbena_iw_status status)
{
	if (iw_can_signal(conn->owner, peer->owner))
		start_closing(peer, status);
	else
		timer_arm(iw_device(peer->owner)->loop, &peer->timer, HALF_OPEN_POLL);
}

static void close_both(struct iw_conn *conn)
{
	struct iw_conn *peer = unpair(conn);
	enum verbena_iw_status status = VERBENA_IW_RESET;

	if (conn->state == IW_DRAINING && peer && iw_can_signal(conn->owner, peer->owner))
		status = VERBENA_IW_OK;
	if (peer)
		close_peer(conn, peer, status);
	start_closing(conn, status);
}

void iw_conn_destroy(struct iw_conn *conn)
{
	struct qp *qp = release_qp(conn);
	struct iw_conn *peer = unpair(conn);

	if (qp && qp->state > VERBENA_QPS_RTR && qp->state != VERBENA_QPS_ERR)
		qp_fail_later(qp, VERBENA_EV_QP_STATE);
	if (peer && peer->state == IW_REQUESTED) {
		conn_free(peer);
	} else if (peer && peer->state == IW_WAITING) {
		/* Otherwise it hears nothing, and times out. */
		if (iw_can_signal(conn->owner, peer->owner))
			iw_conn_fail(peer, VERBENA_IW_RESET,
				     "connection that the other side reset");
	} else if (peer) {
		close_peer(conn, peer, VERBENA_IW_RESET);
	}
	conn_free(conn);
}

/* Whoever now has the remote address does not know this connection, and would reset it. */
static void poll_half_open(struct iw_conn *conn)
{
	struct fabric_port *remote = iw_remote_port(conn);

	if (remote && fabric_ports_can_talk(conn->owner->port, remote))
		start_closing(conn, VERBENA_IW_RESET);
	else
		timer_arm(iw_device(conn->owner)->loop, &conn->timer, HALF_OPEN_POLL);
}

static bool is_draining(struct qp *qp)
{
	struct verbena_cmd_qp_attr attr = {};

	qp->dev->qp_ops->query(qp, &attr);
	return attr.draining;
}

static void close_tick(struct timer *timer)
{
	struct iw_conn *conn = container_of(timer, struct iw_conn, timer);
	struct qp *qp;

	if (conn->state == IW_CONNECTED) {
		poll_half_open(conn);
		return;
	}
	if (conn->state == IW_DRAINING) {
		if (is_draining(conn->qp))
			timer_arm(conn->qp->dev->loop, timer, DRAIN_POLL);
		else
			close_both(conn);
		return;
	}
	qp = release_qp(conn);
	if (qp && qp->state != VERBENA_QPS_ERR)
		qp_fail_later(qp, VERBENA_EV_QP_STATE);
	conn->state = IW_CLOSED;
	iw_conn_raise(conn, VERBENA_IW_EV_CLOSED);
}

static void enter_connected(struct iw_conn *conn)
{
	conn->state = IW_CONNECTED;
	timer_cancel(iw_device(conn->owner)->loop, &conn->timer);
	timer_init(&conn->timer, close_tick);
	iw_conn_dequeue(conn);
}

void iw_conn_established(struct iw_conn *active)
{
	enter_connected(active);
	enter_connected(active->peer);
	iw_conn_raise(active, VERBENA_IW_EV_REPLY);
}

void iw_conn_qp_changed(struct fabric_port *port, struct qp *qp)
{
	struct iw_conn *conn = qp->link_data;

	if (qp->state >= VERBENA_QPS_INIT && qp->state <= VERBENA_QPS_RTS)
		return;
	if (conn->state == IW_CALLING || conn->state == IW_WAITING) {
		iw_conn_fail(conn, VERBENA_IW_RESET, "connection whose QP was stopped");
		return;
	}
	if (qp->state == VERBENA_QPS_SQD) {
		if (conn->state == IW_CONNECTED) {
			conn->state = IW_DRAINING;
			timer_arm(qp->dev->loop, &conn->timer, 0);
		}
		return;
	}
	release_qp(conn);
	if (conn->state != IW_CLOSING)
		close_both(conn);
}

void iw_conn_raise(struct iw_conn *conn, enum verbena_iw_event_type type)
{
	struct iw_port *iw = conn->owner;

	if (!conn->events)
		list_add_tail(&conn->event_node, &iw->events);
	conn->events |= BIT(type);
	device_raise(iw_device(iw), VERBENA_EV_IW_CM);
}

void iw_next_event(struct iw_port *iw, struct verbena_cmd_iw_event *event)
{
	struct iw_conn *conn = list_first(&iw->events, struct iw_conn, event_node);

	*event = (struct verbena_cmd_iw_event){ .type = VERBENA_IW_EV_NONE };
	if (!conn)
		return;

	/* The types are numbered in the order in which they happen. */
	event->type = __builtin_ctz(conn->events);
	event->id = htole32(conn->object.id);
	event->listener = htole32(conn->listener ? conn->listener->object.id : 0);
	event->local = conn->local;
	event->remote = conn->remote;
	event->offer = conn->theirs;
	conn->events &= ~BIT(event->type);
	if (conn->events)
		return;

	list_del(&conn->event_node);
	if (conn->state == IW_CLOSED) {
		event->status = conn->status;
		conn_free(conn);
	}
}
