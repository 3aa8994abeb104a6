// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. */

#include "verbena_trace.h"
#include "verbena_workarounds.h"

#define VERBENA_CQ_CREATE_FLAGS	(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | \
				 IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)

static_assert(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION == VERBENA_CQ_TIMESTAMPS);
static_assert(IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN == VERBENA_CQ_IGNORE_OVERRUN);

static void verbena_cq_base_free(struct verbena_adapter *adapter, struct verbena_cq_base *cq)
{
	verbena_cq_ring_cleanup(&cq->ring);
	verbena_ring_free(adapter, &cq->mem);
}

/* Allocates the ring of a CQ that the kernel polls. */
int verbena_cq_base_alloc(struct verbena_adapter *adapter, struct verbena_cq_base *cq, u32 cqe)
{
	struct verbena_ring_shape shape;
	int err;

	err = verbena_cq_size(&shape, cqe, &verbena_abi_limits);
	if (err)
		return err;

	err = verbena_ring_alloc(adapter, &cq->mem, shape);
	if (err)
		return err;

	err = verbena_cq_ring_init(&cq->ring, cq->mem.va, shape, &adapter->status->dead);
	if (err)
		goto err_free_ring;
	return 0;

err_free_ring:
	verbena_ring_free(adapter, &cq->mem);
	return err;
}

/* Takes over the ring in @cq->mem: it is freed if this fails, or else with the CQ. */
int verbena_cq_base_create(struct verbena_adapter *adapter, struct verbena_cq_base *cq,
			   u32 comp_vector, u32 flags)
{
	struct verbena_cmd_cq cmd = {
		.ring = verbena_ring_describe(&cq->mem),
		.eq = cpu_to_le32(1 + comp_vector),
		.flags = cpu_to_le32(flags),
		.depth = cpu_to_le32(cq->depth),
	};
	int err;

	err = verbena_obj_create(adapter, &adapter->cqs, &cq->obj, VERBENA_CMD_CREATE_CQ,
				 &cmd, sizeof(cmd));
	if (err)
		verbena_cq_base_free(adapter, cq);
	return err;
}

void verbena_cq_base_destroy(struct verbena_adapter *adapter, struct verbena_cq_base *cq)
{
	verbena_obj_destroy(adapter, &adapter->cqs, &cq->obj);
	verbena_cq_base_free(adapter, cq);
}

/* An event and the adapter's death can get here at once; the verbs allow one handler at a time. */
static void verbena_cq_notify(struct verbena_cq *cq)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->notify_lock, flags);
	if (cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	spin_unlock_irqrestore(&cq->notify_lock, flags);
}

/* Returns whether the CQ was armed. If not, its consumer does not expect the handler to run. */
static bool verbena_cq_disarm(struct verbena_cq *cq)
{
	unsigned long flags;
	bool armed;

	spin_lock_irqsave(&cq->lock, flags);
	armed = cq->armed;
	cq->armed = false;
	spin_unlock_irqrestore(&cq->lock, flags);
	return armed;
}

/* The adapter is dead: notify an armed CQ that has requests to flush. */
static void verbena_cq_flush_work(struct irq_work *work)
{
	struct verbena_cq *cq = container_of(work, struct verbena_cq, flush_work);
	unsigned long flags;
	bool due;

	spin_lock_irqsave(&cq->lock, flags);
	due = cq->armed && verbena_cq_arm(&cq->base.ring, false);
	if (due)
		cq->armed = false;
	spin_unlock_irqrestore(&cq->lock, flags);

	if (due)
		verbena_cq_notify(cq);
}

static void verbena_cq_event(struct verbena_obj *obj, u32 event)
{
	struct verbena_cq *cq = container_of(obj, struct verbena_cq, base.obj);
	struct ib_event ibevent = {
		.device = cq->ibcq.device,
		.element.cq = &cq->ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	if (event == VERBENA_EV_CQ_ERR) {
		if (cq->ibcq.event_handler)
			cq->ibcq.event_handler(&ibevent, cq->ibcq.cq_context);
	} else if (cq->user) {
		/* A process's CQ. If it is asleep when the adapter dies, it must wake too. */
		verbena_cq_notify(cq);
	} else if (event == VERBENA_EV_DEAD) {
		irq_work_queue(&cq->flush_work);
	} else if (verbena_cq_disarm(cq)) {
		verbena_cq_notify(cq);
	}
}

static int verbena_cq_check_size(struct ib_device *ibdev, u32 cqe)
{
	if (!cqe)
		return verbena_refuse(ibdev, -EINVAL, "CQ: cqe is 0");
	return verbena_check_limit(ibdev, "CQ: cqe", cqe, to_adapter(ibdev)->limits.queues.max_cqe);
}

static u32 verbena_cq_granted(struct verbena_adapter *adapter, const struct verbena_ring_mem *mem,
			      u32 asked)
{
	if (adapter->limits.queues.exact)
		return asked;
	return min(verbena_shape_entries(mem->shape), adapter->limits.queues.max_cqe);
}

/* Pins the ring that a process has allocated for @cqe completions. */
static int verbena_cq_pin(struct ib_device *ibdev, struct verbena_ring_mem *mem, u32 cqe,
			  struct ib_udata *udata)
{
	struct verbena_ib_create_cq req;
	int err;

	static_assert(sizeof(req) == sizeof(struct verbena_ib_resize_cq));

	err = ib_copy_validate_udata_in(udata, req, ring);
	if (err)
		return err;

	err = ib_respond_empty_udata(udata);
	if (err)
		return err;

	if (req.ring.log_entries < order_base_2(cqe) ||
	    req.ring.log_stride != ilog2(sizeof(struct verbena_cqe)))
		return verbena_refuse(ibdev, -EINVAL,
				      "CQ: the provider's ring cannot hold %u completions", cqe);

	return verbena_ring_pin(ibdev, mem, &req.ring, to_adapter(ibdev)->limits.queues.max_cqe);
}

static int verbena_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			     struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct verbena_adapter *adapter = to_adapter(ibcq->device);
	struct verbena_cq *cq = to_vcq(ibcq);
	struct ib_device *ibdev = ibcq->device;
	int err;

	if (attr->flags & ~VERBENA_CQ_CREATE_FLAGS)
		return verbena_refuse(ibdev, -EOPNOTSUPP, "create_cq: unsupported flags in %#x",
				      attr->flags);
	if (attr->flags & VERBENA_CQ_TIMESTAMPS && verbena_lacks(adapter, VERBENA_CAP_TIMESTAMPS))
		return verbena_refuse(ibdev, -EOPNOTSUPP, "create_cq: this card has no timestamps");

	err = verbena_check_limit(ibdev, "create_cq: comp_vector", attr->comp_vector,
				  ibdev->num_comp_vectors - 1);
	if (err)
		return err;

	err = verbena_cq_check_size(ibdev, attr->cqe);
	if (err)
		return err;

	mutex_init(&cq->resize_lock);
	spin_lock_init(&cq->lock);
	spin_lock_init(&cq->notify_lock);
	init_irq_work(&cq->flush_work, verbena_cq_flush_work);
	cq->base.obj.event = verbena_cq_event;
	cq->user = udata;

	err = verbena_charge(ibdev, VERBENA_RES_CQ, cq->user);
	if (err)
		return err;

	if (udata)
		err = verbena_cq_pin(ibdev, &cq->base.mem, attr->cqe, udata);
	else
		err = verbena_cq_base_alloc(adapter, &cq->base, attr->cqe);
	if (err)
		goto err_uncharge;

	cq->base.depth = verbena_cq_granted(adapter, &cq->base.mem, attr->cqe);
	ibcq->cqe = cq->base.depth;
	err = verbena_cq_base_create(adapter, &cq->base, attr->comp_vector, attr->flags);
	if (err)
		goto err_uncharge;
	return 0;

err_uncharge:
	verbena_uncharge(ibdev, VERBENA_RES_CQ, cq->user);
	return err;
}

/* Ends completions and events. The core's poller may still poll and arm the CQ afterwards. */
static int verbena_pre_destroy_cq(struct ib_cq *ibcq)
{
	struct verbena_adapter *adapter = to_adapter(ibcq->device);
	struct verbena_cq *cq = to_vcq(ibcq);

	verbena_obj_destroy(adapter, &adapter->cqs, &cq->base.obj);
	irq_work_sync(&cq->flush_work);
	return 0;
}

static void verbena_post_destroy_cq(struct ib_cq *ibcq)
{
	struct verbena_cq *cq = to_vcq(ibcq);

	verbena_await_cq_poller(ibcq);
	verbena_cq_base_free(to_adapter(ibcq->device), &cq->base);
	verbena_uncharge(ibcq->device, VERBENA_RES_CQ, cq->user);
}

static int verbena_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	verbena_pre_destroy_cq(ibcq);
	verbena_post_destroy_cq(ibcq);
	return 0;
}

static int verbena_resize_cq(struct ib_cq *ibcq, unsigned int cqe, struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibcq->device);
	struct verbena_cq *cq = to_vcq(ibcq);
	struct verbena_cmd_cq cmd = {};
	struct verbena_ring_mem mem;
	int err;

	if (!udata)
		return verbena_refuse(ibcq->device, -EOPNOTSUPP, "resize_cq: only for processes");

	err = verbena_cq_check_size(ibcq->device, cqe);
	if (err)
		return err;

	err = verbena_cq_pin(ibcq->device, &mem, cqe, udata);
	if (err)
		return err;

	cmd.ring = verbena_ring_describe(&mem);
	cmd.depth = cpu_to_le32(verbena_cq_granted(adapter, &mem, cqe));
	mutex_lock(&cq->resize_lock);
	err = verbena_cmd_set(adapter, VERBENA_CMD_RESIZE_CQ, cq->base.obj.id, &cmd, sizeof(cmd));
	if (!err) {
		cq->base.depth = le32_to_cpu(cmd.depth);
		ibcq->cqe = cq->base.depth;
		swap(cq->base.mem, mem);
	}
	mutex_unlock(&cq->resize_lock);

	/* This is now the ring that the adapter does not use: the old one, or the refused one. */
	verbena_ring_free(adapter, &mem);
	return err;
}

static int verbena_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct verbena_cmd_moderation cmd = {
		.count = cpu_to_le16(count),
		.period_us = cpu_to_le16(period_us),
	};

	return verbena_cmd_set(to_adapter(ibcq->device), VERBENA_CMD_MODERATE_CQ,
			       to_vcq(ibcq)->base.obj.id, &cmd, sizeof(cmd));
}

static const u8 verbena_wc_opcodes[VERBENA_OP_COUNT] = {
	[VERBENA_OP_SEND]		= IB_WC_SEND,
	[VERBENA_OP_SEND_IMM]		= IB_WC_SEND,
	[VERBENA_OP_SEND_INV]		= IB_WC_SEND,
	[VERBENA_OP_WRITE]		= IB_WC_RDMA_WRITE,
	[VERBENA_OP_WRITE_IMM]		= IB_WC_RDMA_WRITE,
	[VERBENA_OP_READ]		= IB_WC_RDMA_READ,
	[VERBENA_OP_READ_INV]		= IB_WC_RDMA_READ,
	[VERBENA_OP_CMP_SWAP]		= IB_WC_COMP_SWAP,
	[VERBENA_OP_FETCH_ADD]		= IB_WC_FETCH_ADD,
	[VERBENA_OP_LOCAL_INV]		= IB_WC_LOCAL_INV,
	[VERBENA_OP_REG_MR]		= IB_WC_REG_MR,
	[VERBENA_OP_RECV]		= IB_WC_RECV,
	[VERBENA_OP_RECV_WRITE_IMM]	= IB_WC_RECV_RDMA_WITH_IMM,
};

static void verbena_parse_datagram(struct verbena_adapter *adapter, const struct verbena_cqe *cqe,
				   struct ib_wc *wc)
{
	if (cqe->flags & VERBENA_CQE_GRH)
		wc->wc_flags |= IB_WC_GRH;

	if (verbena_is_ib(adapter))
		return;

	wc->wc_flags |= IB_WC_WITH_SMAC | IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = cqe->flags & VERBENA_CQE_IPV4 ? RDMA_NETWORK_IPV4 :
							       RDMA_NETWORK_IPV6;
	memcpy(wc->smac, cqe->smac, sizeof(wc->smac));
	if (cqe->flags & VERBENA_CQE_VLAN) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = le16_to_cpu(cqe->vlan) & VLAN_VID_MASK;
	}
}

static void verbena_parse_completion(const struct verbena_completion *done, struct ib_wc *wc)
{
	const struct verbena_cqe *cqe = &done->cqe;
	struct verbena_qp *qp = done->owner;

	*wc = (struct ib_wc) {
		.wr_id = done->wr_id,
		.status = min_t(u8, cqe->status, IB_WC_GENERAL_ERR),
		.opcode = verbena_wc_opcodes[cqe->op],
		.vendor_err = cqe->reason,
		.byte_len = le32_to_cpu(cqe->byte_len),
		.qp = &qp->ibqp,
		.src_qp = le32_to_cpu(cqe->src_qpn),
		.slid = le16_to_cpu(cqe->slid),
		.pkey_index = le16_to_cpu(cqe->pkey_index),
		.sl = cqe->sl,
		.dlid_path_bits = cqe->path_bits,
		.port_num = VERBENA_PORT,
	};

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		if (wc->status != IB_WC_WR_FLUSH_ERR)
			trace_verbena_completion_error(wc);
		else if (cqe->op < VERBENA_OP_RECV && verbena_is_dead_gsi(qp))
			wc->status = IB_WC_SUCCESS;
		return;
	}
	if (cqe->op < VERBENA_OP_RECV)
		return;

	if (cqe->flags & VERBENA_CQE_IMM) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->imm;
	} else if (cqe->flags & VERBENA_CQE_INV) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = le32_to_cpu(cqe->invalidated_key);
	}

	if (verbena_is_datagram(qp->type))
		verbena_parse_datagram(to_adapter(qp->ibqp.device), cqe, wc);
}

static int verbena_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct verbena_cq *cq = to_vcq(ibcq);
	struct verbena_completion done;
	unsigned long flags;
	int polled;

	spin_lock_irqsave(&cq->lock, flags);
	for (polled = 0; polled < count && verbena_cq_poll(&cq->base.ring, &done); polled++) {
		verbena_parse_completion(&done, &wc[polled]);
		trace_verbena_completion(&wc[polled], done.cqe.op);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	return polled;
}

static int verbena_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct verbena_cq *cq = to_vcq(ibcq);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, flags);
	cq->armed = true;
	missed = verbena_cq_arm(&cq->base.ring, (notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	spin_unlock_irqrestore(&cq->lock, flags);

	if (notify & IB_CQ_REPORT_MISSED_EVENTS)
		return missed;

	if (missed && verbena_has_died(to_adapter(ibcq->device)))
		irq_work_queue(&cq->flush_work);
	return 0;
}

const struct ib_device_ops verbena_cq_ops = {
	.create_cq	= verbena_create_cq,
	.destroy_cq	= verbena_destroy_cq,
	.modify_cq	= verbena_modify_cq,
	.poll_cq	= verbena_poll_cq,
#ifdef HAVE_PRE_DESTROY_CQ
	.post_destroy_cq = verbena_post_destroy_cq,
	.pre_destroy_cq	= verbena_pre_destroy_cq,
#endif /* HAVE_PRE_DESTROY_CQ */
	.req_notify_cq	= verbena_req_notify_cq,
	.resize_user_cq	= verbena_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, verbena_cq, ibcq),
};
