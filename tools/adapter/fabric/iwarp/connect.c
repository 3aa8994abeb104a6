// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making an iWARP connection: the request, and its acceptance or rejection. */
#include <errno.h>
#include <string.h>

#include "fabric/ethernet/addresses.h"
#include "fabric/inspect/fault.h"
#include "fabric/iwarp/cm.h"

#define CONNECT_TIMEOUT		(10 * NSEC_PER_SEC)
#define CONNECT_RETRY		(200 * NSEC_PER_MSEC)

/* In place of TCP's retransmission timeout: eight tries of half a second each. */
#define ACK_TIMEOUT		17
#define ACK_RETRIES		7
#define HOP_LIMIT		64
#define PSN_STRIDE		0x9e3779

static const struct gid_entry *local_address(const struct iw_conn *conn)
{
	const struct device *dev = iw_device(conn->owner);

	for (u32 i = 0; i < dev->gids_end; i++)
		if (dev->gids[i].valid &&
		    !memcmp(dev->gids[i].gid, conn->local.ip, sizeof(conn->local.ip)))
			return &dev->gids[i];
	return NULL;
}

struct fabric_port *iw_remote_port(const struct iw_conn *conn)
{
	const struct gid_entry *source = local_address(conn);
	struct fabric_port *port = gid_claimant(conn->owner->port->network, conn->remote.ip,
						source ? source->vlan : VERBENA_NO_VLAN);

	return port && port->layer == &iwarp_link_layer ? port : NULL;
}

static bool rejected_by_rule(struct iw_conn *conn, struct fabric_port *port)
{
	const u8 *peer_ip = port == conn->owner->port ? conn->remote.ip : conn->local.ip;
	const struct rejection *rejection = fault_reject_connection(port, peer_ip);
	enum verbena_iw_status status = VERBENA_IW_REFUSED;

	if (!rejection)
		return false;
	if (rejection->reason == -ECONNRESET)
		status = VERBENA_IW_RESET;
	else if (rejection->reason == -ETIMEDOUT)
		status = VERBENA_IW_TIMED_OUT;
	conn->theirs.private_data_len = rejection->length;
	memcpy(conn->theirs.private_data, rejection->private_data, rejection->length);
	iw_conn_fail(conn, status, "connection under a fault rule");
	return true;
}

static void deliver_request(struct iw_conn *conn, struct fabric_port *to)
{
	struct iw_listener *listener = iw_listener_find(to->link_data, &conn->remote);

	if (to != conn->owner->port && rejected_by_rule(conn, to))
		return;
	if (!listener) {
		iw_conn_fail(conn, VERBENA_IW_REFUSED, "connection to a port with no listener");
		return;
	}
	conn->state = IW_WAITING;
	list_add_tail(&conn->queue_node, &listener->waiting);
	iw_listener_admit(listener);
}

static void call(struct iw_conn *conn)
{
	const struct gid_entry *source = local_address(conn);
	struct fabric_port *from = conn->owner->port;
	struct fabric_port *to;

	if (!source) {
		iw_conn_fail(conn, VERBENA_IW_NO_SOURCE, "connection from a foreign address");
		return;
	}
	if (!fabric_port_passes_traffic(from) || gid_is_taken(from, source->gid, source->vlan))
		return;
	to = iw_remote_port(conn);
	if (!to)
		iw_conn_fail(conn, VERBENA_IW_NO_ROUTE,
			     "connection to an address that no iWARP port here has");
	else if (fabric_ports_can_talk(from, to))
		deliver_request(conn, to);
}

static void connect_tick(struct timer *timer)
{
	struct iw_conn *conn = container_of(timer, struct iw_conn, timer);
	struct loop *loop = iw_device(conn->owner)->loop;

	if (loop_now(loop) >= conn->deadline) {
		iw_conn_fail(conn, VERBENA_IW_TIMED_OUT, "connection that got no answer");
		return;
	}
	if (conn->state == IW_CALLING)
		call(conn);
	if (conn->state == IW_CALLING)
		timer_arm(loop, timer, CONNECT_RETRY);
	else if (conn->state == IW_WAITING)
		timer_arm(loop, timer, conn->deadline - loop_now(loop));
}

bool iw_call_again_if_cut_off(struct iw_conn *active, const struct iw_listener *listener)
{
	if (iw_can_signal(listener->owner, active->owner))
		return false;
	list_del(&active->queue_node);
	active->state = IW_CALLING;
	timer_arm(iw_device(active->owner)->loop, &active->timer, CONNECT_RETRY);
	return true;
}

static enum verbena_cmd_status take_qp(struct iw_conn *conn, const struct verbena_cmd_iw_conn *args)
{
	struct qp *qp = qp_find(iw_device(conn->owner), le32toh(args->qpn));

	if (!qp || qp->type != VERBENA_QP_RC || qp->link_data ||
	    (qp->state != VERBENA_QPS_INIT && qp->state != VERBENA_QPS_RTR) ||
	    max(args->offer.ird, args->offer.ord) > VERBENA_MAX_RD_ATOMIC)
		return VERBENA_CMD_INVALID;
	conn->own = args->offer;
	conn->qp = qp;
	qp->link_data = conn;
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status iw_connect_cmd(struct iw_port *iw, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_iw_conn *args = (void *)cmd->body;
	struct iw_conn *conn = iw_conn_create(iw, IW_CALLING);
	enum verbena_cmd_status status;

	if (!conn)
		return VERBENA_CMD_NO_RESOURCES;
	status = take_qp(conn, args);
	if (status) {
		iw_conn_destroy(conn);
		return status;
	}
	conn->local = args->local;
	conn->remote = args->remote;
	conn->deadline = loop_now(iw_device(iw)->loop) + CONNECT_TIMEOUT;
	timer_init(&conn->timer, connect_tick);
	cmd->id = htole32(conn->object.id);
	if (!rejected_by_rule(conn, iw->port))
		connect_tick(&conn->timer);
	return VERBENA_CMD_OK;
}

/* Far apart, so that a late packet of a QP's previous connection does not fit its next one. */
static u32 first_psn(const struct iw_conn *conn)
{
	return (u64)conn->object.id * PSN_STRIDE & PSN_MASK;
}

static enum verbena_cmd_status start_qp(struct iw_conn *conn, const struct gid_entry *from,
					const struct gid_entry *to)
{
	struct device *dev = iw_device(conn->owner);
	const struct iw_conn *peer = conn->peer;
	u32 mtu = min(dev->active_mtu, iw_device(peer->owner)->active_mtu);
	struct verbena_cmd_qp_attr attr = {
		.av.sgid_index = from - dev->gids,
		.av.hop_limit = HOP_LIMIT,
		.av.flags = VERBENA_AV_GRH,
		.mask = htole32(VERBENA_ATTR_ACCESS | VERBENA_ATTR_AV | VERBENA_ATTR_PATH_MTU |
				VERBENA_ATTR_TIMEOUT | VERBENA_ATTR_RETRY_CNT |
				VERBENA_ATTR_RQ_PSN | VERBENA_ATTR_SQ_PSN | VERBENA_ATTR_DEST_QPN |
				VERBENA_ATTR_MAX_RD_ATOMIC | VERBENA_ATTR_MAX_DEST_RD_ATOMIC),
		.access = htole32(VERBENA_ACCESS_REMOTE_READ | VERBENA_ACCESS_REMOTE_WRITE),
		.dest_qpn = htole32(qp_number(peer->qp)),
		.sq_psn = htole32(first_psn(conn)),
		.rq_psn = htole32(first_psn(peer)),
		.cur_state = conn->qp->state,
		.state = VERBENA_QPS_RTS,
		.path_mtu = __builtin_ctz(mtu / 128),
		.timeout = ACK_TIMEOUT,
		.retry_cnt = ACK_RETRIES,
		.max_rd_atomic = min(conn->own.ord, peer->own.ird),
		.max_dest_rd_atomic = conn->own.ird,
	};

	memcpy(attr.av.dgid, to->gid, sizeof(attr.av.dgid));
	memcpy(attr.av.dmac, to->mac, sizeof(attr.av.dmac));
	qp_raise(conn->qp, VERBENA_EV_QP_STATE);
	return qp_modify(conn->qp, &attr);
}

enum verbena_cmd_status iw_accept_cmd(struct iw_conn *conn, struct verbena_cmd *cmd)
{
	struct verbena_cmd_iw_conn *args = (void *)cmd->body;
	struct iw_conn *active = conn->peer;
	const struct gid_entry *here = local_address(conn), *there = local_address(active);
	enum verbena_cmd_status status = VERBENA_CMD_NO_OBJECT;

	if (here && there && iw_can_signal(conn->owner, active->owner))
		status = take_qp(conn, args) ?: start_qp(conn, here, there) ?:
			 start_qp(active, there, here);
	if (status) {
		iw_conn_destroy(conn);
		return status;
	}
	active->theirs = conn->own;
	args->offer = conn->theirs;
	iw_conn_established(active);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status iw_reject_cmd(struct iw_conn *conn, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_iw_conn *args = (void *)cmd->body;

	if (!iw_can_signal(conn->owner, conn->peer->owner)) {
		iw_conn_destroy(conn);
		return VERBENA_CMD_OK;
	}
	conn->peer->theirs = args->offer;
	iw_conn_fail(conn->peer, VERBENA_IW_REFUSED, "connection that the listener rejected");
	return VERBENA_CMD_OK;
}
