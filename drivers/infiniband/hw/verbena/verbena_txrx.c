// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The Ethernet interface's queues: sending and receiving frames. */

#include <linux/etherdevice.h>
#include <linux/tcp.h>
#include <net/netdev_queues.h>
#include <net/page_pool/helpers.h>

#include "verbena_netdev.h"

/* An inline frame needs no completion, except now and then to free the entries. */
#define VERBENA_TX_SIGNAL_EVERY	32
#define VERBENA_TX_WAKE		(VERBENA_TX_ENTRIES / 4)

static void verbena_ring_doorbell(struct verbena_queues *q)
{
	q->adapter->bus->ring_doorbell(q->adapter, q->qpn);
}

static unsigned int verbena_tx_room(const struct verbena_queues *q)
{
	return VERBENA_TX_ENTRIES - (READ_ONCE(q->sq.next) - READ_ONCE(q->sq.wq.tail));
}

static void verbena_tx_unmap(struct verbena_queues *q, struct verbena_tx_slot *slot)
{
	struct device *dev = q->adapter->bus_dev;
	struct ib_sge *sge;

	for (sge = slot->sges; sge < slot->sges + slot->num_sge; sge++)
		if (sge == slot->sges)
			dma_unmap_single(dev, sge->addr, sge->length, DMA_TO_DEVICE);
		else
			dma_unmap_page(dev, sge->addr, sge->length, DMA_TO_DEVICE);
}

static int verbena_tx_map(struct verbena_queues *q, struct verbena_tx_slot *slot,
			  struct sk_buff *skb)
{
	struct device *dev = q->adapter->bus_dev;
	const skb_frag_t *frag;
	struct ib_sge *sge;

	if (skb_shinfo(skb)->nr_frags >= VERBENA_TX_SGES && skb_linearize(skb))
		return -ENOMEM;

	for (slot->num_sge = 0; slot->num_sge <= skb_shinfo(skb)->nr_frags; slot->num_sge++) {
		sge = &slot->sges[slot->num_sge];
		sge->lkey = VERBENA_RESERVED_LKEY;
		if (slot->num_sge) {
			frag = &skb_shinfo(skb)->frags[slot->num_sge - 1];
			sge->length = skb_frag_size(frag);
			sge->addr = skb_frag_dma_map(dev, frag, 0, sge->length, DMA_TO_DEVICE);
		} else {
			sge->length = skb_headlen(skb);
			sge->addr = dma_map_single(dev, skb->data, sge->length, DMA_TO_DEVICE);
		}

		if (dma_mapping_error(dev, sge->addr)) {
			verbena_tx_unmap(q, slot);
			return -ENOMEM;
		}
	}
	return 0;
}

static int verbena_tx_post(struct verbena_queues *q, struct sk_buff *skb)
{
	unsigned int index = q->sq.next % VERBENA_TX_ENTRIES;
	bool small = !skb_is_nonlinear(skb) && skb->len <= q->sq.max_inline;
	bool quiet = small && index % VERBENA_TX_SIGNAL_EVERY;
	struct verbena_tx_slot *slot = &q->tx[index];
	struct verbena_wr wr;
	int err;

	err = verbena_sq_reserve(&q->sq, &wr, VERBENA_OP_SEND, quiet ? 0 : VERBENA_SEND_SIGNALED,
				 index);
	if (err)
		return err;

	if (small)
		err = verbena_wr_set_inline(&q->sq, &wr, 0, skb->data, skb->len);
	else
		err = verbena_tx_map(q, slot, skb) ?:
		      verbena_wr_set_sges(&q->sq, &wr, slot->sges, slot->num_sge);
	if (err) {
		verbena_sq_cancel(&q->sq);
		return err;
	}

	if (skb->ip_summed == CHECKSUM_PARTIAL) {
		wr.wqe->flags |= VERBENA_SEND_CSUM;
		wr.wqe->csum.start = cpu_to_le16(skb_checksum_start_offset(skb));
		wr.wqe->csum.offset = cpu_to_le16(skb->csum_offset);
	}

	if (skb_is_gso(skb)) {
		wr.wqe->flags |= VERBENA_SEND_TSO;
		wr.wqe->tso.ip_start = cpu_to_le16(skb_network_offset(skb));
		wr.wqe->tso.headers = cpu_to_le16(skb_tcp_all_headers(skb));
		wr.wqe->tso.mss = cpu_to_le16(skb_shinfo(skb)->gso_size);
	}

	skb_tx_timestamp(skb);
	dev_sw_netstats_tx_add(q->netdev, skb_is_gso(skb) ? skb_shinfo(skb)->gso_segs : 1,
			       skb->len);
	if (small)
		dev_consume_skb_any(skb);
	else
		slot->skb = skb;
	return 0;
}

netdev_tx_t verbena_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct verbena_queues *q = ((struct verbena_net *)netdev_priv(netdev))->queues;
	struct netdev_queue *txq = netdev_get_tx_queue(netdev, 0);

	if (verbena_tx_post(q, skb)) {
		dev_core_stats_tx_dropped_inc(netdev);
		dev_kfree_skb_any(skb);
	}

	/*
	 * Polling frees an entry before its slot has been emptied, so one entry stays
	 * unused. Even amid a batch, a full queue must be published or it never drains.
	 */
	if ((netif_txq_maybe_stop(txq, verbena_tx_room(q), 2, VERBENA_TX_WAKE) <= 0 ||
	     !netdev_xmit_more()) && verbena_sq_commit(&q->sq))
		verbena_ring_doorbell(q);
	return NETDEV_TX_OK;
}

static void verbena_tx_release(struct verbena_queues *q, struct verbena_tx_slot *slot, int budget)
{
	if (!slot->skb)
		return;

	verbena_tx_unmap(q, slot);
	napi_consume_skb(slot->skb, budget);
	slot->skb = NULL;
}

static void verbena_tx_wake(struct verbena_queues *q)
{
	/* Pairs with netif_txq_maybe_stop(): it sees the room, or this sees it stopped. */
	smp_mb();
	if (netif_queue_stopped(q->netdev) && verbena_tx_room(q) >= VERBENA_TX_WAKE)
		netif_wake_queue(q->netdev);
}

static void verbena_rx_post(struct verbena_queues *q, unsigned int index)
{
	struct ib_sge sges[VERBENA_RX_PAGES];
	int i;

	for (i = 0; i < VERBENA_RX_PAGES; i++)
		sges[i] = (struct ib_sge) {
			.addr = page_pool_get_dma_addr(q->rx[index].pages[i]),
			.length = PAGE_SIZE,
			.lkey = VERBENA_RESERVED_LKEY,
		};

	/* This cannot fail, since the ring has an entry for each slot. */
	verbena_rq_post(&q->rq, index, sges, VERBENA_RX_PAGES);
}

/* The frame's pages go up the stack only if new ones can take their place. */
static bool verbena_rx_deliver(struct verbena_queues *q, struct verbena_rx_slot *slot,
			       const struct verbena_cqe *cqe)
{
	unsigned int length = le32_to_cpu(cqe->byte_len), part, i;
	struct sk_buff *skb;
	struct page *fresh;

	if (length < ETH_HLEN)
		return false;

	skb = napi_get_frags(&q->napi);
	if (!skb)
		return false;
	skb_mark_for_recycle(skb);

	for (i = 0; skb->len < length; i++) {
		fresh = page_pool_dev_alloc_pages(q->pool);
		if (!fresh) {
			napi_free_frags(&q->napi);
			return false;
		}

		part = min_t(unsigned int, length - skb->len, PAGE_SIZE);
		page_pool_dma_sync_for_cpu(q->pool, slot->pages[i], 0, part);
		skb_add_rx_frag(skb, i, slot->pages[i], 0, part, PAGE_SIZE);
		slot->pages[i] = fresh;
	}

	if (cqe->flags & VERBENA_CQE_CSUM_OK && q->netdev->features & NETIF_F_RXCSUM)
		skb->ip_summed = CHECKSUM_UNNECESSARY;
	dev_sw_netstats_rx_add(q->netdev, length);
	napi_gro_frags(&q->napi);
	return true;
}

/* Any failed request stops the QP, so make a new one; unless recovery is about to. */
static void verbena_queues_failed(struct verbena_queues *q)
{
	struct verbena_net *net = netdev_priv(q->netdev);

	if (!verbena_has_died(q->adapter))
		queue_work(q->adapter->wq, &net->restart_work);
}

/* Returns whether completions may be left. */
static bool verbena_tx_poll(struct verbena_queues *q, int budget)
{
	struct verbena_completion done;
	unsigned int sent = 0;

	while (sent < VERBENA_TX_ENTRIES && verbena_cq_poll(&q->send_cq.base.ring, &done)) {
		if (unlikely(done.cqe.status))
			verbena_queues_failed(q);
		verbena_tx_release(q, &q->tx[done.wr_id], budget);
		sent++;
	}

	if (sent)
		verbena_tx_wake(q);
	return sent == VERBENA_TX_ENTRIES;
}

static int verbena_rx_poll(struct verbena_queues *q, int budget)
{
	struct verbena_completion done;
	int received;

	for (received = 0; received < budget && verbena_cq_poll(&q->recv_cq.base.ring, &done);
	     received++) {
		if (unlikely(done.cqe.status)) {
			verbena_queues_failed(q);
			continue;
		}
		if (!verbena_rx_deliver(q, &q->rx[done.wr_id], &done.cqe))
			dev_core_stats_rx_dropped_inc(q->netdev);
		verbena_rx_post(q, done.wr_id);
	}

	if (received && verbena_rq_commit(&q->rq))
		verbena_ring_doorbell(q);
	return received;
}

static int verbena_napi_poll(struct napi_struct *napi, int budget)
{
	struct verbena_queues *q = container_of(napi, struct verbena_queues, napi);
	bool more_sends = verbena_tx_poll(q, budget);
	int received = verbena_rx_poll(q, budget);

	/* This covers netpoll's budget of 0, which must not complete the poll. */
	if (more_sends || received == budget)
		return budget;

	/* Arm before completing, because owning the NAPI instance is what protects the CQs. */
	if (verbena_cq_arm(&q->send_cq.base.ring, false) ||
	    verbena_cq_arm(&q->recv_cq.base.ring, false))
		return budget;

	napi_complete_done(napi, received);
	return received;
}

static void verbena_net_cq_event(struct verbena_obj *obj, u32 event)
{
	struct verbena_queues *q = container_of(obj, struct verbena_net_cq, base.obj)->queues;

	if (event == VERBENA_EV_CQ_ERR)
		verbena_queues_failed(q);
	else
		napi_schedule(&q->napi);
}

static int verbena_net_cq_create(struct verbena_queues *q, struct verbena_net_cq *cq, u32 entries)
{
	int err;

	cq->queues = q;
	cq->base.obj.event = verbena_net_cq_event;
	err = verbena_cq_base_alloc(q->adapter, &cq->base, entries);
	if (err)
		return err;

	return verbena_cq_base_create(q->adapter, &cq->base, 0, 0);
}

static int verbena_rx_fill(struct verbena_queues *q)
{
	struct page_pool_params params = {
		.flags = PP_FLAG_DMA_MAP | PP_FLAG_DMA_SYNC_DEV,
		.pool_size = VERBENA_RX_ENTRIES * VERBENA_RX_PAGES,
		.nid = NUMA_NO_NODE,
		.dev = q->adapter->bus_dev,
#ifdef HAVE_PAGE_POOL_NAPI
		.napi = &q->napi,
#endif /* HAVE_PAGE_POOL_NAPI */
		.dma_dir = DMA_FROM_DEVICE,
		.max_len = PAGE_SIZE,
	};
	struct page_pool *pool;
	unsigned int index, i;

	pool = page_pool_create(&params);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	q->pool = pool;

	for (index = 0; index < VERBENA_RX_ENTRIES; index++) {
		for (i = 0; i < VERBENA_RX_PAGES; i++) {
			q->rx[index].pages[i] = page_pool_alloc_pages(pool, GFP_KERNEL);
			if (!q->rx[index].pages[i])
				return -ENOMEM;
		}
		verbena_rx_post(q, index);
	}
	return 0;
}

static int verbena_queues_alloc(struct verbena_queues *q)
{
	struct verbena_wq_caps sq = { .max_wr = VERBENA_TX_ENTRIES, .max_sge = VERBENA_TX_SGES };
	struct verbena_wq_caps rq = { .max_wr = VERBENA_RX_ENTRIES, .max_sge = VERBENA_RX_PAGES };
	struct verbena_adapter *adapter = q->adapter;
	const u32 *dead = &adapter->status->dead;

	return verbena_sq_size(&sq, VERBENA_QP_RAW, &verbena_abi_limits) ?:
	       verbena_rq_size(&rq, &verbena_abi_limits) ?:
	       verbena_ring_alloc(adapter, &q->sq_mem, sq.shape) ?:
	       verbena_ring_alloc(adapter, &q->rq_mem, rq.shape) ?:
	       verbena_sq_init(&q->sq, q->sq_mem.va, &sq, dead, VERBENA_QP_RAW,
			       adapter->caps.transport) ?:
	       verbena_wq_init(&q->rq, q->rq_mem.va, &rq, dead);
}

static void verbena_queues_free(struct verbena_queues *q)
{
	unsigned int index, i;

	for (index = 0; index < VERBENA_TX_ENTRIES; index++)
		verbena_tx_release(q, &q->tx[index], 0);

	netif_napi_del(&q->napi);
	for (index = 0; index < VERBENA_RX_ENTRIES; index++)
		for (i = 0; i < VERBENA_RX_PAGES && q->rx[index].pages[i]; i++)
			page_pool_put_full_page(q->pool, q->rx[index].pages[i], false);
	page_pool_destroy(q->pool);

	verbena_wq_cleanup(&q->rq);
	verbena_wq_cleanup(&q->sq.wq);
	verbena_ring_free(q->adapter, &q->rq_mem);
	verbena_ring_free(q->adapter, &q->sq_mem);
	kvfree(q);
}

static int verbena_raw_qp_create(struct verbena_queues *q)
{
	struct verbena_cmd_qp cmd = {
		.sq = verbena_ring_describe(&q->sq_mem),
		.rq = verbena_ring_describe(&q->rq_mem),
		.send_cq = cpu_to_le32(q->send_cq.base.obj.id),
		.recv_cq = cpu_to_le32(q->recv_cq.base.obj.id),
		.type = VERBENA_QP_RAW,
	};

	q->send_cq.source = (struct verbena_cq_source) { .wq = &q->sq.wq, .owner = q };
	q->recv_cq.source = (struct verbena_cq_source) { .wq = &q->rq, .owner = q };
	verbena_cq_attach(&q->send_cq.base.ring, &q->send_cq.source, 0, false);
	verbena_cq_attach(&q->recv_cq.base.ring, &q->recv_cq.source, 0, true);

	return verbena_cmd_exec(q->adapter, VERBENA_CMD_CREATE_QP, &q->qpn, &cmd, sizeof(cmd),
				NULL, 0);
}

static int verbena_raw_qp_advance(struct verbena_queues *q, enum verbena_qp_state state)
{
	struct verbena_cmd_qp_attr cmd = { .cur_state = state - 1, .state = state };

	return verbena_cmd_set(q->adapter, VERBENA_CMD_MODIFY_QP, q->qpn, &cmd, sizeof(cmd));
}

int verbena_queues_open(struct verbena_net *net)
{
	struct verbena_adapter *adapter = net->adapter;
	struct verbena_queues *q;
	int err;

	/* After a reset the adapter may be another version, with other features. */
	netdev_update_features(net->netdev);

	q = kvzalloc_obj(*q);
	if (!q)
		return -ENOMEM;

	q->netdev = net->netdev;
	q->adapter = adapter;
	netif_napi_add(net->netdev, &q->napi, verbena_napi_poll);

	err = verbena_queues_alloc(q);
	if (err)
		goto err_free;

	err = verbena_net_cq_create(q, &q->send_cq, VERBENA_TX_ENTRIES);
	if (err)
		goto err_free;

	err = verbena_net_cq_create(q, &q->recv_cq, VERBENA_RX_ENTRIES);
	if (err)
		goto err_destroy_send_cq;

	err = verbena_raw_qp_create(q);
	if (err)
		goto err_destroy_recv_cq;

	err = verbena_raw_qp_advance(q, VERBENA_QPS_INIT) ?:
	      verbena_rx_fill(q) ?:
	      verbena_raw_qp_advance(q, VERBENA_QPS_RTR) ?:
	      verbena_raw_qp_advance(q, VERBENA_QPS_RTS);
	if (err)
		goto err_destroy_qp;

	net->queues = q;
	napi_enable(&q->napi);
	/* The first poll arms the CQs. */
	local_bh_disable();
	napi_schedule(&q->napi);
	local_bh_enable();
	return 0;

err_destroy_qp:
	verbena_cmd_destroy(adapter, VERBENA_CMD_DESTROY_QP, q->qpn);
err_destroy_recv_cq:
	verbena_cq_base_destroy(adapter, &q->recv_cq.base);
err_destroy_send_cq:
	verbena_cq_base_destroy(adapter, &q->send_cq.base);
err_free:
	verbena_queues_free(q);
	return err;
}

void verbena_queues_close(struct verbena_net *net)
{
	struct verbena_queues *q = net->queues;

	ASSERT_RTNL();

	if (!q)
		return;

	/* In this order, because a poll can wake the transmit queue. */
	napi_disable(&q->napi);
	netif_tx_disable(net->netdev);
	net->queues = NULL;

	verbena_cmd_destroy(net->adapter, VERBENA_CMD_DESTROY_QP, q->qpn);
	verbena_cq_base_destroy(net->adapter, &q->recv_cq.base);
	verbena_cq_base_destroy(net->adapter, &q->send_cq.base);
	verbena_queues_free(q);
}
