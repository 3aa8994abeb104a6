// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * PortInfo, through which a subnet manager addresses a port and moves it from INIT
 * to ACTIVE. Every link has one data lane and an MTU of 4096.
 */
#include <string.h>

#include "fabric/infiniband/subnet.h"

/* PortInfo numbers widths as verbs does, and speeds in two fields of its own. */
#define ALL_WIDTHS		(VERBENA_WIDTH_1X | VERBENA_WIDTH_4X | VERBENA_WIDTH_8X)
#define SPEED_QDR		4
#define SPEEDS_UP_TO_QDR	7
#define EXT_SPEED_FDR		1
#define EXT_SPEED_EDR		2
#define EXT_SPEED_HDR		4
#define EXT_SPEED_NDR		8
#define ALL_EXT_SPEEDS		0x0f
#define MTU_4096		5
#define ONE_DATA_LANE		1
/* 4.096 us << 16, or a quarter of a second. */
#define RESPONSE_TIME		16

static u8 nibbles(unsigned int upper, unsigned int lower)
{
	return upper << 4 | (lower & 0x0f);
}

void ib_port_init(struct ib_port *port, struct ib_adapter *adapter)
{
	*port = (struct ib_port){
		.adapter = adapter,
		.state = VERBENA_PORT_DOWN,
		.settings.gid_prefix = { 0xfe, 0x80 },
	};
	pma_port_init(&port->counters, adapter ? adapter->port : NULL,
		      !adapter || port != &adapter->node.port);
}

static __be16 violations(const struct ib_port *port, enum pma_counter counter)
{
	return htobe16(min_t(u64, pma_read(&port->counters, counter), UINT16_MAX));
}

static enum physical_state physical_state(const struct ib_port *port)
{
	if (port->disabled)
		return PHYSICAL_DISABLED;
	return port->state == VERBENA_PORT_DOWN ? PHYSICAL_POLLING : PHYSICAL_LINK_UP;
}

static unsigned int extended_speed(u8 lane_speed)
{
	switch (lane_speed) {
	case VERBENA_LANE_FDR:
		return EXT_SPEED_FDR;
	case VERBENA_LANE_EDR:
		return EXT_SPEED_EDR;
	case VERBENA_LANE_HDR:
		return EXT_SPEED_HDR;
	case VERBENA_LANE_NDR:
		return EXT_SPEED_NDR;
	default:
		return 0;
	}
}

/* The switch enables every speed and an adapter only up to its own, so the link is at its best. */
static void describe_speed(const struct ib_port *port, struct port_info *info)
{
	const struct link_speed *speed = port->adapter ? port->adapter->port->port.dev.link.speed :
							 NULL;
	unsigned int active = speed ? extended_speed(speed->lane_speed) : EXT_SPEED_EDR;
	bool limited = speed && port == &port->adapter->node.port;

	info->width_active = speed ? speed->width : VERBENA_WIDTH_4X;
	info->width_supported = limited ? (speed->width << 1) - 1 : ALL_WIDTHS;
	info->width_enabled = info->width_supported;
	info->ext_speed_enabled = ALL_EXT_SPEEDS;
	if (limited)
		info->ext_speed_enabled = active ? (active << 1) - 1 : 0;
	info->ext_speed_supported = nibbles(active, info->ext_speed_enabled);
	info->speeds_state = nibbles(SPEEDS_UP_TO_QDR, port->state);
	info->speed_enabled = nibbles(SPEED_QDR, SPEEDS_UP_TO_QDR);
}

void ib_port_info_get(const struct ib_node *node, const struct ib_port *port,
		      struct port_info *info)
{
	*info = port->settings;
	describe_speed(port, info);
	info->physical_default = nibbles(physical_state(port), PHYSICAL_POLLING);
	info->mtu_sm_sl = nibbles(MTU_4096, port->settings.mtu_sm_sl);
	info->vls_init_type = nibbles(ONE_DATA_LANE, 0);
	info->mtu_cap = MTU_4096;
	info->vls_enforcement = nibbles(ONE_DATA_LANE, 0);
	if (port != &node->port)
		return;

	info->capabilities = htobe32(node->capabilities);
	info->capabilities2 = htobe16(PORT_CAP2_HDR | PORT_CAP2_NDR);
	info->mkey_violations = violations(port, PMA_MKEY_VIOLATIONS);
	info->pkey_violations = violations(port, PMA_PKEY_VIOLATIONS);
	info->qkey_violations = violations(port, PMA_QKEY_VIOLATIONS);
	info->guid_cap = 1;
	info->response_time = RESPONSE_TIME;
}

static bool may_enter(const struct ib_port *port, unsigned int state, unsigned int physical)
{
	if (physical > PHYSICAL_DISABLED || (physical && state > VERBENA_PORT_DOWN))
		return false;
	switch (state) {
	case 0:
	case VERBENA_PORT_DOWN:
		return true;
	case VERBENA_PORT_ARMED:
	case VERBENA_PORT_ACTIVE:
		return port->state == state || port->state == state - 1;
	default:
		return false;
	}
}

/* Sets the fields that only a port with a LID has. */
static void set_identity(struct ib_node *node, const struct port_info *info)
{
	struct ib_port *port = &node->port;
	struct port_info *settings = &port->settings;

	settings->mkey = info->mkey;
	settings->mkey_lease = info->mkey_lease;
	memcpy(settings->gid_prefix, info->gid_prefix, sizeof(info->gid_prefix));
	settings->lid = info->lid;
	settings->sm_lid = info->sm_lid;
	settings->protection_lmc = info->protection_lmc;
	settings->mtu_sm_sl = info->mtu_sm_sl;
	settings->subnet_timeout = info->subnet_timeout & PORT_TIMEOUT_MASK;
	if (!info->mkey_violations)
		pma_clear(&port->counters, PMA_MKEY_VIOLATIONS);
	if (!info->pkey_violations)
		pma_clear(&port->counters, PMA_PKEY_VIOLATIONS);
	if (!info->qkey_violations)
		pma_clear(&port->counters, PMA_QKEY_VIOLATIONS);
	ib_trap_resume(node);
}

enum mad_status ib_port_info_set(struct ib_node *node, struct ib_port *port,
				 const struct port_info *info)
{
	unsigned int physical = info->physical_default >> 4;
	unsigned int state = info->speeds_state & 0x0f;
	struct ib_adapter *adapter = port->adapter;
	bool has_lid = port == &node->port;

	/* The switch's management port has no link, and is always active. */
	if (has_lid && !adapter) {
		state = 0;
		physical = PHYSICAL_NO_CHANGE;
	}
	if (!may_enter(port, state, physical))
		return MAD_BAD_VALUE;
	if (has_lid && max(be16toh(info->lid), be16toh(info->sm_lid)) >= FIRST_MULTICAST_LID)
		return MAD_BAD_VALUE;

	if (has_lid)
		set_identity(node, info);
	port->settings.vl_high_limit = info->vl_high_limit;
	port->settings.queue_life = info->queue_life;
	port->settings.error_thresholds = info->error_thresholds;
	if (physical)
		port->disabled = physical == PHYSICAL_DISABLED;
	if (state > VERBENA_PORT_DOWN)
		port->state = state;
	fabric_forget_hops(node->sw->fabric);
	if (!adapter)
		return MAD_OK;

	if (physical || state == VERBENA_PORT_DOWN)
		ib_link_retrain(adapter);
	if (has_lid) {
		ib_link_publish(adapter);
		if (info->subnet_timeout & PORT_REREGISTER)
			device_raise(&adapter->port->port.dev, VERBENA_EV_CLIENT_REREGISTER);
	}
	return MAD_OK;
}
