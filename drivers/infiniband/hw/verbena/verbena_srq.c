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

/* Fills in @caps with the ring for @max_wr requests of @max_sge entries, and what that grants. */
static int verbena_srq_choose_size(struct ib_device *ibdev, struct verbena_wq_caps *caps,
				   u32 max_wr, u32 max_sge)
{
	const struct verbena_queue_limits *limits = &to_adapter(ibdev)->limits.queues;

	*caps = (struct verbena_wq_caps) { .max_wr = max_wr, .max_sge = max_sge };
	if (!max_wr || verbena_srq_size(caps, limits))
		return verbena_refuse(ibdev, -EINVAL,
				      "SRQ: max_wr %u must be from 1 to %u, and max_sge %u at most %u",
				      max_wr, limits->max_srq_wr, max_sge, limits->max_srq_sge);
	return 0;
}

static int verbena_srq_pin_ring(struct verbena_srq *srq, struct verbena_ring_mem *mem,
				const struct verbena_ib_ring *ring, struct ib_udata *udata)
{
	struct ib_device *ibdev = srq->ibsrq.device;
	int err;

	err = ib_respond_empty_udata(udata);
	if (err)
		return err;

	return verbena_ring_pin(ibdev, mem, ring, to_adapter(ibdev)->limits.queues.max_srq_wr);
}

static int verbena_srq_pin(struct verbena_srq *srq, struct ib_udata *udata, __le32 *cookie)
{
	struct verbena_ib_create_srq req;
	int err;

	err = ib_copy_validate_udata_in(udata, req, reserved);
	if (err)
		return err;
	if (req.reserved)
		return verbena_refuse(srq->ibsrq.device, -EINVAL,
				      "create_srq: a reserved field is set");

	*cookie = cpu_to_le32(req.cookie);
	return verbena_srq_pin_ring(srq, &srq->mem, &req.ring, udata);
}

static int verbena_srq_alloc(struct verbena_srq *srq)
{
	struct verbena_adapter *adapter = to_adapter(srq->ibsrq.device);
	int err;

	err = verbena_ring_alloc(adapter, &srq->mem, srq->caps.shape);
	if (err)
		return err;

	err = verbena_srq_init(&srq->rq, srq->mem.va, &srq->caps);
	if (err)
		goto err_free_ring;
	return 0;

err_free_ring:
	verbena_ring_free(adapter, &srq->mem);
	return err;
}

/* Undoes verbena_srq_pin() or verbena_srq_alloc(). */
static void verbena_srq_free(struct verbena_srq *srq)
{
	if (!srq->user)
		verbena_wq_cleanup(&srq->rq.wq);
	verbena_ring_free(to_adapter(srq->ibsrq.device), &srq->mem);
}

static int verbena_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			      struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibsrq->device);
	struct verbena_srq *srq = to_vsrq(ibsrq);
	bool xrc = init->srq_type == IB_SRQT_XRC;
	struct ib_device *ibdev = ibsrq->device;
	struct verbena_cmd_srq cmd = {
		.context = cpu_to_le32(verbena_context_id(udata)),
		.pd = cpu_to_le32(to_vpd(ibsrq->pd)->id),
	};
	int err;

	if (!ibdev->attrs.max_srq)
		return verbena_refuse(ibdev, -EOPNOTSUPP, "create_srq: this card has no SRQs");
	if (!xrc && init->srq_type != IB_SRQT_BASIC)
		return verbena_refuse(ibdev, -EOPNOTSUPP, "create_srq: unsupported type %d",
				      init->srq_type);
	/* The kernel's verbs have no way to name an XRC SRQ in a send or a completion. */
	if (xrc && (!udata || !init->ext.xrc.xrcd))
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "create_srq: XRC needs a process and an XRC domain");

	err = verbena_srq_choose_size(ibdev, &srq->caps, init->attr.max_wr, init->attr.max_sge);
	if (err)
		return err;

	mutex_init(&srq->lock);
	srq->obj.event = verbena_srq_event;
	srq->user = udata;

	err = verbena_charge(ibdev, VERBENA_RES_SRQ, srq->user);
	if (err)
		return err;

	err = udata ? verbena_srq_pin(srq, udata, &cmd.cookie) : verbena_srq_alloc(srq);
	if (err)
		goto err_uncharge;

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
err_uncharge:
	verbena_uncharge(ibdev, VERBENA_RES_SRQ, srq->user);
	return err;
}

static int verbena_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibsrq->device);
	struct verbena_srq *srq = to_vsrq(ibsrq);

	verbena_obj_destroy(adapter, &adapter->srqs, &srq->obj);
	verbena_srq_free(srq);
	verbena_uncharge(ibsrq->device, VERBENA_RES_SRQ, srq->user);
	return 0;
}

/* Has the adapter use the ring in @mem. Afterwards @mem is whichever ring is not in use. */
static int verbena_srq_switch_ring(struct verbena_srq *srq, struct verbena_ring_mem *mem)
{
	struct verbena_cmd_srq cmd = { .ring = verbena_ring_describe(mem) };
	int err;

	err = verbena_cmd_set(to_adapter(srq->ibsrq.device), VERBENA_CMD_RESIZE_SRQ, srq->obj.id,
			      &cmd, sizeof(cmd));
	if (!err)
		swap(srq->mem, *mem);
	return err;
}

static int verbena_srq_grow_user(struct verbena_srq *srq, struct ib_udata *udata)
{
	struct verbena_ib_modify_srq req;
	struct verbena_ring_mem mem;
	int err;

	err = ib_copy_validate_udata_in(udata, req, ring);
	if (err)
		return err;

	err = verbena_srq_pin_ring(srq, &mem, &req.ring, udata);
	if (err)
		return err;

	err = verbena_srq_switch_ring(srq, &mem);
	verbena_ring_free(to_adapter(srq->ibsrq.device), &mem);
	return err;
}

static int verbena_srq_grow_kernel(struct verbena_srq *srq, const struct verbena_wq_caps *caps)
{
	struct verbena_adapter *adapter = to_adapter(srq->ibsrq.device);
	struct verbena_ring_mem mem;
	struct verbena_wq other;
	int err;

	err = verbena_ring_alloc(adapter, &mem, caps->shape);
	if (err)
		return err;

	err = verbena_wq_init(&other, mem.va, caps, NULL);
	if (err)
		goto out_free_ring;

	spin_lock_irq(&srq->rq.lock.lock);
	verbena_srq_resize_begin(&srq->rq, &other);
	spin_unlock_irq(&srq->rq.lock.lock);

	err = verbena_srq_switch_ring(srq, &mem);

	spin_lock_irq(&srq->rq.lock.lock);
	verbena_srq_resize_end(&srq->rq, !err);
	spin_unlock_irq(&srq->rq.lock.lock);

	verbena_wq_cleanup(&other);
out_free_ring:
	verbena_ring_free(adapter, &mem);
	return err;
}

/* The verbs let a device grant more than was asked for, so an SRQ never has to shrink. */
static int verbena_srq_resize(struct verbena_srq *srq, u32 max_wr, struct ib_udata *udata)
{
	struct verbena_wq_caps caps;
	int err;

	lockdep_assert_held(&srq->lock);

	err = verbena_srq_choose_size(srq->ibsrq.device, &caps, max_wr, srq->caps.max_sge);
	if (err || caps.max_wr <= srq->caps.max_wr)
		return err;

	err = udata ? verbena_srq_grow_user(srq, udata) : verbena_srq_grow_kernel(srq, &caps);
	if (!err)
		srq->caps = caps;
	return err;
}

static int verbena_srq_apply(struct verbena_srq *srq, const struct ib_srq_attr *attr,
			     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct verbena_cmd_srq cmd = { .limit = cpu_to_le32(attr->srq_limit) };
	u32 new_size = max(srq->caps.max_wr, mask & IB_SRQ_MAX_WR ? attr->max_wr : 0);
	struct ib_device *ibdev = srq->ibsrq.device;
	int err;

	/* Checked before the resize, so that a refused request changes nothing. */
	if (mask & IB_SRQ_LIMIT) {
		err = verbena_check_limit(ibdev, "modify_srq: srq_limit", attr->srq_limit,
					  new_size);
		if (err)
			return err;
	}

	if (mask & IB_SRQ_MAX_WR)
		err = verbena_srq_resize(srq, attr->max_wr, udata);
	else
		err = ib_no_udata_io(udata);
	if (err || !(mask & IB_SRQ_LIMIT))
		return err;

	return verbena_cmd_set(to_adapter(ibdev), VERBENA_CMD_ARM_SRQ, srq->obj.id, &cmd,
			       sizeof(cmd));
}

static int verbena_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			      enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct verbena_srq *srq = to_vsrq(ibsrq);
	int err;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return verbena_refuse(ibsrq->device, -EOPNOTSUPP,
				      "modify_srq: unknown attributes in mask %#x", mask);
	if (mask & IB_SRQ_MAX_WR && !(ibsrq->device->attrs.device_cap_flags & IB_DEVICE_SRQ_RESIZE))
		return verbena_refuse(ibsrq->device, -EOPNOTSUPP,
				      "modify_srq: this card cannot resize an SRQ");

	mutex_lock(&srq->lock);
	err = verbena_srq_apply(srq, attr, mask, udata);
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
