/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Where the Ethernet addresses of a network are.
 *
 * A port owns its permanent MAC and those in its tables, and nobody else may use
 * them. Addresses behind uplinks are learned from their frames, into a cache of
 * fixed size: to lose an entry only means flooding.
 */
#ifndef VERBENA_FABRIC_ADDRESSES_H
#define VERBENA_FABRIC_ADDRESSES_H

#include "fabric/fabric.h"

struct uplink;

static inline bool mac_is_group(const u8 *mac)
{
	return mac[0] & 1;
}

/* Returns NULL if memory is short. Release it with free(). */
struct ethernet_switch *addresses_create(void);
/* Returns 0, or -1 if the port's permanent MAC is taken. */
int addresses_add_port(struct fabric_port *port, struct error *err);
void addresses_remove_port(struct fabric_port *port);
/* Makes @port the owner of what its tables now hold, and of nothing else. */
void addresses_update_port(struct fabric_port *port);

/* These two are members of struct link_ops. */
bool addresses_may_use_mac(struct device *dev, const u8 *mac);
bool addresses_may_use_gid(struct device *dev, const struct gid_entry *entry);

struct fabric_port *mac_owner(const struct network *network, const u8 *mac);
struct fabric_port *gid_owner(const struct network *network, const u8 *gid, u16 vlan);

/* A frame from @mac came in by @uplink, or with NULL by a port. */
void mac_learn(struct network *network, const u8 *mac, u16 vlan, struct uplink *uplink);
struct uplink *mac_uplink(const struct network *network, const u8 *mac, u16 vlan);
void mac_forget_uplink(struct network *network, const struct uplink *uplink);

#endif
