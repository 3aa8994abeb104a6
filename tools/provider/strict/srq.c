// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of strict mode's record of a receive queue, and of an SRQ in particular. */
#include "strict.h"

int strict_rq_init(struct strict_rq *rq, struct strict_context *strict, uint32_t size)
{
	*rq = (struct strict_rq){ .strict = strict, .owner.rq = rq };
	if (strict_rq_resize(rq, size))
		return ENOMEM;
	strict_lock(strict);
	list_add_tail(&strict->rqs, &rq->node);
	strict_unlock(strict);
	return 0;
}

void strict_rq_cleanup(struct strict_rq *rq)
{
	strict_rq_purge(rq, NULL);
	list_del(&rq->node);
	free(rq->receives);
}

static struct ibv_srq *adopt(struct ibv_context *context, struct ibv_srq *ibv)
{
	struct strict_rq *rq;

	if (!ibv)
		return NULL;
	rq = malloc(sizeof(*rq));
	if (!rq || strict_rq_init(rq, strict_of(context), to_srq(ibv)->rq.wq.ring.mask + 1)) {
		verbena_srq_ops.destroy_srq(ibv);
		return verbena_fail(rq, ENOMEM);
	}
	to_srq(ibv)->strict = rq;
	to_srq(ibv)->xrc_source.owner = &rq->owner;
	return ibv;
}

static struct ibv_srq *strict_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	return adopt(pd->context, verbena_srq_ops.create_srq(pd, attr));
}

static struct ibv_srq *strict_create_srq_ex(struct ibv_context *context,
					    struct ibv_srq_init_attr_ex *attr)
{
	return adopt(context, verbena_srq_ops.create_srq_ex(context, attr));
}

/* Under the lock, because the ring and its tags may be replaced. */
static int strict_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	struct strict_rq *rq = to_srq(ibv)->strict;
	int err = 0;

	strict_lock(rq->strict);
	if ((mask & IBV_SRQ_MAX_WR) && attr->max_wr <= VERBENA_MAX_WR)
		err = strict_rq_resize(rq, 1U << verbena_log2_up(attr->max_wr));
	if (!err)
		err = verbena_srq_ops.modify_srq(ibv, attr, mask);
	strict_unlock(rq->strict);
	return err;
}

static int strict_destroy_srq(struct ibv_srq *ibv)
{
	struct strict_rq *rq = to_srq(ibv)->strict;
	struct strict_context *strict = rq->strict;
	int err;

	strict_await_acks(strict, NULL, "ibv_ack_async_event", &ibv->mutex, &ibv->events_completed,
			  &rq->async_events);
	err = verbena_srq_ops.destroy_srq(ibv);
	if (err)
		return err;
	strict_lock(strict);
	strict_rq_cleanup(rq);
	strict_unlock(strict);
	free(rq);
	return 0;
}

const struct verbs_context_ops strict_srq_ops = {
	.create_srq = strict_create_srq,
	.create_srq_ex = strict_create_srq_ex,
	.destroy_srq = strict_destroy_srq,
	.modify_srq = strict_modify_srq,
};
