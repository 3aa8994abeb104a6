// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, changing and destroying completion queues. */
#include "provider.h"

#define SUPPORTED_WC_FLAGS	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
				 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
#define SUPPORTED_CQ_FLAGS	(IBV_CREATE_CQ_ATTR_SINGLE_THREADED | \
				 IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)

uint32_t verbena_new_cookie(void)
{
	static atomic_uint next;

	return next++;
}

void verbena_attach_source(struct ibv_cq *ibv, struct verbena_cq_source *source, uint32_t cookie,
			   bool receives)
{
	struct verbena_cq *cq = to_cq(ibv);

	verbena_cq_lock(cq);
	verbena_cq_attach(&cq->ring, source, cookie, receives);
	verbena_unlock(&cq->lock);
}

void verbena_detach_source(struct ibv_cq *ibv, struct verbena_cq_source *source)
{
	struct verbena_cq *cq = to_cq(ibv);

	verbena_cq_lock(cq);
	verbena_cq_detach(&cq->ring, source);
	verbena_unlock(&cq->lock);
}

static void free_cq(struct verbena_cq *cq)
{
	pthread_mutex_destroy(&cq->resize_mutex);
	verbena_cq_ring_cleanup(&cq->ring);
	verbena_memory_free(&cq->memory);
	free(cq);
}

static int create_kernel_cq(struct ibv_context *context, struct verbena_cq *cq,
			    const struct ibv_cq_init_attr_ex *attr,
			    const struct verbena_ib_ring *ring)
{
	struct {
		struct ibv_create_cq_ex ibv;
		struct verbena_ib_create_cq driver;
	} cmd = { .driver.ring = *ring };
	struct ib_uverbs_ex_create_cq_resp resp = {};

#if IBVERBS_PABI_VERSION >= 59
	return ibv_cmd_create_cq_ex(context, attr, NULL, &cq->ibv, &cmd.ibv, sizeof(cmd), &resp,
				    sizeof(resp), 0);
#else
	return ibv_cmd_create_cq_ex(context, attr, &cq->ibv, &cmd.ibv, sizeof(cmd), &resp,
				    sizeof(resp), 0);
#endif
}

static int size_cq(const char *verb, struct ibv_context *context, uint32_t cqe,
		   struct verbena_ring_shape *shape)
{
	const struct verbena_queue_limits *limits = verbena_limits(context);

	if (!verbena_cq_size(shape, cqe, limits))
		return 0;
	return verbena_refuse(EINVAL, verb, "cqe is %d, but must be from 1 to %u", (int)cqe,
			      limits->max_cqe);
}

static int check_cq_attr(const struct ibv_cq_init_attr_ex *attr, uint32_t flags)
{
	static const char verb[] = "ibv_create_cq";

	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD &&
	    (!attr->parent_domain || !to_pd(attr->parent_domain)->parent.pd))
		return verbena_refuse(EINVAL, verb,
				      "parent_domain is not from ibv_alloc_parent_domain()");
	return verbena_check_mask(verb, "wc_flags", attr->wc_flags, SUPPORTED_WC_FLAGS) ?:
	       verbena_check_mask(verb, "flags", flags, SUPPORTED_CQ_FLAGS);
}

static struct ibv_cq_ex *verbena_create_cq_ex(struct ibv_context *context,
					      struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct verbena_ring_shape shape = {};
	struct verbena_pd *pd = NULL;
	struct verbena_ib_ring ring;
	struct verbena_cq *cq;
	int err;

	err = check_cq_attr(attr, flags) ?: size_cq("ibv_create_cq", context, attr->cqe, &shape);
	if (err)
		return verbena_fail(NULL, err);
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		pd = to_pd(attr->parent_domain);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	pthread_mutex_init(&cq->resize_mutex, NULL);
	verbena_lock_init(&cq->lock);
	cq->yields = !to_context(context)->doorbell;
	cq->lock.elided = flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED ||
			  verbena_pd_is_single_threaded(pd);
	err = verbena_memory_alloc(&cq->memory, pd, VERBENA_RESOURCE_CQ, shape, &ring);
	if (err)
		goto err_free;
	err = -verbena_cq_ring_init(&cq->ring, cq->memory.addr, shape,
				    &to_context(context)->status->dead);
	if (err)
		goto err_free;
	err = create_kernel_cq(context, cq, attr, &ring);
	if (err)
		goto err_free;
	verbena_cq_set_readers(&cq->ibv.cq_ex);
	return &cq->ibv.cq_ex;

err_free:
	free_cq(cq);
	return verbena_fail(NULL, verbena_explain_create_cq(err, context, attr->comp_vector));
}

static struct ibv_cq *verbena_create_cq(struct ibv_context *context, int cqe,
					struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = cqe, .channel = channel, .comp_vector = vector };

	return ibv_cq_ex_to_cq(verbena_create_cq_ex(context, &attr));
}

/* Called with the CQ's lock held, and returns with it held. */
void verbena_cq_wait_for_resize(struct verbena_cq *cq)
{
	while (cq->resizing) {
		verbena_unlock(&cq->lock);
		pthread_mutex_lock(&cq->resize_mutex);
		pthread_mutex_unlock(&cq->resize_mutex);
		verbena_lock(&cq->lock);
	}
}

static int resize(struct verbena_cq *cq, int cqe, struct verbena_ring_shape shape)
{
	struct {
		struct ibv_resize_cq ibv;
		struct verbena_ib_resize_cq driver;
	} cmd = {};
	struct ib_uverbs_resize_cq_resp resp;
	struct verbena_memory spare;
	uint32_t pending;
	int err;

	err = verbena_memory_alloc(&spare, cq->memory.pd, VERBENA_RESOURCE_CQ, shape,
				   &cmd.driver.ring);
	if (err)
		return err;

	verbena_lock(&cq->lock);
	cq->resizing = true;
	verbena_cq_resize_begin(&cq->ring, spare.addr, shape);
	pending = verbena_cq_pending(&cq->ring);
	verbena_unlock(&cq->lock);

	if (pending > (uint32_t)cqe) {
		err = verbena_refuse(EINVAL, "ibv_resize_cq",
				     "cqe is %d, but %u completions wait to be polled", cqe,
				     pending);
	} else {
		err = ibv_cmd_resize_cq(&cq->ibv.cq, cqe, &cmd.ibv, sizeof(cmd), &resp,
					sizeof(resp));
		if (err)
			verbena_explain(err, "ibv_resize_cq", cq->ibv.cq.context);
	}

	verbena_lock(&cq->lock);
	if (!err) {
		struct verbena_memory old = cq->memory;

		verbena_cq_resize_end(&cq->ring, spare.addr, shape);
		cq->memory = spare;
		spare = old;
	}
	cq->resizing = false;
	verbena_unlock(&cq->lock);

	verbena_memory_free(&spare);
	return err;
}

static int verbena_resize_cq(struct ibv_cq *ibv, int cqe)
{
	struct verbena_cq *cq = to_cq(ibv);
	struct verbena_ring_shape shape = {};
	int err;

	err = size_cq("ibv_resize_cq", ibv->context, cqe, &shape);
	if (err)
		return err;
	pthread_mutex_lock(&cq->resize_mutex);
	err = resize(cq, cqe, shape);
	pthread_mutex_unlock(&cq->resize_mutex);
	return err;
}

static int verbena_modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	struct ibv_modify_cq cmd = {};

	return ibv_cmd_modify_cq(cq, attr, &cmd, sizeof(cmd));
}

static int verbena_destroy_cq(struct ibv_cq *cq)
{
	int err = ibv_cmd_destroy_cq(cq);

	if (!err)
		free_cq(to_cq(cq));
	return err;
}

const struct verbs_context_ops verbena_cq_ops = {
	.create_cq = verbena_create_cq,
	.create_cq_ex = verbena_create_cq_ex,
	.destroy_cq = verbena_destroy_cq,
	.modify_cq = verbena_modify_cq,
	.resize_cq = verbena_resize_cq,
};
