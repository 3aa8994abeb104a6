// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An iWARP port's IP addresses, which the adapter keeps in its GID table. The core
 * manages that table only on RoCE, so here the driver follows the netdev.
 */

#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ipv6.h>

#include "verbena.h"

struct verbena_addresses {
	struct verbena_adapter *adapter;
	struct notifier_block inet;
	struct notifier_block inet6;
	struct notifier_block link;
	/* Only @work uses the members after it, so they need no lock. */
	struct work_struct work;
	u8 mac[ETH_ALEN];
	struct in6_addr table[VERBENA_MAX_GIDS];	/* the adapter's; :: marks a free entry */
	struct in6_addr wanted[VERBENA_MAX_GIDS];
};

static void verbena_collect_addresses(struct net_device *netdev, struct in6_addr *list)
{
	const struct in_ifaddr *ifa;
	struct inet6_ifaddr *ifa6;
	struct inet6_dev *in6_dev;
	struct in_device *in_dev;
	int count = 0;

	memset(list, 0, VERBENA_MAX_GIDS * sizeof(*list));

	rcu_read_lock();
	in_dev = __in_dev_get_rcu(netdev);
	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			if (count < VERBENA_MAX_GIDS)
				ipv6_addr_set_v4mapped(ifa->ifa_local, &list[count++]);

	in6_dev = __in6_dev_get(netdev);
	if (in6_dev)
		list_for_each_entry_rcu(ifa6, &in6_dev->addr_list, if_list)
			if (count < VERBENA_MAX_GIDS && ifa6->state != INET6_IFADDR_STATE_DEAD)
				list[count++] = ifa6->addr;
	rcu_read_unlock();
}

static int verbena_find_address(const struct in6_addr *list, const struct in6_addr *addr)
{
	int i;

	for (i = 0; i < VERBENA_MAX_GIDS; i++)
		if (ipv6_addr_equal(&list[i], addr))
			return i;
	return -ENOENT;
}

static void verbena_claim_address(struct verbena_addresses *addrs, int index,
				  const struct in6_addr *addr)
{
	struct verbena_cmd_gid cmd = { .vlan = cpu_to_le16(VERBENA_NO_VLAN) };
	int err;

	memcpy(cmd.gid, addr, sizeof(cmd.gid));
	memcpy(cmd.mac, addrs->mac, ETH_ALEN);
	err = verbena_cmd_set(addrs->adapter, VERBENA_CMD_SET_GID, index, &cmd, sizeof(cmd));
	if (!err)
		addrs->table[index] = *addr;
	else if (err != -EIO)
		netdev_warn(addrs->adapter->netdev, "cannot use %pI6c for RDMA: %pe\n", addr,
			    ERR_PTR(err));
}

/* An address that stays keeps its index, because connections refer to it. */
static void verbena_addresses_work(struct work_struct *work)
{
	struct verbena_addresses *addrs = container_of(work, typeof(*addrs), work);
	struct net_device *netdev = addrs->adapter->netdev;
	static const struct in6_addr none;
	bool new_mac;
	int i, slot;

	verbena_collect_addresses(netdev, addrs->wanted);
	new_mac = memcmp(addrs->mac, netdev->dev_addr, ETH_ALEN);
	memcpy(addrs->mac, netdev->dev_addr, ETH_ALEN);

	for (i = 0; i < VERBENA_MAX_GIDS; i++) {
		if (ipv6_addr_any(&addrs->table[i]) ||
		    (!new_mac && verbena_find_address(addrs->wanted, &addrs->table[i]) >= 0))
			continue;
		verbena_cmd_set(addrs->adapter, VERBENA_CMD_CLEAR_GID, i, NULL, 0);
		addrs->table[i] = none;
	}

	for (i = 0; i < VERBENA_MAX_GIDS && !ipv6_addr_any(&addrs->wanted[i]); i++) {
		if (verbena_find_address(addrs->table, &addrs->wanted[i]) >= 0)
			continue;
		slot = verbena_find_address(addrs->table, &none);
		if (slot >= 0)
			verbena_claim_address(addrs, slot, &addrs->wanted[i]);
	}
}

static int verbena_addresses_changed(struct verbena_addresses *addrs, struct net_device *netdev)
{
	if (netdev == addrs->adapter->netdev)
		queue_work(addrs->adapter->wq, &addrs->work);
	return NOTIFY_DONE;
}

static int verbena_inet_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	struct in_ifaddr *ifa = ptr;

	return verbena_addresses_changed(container_of(nb, struct verbena_addresses, inet),
					 ifa->ifa_dev->dev);
}

static int verbena_inet6_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	struct inet6_ifaddr *ifa = ptr;

	return verbena_addresses_changed(container_of(nb, struct verbena_addresses, inet6),
					 ifa->idev->dev);
}

static int verbena_link_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	return verbena_addresses_changed(container_of(nb, struct verbena_addresses, link),
					 netdev_notifier_info_to_dev(ptr));
}

struct verbena_addresses *verbena_addresses_start(struct verbena_adapter *adapter)
{
	struct verbena_addresses *addrs;
	int err;

	addrs = kzalloc_obj(*addrs);
	if (!addrs)
		return ERR_PTR(-ENOMEM);

	addrs->adapter = adapter;
	addrs->inet.notifier_call = verbena_inet_event;
	addrs->inet6.notifier_call = verbena_inet6_event;
	addrs->link.notifier_call = verbena_link_event;
	INIT_WORK(&addrs->work, verbena_addresses_work);

	/* The netdev notifier is called at once for existing devices, which fills the table. */
	err = register_inetaddr_notifier(&addrs->inet) ?:
	      register_inet6addr_notifier(&addrs->inet6) ?:
	      register_netdevice_notifier(&addrs->link);
	if (err) {
		verbena_addresses_stop(addrs);
		return ERR_PTR(err);
	}

	flush_work(&addrs->work);
	return addrs;
}

void verbena_addresses_stop(struct verbena_addresses *addrs)
{
	unregister_netdevice_notifier(&addrs->link);
	unregister_inet6addr_notifier(&addrs->inet6);
	unregister_inetaddr_notifier(&addrs->inet);
	cancel_work_sync(&addrs->work);
	kfree(addrs);
}
