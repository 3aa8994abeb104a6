/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Where the MAC addresses and GIDs of a network are.
 *
 * A port claims each address that its guest has configured. The claims on one address
 * form a queue, and the first one whose port has a link holds it. Other ports of the
 * holder's guest share the address, as those of a bond do. While the network's guard is
 * on, the remaining claims wait: their ports can neither send from it nor receive on it.
 *
 * Other MAC addresses are learned from the frames that carry them, into a cache of fixed
 * size. When an entry is lost, frames for that address are flooded.
 */
#ifndef VERBENA_FABRIC_ETHERNET_ADDRESSES_H
#define VERBENA_FABRIC_ETHERNET_ADDRESSES_H

#include "fabric/ethernet/steering.h"
#include "fabric/pma.h"

/* The GID table's entries name MACs too, and a new MAC table overlaps the old for a moment. */
#define MAX_CLAIMS	(2 * (VERBENA_MAX_MACS + VERBENA_MAX_GIDS + 1))

struct uplink;

struct address {
	u8 bytes[16];		/* a GID, or a MAC followed by zeros */
	u16 vlan;		/* of a GID, or VERBENA_NO_VLAN */
	u16 is_gid;
};

struct claim {
	struct address address;
	struct fabric_port *port;	/* NULL if this entry is free */
	bool configured;		/* only for addresses_update_port() */
	struct list node;		/* in its hash bucket, which is in the order of the queue */
};

/* What a RoCE or iWARP port has in its switch. */
struct ethernet_port {
	bool had_link;
	struct pma_port counters;
	struct steering steering;
	struct claim claims[MAX_CLAIMS];
};

/* Where a frame comes from or goes to. Both are NULL for an unknown address. */
struct location {
	struct fabric_port *port;
	struct uplink *uplink;
};

static inline bool mac_is_group(const u8 *mac)
{
	return mac[0] & 1;
}

/* Gives @network its tables, unless it has them. Returns false if memory is short. */
bool addresses_prepare(struct network *network);
/* Makes the port's claims those of its guest's tables, and follows its link. */
void addresses_update_port(struct fabric_port *port);
void addresses_remove_port(struct fabric_port *port);

/* The port that @claim waits for, or NULL if the claim is in effect. */
const struct fabric_port *claim_waits_for(const struct claim *claim);
/* Whether the guard keeps @port from using an address. @port is NULL for an uplink. */
bool mac_is_taken(const struct network *network, const struct fabric_port *port, const u8 *mac);
bool gid_is_taken(const struct fabric_port *port, const u8 *gid, u16 vlan);
/* Whether @route leads to a GID that @port has configured but must wait for. */
bool gid_is_waiting(const struct fabric_port *port, const struct route *route);
bool mac_is_claimed_by(const struct fabric_port *port, const u8 *mac);
/* The holder or, failing that, a port without a link that claims the address; or NULL. */
struct fabric_port *mac_claimant(const struct network *network, const u8 *mac);
struct fabric_port *gid_claimant(const struct network *network, const u8 *gid, u16 vlan);

/* Whether frames for an address that nobody claims reach the netdev; or any QP of @port. */
bool netdev_takes_unknown_macs(const struct fabric_port *port);
bool port_takes_unknown_macs(const struct fabric_port *port);
struct location mac_locate(const struct network *network, const u8 *mac, u16 vlan);
/* Of the ports that share a MAC with @holder, the one that has the QP that @seg is for. */
struct fabric_port *mac_sharer_for(struct fabric_port *holder, const struct segment *seg);
/* Notes that a frame with the source @mac, which the guard has let pass, came from @source. */
void mac_learn(struct network *network, const u8 *mac, u16 vlan, struct location source);
/* Drops what was learned at a port or an uplink. */
void mac_forget(struct network *network, struct location gone);

#endif
