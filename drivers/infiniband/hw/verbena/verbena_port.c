// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The port's attributes. */

#include <kunit/visibility.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>
#include <rdma/verbena_hw_link.h>

#include "verbena_verbs.h"

#define VERBENA_DEFAULT_GBPS	100

/* Limits each field to its width in PortInfo, since the core uses some as shift counts. */
void verbena_port_sanitize(struct verbena_cmd_port *port)
{
	port->state = clamp_t(u8, port->state, VERBENA_PORT_DOWN, VERBENA_PORT_ACTIVE);
	port->lmc &= GENMASK(2, 0);
	port->sm_sl &= GENMASK(3, 0);
	port->subnet_timeout &= GENMASK(4, 0);
}
EXPORT_SYMBOL_IF_KUNIT(verbena_port_sanitize);

/* A port that cannot be read is down. An Ethernet port's state is that of its netdev. */
void verbena_port_read(struct verbena_adapter *adapter, struct verbena_cmd_port *port)
{
	struct net_device *netdev = adapter->netdev;
	struct verbena_cmd_port answer;
	int err;

	err = verbena_cmd_query(adapter, VERBENA_CMD_QUERY_PORT, 0, &answer, sizeof(answer));
	if (!err && !netdev) {
		*port = answer;
		verbena_port_sanitize(port);
	} else {
		*port = (struct verbena_cmd_port) {
			.state = VERBENA_PORT_DOWN,
			.pkeys[0] = cpu_to_le16(IB_DEFAULT_PKEY_FULL),
		};
	}
	if (netdev && netif_running(netdev) && netif_carrier_ok(netdev) &&
	    !verbena_has_died(adapter) && !READ_ONCE(adapter->taken_down))
		port->state = VERBENA_PORT_ACTIVE;

	if (!err && adapter->features & VERBENA_FEATURE_PORT_SPEED) {
		port->gbps = answer.gbps;
		port->width = answer.width;
		port->lane_speed = answer.lane_speed;
	} else {
		port->gbps = cpu_to_le16(VERBENA_DEFAULT_GBPS);
		port->width = IB_WIDTH_4X;
		port->lane_speed = IB_SPEED_EDR;
	}
}

static int verbena_num_gids(const struct verbena_adapter *adapter)
{
	return adapter->caps.transport == VERBENA_TRANSPORT_ROCE ? VERBENA_MAX_GIDS : 1;
}

static int verbena_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	struct verbena_cmd_port port;

	verbena_port_read(adapter, &port);
	attr->state = port.state;
	attr->port_cap_flags = READ_ONCE(to_vdev(ibdev)->port_cap_flags);
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->max_msg_sz = VERBENA_MAX_MESSAGE;
	attr->gid_tbl_len = verbena_num_gids(adapter);
	attr->pkey_tbl_len = verbena_num_pkeys(adapter);
	attr->max_vl_num = 1;
	attr->active_width = port.width;
	attr->active_speed = port.lane_speed;
	attr->lid = le16_to_cpu(port.lid);
	attr->sm_lid = le16_to_cpu(port.sm_lid);
	attr->lmc = port.lmc;
	attr->sm_sl = port.sm_sl;
	attr->subnet_timeout = port.subnet_timeout;

	if (port.state != VERBENA_PORT_DOWN)
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	else if (adapter->netdev && !netif_running(adapter->netdev))
		attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	else
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;

	if (adapter->netdev) {
		attr->phys_mtu = READ_ONCE(adapter->netdev->mtu);
		attr->active_mtu = max(iboe_get_mtu(attr->phys_mtu), IB_MTU_256);
		attr->ip_gids = !verbena_is_iwarp(adapter);
	}
	return 0;
}

#ifdef HAVE_PORT_SPEED
static int verbena_query_port_speed(struct ib_device *ibdev, u32 port_num, u64 *speed)
{
	struct verbena_cmd_port port;

	verbena_port_read(to_adapter(ibdev), &port);
	/* The unit is 100 Mb/s. */
	*speed = le16_to_cpu(port.gbps) * 10;
	return 0;
}
#endif /* HAVE_PORT_SPEED */

static int verbena_get_port_immutable(struct ib_device *ibdev, u32 port_num,
				      struct ib_port_immutable *immutable)
{
	static const u32 protocols[] = {
		[VERBENA_TRANSPORT_ROCE] = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP |
					   RDMA_CORE_PORT_RAW_PACKET,
		[VERBENA_TRANSPORT_IWARP] = RDMA_CORE_PORT_IWARP,
		[VERBENA_TRANSPORT_IB] = RDMA_CORE_PORT_IBA_IB,
	};
	struct verbena_adapter *adapter = to_adapter(ibdev);

	immutable->core_cap_flags = protocols[adapter->caps.transport];
	if (verbena_is_soft(adapter))
		immutable->core_cap_flags &= ~RDMA_CORE_PORT_RAW_PACKET;
	immutable->gid_tbl_len = verbena_num_gids(adapter);
	immutable->pkey_tbl_len = verbena_num_pkeys(adapter);
	immutable->max_mad_size = verbena_is_iwarp(adapter) ? 0 : IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer verbena_get_link_layer(struct ib_device *ibdev, u32 port_num)
{
	return verbena_is_ib(to_adapter(ibdev)) ? IB_LINK_LAYER_INFINIBAND : IB_LINK_LAYER_ETHERNET;
}

/* Only for iWARP and InfiniBand: the core keeps a RoCE port's table itself. */
static int verbena_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	struct verbena_cmd_port port;

	if (index)
		return -EINVAL;

	memset(gid, 0, sizeof(*gid));
	if (adapter->netdev) {
		memcpy(gid->raw, adapter->netdev->dev_addr, ETH_ALEN);
		return 0;
	}

	verbena_port_read(adapter, &port);
	memcpy(&gid->global.subnet_prefix, port.gid_prefix, sizeof(port.gid_prefix));
	gid->global.interface_id = ibdev->node_guid;
	return 0;
}

static int verbena_query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	struct verbena_cmd_port port;

	if (index >= verbena_num_pkeys(adapter))
		return -EINVAL;

	verbena_port_read(adapter, &port);
	*pkey = le16_to_cpu(port.pkeys[index]);
	return 0;
}

const struct ib_device_ops verbena_port_ops = {
	.get_link_layer		= verbena_get_link_layer,
	.get_port_immutable	= verbena_get_port_immutable,
	.query_gid		= verbena_query_gid,
	.query_pkey		= verbena_query_pkey,
	.query_port		= verbena_query_port,
#ifdef HAVE_PORT_SPEED
	.query_port_speed	= verbena_query_port_speed,
#endif /* HAVE_PORT_SPEED */
};
