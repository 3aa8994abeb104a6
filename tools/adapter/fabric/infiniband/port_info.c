// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * PortInfo, through which a subnet manager addresses a port and moves it from INIT
 * to ACTIVE. Every link is 4X EDR, with one data lane and an MTU of 4096.
 */
#include <string.h>

#include "fabric/infiniband/subnet.h"

#define WIDTH_1X		1
#define WIDTH_4X		2
#define SPEED_QDR		4
#define SPEEDS_UP_TO_QDR	7
#define EXT_SPEED_EDR		2
#define EXT_SPEEDS_UP_TO_EDR	3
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
	for (unsigned int counter = 0; counter < IB_COUNTERS; counter++)
		ib_counter_clear(port, counter);
}

static __be16 violations(const struct ib_port *port, enum ib_counter counter)
{
	return htobe16(min_t(u64, ib_counter_read(port, counter), UINT16_MAX));
}

static enum physical_state physical_state(const struct ib_port *port)
{
	if (port->disabled)
		return PHYSICAL_DISABLED;
	return port->state == VERBENA_PORT_DOWN ? PHYSICAL_POLLING : PHYSICAL_LINK_UP;
}

void ib_port_info_get(const struct ib_node *node, const struct ib_port *port,
		      struct port_info *info)
{
	*info = port->settings;
	info->width_enabled = WIDTH_1X | WIDTH_4X;
	info->width_supported = WIDTH_1X | WIDTH_4X;
	info->width_active = WIDTH_4X;
	info->speeds_state = nibbles(SPEEDS_UP_TO_QDR, port->state);
	info->physical_default = nibbles(physical_state(port), PHYSICAL_POLLING);
	info->speed_enabled = nibbles(SPEED_QDR, SPEEDS_UP_TO_QDR);
	info->mtu_sm_sl = nibbles(MTU_4096, port->settings.mtu_sm_sl);
	info->vls_init_type = nibbles(ONE_DATA_LANE, 0);
	info->mtu_cap = MTU_4096;
	info->vls_enforcement = nibbles(ONE_DATA_LANE, 0);
	info->ext_speed_supported = nibbles(EXT_SPEED_EDR, EXT_SPEEDS_UP_TO_EDR);
	info->ext_speed_enabled = EXT_SPEEDS_UP_TO_EDR;
	if (port != &node->port)
		return;

	info->capabilities = htobe32(node->capabilities);
	info->mkey_violations = violations(port, IB_CNT_MKEY_VIOLATIONS);
	info->pkey_violations = violations(port, IB_CNT_PKEY_VIOLATIONS);
	info->qkey_violations = violations(port, IB_CNT_QKEY_VIOLATIONS);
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

/* What only a port with a LID has. */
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
		ib_counter_clear(port, IB_CNT_MKEY_VIOLATIONS);
	if (!info->pkey_violations)
		ib_counter_clear(port, IB_CNT_PKEY_VIOLATIONS);
	if (!info->qkey_violations)
		ib_counter_clear(port, IB_CNT_QKEY_VIOLATIONS);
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
