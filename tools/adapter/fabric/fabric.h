/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What lies between the ports: networks, each with its switch and its uplinks. */
#ifndef VERBENA_FABRIC_FABRIC_H
#define VERBENA_FABRIC_FABRIC_H

#include "base/log.h"
#include "transport/port.h"

#define DEFAULT_NETWORK		"default"
#define NETWORK_NAME_SIZE	64
#define MAX_UPLINKS		16

struct ethernet_port;
struct ethernet_switch;
struct held_packet;
struct link_layer;

struct fabric {
	/* Changes whenever a route's cached hop may have become wrong. Never 0. */
	u64 generation;
	struct loop *loop;
	struct list ports;	/* struct fabric_port, by @node */
	struct list networks;
	struct list uplinks;	/* struct uplink, by @node */
	u32 last_fault_id;
	struct scheduler scheduler;
};

/* Ports and uplinks that can reach each other. It lasts as long as it has any. */
struct network {
	char name[NETWORK_NAME_SIZE];
	struct fabric *fabric;
	struct list node;
	struct list ports;	/* of every transport, by @network_node */
	struct list uplinks;	/* by @network_node */
	struct ethernet_switch *ethernet;
	void *link_data[VERBENA_TRANSPORT_IB + 1];	/* each transport's link layer has one */
};

/* Packets that fault rules keep for later. */
struct held_packets {
	struct list packets;
	struct held_packet *to_overtake[2];	/* one each way */
	struct timer timer;
	size_t bytes;
};

struct fabric_port {
	struct fabric *fabric;
	struct network *network;
	const struct link_layer *layer;
	void *link_data;	/* the link layer's */
	struct ethernet_port *ethernet;
	bool enabled;		/* the cable is in: see fabric_enable_port() */
	bool tapped;		/* it has captures, or rules for packets */
	bool forwarding;	/* what arrives now is its own packet */
	struct list node;
	struct list network_node;
	struct list captures;
	struct list faults;
	struct held_packets held;
	u32 overdrafts[MAX_UPLINKS];	/* by uplink->number; see uplink_must_wait() */
	struct port port;
};

static inline struct fabric_port *to_fabric_port(struct device *dev)
{
	return container_of(to_port(dev), struct fabric_port, port);
}

static inline const char *fabric_port_name(const struct fabric_port *port)
{
	return port->port.dev.config.name;
}

/* The engine then calls scheduler_run_once(&fabric->scheduler, true) in a loop. */
void fabric_init(struct fabric *fabric, struct loop *loop);
/* Removes the uplinks. The ports must be gone. */
void fabric_destroy(struct fabric *fabric);

/*
 * Sets up all of @port, which the caller allocates, and plugs it into the network
 * of that name; NULL or "" is the default one. It starts enabled. Returns 0 or -1.
 */
int fabric_add_port(struct fabric *fabric, struct fabric_port *port, struct bus_frontend *frontend,
		    const struct device_config *config, const char *network, struct error *err);
void fabric_remove_port(struct fabric_port *port);
/* Plugs the port's cable in or pulls it out. */
void fabric_enable_port(struct fabric_port *port, bool enabled);

/* Finds or makes a network. Returns NULL with @err set. */
struct network *network_get(struct fabric *fabric, const char *name, struct error *err);
/* Frees @network if it has neither ports nor uplinks. */
void network_put(struct network *network);

#endif
