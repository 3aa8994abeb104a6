// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, changing and destroying shared receive queues. */
#include "provider.h"

#define SUPPORTED_SRQ_ATTRS	(IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | \
				 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)

#define CREATE_SRQ		"ibv_create_srq"
#define MODIFY_SRQ		"ibv_modify_srq"

static void free_srq(struct verbena_srq *srq)
{
	pthread_mutex_destroy(&srq->resize_mutex);
	verbena_wq_cleanup(&srq->rq.wq);
	verbena_memory_free(&srq->memory);
	free(srq);
}

static int check_srq_attr(const struct ibv_srq_init_attr_ex *attr)
{
	uint32_t for_xrc = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	bool typed = attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE;
	int err;

	err = verbena_check_mask(CREATE_SRQ, "comp_mask", attr->comp_mask, SUPPORTED_SRQ_ATTRS);
	if (err)
		return err;
	if (typed && attr->srq_type > IBV_SRQT_XRC)
		return verbena_refuse(EOPNOTSUPP, CREATE_SRQ,
				      "srq_type is %d, which is not supported", attr->srq_type);
	if (typed && attr->srq_type == IBV_SRQT_XRC && (attr->comp_mask & for_xrc) != for_xrc)
		return verbena_refuse(EINVAL, CREATE_SRQ,
				      "an XRC SRQ needs xrcd and cq, and their bits in comp_mask");
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD))
		return verbena_refuse(EINVAL, CREATE_SRQ, "comp_mask lacks IBV_SRQ_INIT_ATTR_PD");
	if (!attr->attr.max_wr)
		return verbena_refuse(EINVAL, CREATE_SRQ, "attr.max_wr is 0");
	return 0;
}

static struct ibv_srq *verbena_create_srq_ex(struct ibv_context *context,
					     struct ibv_srq_init_attr_ex *attr)
{
	struct verbena_wq_caps caps = {
		.max_wr = attr->attr.max_wr,
		.max_sge = attr->attr.max_sge,
	};
	struct {
		struct ibv_create_xsrq ibv;
		struct verbena_ib_create_srq driver;
	} cmd = { .driver.cookie = verbena_new_cookie() };
	const struct verbena_queue_limits *limits = verbena_limits(context);
	struct ibv_srq_attr asked = attr->attr;
	struct ib_uverbs_create_srq_resp resp;
	struct verbena_srq *srq;
	int err;

	err = check_srq_attr(attr);
	if (!err && verbena_srq_size(&caps, limits))
		err = verbena_explain_size(CREATE_SRQ, "attr.max", &caps, limits->max_srq_wr,
					   limits->max_srq_sge);
	if (err)
		return verbena_fail(NULL, err);

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;
	pthread_mutex_init(&srq->resize_mutex, NULL);
	err = verbena_memory_alloc(&srq->memory, to_pd(attr->pd), VERBENA_RESOURCE_SRQ, caps.shape,
				   &cmd.driver.ring);
	if (err)
		goto err_free;
	err = -verbena_srq_init(&srq->rq, srq->memory.addr, &caps);
	if (err)
		goto err_free;
	srq->rq.lock.elided = verbena_pd_is_single_threaded(to_pd(attr->pd));

	attr->attr.max_wr = caps.max_wr;
	attr->attr.max_sge = caps.max_sge;
	err = ibv_cmd_create_srq_ex(context, &srq->ibv, attr, &cmd.ibv, sizeof(cmd), &resp,
				    sizeof(resp));
	if (err)
		goto err_free;

	srq->ibv.srq.pd = attr->pd;
	srq->ibv.srq.srq_context = attr->srq_context;
	if (srq->ibv.srq_type == IBV_SRQT_XRC) {
		srq->xrc_source.srq = &srq->rq;
		srq->xrc_source.connected = true;
		verbena_attach_source(attr->cq, &srq->xrc_source, cmd.driver.cookie, true);
	}
	return &srq->ibv.srq;

err_free:
	attr->attr = asked;
	free_srq(srq);
	return verbena_fail(NULL, verbena_explain(err, CREATE_SRQ, context));
}

static struct ibv_srq *verbena_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex attr_ex = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_srq *srq = verbena_create_srq_ex(pd->context, &attr_ex);

	attr->attr = attr_ex.attr;
	return srq;
}

static int grow(struct verbena_srq *srq, const struct verbena_wq_caps *caps)
{
	struct ibv_srq_attr attr = { .max_wr = caps->max_wr };
	struct {
		struct ibv_modify_srq ibv;
		struct verbena_ib_modify_srq driver;
	} cmd = {};
	struct verbena_memory spare;
	struct verbena_wq larger;
	int err;

	err = verbena_memory_alloc(&spare, srq->memory.pd, VERBENA_RESOURCE_SRQ, caps->shape,
				   &cmd.driver.ring);
	if (err)
		return err;
	err = -verbena_wq_init(&larger, spare.addr, caps, NULL);
	if (err)
		goto out_free;

	verbena_lock(&srq->rq.lock);
	verbena_srq_resize_begin(&srq->rq, &larger);
	verbena_unlock(&srq->rq.lock);

	err = ibv_cmd_modify_srq(&srq->ibv.srq, &attr, IBV_SRQ_MAX_WR, &cmd.ibv, sizeof(cmd));

	verbena_lock(&srq->rq.lock);
	verbena_srq_resize_end(&srq->rq, !err);
	verbena_unlock(&srq->rq.lock);
	if (!err) {
		struct verbena_memory old = srq->memory;

		srq->memory = spare;
		spare = old;
	}
	verbena_wq_cleanup(&larger);
out_free:
	verbena_memory_free(&spare);
	return err ? verbena_explain(err, MODIFY_SRQ, srq->ibv.srq.context) : 0;
}

/* An SRQ never shrinks. Asking for less succeeds, and @attr reports the present size. */
static int resize(struct verbena_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct verbena_wq_caps caps = { .max_wr = attr->max_wr, .max_sge = srq->rq.wq.max_sge };
	const struct verbena_queue_limits *limits = verbena_limits(srq->ibv.srq.context);
	uint32_t posted = verbena_acquire(&srq->rq.posted);
	int err = 0;

	if (!caps.max_wr || caps.max_wr < posted)
		return verbena_refuse(EINVAL, MODIFY_SRQ,
				      "max_wr is %u, but must be at least 1 and hold the %u posted receives",
				      caps.max_wr, posted);
	if (mask & IBV_SRQ_LIMIT && attr->srq_limit > caps.max_wr)
		return verbena_refuse(EINVAL, MODIFY_SRQ, "srq_limit is %u, above max_wr %u",
				      attr->srq_limit, caps.max_wr);
	if (verbena_srq_size(&caps, limits))
		return verbena_explain_size(MODIFY_SRQ, "max", &caps, limits->max_srq_wr,
					    limits->max_srq_sge);
	if (caps.max_wr > srq->rq.wq.depth)
		err = grow(srq, &caps);
	if (!err)
		attr->max_wr = srq->rq.wq.depth;
	return err;
}

static int verbena_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	struct verbena_srq *srq = to_srq(ibv);
	struct ibv_modify_srq cmd;
	int err = 0;

	if (!check_comp_mask(mask, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return verbena_refuse(EINVAL, MODIFY_SRQ, "the mask %#x has unknown bits", mask);
	/* Resize in a separate command, so that a failure always means that the old ring stays. */
	if (mask & IBV_SRQ_MAX_WR) {
		pthread_mutex_lock(&srq->resize_mutex);
		err = resize(srq, attr, mask);
		pthread_mutex_unlock(&srq->resize_mutex);
	}
	if (err || !(mask & IBV_SRQ_LIMIT))
		return err;
	err = ibv_cmd_modify_srq(ibv, attr, IBV_SRQ_LIMIT, &cmd, sizeof(cmd));
	return err ? verbena_explain(err, MODIFY_SRQ, ibv->context) : 0;
}

static int verbena_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;

	return ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));
}

static int verbena_get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
	struct verbena_srq *srq = to_srq(ibv);

	if (srq->ibv.srq_type != IBV_SRQT_XRC)
		return EOPNOTSUPP;
	*number = srq->ibv.srq_num;
	return 0;
}

static int verbena_destroy_srq(struct ibv_srq *ibv)
{
	struct verbena_srq *srq = to_srq(ibv);
	int err = ibv_cmd_destroy_srq(ibv);

	if (err)
		return err;
	if (srq->ibv.srq_type == IBV_SRQT_XRC)
		verbena_detach_source(srq->ibv.cq, &srq->xrc_source);
	free_srq(srq);
	return 0;
}

const struct verbs_context_ops verbena_srq_ops = {
	.create_srq = verbena_create_srq,
	.create_srq_ex = verbena_create_srq_ex,
	.destroy_srq = verbena_destroy_srq,
	.get_srq_num = verbena_get_srq_num,
	.modify_srq = verbena_modify_srq,
	.query_srq = verbena_query_srq,
};
