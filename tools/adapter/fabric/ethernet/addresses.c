// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>

#include "fabric/ethernet/addresses.h"
#include "fabric/bytes.h"

#define OWNED_BITS	10
#define LEARNED_BITS	12
#define LEARNED_AGE	(300 * NSEC_PER_SEC)

struct claim {
	u64 mac;
	struct fabric_port *port;
	struct list node;
};

struct ethernet_port {
	unsigned int num_claims;
	struct claim claims[1 + VERBENA_MAX_MACS + VERBENA_MAX_GIDS];
};

struct learned {
	u64 key;
	u64 time;
	struct uplink *uplink;	/* NULL in an empty entry */
};

struct ethernet_switch {
	struct list owned[BIT(OWNED_BITS)];
	struct learned learned[BIT(LEARNED_BITS)];
};

static u64 mac_number(const u8 *mac)
{
	return (u64)get_be16(mac) << 32 | get_be32(mac + 2);
}

static unsigned int hash(u64 key, unsigned int bits)
{
	return key * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

struct ethernet_switch *addresses_create(void)
{
	struct ethernet_switch *ethernet = calloc(1, sizeof(*ethernet));

	for (size_t i = 0; ethernet && i < ARRAY_SIZE(ethernet->owned); i++)
		list_init(&ethernet->owned[i]);
	return ethernet;
}

struct fabric_port *mac_owner(const struct network *network, const u8 *mac)
{
	u64 number = mac_number(mac);
	const struct list *bucket = &network->ethernet->owned[hash(number, OWNED_BITS)];
	struct claim *claim;

	list_for_each_entry(claim, bucket, node)
		if (claim->mac == number)
			return claim->port;
	return NULL;
}

/* A tag for VLAN 0 carries only a priority, so on a wire it is the same as none. */
static bool has_gid(const struct device *dev, const u8 *gid, u16 vlan)
{
	if (vlan && vlan != VERBENA_NO_VLAN)
		return device_find_gid(dev, gid, vlan);
	return device_find_gid(dev, gid, VERBENA_NO_VLAN) || device_find_gid(dev, gid, 0);
}

struct fabric_port *gid_owner(const struct network *network, const u8 *gid, u16 vlan)
{
	struct fabric_port *port;

	list_for_each_entry(port, &network->ports, network_node)
		if (port->ethernet && has_gid(&port->port.dev, gid, vlan))
			return port;
	return NULL;
}

bool addresses_may_use_mac(struct device *dev, const u8 *mac)
{
	struct fabric_port *port = to_fabric_port(dev), *owner = mac_owner(port->network, mac);

	return !owner || owner == port;
}

bool addresses_may_use_gid(struct device *dev, const struct gid_entry *entry)
{
	struct fabric_port *port = to_fabric_port(dev);
	struct fabric_port *owner = gid_owner(port->network, entry->gid, entry->vlan);

	return (!owner || owner == port) && addresses_may_use_mac(dev, entry->mac);
}

static void claim_mac(struct fabric_port *port, const u8 *mac)
{
	struct claim *claim;

	if (mac_is_group(mac) || mac_owner(port->network, mac))
		return;
	claim = &port->ethernet->claims[port->ethernet->num_claims++];
	claim->mac = mac_number(mac);
	claim->port = port;
	list_add(&claim->node, &port->network->ethernet->owned[hash(claim->mac, OWNED_BITS)]);
}

static void release_macs(struct ethernet_port *ethernet)
{
	while (ethernet->num_claims)
		list_del(&ethernet->claims[--ethernet->num_claims].node);
}

void addresses_update_port(struct fabric_port *port)
{
	const struct device *dev = &port->port.dev;

	release_macs(port->ethernet);
	claim_mac(port, dev->config.mac);
	for (unsigned int i = 0; i < dev->ethernet.num_macs; i++)
		claim_mac(port, dev->ethernet.macs[i]);
	for (unsigned int i = 0; i < dev->gids_end; i++)
		if (dev->gids[i].valid)
			claim_mac(port, dev->gids[i].mac);
}

int addresses_add_port(struct fabric_port *port, struct error *err)
{
	struct fabric_port *owner = mac_owner(port->network, port->port.dev.config.mac);

	if (owner)
		return error_set(err, "the MAC address of port %s is in use by port %s",
				 fabric_port_name(port), fabric_port_name(owner));
	port->ethernet = calloc(1, sizeof(*port->ethernet));
	if (!port->ethernet)
		return error_set_errno(err, "cannot add port %s", fabric_port_name(port));
	addresses_update_port(port);
	return 0;
}

void addresses_remove_port(struct fabric_port *port)
{
	if (!port->ethernet)
		return;
	release_macs(port->ethernet);
	free(port->ethernet);
	port->ethernet = NULL;
}

static u64 learned_key(const u8 *mac, u16 vlan)
{
	return (u64)vlan << 48 | mac_number(mac);
}

void mac_learn(struct network *network, const u8 *mac, u16 vlan, struct uplink *uplink)
{
	u64 key = learned_key(mac, vlan);
	struct learned *entry = &network->ethernet->learned[hash(key, LEARNED_BITS)];

	/* A guest cannot evict other addresses, and so have their frames flooded to it. */
	if (uplink || entry->key == key)
		*entry = (struct learned){ key, loop_now(network->fabric->loop), uplink };
}

struct uplink *mac_uplink(const struct network *network, const u8 *mac, u16 vlan)
{
	u64 key = learned_key(mac, vlan);
	const struct learned *entry = &network->ethernet->learned[hash(key, LEARNED_BITS)];

	if (entry->key != key || loop_now(network->fabric->loop) - entry->time > LEARNED_AGE)
		return NULL;
	return entry->uplink;
}

void mac_forget_uplink(struct network *network, const struct uplink *uplink)
{
	struct learned *learned = network->ethernet->learned;

	for (size_t i = 0; i < BIT(LEARNED_BITS); i++)
		if (learned[i].uplink == uplink)
			learned[i].uplink = NULL;
}
