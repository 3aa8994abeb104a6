// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/if_ether.h>
#include <string.h>

#include "device/address.h"

#define MAX_VLAN		4095
/* The headers around a RoCEv2 payload, as the kernel counts them in iboe_get_mtu(). */
#define ROCE_OVERHEAD		96

static void addresses_changed(struct device *dev)
{
	dev->gids_end = VERBENA_MAX_GIDS;
	while (dev->gids_end && !dev->gids[dev->gids_end - 1].valid)
		dev->gids_end--;

	dev->active_mtu = MAX_PATH_MTU;
	while (dev->rules->ethernet && dev->active_mtu > MIN_PATH_MTU &&
	       dev->active_mtu + ROCE_OVERHEAD > dev->ethernet.mtu)
		dev->active_mtu /= 2;

	if (!++dev->address_generation)
		dev->address_generation = 1;
}

/* On InfiniBand the subnet manager, not the guest, decides the one GID. */
static void make_ib_gid(struct device *dev)
{
	struct gid_entry *entry = &dev->gids[0];

	if (dev->rules->ethernet)
		return;
	*entry = (struct gid_entry){ .vlan = VERBENA_NO_VLAN, .valid = true };
	memcpy(entry->gid, dev->link.gid_prefix, sizeof(dev->link.gid_prefix));
	memcpy(entry->gid + sizeof(dev->link.gid_prefix), dev->config.guid,
	       sizeof(dev->config.guid));
}

void addresses_reset(struct device *dev)
{
	memset(dev->gids, 0, sizeof(dev->gids));
	dev->ethernet = (struct ethernet_config){ .mtu = ETH_DATA_LEN };
	memset(&dev->dscp_map, VERBENA_PRIORITIES, sizeof(dev->dscp_map));
	make_ib_gid(dev);
	addresses_changed(dev);
}

void device_link_changed(struct device *dev)
{
	make_ib_gid(dev);
	addresses_changed(dev);
	device_raise(dev, VERBENA_EV_PORT);
}

const struct gid_entry *device_find_gid(const struct device *dev, const u8 *gid, u16 vlan)
{
	for (const struct gid_entry *entry = dev->gids; entry < dev->gids + dev->gids_end; entry++)
		if (entry->valid && entry->vlan == vlan &&
		    !memcmp(entry->gid, gid, sizeof(entry->gid)))
			return entry;
	return NULL;
}

enum verbena_cmd_status port_query_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	const struct link_status *link = &dev->link;

	cmd->port = (struct verbena_cmd_port){
		.state = link->state,
		.lmc = link->lmc,
		.sm_sl = link->sm_sl,
		.subnet_timeout = link->subnet_timeout,
		.lid = htole16(link->lid),
		.sm_lid = htole16(link->sm_lid),
		.gbps = htole16(link->speed->gbps),
		.width = link->speed->width,
		.lane_speed = link->speed->lane_speed,
	};
	memcpy(cmd->port.gid_prefix, link->gid_prefix, sizeof(link->gid_prefix));
	for (unsigned int i = 0; i < VERBENA_MAX_PKEYS; i++)
		cmd->port.pkeys[i] = htole16(link->pkeys[i]);
	return VERBENA_CMD_OK;
}

static enum verbena_cmd_status commit(struct device *dev)
{
	addresses_changed(dev);
	dev->link_ops->changed(dev);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status ethernet_set_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_ethernet *hw = &cmd->ethernet;
	struct ethernet_config config = {
		.mtu = le16toh(hw->mtu),
		.up = hw->flags & VERBENA_ETH_UP,
		.promiscuous = hw->flags & VERBENA_ETH_PROMISCUOUS,
		.num_macs = hw->num_macs,
	};

	if (!dev->rules->ethernet)
		return VERBENA_CMD_UNKNOWN;
	if (config.mtu < ETH_MIN_MTU || config.mtu > VERBENA_MAX_ETH_MTU ||
	    hw->num_macs > VERBENA_MAX_MACS)
		return VERBENA_CMD_INVALID;

	memcpy(config.macs, hw->macs, sizeof(config.macs[0]) * hw->num_macs);
	dev->ethernet = config;
	return commit(dev);
}

enum verbena_cmd_status dscp_map_set_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	memcpy(&dev->dscp_map, cmd->body, sizeof(dev->dscp_map));
	return commit(dev);
}

static struct gid_entry *gid_of_cmd(struct device *dev, const struct verbena_cmd *cmd)
{
	u32 index = le32toh(cmd->id);

	return dev->rules->ethernet && index < VERBENA_MAX_GIDS ? &dev->gids[index] : NULL;
}

enum verbena_cmd_status gid_set_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct gid_entry entry = { .vlan = le16toh(cmd->gid.vlan), .valid = true };
	struct gid_entry *slot = gid_of_cmd(dev, cmd);

	if (!slot || (entry.vlan > MAX_VLAN && entry.vlan != VERBENA_NO_VLAN))
		return VERBENA_CMD_INVALID;
	memcpy(entry.gid, cmd->gid.gid, sizeof(entry.gid));
	memcpy(entry.mac, cmd->gid.mac, sizeof(entry.mac));
	*slot = entry;
	return commit(dev);
}

enum verbena_cmd_status gid_clear_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct gid_entry *slot = gid_of_cmd(dev, cmd);

	if (!slot)
		return VERBENA_CMD_INVALID;
	slot->valid = false;
	return commit(dev);
}
