// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* iWARP ports and their drivers' commands. Their frames and segments use the Ethernet switch. */
#include <pcap/dlt.h>
#include <stdlib.h>

#include "fabric/ethernet/ethernet.h"
#include "fabric/iwarp/cm.h"

static void iw_remove_port(struct fabric_port *port)
{
	struct iw_port *iw = port->link_data;

	table_destroy(&iw->connections);
	table_destroy(&iw->listeners);
	free(iw);
	ethernet_remove_port(port);
}

static int iw_add_port(struct fabric_port *port, struct error *err)
{
	struct iw_port *iw = calloc(1, sizeof(*iw));

	if (!iw)
		return error_set(err, "out of memory");
	if (table_init(&iw->listeners, IW_MAX_LISTENERS, TABLE_FIRST_ID))
		goto err_free;
	if (table_init(&iw->connections, IW_MAX_CONNECTIONS, TABLE_FIRST_ID))
		goto err_listeners;
	list_init(&iw->all_listeners);
	list_init(&iw->all_connections);
	list_init(&iw->events);
	iw->port = port;
	port->link_data = iw;
	if (ethernet_add_port(port, err))
		goto err_connections;
	return 0;

err_connections:
	table_destroy(&iw->connections);
err_listeners:
	table_destroy(&iw->listeners);
err_free:
	free(iw);
	return error_set(err, "out of memory");
}

static bool iw_destroy_any(struct fabric_port *port)
{
	struct iw_port *iw = port->link_data;
	struct iw_listener *listener = list_first(&iw->all_listeners, struct iw_listener, node);
	struct iw_conn *conn = list_first(&iw->all_connections, struct iw_conn, node);

	/* Listeners go first, or each request that ends would let another in. */
	if (listener)
		iw_listener_destroy(listener);
	else if (conn)
		iw_conn_destroy(conn);
	return listener || conn;
}

static enum verbena_cmd_status unlisten(struct iw_port *iw, u32 id)
{
	struct object *listener = table_find(&iw->listeners, id);

	if (!listener)
		return VERBENA_CMD_NO_OBJECT;
	iw_listener_destroy(container_of(listener, struct iw_listener, object));
	return VERBENA_CMD_OK;
}

static enum verbena_cmd_status connection_command(struct iw_port *iw, struct verbena_cmd *cmd)
{
	struct object *object = table_find(&iw->connections, le32toh(cmd->id));
	u16 op = le16toh(cmd->op);
	struct iw_conn *conn;

	if (!object)
		return VERBENA_CMD_NO_OBJECT;
	conn = container_of(object, struct iw_conn, object);
	if (op == VERBENA_CMD_IW_ABORT) {
		iw_conn_destroy(conn);
		return VERBENA_CMD_OK;
	}
	if (conn->state != IW_REQUESTED || conn->events)
		return VERBENA_CMD_BAD_STATE;
	return op == VERBENA_CMD_IW_ACCEPT ? iw_accept_cmd(conn, cmd) : iw_reject_cmd(conn, cmd);
}

static enum verbena_cmd_status iw_command(struct fabric_port *port, struct verbena_cmd *cmd)
{
	struct iw_port *iw = port->link_data;

	switch (le16toh(cmd->op)) {
	case VERBENA_CMD_IW_LISTEN:
		return iw_listen_cmd(iw, cmd);
	case VERBENA_CMD_IW_UNLISTEN:
		return unlisten(iw, le32toh(cmd->id));
	case VERBENA_CMD_IW_CONNECT:
		return iw_connect_cmd(iw, cmd);
	case VERBENA_CMD_IW_ACCEPT:
	case VERBENA_CMD_IW_REJECT:
	case VERBENA_CMD_IW_ABORT:
		return connection_command(iw, cmd);
	case VERBENA_CMD_IW_NEXT_EVENT:
		iw_next_event(iw, (void *)cmd->body);
		return VERBENA_CMD_OK;
	default:
		return ethernet_command(port, cmd);
	}
}

const struct link_layer iwarp_link_layer = {
	.add_port = iw_add_port,
	.remove_port = iw_remove_port,
	.carrier_changed = ethernet_carrier_changed,
	.changed = addresses_update_port,
	.destroy_any = iw_destroy_any,
	.command = iw_command,
	.qp_changed = iw_conn_qp_changed,
	.forward = ethernet_forward,
	.transmit_frame = ethernet_transmit_frame,
	.pcap_link_type = DLT_EN10MB,
};
