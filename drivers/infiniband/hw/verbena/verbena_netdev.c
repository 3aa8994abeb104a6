// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The Ethernet interface. It outlives resets of the adapter, and so do its addresses. */

#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>
#include <net/gso.h>

#include "verbena_netdev.h"

/* Changes a setting. A dead adapter is no error, since verbena_netdev_attach() sends them all. */
int verbena_net_set(struct verbena_net *net, u16 op, const void *in, size_t len)
{
	int err;

	ASSERT_RTNL();

	if (!net->attached)
		return 0;

	err = verbena_cmd_set(net->adapter, op, 0, in, len);
	return err == -EIO ? 0 : err;
}

/* Sends the interface's settings, with @mac and @mtu in place of its current ones. */
static int verbena_configure(struct net_device *netdev, const u8 *mac, unsigned int mtu)
{
	struct verbena_net *net = netdev_priv(netdev);
	struct verbena_cmd_ethernet cmd = { .mtu = cpu_to_le16(mtu), .num_macs = 1 };
	struct netdev_hw_addr *addr;
	int err;

	memcpy(cmd.macs[0], mac, ETH_ALEN);
	if (net->queues)
		cmd.flags |= VERBENA_ETH_UP;

	netif_addr_lock_bh(netdev);
	if (netdev->flags & IFF_PROMISC)
		cmd.flags |= VERBENA_ETH_PROMISCUOUS;
	netdev_for_each_uc_addr(addr, netdev) {
		if (cmd.num_macs == VERBENA_MAX_MACS) {
			cmd.flags |= VERBENA_ETH_PROMISCUOUS;
			break;
		}
		if (!ether_addr_equal(addr->addr, mac))
			ether_addr_copy(cmd.macs[cmd.num_macs++], addr->addr);
	}
	netif_addr_unlock_bh(netdev);

	err = verbena_net_set(net, VERBENA_CMD_SET_ETHERNET, &cmd, sizeof(cmd));
	/* Version 0.1.0 of the adapter leaves out another port's address, and applies the rest. */
	if (err != -EADDRINUSE)
		return err;

	netdev_warn(netdev, "a MAC address of this interface belongs to another port\n");
	return 0;
}

static int verbena_apply(struct net_device *netdev)
{
	return verbena_configure(netdev, netdev->dev_addr, netdev->mtu);
}

static void verbena_read_carrier(struct verbena_adapter *adapter, struct net_device *netdev)
{
	struct verbena_cmd_port port;

	lockdep_assert_held(&adapter->event_lock);

	if (netif_running(netdev) &&
	    !verbena_cmd_query(adapter, VERBENA_CMD_QUERY_PORT, 0, &port, sizeof(port)) &&
	    port.state == VERBENA_PORT_ACTIVE)
		netif_carrier_on(netdev);
	else
		netif_carrier_off(netdev);
}

void verbena_netdev_update_carrier(struct verbena_adapter *adapter)
{
	if (verbena_is_soft(adapter))
		verbena_soft_configure(adapter);
	else
		verbena_read_carrier(adapter, adapter->netdev);
}

static void verbena_link_changed(struct verbena_net *net)
{
	mutex_lock(&net->adapter->event_lock);
	verbena_read_carrier(net->adapter, net->netdev);
	mutex_unlock(&net->adapter->event_lock);
	verbena_port_event(net->adapter, VERBENA_EV_PORT);
}

static int verbena_start_queues(struct verbena_net *net)
{
	int err;

	err = verbena_queues_open(net);
	if (err)
		return err;

	err = verbena_apply(net->netdev);
	if (err) {
		verbena_queues_close(net);
		return err;
	}

	netif_wake_queue(net->netdev);
	verbena_link_changed(net);
	return 0;
}

/* During a recovery the interface comes up with no carrier, and gets its queues afterwards. */
static int verbena_open(struct net_device *netdev)
{
	struct verbena_net *net = netdev_priv(netdev);
	int err;

	netif_stop_queue(netdev);
	if (!net->attached)
		return 0;

	err = verbena_start_queues(net);
	return err == -EIO ? 0 : err;
}

static int verbena_close(struct net_device *netdev)
{
	struct verbena_net *net = netdev_priv(netdev);

	verbena_queues_close(net);
	/* Closing cannot fail, and RDMA must not go on through a port that is down. */
	if (verbena_apply(netdev))
		verbena_fail(net->adapter, "adapter refused to take the link down");
	verbena_link_changed(net);
	return 0;
}

static int verbena_change_mtu(struct net_device *netdev, int mtu)
{
	int err = verbena_configure(netdev, netdev->dev_addr, mtu);

	if (!err)
		WRITE_ONCE(netdev->mtu, mtu);
	return err;
}

static int verbena_set_mac(struct net_device *netdev, void *p)
{
	struct sockaddr *addr = p;
	int err;

	err = eth_prepare_mac_addr_change(netdev, addr);
	if (err)
		return err;

	err = verbena_configure(netdev, addr->sa_data, netdev->mtu);
	if (err)
		return err;

	eth_commit_mac_addr_change(netdev, addr);
	return 0;
}

static void verbena_set_rx_mode(struct net_device *netdev)
{
	struct verbena_net *net = netdev_priv(netdev);

	queue_work(net->adapter->wq, &net->filter_work);
}

static void verbena_filter_work(struct work_struct *work)
{
	struct verbena_net *net = container_of(work, struct verbena_net, filter_work);

	rtnl_lock();
	if (net->queues)
		verbena_apply(net->netdev);
	rtnl_unlock();
}

static void verbena_restart_work(struct work_struct *work)
{
	struct verbena_net *net = container_of(work, struct verbena_net, restart_work);

	rtnl_lock();
	if (net->queues) {
		DEV_STATS_INC(net->netdev, tx_errors);
		verbena_queues_close(net);
		if (verbena_start_queues(net))
			verbena_fail(net->adapter, "cannot restart the Ethernet queues");
	}
	rtnl_unlock();
}

static netdev_features_t verbena_fix_features(struct net_device *netdev, netdev_features_t features)
{
	struct verbena_net *net = netdev_priv(netdev);

	if (net->adapter->features & VERBENA_FEATURE_TSO)
		return features;
	return features & ~NETIF_F_ALL_TSO;
}

/* A TSO frame that the adapter cannot segment would fail the QP, so the stack segments it. */
static netdev_features_t verbena_features_check(struct sk_buff *skb, struct net_device *netdev,
						netdev_features_t features)
{
	if (skb_is_gso(skb) && (skb->ip_summed != CHECKSUM_PARTIAL ||
				skb_shinfo(skb)->gso_type & SKB_GSO_DODGY ||
				!skb_gso_validate_mac_len(skb, netdev->mtu + VLAN_ETH_HLEN)))
		features &= ~NETIF_F_GSO_MASK;
	return vlan_features_check(skb, features);
}

static const struct net_device_ops verbena_netdev_ops = {
	.ndo_open		= verbena_open,
	.ndo_stop		= verbena_close,
	.ndo_start_xmit		= verbena_xmit,
	.ndo_set_rx_mode	= verbena_set_rx_mode,
	.ndo_set_mac_address	= verbena_set_mac,
	.ndo_validate_addr	= eth_validate_addr,
	.ndo_change_mtu		= verbena_change_mtu,
	.ndo_fix_features	= verbena_fix_features,
	.ndo_features_check	= verbena_features_check,
};

static int verbena_netdev_create(struct verbena_adapter *adapter)
{
	struct net_device *netdev;
	struct verbena_net *net;
	int err;

	netdev = alloc_etherdev(sizeof(*net));
	if (!netdev)
		return -ENOMEM;

	net = netdev_priv(netdev);
	net->adapter = adapter;
	net->netdev = netdev;
	net->rx_pause = true;
	net->tx_pause = true;
	verbena_dcb_init(net);
	INIT_WORK(&net->filter_work, verbena_filter_work);
	INIT_WORK(&net->restart_work, verbena_restart_work);

	SET_NETDEV_DEV(netdev, adapter->bus_dev);
	eth_hw_addr_set(netdev, adapter->caps.mac);
	netdev->netdev_ops = &verbena_netdev_ops;
	netdev->ethtool_ops = &verbena_ethtool_ops;
	netdev->hw_features = NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_RXCSUM | NETIF_F_TSO |
			      NETIF_F_TSO6;
	netdev->features = netdev->hw_features | NETIF_F_HIGHDMA;
	netdev->vlan_features = netdev->features;
	netdev->priv_flags |= IFF_UNICAST_FLT | IFF_LIVE_ADDR_CHANGE;
	netif_set_tso_max_segs(netdev, VERBENA_MAX_TSO_FRAMES);
	netdev->max_mtu = VERBENA_MAX_ETH_MTU;
	netdev->pcpu_stat_type = NETDEV_PCPU_STAT_TSTATS;
	netif_carrier_off(netdev);

	err = register_netdev(netdev);
	if (err) {
		free_netdev(netdev);
		return err;
	}

	mutex_lock(&adapter->event_lock);
	adapter->netdev = netdev;
	mutex_unlock(&adapter->event_lock);
	return 0;
}

/* Connects the interface, new or old, to an adapter that has just been reset. */
int verbena_netdev_attach(struct verbena_adapter *adapter)
{
	struct net_device *netdev;
	struct verbena_net *net;
	int err;

	if (verbena_is_ib(adapter))
		return 0;
	if (verbena_is_soft(adapter))
		return verbena_soft_configure(adapter);

	err = adapter->netdev ? 0 : verbena_netdev_create(adapter);
	if (err)
		return err;

	netdev = adapter->netdev;
	net = netdev_priv(netdev);

	rtnl_lock();
	net->attached = true;
	err = verbena_dcb_apply(net);
	if (!err)
		err = netif_running(netdev) ? verbena_start_queues(net) : verbena_apply(netdev);
	rtnl_unlock();

	if (err)
		verbena_netdev_detach(adapter);
	return err;
}

/* Not netif_device_detach(), with which the stack would refuse to configure the interface. */
void verbena_netdev_detach(struct verbena_adapter *adapter)
{
	struct verbena_net *net;

	if (!adapter->netdev || verbena_is_soft(adapter))
		return;

	net = netdev_priv(adapter->netdev);
	rtnl_lock();
	net->attached = false;
	verbena_queues_close(net);
	rtnl_unlock();
}

void verbena_netdev_destroy(struct verbena_adapter *adapter)
{
	struct net_device *netdev = adapter->netdev;
	struct verbena_net *net;

	if (!netdev || verbena_is_soft(adapter))
		return;

	net = netdev_priv(netdev);
	unregister_netdev(netdev);
	cancel_work_sync(&net->filter_work);
	cancel_work_sync(&net->restart_work);
	flush_work(&adapter->event_work);
	adapter->netdev = NULL;
	free_netdev(netdev);
}
