// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */

#include "verbena_verbs.h"

static void verbena_srq_event(struct verbena_obj *obj, u32 event)
{
	struct ib_srq *ibsrq = &container_of(obj, struct verbena_srq, obj)->ibsrq;
	struct ib_event ibevent = {
		.device = ibsrq->device,
		.element.srq = ibsrq,
		.event = event == VERBENA_EV_SRQ_LIMIT ? IB_EVENT_SRQ_LIMIT_REACHED :
							 IB_EVENT_SRQ_ERR,
	};

	if (ibsrq->event_handler)
		ibsrq->event_handler(&ibevent, ibsrq->srq_context);
}

static void verbena_srq_free(struct verbena_srq *srq)
{
	verbena_wq_cleanup(&srq->rq.wq);
	verbena_ring_free(to_adapter(srq->ibsrq.device), &srq->mem);
}

static int verbena_srq_pin(struct verbena_srq *srq, struct ib_udata *udata, __le32 *cookie)
{
	struct verbena_ib_create_srq req;
	int err;

	err = verbena_copy_request(&req, sizeof(req), udata);
	if (err || req.reserved)
		return err ?: -EINVAL;

	*cookie = cpu_to_le32(req.cookie);
	return verbena_ring_pin(srq->ibsrq.device, &srq->mem, &req.ring, VERBENA_MAX_WR);
}

static int verbena_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			      struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibsrq->device);
	struct verbena_srq *srq = to_vsrq(ibsrq);
	bool xrc = init->srq_type == IB_SRQT_XRC;
	struct verbena_cmd_srq cmd = {
		.context = cpu_to_le32(verbena_context_id(udata)),
		.pd = cpu_to_le32(to_vpd(ibsrq->pd)->id),
	};
	int err;

	/* The kernel's verbs have no way to name an XRC SRQ in a send or a completion. */
	if (xrc ? !udata || !init->ext.xrc.xrcd : init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;

	mutex_init(&srq->lock);
	srq->obj.event = verbena_srq_event;
	srq->caps.max_wr = init->attr.max_wr;
	srq->caps.max_sge = init->attr.max_sge;
	if (!init->attr.max_wr || verbena_rq_size(&srq->caps))
		return -EINVAL;

	if (udata)
		err = verbena_srq_pin(srq, udata, &cmd.cookie);
	else
		err = verbena_ring_alloc(adapter, &srq->mem, srq->caps.shape) ?:
		      verbena_srq_init(&srq->rq, srq->mem.va, &srq->caps);
	if (err)
		goto err_free;

	cmd.ring = verbena_ring_describe(&srq->mem);
	if (xrc) {
		cmd.xrcd = cpu_to_le32(to_vxrcd(init->ext.xrc.xrcd)->id);
		cmd.cq = cpu_to_le32(to_vcq(init->ext.cq)->base.obj.id);
	}

	err = verbena_obj_create(adapter, &adapter->srqs, &srq->obj, VERBENA_CMD_CREATE_SRQ,
				 &cmd, sizeof(cmd));
	if (err)
		goto err_free;

	ibsrq->ext.xrc.srq_num = srq->obj.id;
	init->attr.max_wr = srq->caps.max_wr;
	init->attr.max_sge = srq->caps.max_sge;
	return 0;

err_free:
	verbena_srq_free(srq);
	return err;
}

static int verbena_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibsrq->device);
	struct verbena_srq *srq = to_vsrq(ibsrq);

	verbena_obj_destroy(adapter, &adapter->srqs, &srq->obj);
	verbena_srq_free(srq);
	return 0;
}

static int verbena_srq_change_over(struct verbena_srq *srq, struct verbena_ring_mem *mem)
{
	struct verbena_cmd_srq cmd = { .ring = verbena_ring_describe(mem) };

	return verbena_cmd_set(to_adapter(srq->ibsrq.device), VERBENA_CMD_RESIZE_SRQ, srq->obj.id,
			       &cmd, sizeof(cmd));
}

static int verbena_srq_grow_user(struct verbena_srq *srq, struct verbena_ring_mem *mem,
				 struct ib_udata *udata)
{
	struct verbena_ib_modify_srq req;

	return verbena_copy_request(&req, sizeof(req), udata) ?:
	       verbena_ring_pin(srq->ibsrq.device, mem, &req.ring, VERBENA_MAX_WR) ?:
	       verbena_srq_change_over(srq, mem);
}

static int verbena_srq_grow_kernel(struct verbena_srq *srq, struct verbena_ring_mem *mem,
				   const struct verbena_wq_caps *caps)
{
	struct verbena_wq other;
	int err;

	err = verbena_ring_alloc(to_adapter(srq->ibsrq.device), mem, caps->shape) ?:
	      verbena_wq_init(&other, mem->va, caps, NULL);
	if (err)
		return err;

	spin_lock_irq(&srq->rq.lock.lock);
	verbena_srq_resize_begin(&srq->rq, &other);
	spin_unlock_irq(&srq->rq.lock.lock);

	err = verbena_srq_change_over(srq, mem);

	spin_lock_irq(&srq->rq.lock.lock);
	verbena_srq_resize_end(&srq->rq, !err);
	spin_unlock_irq(&srq->rq.lock.lock);

	verbena_wq_cleanup(&other);
	return err;
}

/* Like any capacity, the new one is a least size; so an SRQ only grows. */
static int verbena_srq_resize(struct verbena_srq *srq, u32 max_wr, struct ib_udata *udata)
{
	struct verbena_wq_caps caps = { .max_wr = max_wr, .max_sge = srq->caps.max_sge };
	struct verbena_ring_mem mem = {};
	int err;

	lockdep_assert_held(&srq->lock);

	if (!max_wr || verbena_rq_size(&caps))
		return -EINVAL;
	if (caps.max_wr <= srq->caps.max_wr)
		return 0;

	err = udata ? verbena_srq_grow_user(srq, &mem, udata) :
		      verbena_srq_grow_kernel(srq, &mem, &caps);
	if (!err) {
		swap(srq->mem, mem);
		srq->caps = caps;
	}
	verbena_ring_free(to_adapter(srq->ibsrq.device), &mem);
	return err;
}

static int verbena_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			      enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct verbena_cmd_srq cmd = { .limit = cpu_to_le32(attr->srq_limit) };
	struct verbena_srq *srq = to_vsrq(ibsrq);
	int err;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EOPNOTSUPP;

	err = mask & IB_SRQ_MAX_WR ? 0 : verbena_no_udata(udata);
	if (err)
		return err;

	mutex_lock(&srq->lock);
	if (mask & IB_SRQ_LIMIT &&
	    attr->srq_limit > max(srq->caps.max_wr, mask & IB_SRQ_MAX_WR ? attr->max_wr : 0))
		err = -EINVAL;
	if (!err && mask & IB_SRQ_MAX_WR)
		err = verbena_srq_resize(srq, attr->max_wr, udata);
	if (!err && mask & IB_SRQ_LIMIT)
		err = verbena_cmd_set(to_adapter(ibsrq->device), VERBENA_CMD_ARM_SRQ, srq->obj.id,
				      &cmd, sizeof(cmd));
	if (!err)
		attr->max_wr = srq->caps.max_wr;
	mutex_unlock(&srq->lock);
	return err;
}

static int verbena_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct verbena_srq *srq = to_vsrq(ibsrq);
	struct verbena_cmd_srq cmd;
	int err;

	err = verbena_cmd_query(to_adapter(ibsrq->device), VERBENA_CMD_QUERY_SRQ, srq->obj.id,
				&cmd, sizeof(cmd));
	if (err)
		return err;

	mutex_lock(&srq->lock);
	attr->max_wr = srq->caps.max_wr;
	attr->max_sge = srq->caps.max_sge;
	mutex_unlock(&srq->lock);
	attr->srq_limit = le32_to_cpu(cmd.limit);
	return 0;
}

const struct ib_device_ops verbena_srq_ops = {
	.create_srq	= verbena_create_srq,
	.destroy_srq	= verbena_destroy_srq,
	.modify_srq	= verbena_modify_srq,
	.query_srq	= verbena_query_srq,

	INIT_RDMA_OBJ_SIZE(ib_srq, verbena_srq, ibsrq),
};
