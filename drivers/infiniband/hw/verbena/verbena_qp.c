// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying queue pairs, and their events. */

#include <kunit/visibility.h>
#include <linux/cred.h>

#include "verbena_workarounds.h"

static void verbena_qp_raise(struct verbena_qp *qp, enum ib_event_type type)
{
	struct ib_event event = {
		.device = qp->ibqp.device,
		.element.qp = &qp->ibqp,
		.event = type,
	};

	qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

/*
 * At "last WQE reached" consumers free what they have posted, so that event must come
 * only in ERR, and only once until the QP goes to RESET. The adapter's event may have
 * been queued before such a RESET, so the state is checked again here.
 */
static void verbena_qp_last_wqe_work(struct work_struct *work)
{
	struct verbena_qp *qp = container_of(work, struct verbena_qp, last_wqe_work);
	bool due;

	mutex_lock(&qp->lock);
	due = !qp->last_wqe_sent && !verbena_qp_refresh(qp) && qp->attr.state == VERBENA_QPS_ERR;
	if (due)
		qp->last_wqe_sent = true;
	mutex_unlock(&qp->lock);

	if (due)
		verbena_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	verbena_obj_put(&qp->obj);
}

/* Raises the event if it is due. That happens in a work item, since callers may hold locks. */
void verbena_qp_last_wqe(struct verbena_qp *qp)
{
	if (!qp->ibqp.srq && qp->type != VERBENA_QP_XRC_TGT)
		return;

	refcount_inc(&qp->obj.refs);
	if (!queue_work(to_adapter(qp->ibqp.device)->wq, &qp->last_wqe_work))
		verbena_obj_put(&qp->obj);
}

static void verbena_qp_event(struct verbena_obj *obj, u32 event)
{
	struct verbena_qp *qp = container_of(obj, struct verbena_qp, obj);

	switch (event) {
	case VERBENA_EV_COMM_EST:
		verbena_qp_raise(qp, IB_EVENT_COMM_EST);
		break;
	case VERBENA_EV_SQ_DRAINED:
		verbena_qp_raise(qp, IB_EVENT_SQ_DRAINED);
		break;
	case VERBENA_EV_QP_FATAL:
		verbena_qp_raise(qp, IB_EVENT_QP_FATAL);
		break;
	case VERBENA_EV_QP_REQ_ERR:
		verbena_qp_raise(qp, IB_EVENT_QP_REQ_ERR);
		break;
	case VERBENA_EV_QP_ACCESS_ERR:
		verbena_qp_raise(qp, IB_EVENT_QP_ACCESS_ERR);
		break;
	case VERBENA_EV_LAST_WQE:
	case VERBENA_EV_DEAD:
		verbena_qp_last_wqe(qp);
		break;
	}
}

static int verbena_qp_type(struct verbena_adapter *adapter, enum ib_qp_type type, bool user)
{
	if (verbena_is_iwarp(adapter) && type != IB_QPT_RC)
		return -EOPNOTSUPP;

	switch (type) {
	case IB_QPT_SMI:
		return !user && verbena_is_ib(adapter) ? VERBENA_QP_SMI : -EOPNOTSUPP;
	case IB_QPT_GSI:
		return !user ? VERBENA_QP_GSI : -EOPNOTSUPP;
	case IB_QPT_RC:
		return VERBENA_QP_RC;
	case IB_QPT_UC:
		return !verbena_lacks(adapter, VERBENA_CAP_UC) ? VERBENA_QP_UC : -EOPNOTSUPP;
	case IB_QPT_UD:
		return VERBENA_QP_UD;
	case IB_QPT_RAW_PACKET:
		if (verbena_is_ib(adapter) || verbena_is_soft(adapter) ||
		    verbena_lacks(adapter, VERBENA_CAP_RAW))
			return -EOPNOTSUPP;
		return VERBENA_QP_RAW;
	case IB_QPT_XRC_INI:
		if (!user || verbena_lacks(adapter, VERBENA_CAP_XRC))
			return -EOPNOTSUPP;
		return VERBENA_QP_XRC_INI;
	case IB_QPT_XRC_TGT:
		return VERBENA_QP_XRC_TGT;
	default:
		return -EOPNOTSUPP;
	}
}

static bool verbena_qp_has_rq(const struct verbena_qp *qp)
{
	return !qp->ibqp.srq && qp->type != VERBENA_QP_XRC_INI && qp->type != VERBENA_QP_XRC_TGT;
}

/* Works out the rings that hold @cap, and records in the QP what they grant. */
static int verbena_qp_size(struct verbena_qp *qp, const struct ib_qp_cap *cap,
			   struct verbena_wq_caps *sq, struct verbena_wq_caps *rq)
{
	struct ib_device *ibdev = qp->ibqp.device;
	const struct verbena_queue_limits *limits = &to_adapter(ibdev)->limits.queues;

	*sq = (struct verbena_wq_caps) {
		.max_wr = cap->max_send_wr,
		.max_sge = cap->max_send_sge,
		.max_inline = cap->max_inline_data,
	};
	if (verbena_sq_size(sq, qp->type, limits))
		return verbena_refuse(ibdev, -EINVAL,
				      "create_qp: max_send_wr %u, max_send_sge %u and max_inline_data %u must be at most %u, %u and %u",
				      sq->max_wr, sq->max_sge, sq->max_inline, limits->max_wr,
				      limits->max_sge, limits->max_inline);

	*rq = (struct verbena_wq_caps) {};
	if (verbena_qp_has_rq(qp)) {
		rq->max_wr = cap->max_recv_wr;
		rq->max_sge = cap->max_recv_sge;
		if (verbena_rq_size(rq, limits))
			return verbena_refuse(ibdev, -EINVAL,
					      "create_qp: max_recv_wr %u and max_recv_sge %u must be at most %u and %u",
					      rq->max_wr, rq->max_sge, limits->max_wr,
					      limits->max_recv_sge);
	}

	qp->cap = (struct ib_qp_cap) {
		.max_send_wr = sq->max_wr,
		.max_recv_wr = rq->max_wr,
		.max_send_sge = sq->max_sge,
		.max_recv_sge = rq->max_sge,
		.max_inline_data = sq->max_inline,
		.max_rdma_ctxs = cap->max_rdma_ctxs,
	};
	return 0;
}

static int verbena_qp_pin_ring(struct verbena_qp *qp, struct verbena_ring_mem *mem,
			       const struct verbena_ib_ring *ring, bool present)
{
	struct ib_device *ibdev = qp->ibqp.device;

	if (present)
		return verbena_ring_pin(ibdev, mem, ring, to_adapter(ibdev)->limits.queues.max_wr);
	if (!mem_is_zero(ring, sizeof(*ring)))
		return verbena_refuse(ibdev, -EINVAL,
				      "create_qp: the provider gave a ring that this QP cannot have");
	return 0;
}

/* Pins the rings that a process has allocated. */
static int verbena_qp_pin(struct verbena_qp *qp, struct ib_udata *udata, u32 *cookie)
{
	struct verbena_ib_create_qp req;
	int err;

	err = ib_copy_validate_udata_in(udata, req, reserved);
	if (err)
		return err;
	if (req.reserved)
		return verbena_refuse(qp->ibqp.device, -EINVAL,
				      "create_qp: a reserved field is set");

	err = ib_respond_empty_udata(udata);
	if (err)
		return err;

	err = verbena_qp_pin_ring(qp, &qp->sq_mem, &req.sq, qp->type != VERBENA_QP_XRC_TGT);
	if (err)
		return err;

	err = verbena_qp_pin_ring(qp, &qp->rq_mem, &req.rq, verbena_qp_has_rq(qp));
	if (err)
		goto err_unpin_sq;

	*cookie = req.cookie;
	return 0;

err_unpin_sq:
	verbena_ring_free(to_adapter(qp->ibqp.device), &qp->sq_mem);
	return err;
}

/* Allocates the queues of a kernel QP. */
static int verbena_qp_alloc(struct verbena_qp *qp, const struct verbena_wq_caps *sq,
			    const struct verbena_wq_caps *rq, u32 *cookie)
{
	struct verbena_dev *dev = to_vdev(qp->ibqp.device);
	struct verbena_adapter *adapter = dev->adapter;
	const u32 *dead = &adapter->status->dead;
	int err;

	*cookie = atomic_inc_return(&dev->cookies);

	err = verbena_ring_alloc(adapter, &qp->sq_mem, sq->shape);
	if (err)
		return err;

	err = verbena_sq_init(&qp->sq, qp->sq_mem.va, sq, dead, qp->type, adapter->caps.transport);
	if (err)
		goto err_free_sq_ring;

	if (!verbena_qp_has_rq(qp))
		return 0;

	err = verbena_ring_alloc(adapter, &qp->rq_mem, rq->shape);
	if (err)
		goto err_cleanup_sq;

	err = verbena_wq_init(&qp->rq, qp->rq_mem.va, rq, dead);
	if (err)
		goto err_free_rq_ring;
	return 0;

err_free_rq_ring:
	verbena_ring_free(adapter, &qp->rq_mem);
err_cleanup_sq:
	verbena_wq_cleanup(&qp->sq.wq);
err_free_sq_ring:
	verbena_ring_free(adapter, &qp->sq_mem);
	return err;
}

/* Undoes verbena_qp_pin() or verbena_qp_alloc(). A queue that the QP does not have is zeros. */
static void verbena_qp_free(struct verbena_qp *qp)
{
	struct verbena_adapter *adapter = to_adapter(qp->ibqp.device);

	kfree(qp->rss);
	verbena_wq_cleanup(&qp->rq);
	verbena_ring_free(adapter, &qp->rq_mem);
	verbena_wq_cleanup(&qp->sq.wq);
	verbena_ring_free(adapter, &qp->sq_mem);
}

/* An XRC target has no queues. Pinning then only checks that the process gave no ring. */
static int verbena_qp_add_xrcd(struct verbena_qp *qp, const struct ib_qp_init_attr *init,
			       struct ib_udata *udata, struct verbena_cmd_qp *cmd)
{
	u32 cookie;

	cmd->xrcd = cpu_to_le32(to_vxrcd(init->xrcd)->id);
	return udata ? verbena_qp_pin(qp, udata, &cookie) : 0;
}

static int verbena_qp_add_queues(struct verbena_qp *qp, const struct ib_qp_init_attr *init,
				 struct ib_udata *udata, struct verbena_cmd_qp *cmd)
{
	bool receives = qp->type != VERBENA_QP_XRC_INI;
	struct verbena_wq_caps sq, rq;
	u32 cookie;
	int err;

	if (!init->send_cq || (receives && !init->recv_cq))
		return verbena_refuse(qp->ibqp.device, -EINVAL, "create_qp: a CQ is missing");
	if (init->srq && init->srq->srq_type != IB_SRQT_BASIC)
		return verbena_refuse(qp->ibqp.device, -EINVAL,
				      "create_qp: an XRC SRQ cannot be a QP's receive queue");

	err = verbena_qp_size(qp, &init->cap, &sq, &rq);
	if (err)
		return err;

	err = udata ? verbena_qp_pin(qp, udata, &cookie) : verbena_qp_alloc(qp, &sq, &rq, &cookie);
	if (err)
		return err;

	cmd->sq = verbena_ring_describe(&qp->sq_mem);
	cmd->rq = verbena_ring_describe(&qp->rq_mem);
	cmd->cookie = cpu_to_le32(cookie);
	cmd->pd = cpu_to_le32(to_vpd(qp->ibqp.pd)->id);
	cmd->send_cq = cpu_to_le32(to_vcq(init->send_cq)->base.obj.id);
	if (receives)
		cmd->recv_cq = cpu_to_le32(to_vcq(init->recv_cq)->base.obj.id);
	if (init->srq)
		cmd->srq = cpu_to_le32(to_vsrq(init->srq)->obj.id);
	return 0;
}

static void verbena_attach_source(struct ib_cq *ibcq, struct verbena_cq_source *source, u32 cookie,
				  bool receives)
{
	struct verbena_cq *cq = to_vcq(ibcq);

	spin_lock_irq(&cq->lock);
	verbena_cq_attach(&cq->base.ring, source, cookie, receives);
	spin_unlock_irq(&cq->lock);
}

static void verbena_detach_source(struct ib_cq *ibcq, struct verbena_cq_source *source)
{
	struct verbena_cq *cq = to_vcq(ibcq);

	spin_lock_irq(&cq->lock);
	verbena_cq_detach(&cq->base.ring, source);
	spin_unlock_irq(&cq->lock);
}

/* Lets the CQs of a kernel QP match completions to its queues. */
static void verbena_qp_attach(struct verbena_qp *qp, u32 cookie)
{
	struct ib_qp *ibqp = &qp->ibqp;

	qp->send_source = (struct verbena_cq_source) {
		.qpn = ibqp->qp_num,
		.wq = &qp->sq.wq,
		.owner = qp,
	};
	qp->recv_source = (struct verbena_cq_source) {
		.qpn = ibqp->qp_num,
		.wq = ibqp->srq ? NULL : &qp->rq,
		.srq = ibqp->srq ? &to_vsrq(ibqp->srq)->rq : NULL,
		.owner = qp,
		.connected = qp->type == VERBENA_QP_RC || qp->type == VERBENA_QP_UC,
	};
	verbena_attach_source(ibqp->send_cq, &qp->send_source, cookie, false);
	verbena_attach_source(ibqp->recv_cq, &qp->recv_source, cookie, true);
	verbena_track_qp(qp);
}

/* For a kernel QP that has gone to RESET. */
void verbena_qp_empty_queues(struct verbena_qp *qp)
{
	struct verbena_cq *send_cq = to_vcq(qp->ibqp.send_cq);
	struct verbena_cq *recv_cq = to_vcq(qp->ibqp.recv_cq);

	spin_lock_irq(&qp->sq_lock);
	spin_lock(&send_cq->lock);
	verbena_cq_purge(&send_cq->base.ring, &qp->send_source);
	verbena_sq_reset(&qp->sq);
	spin_unlock(&send_cq->lock);
	spin_unlock_irq(&qp->sq_lock);

	spin_lock_irq(&qp->rq_lock);
	spin_lock(&recv_cq->lock);
	verbena_cq_purge(&recv_cq->base.ring, &qp->recv_source);
	if (verbena_qp_has_rq(qp))
		verbena_wq_reset(&qp->rq);
	spin_unlock(&recv_cq->lock);
	spin_unlock_irq(&qp->rq_lock);
}

/* Checks the adapter's choice. The core does not, and for QP 0 and 1 indexes an array with it. */
bool verbena_qp_number_fits(enum verbena_qp_type type, u32 qpn)
{
	if (type == VERBENA_QP_SMI)
		return qpn == VERBENA_QPN_SMI;
	if (type == VERBENA_QP_GSI)
		return qpn == VERBENA_QPN_GSI;
	return qpn > VERBENA_QPN_GSI && qpn < VERBENA_QPN_MULTICAST;
}
EXPORT_SYMBOL_IF_KUNIT(verbena_qp_number_fits);

static int verbena_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
			     struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibqp->device);
	int type = verbena_qp_type(adapter, init->qp_type, udata);
	struct verbena_qp *qp = to_vqp(ibqp);
	struct verbena_cmd_qp cmd = {
		.context = cpu_to_le32(verbena_context_id(udata)),
		.type = type,
	};
	int err;

	if (type < 0)
		return verbena_refuse(ibqp->device, type,
				      "create_qp: no type %d on this card or transport, or for this caller",
				      init->qp_type);
	if (init->create_flags & ~IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK)
		return verbena_refuse(ibqp->device, -EOPNOTSUPP,
				      "create_qp: unsupported flags in %#x", init->create_flags);

	if (udata)
		verbena_owner_is_current(&cmd.owner);
	else if (ibqp->res.kern_name)
		strscpy(cmd.owner.name, ibqp->res.kern_name);

	mutex_init(&qp->lock);
	spin_lock_init(&qp->sq_lock);
	spin_lock_init(&qp->rq_lock);
	INIT_WORK(&qp->last_wqe_work, verbena_qp_last_wqe_work);
	qp->obj.event = verbena_qp_event;
	qp->creator = current_euid();
	qp->user = udata;
	qp->type = type;
	qp->create_flags = init->create_flags;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;

	if (qp->signal_all)
		cmd.flags |= VERBENA_QP_SIGNAL_ALL;
	if (qp->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK)
		cmd.flags |= VERBENA_QP_NO_MCAST_LOOPBACK;
	/* The kernel has no verb for flow rules, so its own raw QPs get every frame. */
	if (type == VERBENA_QP_RAW && udata && verbena_can_steer(adapter))
		cmd.flags |= VERBENA_QP_STEERED;

	err = verbena_charge(ibqp->device, VERBENA_RES_QP, qp->user);
	if (err)
		return err;

	if (init->rwq_ind_tbl)
		err = verbena_qp_add_rss(qp, init, udata);
	else if (type == VERBENA_QP_XRC_TGT)
		err = verbena_qp_add_xrcd(qp, init, udata, &cmd);
	else
		err = verbena_qp_add_queues(qp, init, udata, &cmd);
	if (err)
		goto err_uncharge;

	err = verbena_obj_create(adapter, &adapter->qps, &qp->obj, VERBENA_CMD_CREATE_QP,
				 &cmd, sizeof(cmd));
	if (err)
		goto err_free;

	if (!verbena_qp_number_fits(type, qp->obj.id)) {
		verbena_fail(adapter, "adapter gave a QP an impossible number");
		err = -EIO;
		goto err_destroy;
	}
	ibqp->qp_num = qp->obj.id;

	if (verbena_is_iwarp(adapter)) {
		err = verbena_qp_start_iwarp(qp);
		if (err)
			goto err_destroy;
	}

	if (verbena_qp_is_kernel(qp))
		verbena_qp_attach(qp, le32_to_cpu(cmd.cookie));
	init->cap = qp->cap;
	return 0;

err_destroy:
	verbena_obj_destroy(adapter, &adapter->qps, &qp->obj);
err_free:
	verbena_qp_free(qp);
err_uncharge:
	verbena_uncharge(ibqp->device, VERBENA_RES_QP, qp->user);
	return err;
}

static int verbena_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibqp->device);
	struct verbena_qp *qp = to_vqp(ibqp);

	verbena_obj_destroy(adapter, &adapter->qps, &qp->obj);

	if (verbena_qp_is_kernel(qp)) {
		verbena_detach_source(ibqp->send_cq, &qp->send_source);
		verbena_detach_source(ibqp->recv_cq, &qp->recv_source);
		verbena_untrack_qp(qp);
	}
	verbena_qp_free(qp);
	verbena_uncharge(ibqp->device, VERBENA_RES_QP, qp->user);
	return 0;
}

const struct ib_device_ops verbena_qp_ops = {
	.create_qp	= verbena_create_qp,
	.destroy_qp	= verbena_destroy_qp,

	INIT_RDMA_OBJ_SIZE(ib_qp, verbena_qp, ibqp),
};
