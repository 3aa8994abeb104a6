// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>

#include "fabric/bytes.h"
#include "fabric/ethernet/addresses.h"
#include "fabric/link.h"

#define CLAIM_BITS	12
#define LEARNED_BITS	12
#define LEARNED_AGE	(300 * NSEC_PER_SEC)
#define GOLDEN_RATIO	0x9e3779b97f4a7c15ULL

struct learned {
	u64 key;
	u64 time;
	struct location location;
};

struct ethernet_switch {
	struct list claims[BIT(CLAIM_BITS)];
	struct learned learned[BIT(LEARNED_BITS)];
};

static unsigned int hash(u64 key, unsigned int bits)
{
	return key * GOLDEN_RATIO >> (64 - bits);
}

bool addresses_prepare(struct network *network)
{
	if (network->ethernet)
		return true;
	network->ethernet = calloc(1, sizeof(*network->ethernet));
	if (!network->ethernet)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(network->ethernet->claims); i++)
		list_init(&network->ethernet->claims[i]);
	return true;
}

/* Claims */

static struct address address_of_mac(const u8 *mac)
{
	struct address address = { .vlan = VERBENA_NO_VLAN };

	memcpy(address.bytes, mac, ETH_ALEN);
	return address;
}

static struct address address_of_gid(const u8 *gid, u16 vlan)
{
	/* A tag for VLAN 0 carries only a priority, so on a wire it is the same as no tag. */
	struct address address = { .vlan = vlan ?: VERBENA_NO_VLAN, .is_gid = true };

	memcpy(address.bytes, gid, sizeof(address.bytes));
	return address;
}

static struct list *bucket_of(const struct network *network, const struct address *address)
{
	u64 key = get_be64(address->bytes) * GOLDEN_RATIO + get_be64(address->bytes + 8);

	return &network->ethernet->claims[hash(key + ((u64)address->vlan << 32), CLAIM_BITS)];
}

/* The first claim on @address from @node on, in a bucket that other addresses use too. */
static struct claim *claim_from(struct list *node, const struct list *bucket,
				const struct address *address)
{
	for (; node != bucket; node = node->next) {
		struct claim *claim = container_of(node, struct claim, node);

		if (!memcmp(&claim->address, address, sizeof(*address)))
			return claim;
	}
	return NULL;
}

#define for_each_claim(claim, bucket, address) \
	for ((claim) = claim_from((bucket)->next, bucket, address); (claim); \
	     (claim) = claim_from((claim)->node.next, bucket, address))

static struct claim *claim_of_port(const struct fabric_port *port, const struct address *address)
{
	const struct list *bucket = bucket_of(port->network, address);
	struct claim *claim;

	for_each_claim(claim, bucket, address)
		if (claim->port == port)
			break;
	return claim;
}

static struct claim *holding_claim(const struct network *network, const struct address *address)
{
	const struct list *bucket = bucket_of(network, address);
	struct claim *claim;

	for_each_claim(claim, bucket, address)
		if (fabric_port_has_link(claim->port))
			break;
	return claim;
}

/* The holder that the guard protects from @port, or NULL. */
static struct fabric_port *rival(const struct network *network, const struct fabric_port *port,
				 const struct address *address)
{
	struct claim *holder = network->guarded ? holding_claim(network, address) : NULL;

	if (!holder || (port && fabric_same_guest(holder->port, port)))
		return NULL;
	return holder->port;
}

const struct fabric_port *claim_waits_for(const struct claim *claim)
{
	return rival(claim->port->network, claim->port, &claim->address);
}

bool mac_is_taken(const struct network *network, const struct fabric_port *port, const u8 *mac)
{
	struct address address = address_of_mac(mac);

	return rival(network, port, &address);
}

bool gid_is_taken(const struct fabric_port *port, const u8 *gid, u16 vlan)
{
	struct address address = address_of_gid(gid, vlan);

	return rival(port->network, port, &address);
}

bool gid_is_waiting(const struct fabric_port *port, const struct route *route)
{
	struct address address = address_of_gid(route->dgid, route->vlan);

	return rival(port->network, port, &address) && claim_of_port(port, &address);
}

bool mac_is_claimed_by(const struct fabric_port *port, const u8 *mac)
{
	struct address address = address_of_mac(mac);

	return claim_of_port(port, &address);
}

static struct fabric_port *claimant(const struct network *network, const struct address *address)
{
	const struct list *bucket = bucket_of(network, address);
	struct claim *claim = holding_claim(network, address);

	if (!claim)
		claim = claim_from(bucket->next, bucket, address);
	return claim ? claim->port : NULL;
}

struct fabric_port *mac_claimant(const struct network *network, const u8 *mac)
{
	struct address address = address_of_mac(mac);

	return claimant(network, &address);
}

struct fabric_port *gid_claimant(const struct network *network, const u8 *gid, u16 vlan)
{
	struct address address = address_of_gid(gid, vlan);

	return claimant(network, &address);
}

static bool jumps_the_queue(const struct claim *claim)
{
	const struct fabric_port *port = claim->port;

	/* iWARP finds a peer by its GID alone, with no ARP to announce that it has moved. */
	if (claim->address.is_gid)
		return !port->network->guarded;
	/* Or a guest could keep another off the network by taking its MAC during a reboot. */
	return !memcmp(claim->address.bytes, port->port.dev.config.mac, ETH_ALEN);
}

static void enqueue(struct claim *claim)
{
	struct list *bucket = bucket_of(claim->port->network, &claim->address);
	struct claim *holder = holding_claim(claim->port->network, &claim->address);

	/* A guest keeps an address for as long as any of the ports that share it has a link. */
	if (holder && fabric_same_guest(holder->port, claim->port))
		list_add(&claim->node, &holder->node);
	else if (jumps_the_queue(claim))
		list_add(&claim->node, bucket);
	else
		list_add_tail(&claim->node, bucket);
}

static void keep_claim(struct fabric_port *port, struct address address)
{
	struct claim *claim = claim_of_port(port, &address);

	if (!claim) {
		for (claim = port->ethernet->claims; claim->port; claim++)
			;
		*claim = (struct claim){ .address = address, .port = port };
		enqueue(claim);
	}
	claim->configured = true;
}

static void keep_mac(struct fabric_port *port, const u8 *mac)
{
	if (!mac_is_group(mac))
		keep_claim(port, address_of_mac(mac));
}

static void release_unconfigured(struct ethernet_port *ethernet)
{
	for (unsigned int i = 0; i < MAX_CLAIMS; i++) {
		struct claim *claim = &ethernet->claims[i];

		if (claim->port && !claim->configured) {
			list_del(&claim->node);
			claim->port = NULL;
		}
		claim->configured = false;
	}
}

void addresses_update_port(struct fabric_port *port)
{
	struct ethernet_port *ethernet = port->ethernet;
	const struct device *dev = &port->port.dev;
	bool has_link = fabric_port_has_link(port);

	/* A port whose link returns claims afresh, behind whoever took over meanwhile. */
	if (has_link && !ethernet->had_link)
		release_unconfigured(ethernet);
	if (!has_link && ethernet->had_link)
		port->link_downed++;
	ethernet->had_link = has_link;

	for (unsigned int i = 0; i < dev->ethernet.num_macs; i++)
		keep_mac(port, dev->ethernet.macs[i]);
	for (unsigned int i = 0; i < dev->gids_end; i++) {
		const struct gid_entry *entry = &dev->gids[i];

		if (!entry->valid)
			continue;
		keep_mac(port, entry->mac);
		keep_claim(port, address_of_gid(entry->gid, entry->vlan));
	}
	release_unconfigured(ethernet);
}

void addresses_remove_port(struct fabric_port *port)
{
	release_unconfigured(port->ethernet);
	mac_forget(port->network, (struct location){ .port = port });
}

/* Forwarding */

bool netdev_takes_unknown_macs(const struct fabric_port *port)
{
	const struct ethernet_config *config = &port->port.dev.ethernet;

	/* A guest whose table is full may have further addresses. */
	return config->promiscuous || config->num_macs == VERBENA_MAX_MACS;
}

bool port_takes_unknown_macs(const struct fabric_port *port)
{
	return netdev_takes_unknown_macs(port) || port->ethernet->steering.num_rules;
}

static u64 learned_key(const u8 *mac, u16 vlan)
{
	return (u64)vlan << 48 | (u64)get_be16(mac) << 32 | get_be32(mac + 2);
}

static struct location learned_location(const struct network *network, const u8 *mac, u16 vlan)
{
	u64 key = learned_key(mac, vlan);
	const struct learned *entry = &network->ethernet->learned[hash(key, LEARNED_BITS)];
	const struct fabric_port *port = entry->location.port;

	if (entry->key != key || loop_now(network->fabric->loop) - entry->time > LEARNED_AGE ||
	    (port && !(fabric_port_has_link(port) && port_takes_unknown_macs(port))))
		return (struct location){};
	return entry->location;
}

struct location mac_locate(const struct network *network, const u8 *mac, u16 vlan)
{
	struct location learned = learned_location(network, mac, vlan);
	struct address address = address_of_mac(mac);
	struct claim *holder = holding_claim(network, &address);

	if (!holder || (!network->guarded && (learned.port || learned.uplink)))
		return learned;
	return (struct location){ .port = holder->port };
}

struct fabric_port *mac_sharer_for(struct fabric_port *holder, const struct segment *seg)
{
	const struct route *route = seg->route;
	struct address address = address_of_mac(route->dmac);
	const struct list *bucket = bucket_of(holder->network, &address);
	struct claim *claim;

	for_each_claim(claim, bucket, &address) {
		const struct device *dev = &claim->port->port.dev;

		if (fabric_same_guest(claim->port, holder) && fabric_port_has_link(claim->port) &&
		    qp_find(dev, seg->dest_qpn) && device_find_gid(dev, route->dgid, route->vlan))
			return claim->port;
	}
	return holder;
}

void mac_learn(struct network *network, const u8 *mac, u16 vlan, struct location source)
{
	struct location before = mac_locate(network, mac, vlan);
	struct address address = address_of_mac(mac);
	struct claim *claim = source.port ? claim_of_port(source.port, &address) : NULL;
	u64 key = learned_key(mac, vlan);
	struct learned *entry = &network->ethernet->learned[hash(key, LEARNED_BITS)];

	if (claim && before.port != source.port) {
		list_del(&claim->node);
		list_add(&claim->node, bucket_of(network, &address));
	}
	/* Under the guard a guest cannot evict other addresses to have their frames flooded. */
	if (source.uplink || (!claim && !network->guarded))
		*entry = (struct learned){ key, loop_now(network->fabric->loop), source };
	else if (entry->key == key)
		entry->location = (struct location){};

	/* Segments find their way among the ports of one guest with mac_sharer_for(). */
	if (before.port && !(source.port && fabric_same_guest(before.port, source.port)))
		fabric_forget_hops(network->fabric);
}

void mac_forget(struct network *network, struct location gone)
{
	struct learned *learned = network->ethernet->learned;

	for (size_t i = 0; i < BIT(LEARNED_BITS); i++)
		if (learned[i].location.port == gone.port &&
		    learned[i].location.uplink == gone.uplink)
			learned[i].location = (struct location){};
}
