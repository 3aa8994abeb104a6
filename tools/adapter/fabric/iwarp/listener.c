// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* iWARP listeners and their backlogs. */
#include <string.h>

#include "fabric/iwarp/cm.h"

static bool is_wildcard(const u8 *ip)
{
	size_t start = gid_is_ipv4(ip) ? IPV4_IN_GID : 0;
	static const u8 zeros[16];

	return !memcmp(ip + start, zeros, sizeof(zeros) - start);
}

/* @addr may be a wildcard too. */
static bool covers(const struct iw_listener *listener, const struct verbena_iw_addr *addr)
{
	const u8 *ip = listener->local.ip;

	if (listener->local.port != addr->port)
		return false;
	if (!is_wildcard(ip))
		return !memcmp(ip, addr->ip, sizeof(addr->ip));
	if (gid_is_ipv4(ip))
		return gid_is_ipv4(addr->ip);
	return !listener->v6_only || !gid_is_ipv4(addr->ip);
}

struct iw_listener *iw_listener_find(struct iw_port *iw, const struct verbena_iw_addr *addr)
{
	struct iw_listener *listener;

	list_for_each_entry(listener, &iw->all_listeners, node)
		if (covers(listener, addr))
			break;
	return listener;
}

enum verbena_cmd_status iw_listen_cmd(struct iw_port *iw, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_iw_listen *args = (void *)cmd->body;
	struct iw_listener wanted = {
		.owner = iw,
		.local = args->local,
		.v6_only = le32toh(args->flags) & VERBENA_IW_LISTEN_V6_ONLY,
		.room = min_t(u32, le32toh(args->backlog), IW_MAX_BACKLOG),
	};
	struct iw_listener *listener;

	if (!wanted.room)
		return VERBENA_CMD_INVALID;
	list_for_each_entry(listener, &iw->all_listeners, node)
		if (covers(listener, &wanted.local) || covers(&wanted, &listener->local))
			return VERBENA_CMD_ADDRESS_IN_USE;

	listener = device_new_object(iw_device(iw), &iw->listeners, sizeof(*listener));
	if (!listener)
		return VERBENA_CMD_NO_RESOURCES;
	wanted.object = listener->object;
	*listener = wanted;
	list_init(&listener->waiting);
	list_init(&listener->requests);
	list_add_tail(&listener->node, &iw->all_listeners);
	cmd->id = htole32(listener->object.id);
	return VERBENA_CMD_OK;
}

void iw_listener_destroy(struct iw_listener *listener)
{
	struct iw_port *iw = listener->owner;
	struct iw_conn *conn;

	while ((conn = list_first(&listener->waiting, struct iw_conn, queue_node)))
		if (!iw_call_again_if_cut_off(conn, listener))
			iw_conn_fail(conn, VERBENA_IW_RESET,
				     "connection to a listener that closed");
	/* Like an accepted socket, a request that the driver has seen outlives its listener. */
	while ((conn = list_first(&listener->requests, struct iw_conn, queue_node))) {
		if (conn->events)
			iw_conn_destroy(conn);
		else
			iw_conn_dequeue(conn);
	}
	list_del(&listener->node);
	device_delete_object(iw_device(iw), &iw->listeners, &listener->object, sizeof(*listener));
}

void iw_listener_admit(struct iw_listener *listener)
{
	while (listener->room && !list_empty(&listener->waiting)) {
		struct iw_conn *active = list_first(&listener->waiting, struct iw_conn, queue_node);
		struct iw_conn *passive;

		if (iw_call_again_if_cut_off(active, listener))
			continue;
		passive = iw_conn_create(listener->owner, IW_REQUESTED);
		list_del(&active->queue_node);
		if (!passive) {
			iw_conn_fail(active, VERBENA_IW_RESET, "connection to a port at its limit");
			continue;
		}
		passive->local = active->remote;
		passive->remote = active->local;
		passive->theirs = active->own;
		passive->peer = active;
		active->peer = passive;

		passive->listener = listener;
		listener->room--;
		list_add_tail(&passive->queue_node, &listener->requests);
		iw_conn_raise(passive, VERBENA_IW_EV_REQUEST);
	}
}
