// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Flow rules for raw QPs, and the work queues and tables of receive-side scaling. */
#include "provider.h"

/* A work queue is the receiving half of a raw QP, to the adapter as well as here. */
struct verbena_rss_wq {
	struct ibv_wq ibv;
	struct verbena_qp *qp;
};

struct create_wq_cmd {
	struct ibv_create_wq ibv;
	struct verbena_ib_create_wq driver;
};

static struct verbena_rss_wq *to_wq(struct ibv_wq *wq)
{
	return container_of(wq, struct verbena_rss_wq, ibv);
}

static struct ibv_flow *verbena_create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	struct ibv_flow *flow = calloc(1, sizeof(*flow));
	int err;

	if (!flow)
		return NULL;
	err = ibv_cmd_create_flow(qp, flow, attr, NULL, 0);
	if (err)
		return verbena_fail(flow, verbena_explain(err, "ibv_create_flow", qp->context));
	return flow;
}

static int verbena_destroy_flow(struct ibv_flow *flow)
{
	int err = ibv_cmd_destroy_flow(flow);

	if (!err)
		free(flow);
	return err;
}

static int verbena_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return verbena_post_recv(&to_wq(wq)->qp->ibv.qp, wr, bad);
}

static struct ibv_wq *verbena_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	const struct ibv_qp_init_attr_ex as_qp = {
		.pd = attr->pd,
		.recv_cq = attr->cq,
		.cap = { .max_recv_wr = attr->max_wr, .max_recv_sge = attr->max_sge },
		.qp_type = IBV_QPT_RAW_PACKET,
	};
	struct create_wq_cmd cmd = { .driver.cookie = verbena_new_cookie() };
	struct verbena_rss_wq *wq = calloc(1, sizeof(*wq));
	struct ib_uverbs_ex_create_wq_resp resp = {};
	struct ibv_qp_cap granted = {};
	int err;

	if (!wq)
		return NULL;
	wq->qp = verbena_qp_alloc(context);
	if (!wq->qp)
		return verbena_fail(wq, ENOMEM);
	if (attr->pd)
		err = verbena_qp_create_rq("ibv_create_wq", wq->qp, &as_qp, &granted,
					   &cmd.driver.ring);
	else
		err = verbena_refuse(EINVAL, "ibv_create_wq", "pd is NULL");
	if (!err) {
		err = ibv_cmd_create_wq(context, attr, &wq->ibv, &cmd.ibv, sizeof(cmd), &resp,
					sizeof(resp));
		if (err)
			verbena_explain(err, "ibv_create_wq", context);
	}
	if (err) {
		verbena_qp_free(wq->qp);
		return verbena_fail(wq, err);
	}

	attr->max_wr = granted.max_recv_wr;
	attr->max_sge = granted.max_recv_sge;
	wq->ibv.post_recv = verbena_post_wq_recv;
	wq->qp->ibv.qp.context = context;
	wq->qp->ibv.qp.qp_num = wq->ibv.wq_num;
	wq->qp->ibv.qp.recv_cq = attr->cq;
	wq->qp->recv_source.qpn = wq->ibv.wq_num;
	verbena_attach_source(attr->cq, &wq->qp->recv_source, cmd.driver.cookie, true);
	return &wq->ibv;
}

static int verbena_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	struct ibv_modify_wq cmd;
	int err = ibv_cmd_modify_wq(wq, attr, &cmd, sizeof(cmd));

	if (err)
		return verbena_explain(err, "ibv_modify_wq", wq->context);
	if ((attr->attr_mask & IBV_WQ_ATTR_STATE) && attr->wq_state == IBV_WQS_RESET)
		verbena_qp_reset_rq(to_wq(wq)->qp);
	return 0;
}

static int verbena_destroy_wq(struct ibv_wq *ibv)
{
	struct verbena_rss_wq *wq = to_wq(ibv);
	int err = ibv_cmd_destroy_wq(ibv);

	if (err)
		return err;
	verbena_detach_source(ibv->cq, &wq->qp->recv_source);
	verbena_qp_free(wq->qp);
	free(wq);
	return 0;
}

static struct ibv_rwq_ind_table *verbena_create_ind_table(struct ibv_context *context,
							  struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = {};
	struct ibv_rwq_ind_table *table;
	int err;

	/* libibverbs would put a command of any size on the stack. */
	if (attr->log_ind_tbl_size > VERBENA_RSS_MAX_LOG_SIZE)
		return verbena_fail(NULL, verbena_refuse(EINVAL, "ibv_create_rwq_ind_table",
							 "log_ind_tbl_size is above %d",
							 VERBENA_RSS_MAX_LOG_SIZE));
	table = calloc(1, sizeof(*table));
	if (!table)
		return NULL;
	err = ibv_cmd_create_rwq_ind_table(context, attr, table, &resp, sizeof(resp));
	if (err)
		return verbena_fail(table, verbena_explain(err, "ibv_create_rwq_ind_table", context));
	return table;
}

static int verbena_destroy_ind_table(struct ibv_rwq_ind_table *table)
{
	int err = ibv_cmd_destroy_rwq_ind_table(table);

	if (!err)
		free(table);
	return err;
}

/* Fills in the request for a QP that has no queues, and spreads frames over a table's. */
int verbena_describe_rss(const struct ibv_qp_init_attr_ex *attr,
			 struct verbena_ib_create_rss_qp *request)
{
	const uint32_t needed = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
				IBV_QP_INIT_ATTR_RX_HASH;
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;

	if ((attr->comp_mask & needed) != needed || !attr->pd || !attr->rwq_ind_tbl)
		return verbena_refuse(EINVAL, "ibv_create_qp",
				      "RSS needs pd, rwq_ind_tbl and rx_hash_conf, all in comp_mask");
	if (hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ || attr->send_cq ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return verbena_refuse(EOPNOTSUPP, "ibv_create_qp",
				      "RSS needs the Toeplitz function, and no send_cq or send_ops_flags");
	if (hash->rx_hash_key_len != sizeof(request->hash_key) || !hash->rx_hash_key)
		return verbena_refuse(EINVAL, "ibv_create_qp", "rx_hash_key must have %zu bytes",
				      sizeof(request->hash_key));
	memcpy(request->hash_key, hash->rx_hash_key, sizeof(request->hash_key));
	request->hash_fields = hash->rx_hash_fields_mask;
	return 0;
}

const struct verbs_context_ops verbena_steering_ops = {
	.create_flow = verbena_create_flow,
	.create_rwq_ind_table = verbena_create_ind_table,
	.create_wq = verbena_create_wq,
	.destroy_flow = verbena_destroy_flow,
	.destroy_rwq_ind_table = verbena_destroy_ind_table,
	.destroy_wq = verbena_destroy_wq,
	.modify_wq = verbena_modify_wq,
};
