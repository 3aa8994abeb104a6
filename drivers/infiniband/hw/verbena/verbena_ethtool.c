// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ethtool. The statistics are the port's counters. */

#include <linux/ethtool.h>
#include <rdma/verbena_counters.h>

#include "verbena_netdev.h"

static struct verbena_adapter *verbena_netdev_adapter(struct net_device *netdev)
{
	return ((struct verbena_net *)netdev_priv(netdev))->adapter;
}

static void verbena_get_drvinfo(struct net_device *netdev, struct ethtool_drvinfo *info)
{
	struct verbena_adapter *adapter = verbena_netdev_adapter(netdev);

	strscpy(info->driver, KBUILD_MODNAME);
	strscpy(info->bus_info, dev_name(adapter->bus_dev));
	verbena_format_firmware(adapter, info->fw_version, sizeof(info->fw_version));
}

static int verbena_get_link_ksettings(struct net_device *netdev,
				      struct ethtool_link_ksettings *settings)
{
	struct verbena_cmd_port port;

	verbena_port_read(verbena_netdev_adapter(netdev), &port);
	settings->base.speed = le16_to_cpu(port.gbps) * SPEED_1000;
	settings->base.duplex = DUPLEX_FULL;
	settings->base.port = PORT_OTHER;
	return 0;
}

static void verbena_get_ringparam(struct net_device *netdev, struct ethtool_ringparam *ring,
				  struct kernel_ethtool_ringparam *kernel_ring,
				  struct netlink_ext_ack *extack)
{
	ring->rx_max_pending = VERBENA_RX_ENTRIES;
	ring->rx_pending = VERBENA_RX_ENTRIES;
	ring->tx_max_pending = VERBENA_TX_ENTRIES;
	ring->tx_pending = VERBENA_TX_ENTRIES;
}

/* The settings are only kept. The adapter makes senders wait without pause frames. */
static void verbena_get_pauseparam(struct net_device *netdev, struct ethtool_pauseparam *pause)
{
	struct verbena_net *net = netdev_priv(netdev);

	pause->rx_pause = net->rx_pause;
	pause->tx_pause = net->tx_pause;
}

static int verbena_set_pauseparam(struct net_device *netdev, struct ethtool_pauseparam *pause)
{
	struct verbena_net *net = netdev_priv(netdev);

	if (pause->autoneg)
		return -EINVAL;

	net->rx_pause = pause->rx_pause;
	net->tx_pause = pause->tx_pause;
	return 0;
}

static int verbena_get_sset_count(struct net_device *netdev, int set)
{
	return set == ETH_SS_STATS ? VERBENA_COUNTERS : -EOPNOTSUPP;
}

static void verbena_get_strings(struct net_device *netdev, u32 set, u8 *data)
{
	unsigned int i;

	for (i = 0; set == ETH_SS_STATS && i < VERBENA_COUNTERS; i++)
		ethtool_puts(&data, verbena_counter_name(i));
}

static void verbena_get_ethtool_stats(struct net_device *netdev, struct ethtool_stats *stats,
				      u64 *data)
{
	verbena_read_counters(verbena_netdev_adapter(netdev), data);
}

const struct ethtool_ops verbena_ethtool_ops = {
	.get_drvinfo		= verbena_get_drvinfo,
	.get_link		= ethtool_op_get_link,
	.get_link_ksettings	= verbena_get_link_ksettings,
	.get_ringparam		= verbena_get_ringparam,
	.get_pauseparam		= verbena_get_pauseparam,
	.set_pauseparam		= verbena_set_pauseparam,
	.get_sset_count		= verbena_get_sset_count,
	.get_strings		= verbena_get_strings,
	.get_ethtool_stats	= verbena_get_ethtool_stats,
	.get_ts_info		= ethtool_op_get_ts_info,
};
