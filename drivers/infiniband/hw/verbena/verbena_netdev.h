/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The Ethernet interface. Its queues are those of a raw QP. */
#ifndef VERBENA_NETDEV_H
#define VERBENA_NETDEV_H

#include <net/dcbnl.h>
#include <rdma/verbena_hw_link.h>

#include "verbena_verbs.h"

#define VERBENA_TX_ENTRIES	256
#define VERBENA_RX_ENTRIES	512
#define VERBENA_TX_SGES		MIN(MAX_SKB_FRAGS + 1, VERBENA_MAX_SGE)
/* Every receive fits the largest frame, so the MTU can change under traffic. */
#define VERBENA_RX_PAGES	DIV_ROUND_UP(VERBENA_MAX_ETH_MTU + VLAN_ETH_HLEN + VLAN_HLEN, \
					     PAGE_SIZE)

struct verbena_tx_slot {
	struct sk_buff *skb;		/* NULL if free, or if the frame went inline */
	unsigned int num_sge;
	struct ib_sge sges[VERBENA_TX_SGES];
};

struct verbena_rx_slot {
	struct page *pages[VERBENA_RX_PAGES];
};

/* Sends have a CQ of their own, because netpoll takes their completions but no received frame. */
struct verbena_net_cq {
	struct verbena_cq_base base;
	struct verbena_cq_source source;
	struct verbena_queues *queues;
};

/* Exists while the interface is up and the adapter started. */
struct verbena_queues {
	struct net_device *netdev;
	struct verbena_adapter *adapter;
	struct napi_struct napi;
	struct page_pool *pool;
	u32 qpn;

	/* NAPI alone polls and posts receives. The transmit queue's lock covers @sq. */
	struct verbena_net_cq send_cq;
	struct verbena_net_cq recv_cq;
	struct verbena_ring_mem sq_mem;
	struct verbena_ring_mem rq_mem;
	struct verbena_sq sq;
	struct verbena_wq rq;

	struct verbena_tx_slot tx[VERBENA_TX_ENTRIES];
	struct verbena_rx_slot rx[VERBENA_RX_ENTRIES];
};

struct verbena_dcb {
	struct ieee_ets ets;
	struct ieee_pfc pfc;
	struct ieee_maxrate maxrate;
	struct dcbnl_buffer buffer;
};

struct verbena_net {
	struct verbena_adapter *adapter;
	struct net_device *netdev;
	struct work_struct filter_work;
	struct work_struct restart_work;

	/* The rest changes under the RTNL. */
	bool attached;			/* to a started adapter; false during a recovery */
	struct verbena_queues *queues;
	bool rx_pause;
	bool tx_pause;
	struct verbena_dcb dcb;
};

extern const struct ethtool_ops verbena_ethtool_ops;

void verbena_netdev_update_carrier(struct verbena_adapter *adapter);
int verbena_net_set(struct verbena_net *net, u16 op, const void *in, size_t len);

#ifdef CONFIG_DCB
void verbena_dcb_init(struct verbena_net *net);
int verbena_dcb_apply(struct verbena_net *net);
#else
static inline void verbena_dcb_init(struct verbena_net *net)
{
}

static inline int verbena_dcb_apply(struct verbena_net *net)
{
	return 0;
}
#endif

int verbena_queues_open(struct verbena_net *net);
void verbena_queues_close(struct verbena_net *net);
netdev_tx_t verbena_xmit(struct sk_buff *skb, struct net_device *netdev);

#endif /* VERBENA_NETDEV_H */
