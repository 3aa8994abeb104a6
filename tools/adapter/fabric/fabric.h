/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What lies between the ports: networks, each with its switch and its uplinks.
 *
 * The files in this folder are the core, and include none of its sub-folders. It reaches
 * ethernet/, infiniband/ and iwarp/ through struct link_layer, and inspect/ through
 * struct inspector.
 */
#ifndef VERBENA_FABRIC_FABRIC_H
#define VERBENA_FABRIC_FABRIC_H

#include "base/log.h"
#include "fabric/partition.h"
#include "transport/port.h"

#define DEFAULT_NETWORK		"default"
#define NETWORK_NAME_SIZE	64
#define MAX_UPLINKS		16
#define MAX_GUARD_SETTINGS	64

struct ethernet_port;
struct ethernet_switch;
struct held_packet;
struct inspector;
struct link_layer;

/* Whether a network keeps guests from using each other's addresses; see ethernet/addresses.h. */
struct guard_setting {
	char network[NETWORK_NAME_SIZE];	/* empty for every network */
	bool on;
};

struct fabric {
	/* Changes whenever a route's cached hop may have become wrong. Never 0. */
	u64 generation;
	struct loop *loop;
	struct list ports;	/* struct fabric_port, by @node */
	struct list networks;
	struct list uplinks;	/* struct uplink, by @node */
	u32 last_fault_id;
	/* The last one that applies to a network counts. With none, its guard is on. */
	const struct guard_setting *guard_settings;
	unsigned int num_guard_settings;
	struct partition partition;
	struct scheduler scheduler;
};

/* Ports and uplinks that can reach each other. It lasts as long as it has any. */
struct network {
	char name[NETWORK_NAME_SIZE];
	struct fabric *fabric;
	struct list node;
	struct list ports;	/* of every transport, by @network_node */
	struct list uplinks;	/* by @network_node */
	bool guarded;
	struct ethernet_switch *ethernet;	/* freed with the network */
	void *link_data[VERBENA_TRANSPORT_IB + 1];	/* each transport's link layer has one */
};

/* Packets that fault rules keep for later. */
struct held_packets {
	struct list packets;
	struct held_packet *to_overtake[2];	/* by a reorder rule: outgoing, incoming */
	struct timer timer;
	size_t bytes;
};

struct fabric_port {
	struct fabric *fabric;
	struct network *network;
	const struct link_layer *layer;
	void *link_data;	/* the link layer's */
	struct ethernet_port *ethernet;		/* NULL on InfiniBand */
	const struct inspector *inspector;	/* NULL until it is needed */
	bool enabled;		/* the cable is in: see fabric_enable_port() */
	bool silent;		/* it loses all traffic, although its link is up */
	u8 group;		/* in a partition, or NO_GROUP */
	bool sniffed;		/* its guest wants a copy of all its traffic */
	bool tapped;		/* it is sniffed, or has captures or fault rules for packets */
	bool forwarding;	/* it is sending, so what it receives now is its own packet */
	u64 link_downed;
	struct list node;
	struct list network_node;
	struct list captures;
	struct list faults;
	struct held_packets held;
	/* Bytes that it has added to each uplink's full queue; see uplink_must_wait(). */
	u32 excess_bytes[MAX_UPLINKS];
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

/*
 * False exactly when the guest sees the port as DOWN, whatever the cause: a pulled cable, an
 * interface that is down, a port that the subnet manager disabled, or a failed device.
 */
static inline bool fabric_port_has_link(const struct fabric_port *port)
{
	const struct device *dev = &port->port.dev;

	return dev->running && dev->link.state != VERBENA_PORT_DOWN &&
	       (!dev->rules->ethernet || dev->ethernet.up);
}

static inline bool fabric_port_passes_traffic(const struct fabric_port *port)
{
	return fabric_port_has_link(port) && !port->silent;
}

static inline bool fabric_ports_can_talk(const struct fabric_port *a, const struct fabric_port *b)
{
	return fabric_port_passes_traffic(a) && fabric_port_passes_traffic(b) &&
	       !groups_are_apart(a->group, b->group);
}

/* Whether both are devices of one machine. */
bool fabric_same_guest(const struct fabric_port *a, const struct fabric_port *b);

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
/* The same with a link layer other than that of the port's transport. */
int fabric_add_port_on(const struct link_layer *layer, struct fabric *fabric,
		       struct fabric_port *port, struct bus_frontend *frontend,
		       const struct device_config *config, const char *network, struct error *err);
void fabric_remove_port(struct fabric_port *port);
/* Plugs the port's cable in or pulls it out. */
void fabric_enable_port(struct fabric_port *port, bool enabled);
/* Makes the port lose all traffic, or stop losing it. Its guest is not told. */
void fabric_silence_port(struct fabric_port *port, bool silent);
void fabric_set_speed(struct fabric_port *port, const struct link_speed *speed);
/* Returns NULL if no port has that name. */
struct fabric_port *fabric_find_port(const struct fabric *fabric, const char *name);

/* Finds or makes a network. Returns NULL with @err set. */
struct network *network_get(struct fabric *fabric, const char *name, struct error *err);
/* Frees @network if it has neither ports nor uplinks. */
void network_put(struct network *network);

#endif
