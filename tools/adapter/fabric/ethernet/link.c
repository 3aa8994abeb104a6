// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's place on the Ethernet switch, and the link layer of RoCE. */
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>

#include "device/address.h"
#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/roce.h"
#include "fabric/ethernet/uplink.h"
#include "fabric/link.h"

#define ONLY_PORT_NUMBER	1

int ethernet_add_port(struct fabric_port *port, struct error *err)
{
	if (addresses_prepare(port->network))
		port->ethernet = calloc(1, sizeof(*port->ethernet));
	if (!port->ethernet)
		return error_set_errno(err, "cannot add port %s", fabric_port_name(port));
	list_init(&port->ethernet->steering.rules);
	pma_port_init(&port->ethernet->counters, port, false);
	return 0;
}

void ethernet_remove_port(struct fabric_port *port)
{
	addresses_remove_port(port);
	free(port->ethernet);
	port->ethernet = NULL;
}

void ethernet_carrier_changed(struct fabric_port *port)
{
	port->port.dev.link.state = port->enabled ? VERBENA_PORT_ACTIVE : VERBENA_PORT_DOWN;
	addresses_update_port(port);
	device_link_changed(&port->port.dev);
}

/* The only management agent of an Ethernet port is the one for its counters. */
static enum verbena_cmd_status run_mad(struct fabric_port *port, struct verbena_cmd *cmd)
{
	struct mad mad;

	memcpy(&mad, cmd->body, sizeof(mad));
	if (!mad_wants_answer(&mad))
		return VERBENA_CMD_INVALID;
	pma_run(pma_selected_port(&mad) <= ONLY_PORT_NUMBER ? &port->ethernet->counters : NULL,
		&mad);
	memcpy(cmd->body, &mad, sizeof(mad));
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status ethernet_command(struct fabric_port *port, struct verbena_cmd *cmd)
{
	struct device *dev = &port->port.dev;

	switch (le16toh(cmd->op)) {
	case VERBENA_CMD_IB_MAD:
		return run_mad(port, cmd);
	case VERBENA_CMD_SET_DSCP_MAP:
		return dscp_map_set_cmd(dev, cmd);
	default:
		return VERBENA_CMD_UNKNOWN;
	}
}

static enum verbena_cmd_status roce_command(struct fabric_port *port, struct verbena_cmd *cmd)
{
	switch (le16toh(cmd->op)) {
	case VERBENA_CMD_CREATE_FLOW:
		return steering_create_cmd(port, cmd);
	case VERBENA_CMD_DESTROY_FLOW:
		return steering_destroy_cmd(port, cmd);
	default:
		return ethernet_command(port, cmd);
	}
}

const struct link_layer roce_link_layer = {
	.add_port = ethernet_add_port,
	.remove_port = ethernet_remove_port,
	.destroy = uplink_remove_all,
	.carrier_changed = ethernet_carrier_changed,
	.changed = addresses_update_port,
	.reset = steering_reset,
	.command = roce_command,
	.must_wait = ethernet_must_wait,
	.forward = ethernet_forward,
	.transmit_frame = ethernet_transmit_frame,
	.sniff = steering_sniff,
	.encode = roce_encode,
	.pcap_link_type = DLT_EN10MB,
};
