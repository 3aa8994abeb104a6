// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polls an interface as netconsole does, with a budget of 0. The module loads only if that
 * frees a frame that was sent.
 */

#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>

#define POLL_MS		10
#define POLLS		2000

static char *interface = "";
module_param(interface, charp, 0);

static int send_and_poll(struct net_device *netdev, struct napi_struct *napi)
{
	struct sk_buff *skb = alloc_skb(ETH_FRAME_LEN, GFP_KERNEL);
	struct ethhdr *header;
	int polls, err;

	if (!skb)
		return -ENOMEM;

	header = skb_put_zero(skb, ETH_FRAME_LEN);
	eth_broadcast_addr(header->h_dest);
	ether_addr_copy(header->h_source, netdev->dev_addr);
	header->h_proto = htons(ETH_P_802_EX1);
	skb->dev = netdev;

	/* The second reference shows when the driver has let go of its own. */
	err = dev_direct_xmit(skb_get(skb), 0) ? -EIO : 0;
	for (polls = 0; !err && skb_shared(skb); polls++) {
		msleep(POLL_MS);
		local_bh_disable();
		if (napi->poll(napi, 0))
			err = -EPROTO;
		local_bh_enable();
		if (polls == POLLS)
			err = -ETIMEDOUT;
	}
	consume_skb(skb);
	return err;
}

static int __init netpoll_test_init(void)
{
	struct net_device *netdev;
	struct napi_struct *napi;
	int err = -ENODEV;

	rtnl_lock();
	netdev = __dev_get_by_name(&init_net, interface);
	if (netdev && !list_empty(&netdev->napi_list)) {
		napi = list_first_entry(&netdev->napi_list, struct napi_struct, dev_list);
		/* Or the interrupt would do the work. */
		napi_disable(napi);
		err = send_and_poll(netdev, napi);
		napi_enable(napi);
		local_bh_disable();
		napi_schedule(napi);
		local_bh_enable();
	}
	rtnl_unlock();
	return err;
}

static void __exit netpoll_test_exit(void)
{
}

module_init(netpoll_test_init);
module_exit(netpoll_test_exit);
MODULE_DESCRIPTION("Test of transmit clean-up at a NAPI budget of 0");
MODULE_LICENSE("Dual BSD/GPL");
