/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The engine: the process that serves the ports. It can die at any moment; see keeper/keeper.c. */
#ifndef VERBENA_ENGINE_ENGINE_H
#define VERBENA_ENGINE_ENGINE_H

#include <net/if.h>

#include "engine/kept.h"
#include "engine/local.h"
#include "fabric/fabric.h"

struct engine_port {
	struct kept_port *kept;
	struct vfio_dev vfio;	/* unused in a local port */
	char netdev[IFNAMSIZ];	/* the interface of a local port, or else empty */
	struct fabric_port link;
};

struct engine {
	struct loop loop;
	struct fabric fabric;
	const struct settings *settings;
	struct kept *kept;
	/* With gaps: first in the order of kept->ports, and then the local ports. */
	struct engine_port *ports[MAX_PORTS + MAX_LOCAL_PORTS];
	struct local_ports local;
	struct timer heartbeat;
	struct watch stop_request;
	bool stopping;
};

static inline struct device *engine_port_device(struct engine_port *port)
{
	return &port->link.port.dev;
}

static inline bool engine_port_is_local(const struct engine_port *port)
{
	return port->netdev[0];
}

/* Gives a device its MAC address, and the GUID that goes with it. */
void engine_set_identity(struct device_config *config, const u8 *mac);

/* Starts with no ports or uplinks. Returns 0 or -1. */
int engine_init(struct engine *engine, const struct settings *settings, struct kept *kept,
		struct error *err);
/* Serves the kept ports and the control socket until @stop_fd is readable. Returns 0 or -1. */
int engine_run(struct engine *engine, int stop_fd, struct error *err);
/* Leaves the kept state as it is, connections included. */
void engine_destroy(struct engine *engine);

/* Takes a copy of @listen_fd, unless that is -1. Returns NULL with @err set. */
struct engine_port *engine_add_port(struct engine *engine, const struct port_config *config,
				    int listen_fd, struct error *err);
/* Closes the port's connection too. */
void engine_remove_port(struct engine *engine, struct engine_port *port);
/* Brings the link into the state, and to the speed, that port->kept asks for. */
void engine_update_link(struct engine_port *port);
/* By name, or by the absolute path of its socket. */
struct engine_port *engine_find_port(struct engine *engine, const char *name);

#endif
