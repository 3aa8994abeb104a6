// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The subnet management agent, of the switch and of each channel adapter. */
#include <string.h>

#include "fabric/infiniband/subnet.h"

#define MULTICAST_BLOCK_MASK	0x1ff
#define MULTICAST_WORD_SHIFT	28

enum mkey_protection {
	MKEY_READABLE,		/* without the key, anything can be read */
	MKEY_HIDDEN,		/* all but the key can be read; at higher levels, nothing */
};

struct request {
	struct ib_node *node;
	struct mad *smp;
	u32 modifier;
	u8 local_port;
	bool set;
	bool hide_mkey;
};

static enum mad_status node_description(const struct request *req)
{
	memcpy(req->smp->data, req->node->description, SMP_DATA_SIZE);
	return MAD_OK;
}

static enum mad_status node_info(const struct request *req)
{
	struct node_info *info = &req->smp->node_info;
	const struct ib_node *node = req->node;

	*info = (struct node_info){
		.base_version = MAD_VERSION,
		.class_version = MAD_VERSION,
		.node_type = ib_is_switch(node) ? NODE_TYPE_SWITCH : NODE_TYPE_ADAPTER,
		.num_ports = ib_is_switch(node) ? IB_SWITCH_PORTS : 1,
		.partition_cap = htobe16(VERBENA_MAX_PKEYS),
		.device_id = htobe16(VERBENA_PCI_DEVICE),
		.local_port = req->local_port,
		.vendor_id = { 0, VERBENA_PCI_VENDOR >> 8, VERBENA_PCI_VENDOR & 0xff },
	};
	memcpy(info->system_guid, node->guid, sizeof(node->guid));
	memcpy(info->node_guid, node->guid, sizeof(node->guid));
	memcpy(info->port_guid, node->guid, sizeof(node->guid));
	return MAD_OK;
}

/* The table has one entry, the port GUID, which is read-only. */
static enum mad_status guid_info(const struct request *req)
{
	if (req->modifier)
		return MAD_BAD_VALUE;
	memset(req->smp->data, 0, SMP_DATA_SIZE);
	memcpy(req->smp->data, req->node->guid, sizeof(req->node->guid));
	return MAD_OK;
}

static enum mad_status port_info(const struct request *req)
{
	struct port_info *info = &req->smp->port_info;
	/* The upper bits say which speeds the subnet manager knows of. */
	struct ib_port *port = ib_node_port(req->node, req->modifier & 0xff);
	enum mad_status status = MAD_OK;

	if (!port)
		return MAD_BAD_VALUE;

	if (req->set)
		status = ib_port_info_set(req->node, port, info);
	ib_port_info_get(req->node, port, info);
	info->local_port = req->local_port;
	if (req->hide_mkey)
		info->mkey = 0;
	return status;
}

static enum mad_status pkey_table(const struct request *req)
{
	struct ib_node *node = req->node;
	struct ib_adapter *adapter = node->port.adapter;
	__be16 *words = req->smp->words;
	bool changed = false;

	static_assert(ARRAY_SIZE(node->pkeys) == ARRAY_SIZE(req->smp->words));
	/* One block, and on the switch only for port 0: the adapters enforce partitions. */
	if (adapter ? req->modifier & 0xffff : req->modifier)
		return MAD_BAD_VALUE;
	for (unsigned int i = 0; i < VERBENA_MAX_PKEYS; i++) {
		if (req->set && node->pkeys[i] != be16toh(words[i])) {
			node->pkeys[i] = be16toh(words[i]);
			changed = true;
		}
		words[i] = htobe16(node->pkeys[i]);
	}
	if (changed && adapter) {
		ib_link_publish(adapter);
		device_raise(&adapter->port->port.dev, VERBENA_EV_PKEY_CHANGE);
	}
	return MAD_OK;
}

static enum mad_status switch_info(const struct request *req)
{
	struct switch_info *info = &req->smp->switch_info;
	struct ib_switch *sw = req->node->sw;

	if (req->set) {
		if (be16toh(info->linear_top) >= ARRAY_SIZE(sw->linear))
			return MAD_BAD_VALUE;
		sw->linear_top = be16toh(info->linear_top);
		sw->life_time = info->life_time & SWITCH_LIFE_TIME_MASK;
		if (info->life_time & SWITCH_STATE_CHANGED)
			sw->state_changed = false;
		fabric_forget_hops(sw->fabric);
	}
	*info = (struct switch_info){
		.linear_cap = htobe16(ARRAY_SIZE(sw->linear)),
		.multicast_cap = htobe16(IB_MULTICAST_LIDS),
		.linear_top = htobe16(sw->linear_top),
		.life_time = sw->life_time | (sw->state_changed ? SWITCH_STATE_CHANGED : 0),
	};
	return MAD_OK;
}

static enum mad_status linear_table(const struct request *req)
{
	struct ib_switch *sw = req->node->sw;
	u8 *block;

	if (req->modifier >= ARRAY_SIZE(sw->linear) / SMP_DATA_SIZE)
		return MAD_BAD_VALUE;
	block = &sw->linear[(size_t)req->modifier * SMP_DATA_SIZE];
	if (req->set) {
		memcpy(block, req->smp->data, SMP_DATA_SIZE);
		fabric_forget_hops(sw->fabric);
	}
	memcpy(req->smp->data, block, SMP_DATA_SIZE);
	return MAD_OK;
}

static enum mad_status multicast_table(const struct request *req)
{
	const unsigned int groups = ARRAY_SIZE(req->smp->words);
	unsigned int first = (req->modifier & MULTICAST_BLOCK_MASK) * groups;
	unsigned int word = req->modifier >> MULTICAST_WORD_SHIFT;

	if (first >= IB_MULTICAST_LIDS || word >= IB_MULTICAST_WORDS)
		return MAD_BAD_VALUE;
	for (unsigned int i = 0; i < groups; i++) {
		u16 *ports = &req->node->sw->multicast[first + i][word];

		if (req->set)
			*ports = be16toh(req->smp->words[i]);
		req->smp->words[i] = htobe16(*ports);
	}
	return MAD_OK;
}

static const struct attribute {
	enum mad_status (*access)(const struct request *req);
	bool read_only;
	bool switch_only;
} attributes[] = {
	[SMP_NODE_DESCRIPTION]	= { node_description, .read_only = true },
	[SMP_NODE_INFO]		= { node_info, .read_only = true },
	[SMP_GUID_INFO]		= { .access = guid_info },
	[SMP_PORT_INFO]		= { .access = port_info },
	[SMP_PKEY_TABLE]	= { .access = pkey_table },
	[SMP_SWITCH_INFO]	= { switch_info, .switch_only = true },
	[SMP_LINEAR_TABLE]	= { linear_table, .switch_only = true },
	[SMP_MULTICAST_TABLE]	= { multicast_table, .switch_only = true },
};

static enum mad_status access_attribute(const struct request *req)
{
	u16 id = be16toh(req->smp->attribute);
	const struct attribute *attribute;

	if (!mad_version_known(req->smp))
		return MAD_BAD_VERSION;
	if (id >= ARRAY_SIZE(attributes))
		return MAD_UNSUPPORTED;
	attribute = &attributes[id];
	if (!attribute->access || (attribute->read_only && req->set) ||
	    (attribute->switch_only && !ib_is_switch(req->node)))
		return MAD_UNSUPPORTED;
	if (!req->set)
		memset(req->smp->data, 0, SMP_DATA_SIZE);
	return attribute->access(req);
}

/*
 * A wrong key starts a lease. If no SMP with the right key comes before the lease ends, the
 * subnet manager is taken to be dead, and the key becomes readable to the next (IBA 14.2.4).
 */
static bool check_mkey(struct request *req)
{
	struct ib_node *node = req->node;
	struct port_info *settings = &node->port.settings;
	u64 now = loop_now(node->sw->fabric->loop);
	unsigned int protection;

	if (node->mkey_lease_end && now >= node->mkey_lease_end) {
		settings->protection_lmc &= PORT_LMC_MASK;
		node->mkey_lease_end = 0;
	}
	if (!settings->mkey || settings->mkey == req->smp->mkey) {
		node->mkey_lease_end = 0;
		return true;
	}

	protection = settings->protection_lmc >> PORT_PROTECTION_SHIFT;
	if (req->smp->method == MAD_GET && protection <= MKEY_HIDDEN) {
		req->hide_mkey = protection == MKEY_HIDDEN;
		return true;
	}
	node->port.counters.mkey_violations++;
	if (settings->mkey_lease && !node->mkey_lease_end)
		node->mkey_lease_end = now + be16toh(settings->mkey_lease) * NSEC_PER_SEC;
	return false;
}

bool ib_sma_claims(const struct mad *smp)
{
	if (smp->method == MAD_TRAP_REPRESS)
		return true;
	return mad_wants_answer(smp) && be16toh(smp->attribute) != SMP_SM_INFO;
}

bool ib_sma_run(struct ib_node *node, u8 local_port, struct mad *smp)
{
	struct request req = {
		.node = node,
		.smp = smp,
		.modifier = be32toh(smp->modifier),
		.local_port = local_port,
		.set = smp->method == MAD_SET,
	};

	if (smp->method == MAD_TRAP_REPRESS && check_mkey(&req))
		ib_trap_repress(node, smp);
	if (!mad_wants_answer(smp) || !check_mkey(&req))
		return false;
	mad_answer(smp, access_attribute(&req));
	return true;
}
