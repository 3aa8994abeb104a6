// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receive-side scaling. To the adapter a work queue is a raw QP that has only a receive queue.
 * It knows nothing of indirection tables: each flow rule of an RSS QP carries the QP's table.
 */

#include "verbena_verbs.h"

struct verbena_rss_wq {
	struct ib_wq ibwq;
	struct verbena_obj obj;
	struct verbena_ring_mem mem;
	struct mutex lock;		/* protects changes of @ibwq.state */
};

/* The core allocates a table through a structure of the driver's. */
struct verbena_ind_table {
	struct ib_rwq_ind_table ibtable;
};

#define to_vwq(ib)	container_of(ib, struct verbena_rss_wq, ibwq)

static void verbena_wq_event(struct verbena_obj *obj, u32 event)
{
	struct ib_wq *ibwq = &container_of(obj, struct verbena_rss_wq, obj)->ibwq;
	struct ib_event fatal = { .element.wq = ibwq, .event = IB_EVENT_WQ_FATAL };

	/* A queue in RESET may be so new that the core has yet to fill it in. */
	if (event != VERBENA_EV_QP_FATAL || smp_load_acquire(&ibwq->state) == IB_WQS_RESET)
		return;

	fatal.device = ibwq->device;
	ibwq->event_handler(&fatal, ibwq->wq_context);
}

static int verbena_wq_pin(struct ib_device *ibdev, struct verbena_rss_wq *wq,
			  const struct ib_wq_init_attr *init, struct ib_udata *udata, u32 *cookie)
{
	const struct verbena_queue_limits *limits = &to_adapter(ibdev)->limits.queues;
	struct verbena_wq_caps caps = { .max_wr = init->max_wr, .max_sge = init->max_sge };
	struct verbena_ib_create_wq req;
	int err;

	if (!udata || init->wq_type != IB_WQT_RQ || init->create_flags)
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "create_wq: only a process's receive queue, with no flags");
	if (verbena_rq_size(&caps, limits))
		return verbena_refuse(ibdev, -EINVAL,
				      "create_wq: max_wr %u and max_sge %u must be at most %u and %u",
				      init->max_wr, init->max_sge, limits->max_wr, limits->max_sge);

	err = ib_copy_validate_udata_in(udata, req, reserved);
	if (err)
		return err;
	if (req.reserved)
		return verbena_refuse(ibdev, -EINVAL, "create_wq: a reserved field is set");

	err = ib_respond_empty_udata(udata);
	if (err)
		return err;

	*cookie = req.cookie;
	return verbena_ring_pin(ibdev, &wq->mem, &req.ring, limits->max_wr);
}

static struct ib_wq *verbena_create_wq(struct ib_pd *ibpd, struct ib_wq_init_attr *init,
				       struct ib_udata *udata)
{
	struct ib_device *ibdev = ibpd->device;
	struct verbena_adapter *adapter = to_adapter(ibdev);
	struct verbena_cmd_qp cmd = {
		.context = cpu_to_le32(verbena_context_id(udata)),
		.pd = cpu_to_le32(to_vpd(ibpd)->id),
		.recv_cq = cpu_to_le32(to_vcq(init->cq)->base.obj.id),
		.type = VERBENA_QP_RAW,
		.flags = VERBENA_QP_STEERED,
	};
	struct verbena_rss_wq *wq;
	u32 cookie;
	int err;

	wq = kzalloc_obj(*wq);
	if (!wq)
		return ERR_PTR(-ENOMEM);

	mutex_init(&wq->lock);
	wq->obj.event = verbena_wq_event;
	wq->ibwq.event_handler = init->event_handler;
	wq->ibwq.state = IB_WQS_RESET;

	err = verbena_charge(ibdev, VERBENA_RES_QP, true);
	if (err)
		goto err_free;

	err = verbena_wq_pin(ibdev, wq, init, udata, &cookie);
	if (err)
		goto err_uncharge;

	cmd.rq = verbena_ring_describe(&wq->mem);
	cmd.cookie = cpu_to_le32(cookie);
	err = verbena_obj_create(adapter, &adapter->qps, &wq->obj, VERBENA_CMD_CREATE_QP, &cmd,
				 sizeof(cmd));
	if (err)
		goto err_unpin;

	wq->ibwq.wq_num = wq->obj.id;
	return &wq->ibwq;

err_unpin:
	verbena_ring_free(adapter, &wq->mem);
err_uncharge:
	verbena_uncharge(ibdev, VERBENA_RES_QP, true);
err_free:
	kfree(wq);
	return ERR_PTR(err);
}

static int verbena_wq_transition(struct verbena_rss_wq *wq, const struct ib_wq_attr *attr, u32 mask)
{
	static const u8 qp_states[] = {
		[IB_WQS_RESET] = VERBENA_QPS_RESET,
		[IB_WQS_RDY] = VERBENA_QPS_RTR,
		[IB_WQS_ERR] = VERBENA_QPS_ERR,
	};
	struct ib_device *ibdev = wq->ibwq.device;
	enum ib_wq_state cur = wq->ibwq.state;
	enum ib_wq_state next = mask & IB_WQ_STATE ? attr->wq_state : cur;
	struct verbena_cmd_qp_attr cmd = { .cur_state = qp_states[cur], .state = qp_states[next] };
	int err;

	lockdep_assert_held(&wq->lock);

	if (mask & IB_WQ_CUR_STATE && attr->curr_wq_state != cur)
		return verbena_refuse(ibdev, -EINVAL, "modify_wq: curr_wq_state is not %d", cur);
	if (cur == IB_WQS_ERR && next == IB_WQS_RDY)
		return verbena_refuse(ibdev, -EINVAL, "modify_wq: ERR leads only to RESET");

	err = verbena_cmd_set(to_adapter(ibdev), VERBENA_CMD_MODIFY_QP, wq->obj.id, &cmd,
			      sizeof(cmd));
	if (err == -ESTALE)
		return verbena_refuse(ibdev, -EINVAL, "modify_wq: the queue has failed");
	/* Programs tear down through ERR and RESET, so those work on a dead adapter. */
	if (err && (err != -EIO || next == IB_WQS_RDY))
		return err;

	/* Pairs with verbena_wq_event(). */
	smp_store_release(&wq->ibwq.state, next);
	return 0;
}

static int verbena_modify_wq(struct ib_wq *ibwq, struct ib_wq_attr *attr, u32 mask,
			     struct ib_udata *udata)
{
	struct verbena_rss_wq *wq = to_vwq(ibwq);
	int err;

	if (attr->flags & attr->flags_mask)
		return verbena_refuse(ibwq->device, -EOPNOTSUPP, "modify_wq: no flag is supported");

	err = ib_no_udata_io(udata);
	if (err)
		return err;

	mutex_lock(&wq->lock);
	err = verbena_wq_transition(wq, attr, mask);
	mutex_unlock(&wq->lock);
	return err;
}

static int verbena_destroy_wq(struct ib_wq *ibwq, struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibwq->device);
	struct verbena_rss_wq *wq = to_vwq(ibwq);

	verbena_obj_destroy(adapter, &adapter->qps, &wq->obj);
	verbena_ring_free(adapter, &wq->mem);
	verbena_uncharge(ibwq->device, VERBENA_RES_QP, true);
	kfree(wq);
	return 0;
}

static int verbena_create_ind_table(struct ib_rwq_ind_table *table,
				    struct ib_rwq_ind_table_init_attr *init, struct ib_udata *udata)
{
	if (init->log_ind_tbl_size > VERBENA_RSS_MAX_LOG_SIZE)
		return verbena_refuse(table->device, -EINVAL,
				      "create_rwq_ind_table: log_ind_tbl_size must be at most %d",
				      VERBENA_RSS_MAX_LOG_SIZE);

	return ib_no_udata_io(udata);
}

static int verbena_destroy_ind_table(struct ib_rwq_ind_table *table)
{
	return 0;
}

/* Sets @qp->rss. The core keeps the table and its work queues for as long as the QP. */
int verbena_qp_add_rss(struct verbena_qp *qp, const struct ib_qp_init_attr *init,
		       struct ib_udata *udata)
{
	const struct ib_rwq_ind_table *table = init->rwq_ind_tbl;
	struct ib_device *ibdev = qp->ibqp.device;
	struct verbena_ib_create_rss_qp req;
	int err, i;

	if (!udata || qp->type != VERBENA_QP_RAW || init->cap.max_send_wr)
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "create_qp: RSS is only for a raw QP with no send queue");

	err = ib_copy_validate_udata_in(udata, req, hash_fields);
	if (err)
		return err;
	if (req.hash_fields & ~(u64)VERBENA_IB_HASH_FIELDS)
		return verbena_refuse(ibdev, -EOPNOTSUPP,
				      "create_qp: unsupported fields in rx_hash_fields_mask %#llx",
				      req.hash_fields);

	err = ib_respond_empty_udata(udata);
	if (err)
		return err;

	qp->rss = kzalloc_obj(*qp->rss);
	if (!qp->rss)
		return -ENOMEM;

	static_assert(sizeof(qp->rss->key) == sizeof(req.hash_key));
	memcpy(qp->rss->key, req.hash_key, sizeof(req.hash_key));
	qp->rss->hashed = req.hash_fields;
	qp->rss->log_size = table->log_ind_tbl_size;
	for (i = 0; i < BIT(table->log_ind_tbl_size); i++)
		qp->rss->qpns[i] = cpu_to_le32(table->ind_tbl[i]->wq_num);
	return 0;
}

void verbena_query_steering(struct ib_device_attr *attr)
{
	attr->device_cap_flags |= IB_DEVICE_MANAGED_FLOW_STEERING;
	attr->max_wq_type_rq = attr->max_qp;
	attr->rss_caps.supported_qpts = BIT(IB_QPT_RAW_PACKET);
	attr->rss_caps.max_rwq_indirection_tables = attr->max_qp;
	attr->rss_caps.max_rwq_indirection_table_size = BIT(VERBENA_RSS_MAX_LOG_SIZE);
}

const struct ib_device_ops verbena_rss_ops = {
	.create_rwq_ind_table	= verbena_create_ind_table,
	.create_wq		= verbena_create_wq,
	.destroy_rwq_ind_table	= verbena_destroy_ind_table,
	.destroy_wq		= verbena_destroy_wq,
	.modify_wq		= verbena_modify_wq,

	INIT_RDMA_OBJ_SIZE(ib_rwq_ind_table, verbena_ind_table, ibtable),
};
