// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, changing and destroying queue pairs. */
#include "provider.h"

#define RSS_QP_ATTRS		(IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)
#define SUPPORTED_QP_ATTRS	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | RSS_QP_ATTRS | \
				 IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

#define CREATE_QP		"ibv_create_qp"

struct create_qp_cmd {
	struct ibv_create_qp_ex ibv;
	union {
		struct verbena_ib_create_qp driver;
		struct verbena_ib_create_rss_qp rss;
	};
};

/* A queue that the QP lacks looks like one in RESET, so the state check refuses posts to it. */
static void init_absent_queue(struct verbena_wq *wq)
{
	static struct verbena_ring_ctrl in_reset;
	static const __u32 never_dead;

	wq->ring.ctrl = &in_reset;
	wq->dead = &never_dead;
}

struct verbena_qp *verbena_qp_alloc(struct ibv_context *context)
{
	struct verbena_qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;
	qp->doorbell = to_context(context)->doorbell;
	verbena_lock_init(&qp->sq_lock);
	verbena_lock_init(&qp->rq_lock);
	init_absent_queue(&qp->sq.wq);
	init_absent_queue(&qp->rq);
	return qp;
}

void verbena_qp_free(struct verbena_qp *qp)
{
	verbena_wq_cleanup(&qp->sq.wq);
	verbena_wq_cleanup(&qp->rq);
	verbena_memory_free(&qp->sq_memory);
	verbena_memory_free(&qp->rq_memory);
	free(qp);
}

/* Returns VERBENA_QP_TYPES for a type that the adapter does not have. */
static enum verbena_qp_type device_qp_type(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return VERBENA_QP_RC;
	case IBV_QPT_UC:
		return VERBENA_QP_UC;
	case IBV_QPT_UD:
		return VERBENA_QP_UD;
	case IBV_QPT_RAW_PACKET:
		return VERBENA_QP_RAW;
	case IBV_QPT_XRC_SEND:
		return VERBENA_QP_XRC_INI;
	case IBV_QPT_XRC_RECV:
		return VERBENA_QP_XRC_TGT;
	default:
		return VERBENA_QP_TYPES;
	}
}

static int create_sq(struct verbena_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		     struct ibv_qp_cap *granted, struct verbena_ib_ring *ring)
{
	const struct verbena_ib_status *status = to_context(attr->pd->context)->status;
	const struct verbena_queue_limits *limits = verbena_limits(attr->pd->context);
	enum verbena_qp_type type = device_qp_type(attr->qp_type);
	struct verbena_wq_caps caps = {
		.max_wr = attr->cap.max_send_wr,
		.max_sge = attr->cap.max_send_sge,
		.max_inline = attr->cap.max_inline_data,
	};
	int err;

	if (!attr->send_cq)
		return verbena_refuse(EINVAL, CREATE_QP, "send_cq is NULL");
	if (caps.max_inline > limits->max_inline)
		return verbena_refuse(EINVAL, CREATE_QP,
				      "cap.max_inline_data is %u, but the device allows at most %u",
				      caps.max_inline, limits->max_inline);
	if (verbena_sq_size(&caps, type, limits))
		return verbena_explain_size(CREATE_QP, "cap.max_send", &caps, limits->max_wr,
					    limits->max_sge);
	granted->max_send_wr = caps.max_wr;
	granted->max_send_sge = caps.max_sge;
	granted->max_inline_data = caps.max_inline;

	err = verbena_memory_alloc(&qp->sq_memory, to_pd(attr->pd), VERBENA_RESOURCE_SQ,
				   caps.shape, ring);
	if (err)
		return err;
	qp->sq_lock.elided = verbena_pd_is_single_threaded(to_pd(attr->pd));
	qp->send_source.wq = &qp->sq.wq;
	return -verbena_sq_init(&qp->sq, qp->sq_memory.addr, &caps, &status->dead, type,
				status->transport);
}

int verbena_qp_create_rq(const char *verb, struct verbena_qp *qp,
			 const struct ibv_qp_init_attr_ex *attr, struct ibv_qp_cap *granted,
			 struct verbena_ib_ring *ring)
{
	const struct verbena_queue_limits *limits = verbena_limits(attr->pd->context);
	struct verbena_wq_caps caps = {
		.max_wr = attr->cap.max_recv_wr,
		.max_sge = attr->cap.max_recv_sge,
	};
	int err;

	if (!attr->recv_cq)
		return verbena_refuse(EINVAL, verb, "recv_cq is NULL");
	qp->recv_source.connected = attr->qp_type == IBV_QPT_RC || attr->qp_type == IBV_QPT_UC;
	if (attr->srq) {
		qp->recv_source.srq = &to_srq(attr->srq)->rq;
		return 0;
	}

	if (verbena_rq_size(&caps, limits))
		return verbena_explain_size(verb, "cap.max_recv", &caps, limits->max_wr,
					    limits->max_recv_sge);
	granted->max_recv_wr = caps.max_wr;
	granted->max_recv_sge = caps.max_sge;

	err = verbena_memory_alloc(&qp->rq_memory, to_pd(attr->pd), VERBENA_RESOURCE_RQ,
				   caps.shape, ring);
	if (err)
		return err;
	qp->rq_lock.elided = verbena_pd_is_single_threaded(to_pd(attr->pd));
	qp->recv_source.wq = &qp->rq;
	return -verbena_wq_init(&qp->rq, qp->rq_memory.addr, &caps,
				&to_context(attr->pd->context)->status->dead);
}

static int create_queues(struct verbena_qp *qp, const struct ibv_qp_init_attr_ex *attr,
			 struct ibv_qp_cap *granted, struct verbena_ib_create_qp *rings)
{
	int err;

	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return 0;
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
		return verbena_refuse(EINVAL, CREATE_QP,
				      "pd is NULL, or comp_mask lacks IBV_QP_INIT_ATTR_PD");
	err = create_sq(qp, attr, granted, &rings->sq);
	if (err || attr->qp_type == IBV_QPT_XRC_SEND)
		return err;
	return verbena_qp_create_rq(CREATE_QP, qp, attr, granted, &rings->rq);
}

static int create_kernel_qp(struct ibv_context *context, struct verbena_qp *qp,
			    struct ibv_qp_init_attr_ex *attr, struct create_qp_cmd *cmd)
{
	struct ib_uverbs_ex_create_qp_resp resp = {};

#if IBVERBS_PABI_VERSION >= 64
	return ibv_cmd_create_qp_ex2(context, &qp->ibv, attr, &cmd->ibv, sizeof(*cmd), &resp,
				     sizeof(resp), NULL);
#else
	return ibv_cmd_create_qp_ex2(context, &qp->ibv, attr, &cmd->ibv, sizeof(*cmd), &resp,
				     sizeof(resp));
#endif
}

static bool has_sends(const struct verbena_qp *qp)
{
	return qp->send_source.wq;
}

static bool has_receives(const struct verbena_qp *qp)
{
	return qp->recv_source.wq || qp->recv_source.srq;
}

static struct ibv_qp *verbena_create_qp_ex(struct ibv_context *context,
					   struct ibv_qp_init_attr_ex *attr)
{
	bool builders = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct create_qp_cmd cmd = { .driver.cookie = verbena_new_cookie() };
	struct ibv_qp_cap asked = attr->cap, granted = {};
	struct verbena_qp *qp;
	int err;

	err = verbena_check_mask(CREATE_QP, "comp_mask", attr->comp_mask, SUPPORTED_QP_ATTRS);
	if (!err && device_qp_type(attr->qp_type) == VERBENA_QP_TYPES)
		err = verbena_refuse(EOPNOTSUPP, CREATE_QP, "qp_type is %d, which is not supported",
				     attr->qp_type);
	if (err)
		return verbena_fail(NULL, err);
	qp = verbena_qp_alloc(context);
	if (!qp)
		return NULL;
	if (attr->comp_mask & RSS_QP_ATTRS)
		err = verbena_describe_rss(attr, &cmd.rss);
	else
		err = create_queues(qp, attr, &granted, &cmd.driver);
	if (!err && builders)
		err = verbena_check_mask(CREATE_QP, "for this qp_type, send_ops_flags",
					 attr->send_ops_flags, verbena_qp_builders(qp));
	if (err)
		goto err_free;
	attr->cap = granted;
	err = create_kernel_qp(context, qp, attr, &cmd);
	if (err) {
		verbena_explain_create_qp(err, context, attr);
		goto err_free;
	}

	qp->send_source.qpn = qp->ibv.qp.qp_num;
	qp->recv_source.qpn = qp->ibv.qp.qp_num;
	if (has_sends(qp))
		verbena_attach_source(attr->send_cq, &qp->send_source, cmd.driver.cookie, false);
	if (has_receives(qp))
		verbena_attach_source(attr->recv_cq, &qp->recv_source, cmd.driver.cookie, true);
	if (builders) {
		qp->ibv.comp_mask |= VERBS_QP_EX;
		verbena_qp_set_builders(&qp->ibv.qp_ex);
	}
	return &qp->ibv.qp;

err_free:
	attr->cap = asked;
	verbena_qp_free(qp);
	return verbena_fail(NULL, err);
}

static struct ibv_qp *verbena_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex attr_ex = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	struct ibv_qp *qp;

	/* ibv_qp_init_attr_ex begins with the fields of ibv_qp_init_attr, without its padding. */
	memcpy(&attr_ex, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = verbena_create_qp_ex(pd->context, &attr_ex);
	attr->cap = attr_ex.cap;
	return qp;
}

static struct ibv_qp *verbena_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct verbena_qp *qp = verbena_qp_alloc(context);
	struct ib_uverbs_create_qp_resp resp;
	struct ibv_open_qp cmd;
	int err;

	if (!qp)
		return NULL;
	err = ibv_cmd_open_qp(context, &qp->ibv, sizeof(qp->ibv), attr, &cmd, sizeof(cmd), &resp,
			      sizeof(resp));
	if (err)
		return verbena_fail(qp, verbena_explain(err, "ibv_open_qp", context));
	return &qp->ibv.qp;
}

/*
 * The queue is emptied under the CQ's lock too, because the polling of a dead adapter's CQ
 * reads the queue to flush it.
 */
static void reset_sq(struct verbena_qp *qp)
{
	/* A thread that is inside its own ibv_wr_start() holds the send queue's lock already. */
	bool in_batch = verbena_acquire(&qp->wr_thread) == __builtin_thread_pointer();
	struct verbena_cq *cq = to_cq(qp->ibv.qp.send_cq);

	if (!in_batch)
		verbena_lock(&qp->sq_lock);
	verbena_cq_lock(cq);
	verbena_cq_purge(&cq->ring, &qp->send_source);
	verbena_sq_reset(&qp->sq);
	verbena_unlock(&cq->lock);
	if (in_batch)
		verbena_fail_batch(qp, -EINVAL, VERBENA_SEND_RESET, 0);
	else
		verbena_unlock(&qp->sq_lock);
}

void verbena_qp_reset_rq(struct verbena_qp *qp)
{
	struct verbena_cq *cq = to_cq(qp->ibv.qp.recv_cq);

	verbena_lock(&qp->rq_lock);
	verbena_cq_lock(cq);
	verbena_cq_purge(&cq->ring, &qp->recv_source);
	if (qp->recv_source.wq)
		verbena_wq_reset(&qp->rq);
	verbena_unlock(&cq->lock);
	verbena_unlock(&qp->rq_lock);
}

static int verbena_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct verbena_qp *qp = to_qp(ibv);
	struct ibv_modify_qp cmd = {};
	int err;

	err = ibv_cmd_modify_qp(ibv, attr, mask, &cmd, sizeof(cmd));
	if (err)
		return verbena_explain_modify_qp(err, ibv, attr, mask);
	if (!(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_RESET)
		return 0;
	if (has_sends(qp))
		reset_sq(qp);
	if (has_receives(qp))
		verbena_qp_reset_rq(qp);
	return 0;
}

static int verbena_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			    struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd;

	return ibv_cmd_query_qp(qp, attr, mask, init_attr, &cmd, sizeof(cmd));
}

static int verbena_destroy_qp(struct ibv_qp *ibv)
{
	struct verbena_qp *qp = to_qp(ibv);
	int err = ibv_cmd_destroy_qp(ibv);

	if (err)
		return err;
	if (has_sends(qp))
		verbena_detach_source(ibv->send_cq, &qp->send_source);
	if (has_receives(qp))
		verbena_detach_source(ibv->recv_cq, &qp->recv_source);
	if (qp->strict)
		verbena_strict_qp_destroyed(qp);
	verbena_qp_free(qp);
	return 0;
}

const struct verbs_context_ops verbena_qp_ops = {
	.attach_mcast = ibv_cmd_attach_mcast,
	.create_qp = verbena_create_qp,
	.create_qp_ex = verbena_create_qp_ex,
	.destroy_qp = verbena_destroy_qp,
	.detach_mcast = ibv_cmd_detach_mcast,
	.modify_qp = verbena_modify_qp,
	.open_qp = verbena_open_qp,
	.query_qp = verbena_query_qp,
};
