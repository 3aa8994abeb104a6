// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/link.h"
#include "fabric/path.h"
#include "fabric/speed.h"

static const struct link_layer *const link_layers[] = {
	[VERBENA_TRANSPORT_ROCE] = &roce_link_layer,
	[VERBENA_TRANSPORT_IWARP] = &iwarp_link_layer,
	[VERBENA_TRANSPORT_IB] = &ib_link_layer,
};

void fabric_init(struct fabric *fabric, struct loop *loop)
{
	*fabric = (struct fabric){ .generation = 1, .loop = loop };
	list_init(&fabric->ports);
	list_init(&fabric->networks);
	list_init(&fabric->uplinks);
	scheduler_init(&fabric->scheduler, loop);
}

void fabric_destroy(struct fabric *fabric)
{
	for (size_t i = 0; i < ARRAY_SIZE(link_layers); i++)
		if (link_layers[i]->destroy)
			link_layers[i]->destroy(fabric);
}

static bool is_guarded(const struct fabric *fabric, const char *network)
{
	bool on = true;

	for (unsigned int i = 0; i < fabric->num_guard_settings; i++) {
		const struct guard_setting *setting = &fabric->guard_settings[i];

		if (!setting->network[0] || !strcmp(setting->network, network))
			on = setting->on;
	}
	return on;
}

struct network *network_get(struct fabric *fabric, const char *name, struct error *err)
{
	struct network *network;

	if (!name || !*name)
		name = DEFAULT_NETWORK;
	if (strlen(name) >= NETWORK_NAME_SIZE) {
		error_set(err, "a network's name has at most %d characters", NETWORK_NAME_SIZE - 1);
		return NULL;
	}
	list_for_each_entry(network, &fabric->networks, node)
		if (!strcmp(network->name, name))
			return network;

	network = calloc(1, sizeof(*network));
	if (!network) {
		error_set_errno(err, "cannot add network %s", name);
		return NULL;
	}
	memcpy(network->name, name, strlen(name) + 1);
	network->fabric = fabric;
	network->guarded = is_guarded(fabric, name);
	list_init(&network->ports);
	list_init(&network->uplinks);
	list_add_tail(&network->node, &fabric->networks);
	return network;
}

void network_put(struct network *network)
{
	if (!list_empty(&network->ports) || !list_empty(&network->uplinks))
		return;
	list_del(&network->node);
	free(network->ethernet);
	free(network);
}

static void port_changed(struct device *dev)
{
	struct fabric_port *port = to_fabric_port(dev);

	if (port->layer->changed)
		port->layer->changed(port);
	fabric_forget_hops(port->fabric);
}

static void port_reset(struct device *dev)
{
	struct fabric_port *port = to_fabric_port(dev);

	if (port->layer->reset)
		port->layer->reset(port);
	fabric_forget_hops(port->fabric);
}

static bool port_destroy_any(struct device *dev)
{
	struct fabric_port *port = to_fabric_port(dev);

	return port->layer->destroy_any && port->layer->destroy_any(port);
}

static enum verbena_cmd_status port_command(struct device *dev, struct verbena_cmd *cmd)
{
	struct fabric_port *port = to_fabric_port(dev);

	return port->layer->command ? port->layer->command(port, cmd) : VERBENA_CMD_UNKNOWN;
}

static void port_qp_changed(struct device *dev, struct qp *qp)
{
	struct fabric_port *port = to_fabric_port(dev);

	if (port->layer->qp_changed)
		port->layer->qp_changed(port, qp);
}

static unsigned int port_inject(struct device *dev, enum inject_point point, u32 qpn,
				unsigned int op)
{
	return to_fabric_port(dev)->inspector->inject(dev, point, qpn, op);
}

static const struct link_ops fabric_link_ops = {
	.transmit = path_transmit,
	.neighbour = path_neighbour,
	.transmit_frame = path_transmit_frame,
	.changed = port_changed,
	.reset = port_reset,
	.destroy_any = port_destroy_any,
	.command = port_command,
	.qp_changed = port_qp_changed,
	.inject = port_inject,
};

/* For destroying a port that its link layer has refused, and so must not hear about. */
static const struct link_layer no_link_layer;

static void leave_network(struct fabric_port *port)
{
	list_del(&port->node);
	list_del(&port->network_node);
	fabric_forget_hops(port->fabric);
	network_put(port->network);
}

int fabric_add_port(struct fabric *fabric, struct fabric_port *port, struct bus_frontend *frontend,
		    const struct device_config *config, const char *network, struct error *err)
{
	return fabric_add_port_on(link_layers[config->transport], fabric, port, frontend, config,
				  network, err);
}

int fabric_add_port_on(const struct link_layer *layer, struct fabric *fabric,
		       struct fabric_port *port, struct bus_frontend *frontend,
		       const struct device_config *config, const char *network, struct error *err)
{
	int ret;

	memset(port, 0, sizeof(*port));
	port->fabric = fabric;
	port->layer = layer;
	port->network = network_get(fabric, network, err);
	if (!port->network)
		return -1;
	list_init(&port->captures);
	list_init(&port->faults);
	list_add_tail(&port->node, &fabric->ports);
	list_add_tail(&port->network_node, &port->network->ports);

	ret = port_init(&port->port, &fabric->scheduler, frontend, config, &fabric_link_ops);
	if (ret) {
		errno = -ret;
		error_set_errno(err, "cannot add port %s", config->name);
		goto err_leave;
	}
	port->port.dev.link.speed = link_speed_find(DEFAULT_GBPS, err);
	if (port->layer->add_port && port->layer->add_port(port, err))
		goto err_destroy;
	fabric_enable_port(port, true);
	return 0;

err_destroy:
	port->layer = &no_link_layer;
	port_destroy(&port->port);
err_leave:
	leave_network(port);
	return -1;
}

void fabric_remove_port(struct fabric_port *port)
{
	if (port->inspector)
		port->inspector->remove_port(port);
	port_destroy(&port->port);
	if (port->layer->remove_port)
		port->layer->remove_port(port);
	leave_network(port);
}

void fabric_enable_port(struct fabric_port *port, bool enabled)
{
	if (port->enabled == enabled)
		return;
	port->enabled = enabled;
	port->layer->carrier_changed(port);
	fabric_forget_hops(port->fabric);
}

void fabric_silence_port(struct fabric_port *port, bool silent)
{
	if (port->silent == silent)
		return;
	port->silent = silent;
	if (!silent && port->layer->announce)
		port->layer->announce(port);
	fabric_forget_hops(port->fabric);
}

void fabric_set_speed(struct fabric_port *port, const struct link_speed *speed)
{
	struct device *dev = &port->port.dev;

	if (dev->link.speed == speed)
		return;
	dev->link.speed = speed;
	device_link_changed(dev);
	if (port->layer->announce)
		port->layer->announce(port);
}

struct fabric_port *fabric_find_port(const struct fabric *fabric, const char *name)
{
	struct fabric_port *port;

	list_for_each_entry(port, &fabric->ports, node)
		if (!strcmp(fabric_port_name(port), name))
			break;
	return port;
}

bool fabric_same_guest(const struct fabric_port *a, const struct fabric_port *b)
{
	u64 machine = bus_machine(&a->port.dev.bus);

	return a == b || (machine && machine == bus_machine(&b->port.dev.bus));
}
