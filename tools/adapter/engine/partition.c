// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answers to "verbena partition" and "verbena heal". */
#include <string.h>

#include "engine/control.h"
#include "engine/engine.h"
#include "fabric/link.h"

/* A partition that is checked in full before it replaces the one in force. */
struct plan {
	u8 port_groups[MAX_PORTS];	/* in the order of engine->ports */
	u8 uplink_groups[MAX_UPLINKS];	/* by uplink->number */
	struct partition behind_uplinks;
};

static u8 *group_of_mac(struct partition *partition, const u8 *mac, struct error *err)
{
	struct partition_mac *entry;

	for (entry = partition->macs; entry < partition->macs + partition->num_macs; entry++)
		if (!memcmp(entry->mac, mac, ETH_ALEN))
			return &entry->group;
	if (partition->num_macs == PARTITION_MAX_MACS) {
		error_set(err, "a partition has at most %d MAC addresses", PARTITION_MAX_MACS);
		return NULL;
	}
	partition->num_macs++;
	memcpy(entry->mac, mac, ETH_ALEN);
	return &entry->group;
}

/* Returns where @plan keeps the group of the member called @name, or NULL with @err set. */
static u8 *group_of(struct engine *engine, struct plan *plan, const char *name, struct error *err)
{
	struct engine_port *port = engine_find_port(engine, name);
	struct fabric_port *other;
	struct uplink *uplink;
	u8 mac[ETH_ALEN];

	if (port && engine_port_is_local(port)) {
		error_set(err, "port \"%s\" is a link of this machine, whose firewall can cut it off",
			  name);
		return NULL;
	}
	if (port)
		return &plan->port_groups[port->kept - engine->kept->ports];
	list_for_each_entry(uplink, &engine->fabric.uplinks, node)
		if (!strcmp(uplink->config.name, name))
			return &plan->uplink_groups[uplink->number];
	if (parse_mac(mac, name, err)) {
		error_set(err, "\"%.100s\" is not a port, an uplink or a MAC address; \"verbena status\" lists the first two",
			  name);
		return NULL;
	}
	list_for_each_entry(other, &engine->fabric.ports, node)
		if (!memcmp(other->port.dev.config.mac, mac, ETH_ALEN))
			return group_of(engine, plan, fabric_port_name(other), err);
	return group_of_mac(&plan->behind_uplinks, mac, err);
}

static void apply(struct engine *engine, const struct plan *plan)
{
	struct uplink *uplink;

	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (engine->ports[i])
			engine->ports[i]->link.group = plan->port_groups[i];
	list_for_each_entry(uplink, &engine->fabric.uplinks, node)
		uplink->group = plan->uplink_groups[uplink->number];
	engine->fabric.partition = plan->behind_uplinks;
	fabric_forget_hops(&engine->fabric);
}

/* "members" is a list of objects, each with a "name" and the number of its "group". */
static int handle_partition(struct control_request *request)
{
	struct plan plan = {};

	json_for_each(member, request->args, "members") {
		const char *name = json_get_string(member, "name") ?: "";
		u64 number = json_get_u64(member, "group");
		u8 *group;

		if (number == NO_GROUP || number > PARTITION_MAX_GROUPS)
			return error_set(&request->error, "groups are numbered from 1 to %d",
					 PARTITION_MAX_GROUPS);
		group = group_of(request->engine, &plan, name, &request->error);
		if (!group)
			return -1;
		if (groups_are_apart(*group, number))
			return error_set(&request->error, "%s is in two groups", name);
		*group = number;
	}
	apply(request->engine, &plan);
	return 0;
}

/* To heal is to make a partition with no members. */
const struct control_handler partition_handlers[] = {
	{ "partition", handle_partition },
	{}
};
