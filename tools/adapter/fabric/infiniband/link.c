// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* InfiniBand ports: their place on the switch, their links, and their drivers' commands. */
#include <pcap/dlt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/infiniband/subnet.h"

/* Puts @node as it is after power-on. */
static void node_init(struct ib_node *node, struct ib_adapter *adapter)
{
	ib_port_init(&node->port, adapter);
	node->mkey_lease_end = 0;
	memset(node->pkeys, 0, sizeof(node->pkeys));
	node->pkeys[0] = DEFAULT_PKEY;
}

static struct ib_switch *switch_create(struct fabric_port *first)
{
	struct ib_switch *sw = calloc(1, sizeof(*sw));
	struct ib_node *node;

	if (!sw)
		return NULL;
	sw->fabric = first->fabric;
	memset(sw->linear, IB_NO_PORT, sizeof(sw->linear));
	for (unsigned int i = 0; i < IB_SWITCH_PORTS; i++)
		ib_port_init(&sw->ports[i], NULL);

	node = &sw->node;
	node->sw = sw;
	node_init(node, NULL);
	ib_trap_init(node);
	node->port.state = VERBENA_PORT_ACTIVE;
	node->capabilities = PORT_CAP_TRAPS | PORT_CAP_SYSTEM_GUID | PORT_CAP_EXT_SPEEDS |
			     PORT_CAP_MASK2;
	/* Every port's GUID has ff:fe in the middle. Changing that makes the switch's unique. */
	memcpy(node->guid, first->port.dev.config.guid, sizeof(node->guid));
	node->guid[4] ^= 0x03;
	snprintf((char *)node->description, sizeof(node->description), "Verbena switch %.48s",
		 first->network->name);
	return sw;
}

static int ib_add_port(struct fabric_port *port, struct error *err)
{
	void **shared = &port->network->link_data[VERBENA_TRANSPORT_IB];
	struct ib_switch *sw = *shared;
	struct ib_adapter *adapter;
	u8 number = 1;

	if (sw && sw->num_adapters == IB_SWITCH_PORTS)
		return error_set(err, "the InfiniBand switch of network %s has only %d ports",
				 port->network->name, IB_SWITCH_PORTS);
	adapter = calloc(1, sizeof(*adapter));
	if (adapter && !sw)
		sw = switch_create(port);
	if (!adapter || !sw) {
		free(adapter);
		return error_set(err, "out of memory");
	}
	*shared = sw;
	sw->num_adapters++;
	while (ib_switch_port(sw, number)->adapter)
		number++;

	adapter->port = port;
	adapter->switch_port = number;
	adapter->node.sw = sw;
	memcpy(adapter->node.guid, port->port.dev.config.guid, sizeof(adapter->node.guid));
	node_init(&adapter->node, adapter);
	ib_trap_init(&adapter->node);
	ib_port_init(ib_far_end(adapter), adapter);
	port->link_data = adapter;
	ib_link_publish(adapter);
	return 0;
}

static void ib_remove_port(struct fabric_port *port)
{
	struct ib_adapter *adapter = port->link_data;
	struct ib_switch *sw = adapter->node.sw;

	if (ib_far_end(adapter)->state != VERBENA_PORT_DOWN)
		ib_trap_raise(&sw->node, 0);
	ib_port_init(ib_far_end(adapter), NULL);
	ib_trap_cancel(&adapter->node);
	free(adapter);

	if (--sw->num_adapters)
		return;
	ib_trap_cancel(&sw->node);
	free(sw);
	port->network->link_data[VERBENA_TRANSPORT_IB] = NULL;
}

void ib_link_publish(struct ib_adapter *adapter)
{
	const struct port_info *settings = &adapter->node.port.settings;
	struct device *dev = &adapter->port->port.dev;
	struct link_status *link = &dev->link;

	link->state = adapter->node.port.state;
	link->lid = be16toh(settings->lid);
	link->sm_lid = be16toh(settings->sm_lid);
	link->lmc = settings->protection_lmc & PORT_LMC_MASK;
	link->sm_sl = settings->mtu_sm_sl & 0x0f;
	link->subnet_timeout = settings->subnet_timeout;
	memcpy(link->gid_prefix, settings->gid_prefix, sizeof(link->gid_prefix));
	memcpy(link->pkeys, adapter->node.pkeys, sizeof(link->pkeys));
	device_link_changed(dev);
	fabric_forget_hops(adapter->port->fabric);
}

static bool has_signal(struct ib_adapter *adapter)
{
	return adapter->port->enabled && adapter->port->port.dev.running && adapter->started &&
	       !adapter->node.port.disabled && !ib_far_end(adapter)->disabled;
}

void ib_link_retrain(struct ib_adapter *adapter)
{
	bool was_up = adapter->node.port.state != VERBENA_PORT_DOWN;
	bool up = has_signal(adapter);

	if (!was_up && !up)
		return;
	if (was_up)
		adapter->port->link_downed++;
	adapter->node.port.state = up ? VERBENA_PORT_INIT : VERBENA_PORT_DOWN;
	ib_far_end(adapter)->state = adapter->node.port.state;
	ib_link_publish(adapter);
	ib_trap_raise(&adapter->node.sw->node, 0);
}

static void ib_follow_signal(struct fabric_port *port)
{
	struct ib_adapter *adapter = port->link_data;

	if (has_signal(adapter) != (adapter->node.port.state != VERBENA_PORT_DOWN))
		ib_link_retrain(adapter);
}

/* The trap makes the subnet manager sweep, and so find the port as it now is. */
static void ib_announce(struct fabric_port *port)
{
	struct ib_adapter *adapter = port->link_data;

	if (adapter->node.port.state != VERBENA_PORT_DOWN)
		ib_trap_raise(&adapter->node.sw->node, 0);
}

static void ib_reset(struct fabric_port *port)
{
	struct ib_adapter *adapter = port->link_data;

	adapter->started = false;
	ib_link_retrain(adapter);
	ib_trap_cancel(&adapter->node);
	node_init(&adapter->node, adapter);
	ib_link_publish(adapter);
}

static enum verbena_cmd_status set_port(struct ib_adapter *adapter,
					const struct verbena_cmd_ib_port *cmd)
{
	struct ib_node *node = &adapter->node;
	bool renamed = memcmp(node->description, cmd->description, sizeof(node->description)) != 0;
	u32 capabilities = le32toh(cmd->capabilities);

	/* A subnet manager that has yet to address the port will read all of this anyway. */
	if (ib_lid(node) && (renamed || capabilities != node->capabilities))
		ib_trap_raise(node, renamed ? NOTICE_NEW_DESCRIPTION : 0);
	node->capabilities = capabilities;
	memcpy(node->description, cmd->description, sizeof(node->description));
	adapter->started = true;
	ib_follow_signal(adapter->port);
	return VERBENA_CMD_OK;
}

void ib_pma_run(struct ib_node *node, struct mad *mad)
{
	struct ib_port *port = ib_node_port(node, pma_selected_port(mad));

	pma_run(port ? &port->counters : NULL, mad);
}

static enum verbena_cmd_status run_mad(struct ib_adapter *adapter, struct verbena_cmd_mad *cmd)
{
	struct mad mad;

	memcpy(&mad, cmd->mad, sizeof(mad));
	if (!mad_wants_answer(&mad))
		return VERBENA_CMD_INVALID;
	if (!mad_is_smp(&mad))
		ib_pma_run(&adapter->node, &mad);
	else if (!ib_sma_run(&adapter->node, IB_ADAPTER_PORT, &mad))
		return VERBENA_CMD_FAILED;
	memcpy(cmd->mad, &mad, sizeof(mad));
	return VERBENA_CMD_OK;
}

static enum verbena_cmd_status ib_command(struct fabric_port *port, struct verbena_cmd *cmd)
{
	switch (le16toh(cmd->op)) {
	case VERBENA_CMD_IB_SET_PORT:
		return set_port(port->link_data, (void *)cmd->body);
	case VERBENA_CMD_IB_MAD:
		return run_mad(port->link_data, (void *)cmd->body);
	default:
		return VERBENA_CMD_UNKNOWN;
	}
}

const struct link_layer ib_link_layer = {
	.add_port = ib_add_port,
	.remove_port = ib_remove_port,
	.carrier_changed = ib_follow_signal,
	.announce = ib_announce,
	.changed = ib_follow_signal,
	.reset = ib_reset,
	.command = ib_command,
	.forward = ib_forward,
	.encode = ib_encode,
	.pcap_link_type = DLT_ERF,
};
