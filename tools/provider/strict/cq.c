// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polling and arming, which are how a program shows that it waits for its work. */
#include <sched.h>

#include "strict.h"

static struct strict_cq *strict_cq_of(struct ibv_cq *cq)
{
	return to_cq(cq)->strict;
}

static void note_completion(const struct verbena_completion *done)
{
	const struct strict_owner *owner = done->owner;

	/* A work queue of an RSS QP has no record. */
	if (!owner)
		return;
	if (done->cqe.op < VERBENA_OP_RECV) {
		strict_send_completed(owner->qp, le32toh(done->cqe.index));
		return;
	}
	if (owner->qp)
		strict_check_for_reports(owner->qp);
	strict_receive_completed(owner->rq, owner->qp, &done->cqe);
}

/* The adapter places the messages that it holds for this CQ once the count has risen enough. */
static void count_empty_polls(struct strict_cq *cq, uint32_t count)
{
	cq->empty_polls += count;
	verbena_store(&cq->cq->ring.ring.ctrl->empty_polls, cq->empty_polls);
}

static uint32_t polls_to_wait(const struct strict_cq *cq)
{
	return verbena_strict_polls(cq->strict->context->status->seed);
}

/* One look may be in passing, or the last one before arming. Several show that it waits. */
static void note_empty_poll(struct strict_cq *cq)
{
	struct strict_context *strict = cq->strict;

	count_empty_polls(cq, 1);
	if (!strict->holding)
		return;
	if (cq->hold != strict->holds)
		cq->polls_in_hold = 0;
	cq->hold = strict->holds;
	/* Work on any QP of the context may be what the program needs to go on. */
	if (++cq->polls_in_hold >= polls_to_wait(cq))
		strict_release(strict);
}

static bool take(struct strict_cq *cq, struct verbena_completion *done)
{
	bool found;

	cq->unattended = 0;
	verbena_cq_lock(cq->cq);
	found = verbena_cq_poll(&cq->cq->ring, done);
	verbena_unlock(&cq->cq->lock);
	if (found)
		note_completion(done);
	return found;
}

static int strict_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct strict_cq *cq = strict_cq_of(ibv);
	struct verbena_completion done;
	int polled;

	strict_lock(cq->strict);
	for (polled = 0; polled < count && take(cq, &done); polled++)
		verbena_fill_wc(wc++, &done);
	if (!polled)
		note_empty_poll(cq);
	strict_unlock(cq->strict);
	return polled;
}

static int strict_start_poll(struct ibv_cq_ex *ibv, struct ibv_poll_cq_attr *attr)
{
	struct strict_cq *cq = strict_cq_of(ibv_cq_ex_to_cq(ibv));
	int err;

	strict_lock(cq->strict);
	/* The thread whose batch this would wait for needs the lock. */
	while (verbena_acquire(&cq->cq->in_batch)) {
		strict_unlock(cq->strict);
		sched_yield();
		strict_lock(cq->strict);
	}
	cq->unattended = 0;
	err = cq->plain_start_poll(ibv, attr);
	if (!err)
		note_completion(&cq->cq->current);
	else if (err == ENOENT)
		note_empty_poll(cq);
	strict_unlock(cq->strict);
	return err;
}

static int strict_next_poll(struct ibv_cq_ex *ibv)
{
	struct strict_cq *cq = strict_cq_of(ibv_cq_ex_to_cq(ibv));
	int err;

	strict_lock(cq->strict);
	err = cq->plain_next_poll(ibv);
	if (!err)
		note_completion(&cq->cq->current);
	strict_unlock(cq->strict);
	return err;
}

static bool all_has_completed(void *data)
{
	struct strict_cq *cq = data;

	if (!strict_sends_are_done(cq->strict))
		return false;
	count_empty_polls(cq, polls_to_wait(cq));
	return !verbena_load(&cq->cq->ring.ring.ctrl->withheld) ||
	       verbena_is_dead(cq->cq->ring.dead);
}

/* All that was held completes just before the arming, and so raises no event. */
static int strict_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct strict_cq *cq = strict_cq_of(ibv);
	int err;

	strict_lock(cq->strict);
	strict_release(cq->strict);
	strict_await(cq->strict, all_has_completed, cq);
	cq->armed = true;
	cq->ever_armed = true;
	cq->solicited_only = solicited_only;
	cq->arm_site = CALL_SITE;
	cq->unattended = 0;
	err = verbena_poll_ops.req_notify_cq(ibv, solicited_only);
	strict_unlock(cq->strict);
	return err;
}

bool strict_cq_oldest(struct strict_cq *cq, struct finding *finding)
{
	const struct verbena_cq_source *source = NULL;
	const struct strict_owner *owner;
	const struct verbena_cqe *cqe;

	verbena_cq_lock(cq->cq);
	cqe = verbena_ring_peek(&cq->cq->ring.ring);
	if (cqe)
		source = verbena_cq_find(&cq->cq->ring, verbena_cqe_key(cqe));
	owner = source ? source->owner : NULL;
	if (owner) {
		finding->qp = owner->qp;
		if (cqe->op < VERBENA_OP_RECV)
			finding->request = &strict_send_at(owner->qp, le32toh(cqe->index))->id;
		else
			finding->request = strict_receive_id(owner->rq, le32toh(cqe->index));
	}
	verbena_unlock(&cq->cq->lock);
	return owner;
}

static struct ibv_cq_ex *strict_create_cq_ex(struct ibv_context *context,
					     struct ibv_cq_init_attr_ex *attr)
{
	struct strict_cq *cq = calloc(1, sizeof(*cq));
	struct ibv_cq_ex *ibv = cq ? verbena_cq_ops.create_cq_ex(context, attr) : NULL;

	if (!ibv)
		return verbena_fail(cq, errno);
	cq->strict = strict_of(context);
	cq->cq = to_cq(ibv_cq_ex_to_cq(ibv));
	cq->cq->strict = cq;
	cq->ignores_overrun = (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
			      (attr->flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN);
	cq->plain_start_poll = ibv->start_poll;
	cq->plain_next_poll = ibv->next_poll;
	ibv->start_poll = strict_start_poll;
	ibv->next_poll = strict_next_poll;

	strict_lock(cq->strict);
	/* The watcher looks at the ring too, whatever the program has promised of its threads. */
	cq->cq->lock.elided = false;
	list_add_tail(&cq->strict->cqs, &cq->node);
	strict_unlock(cq->strict);
	return ibv;
}

static struct ibv_cq *strict_create_cq(struct ibv_context *context, int cqe,
				       struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = cqe, .channel = channel, .comp_vector = vector };

	return ibv_cq_ex_to_cq(strict_create_cq_ex(context, &attr));
}

/* Under the lock, because the control block moves. */
static int strict_resize_cq(struct ibv_cq *ibv, int cqe)
{
	struct strict_cq *cq = strict_cq_of(ibv);
	int err;

	strict_lock(cq->strict);
	err = verbena_cq_ops.resize_cq(ibv, cqe);
	strict_unlock(cq->strict);
	return err;
}

static int strict_destroy_cq(struct ibv_cq *ibv)
{
	struct strict_cq *cq = strict_cq_of(ibv);
	struct strict_context *strict = cq->strict;
	int err;

	strict_await_acks(strict, NULL, "ibv_ack_cq_events", &ibv->mutex,
			  &ibv->comp_events_completed, &cq->comp_events);
	strict_await_acks(strict, NULL, "ibv_ack_async_event", &ibv->mutex,
			  &ibv->async_events_completed, &cq->async_events);

	/* Out of the watcher's sight while the ring may be freed. */
	strict_lock(strict);
	list_del(&cq->node);
	strict_unlock(strict);
	err = verbena_cq_ops.destroy_cq(ibv);
	if (!err) {
		free(cq);
		return 0;
	}
	strict_lock(strict);
	list_add_tail(&strict->cqs, &cq->node);
	strict_unlock(strict);
	return err;
}

const struct verbs_context_ops strict_cq_ops = {
	.create_cq = strict_create_cq,
	.create_cq_ex = strict_create_cq_ex,
	.destroy_cq = strict_destroy_cq,
	.poll_cq = strict_poll_cq,
	.req_notify_cq = strict_req_notify_cq,
	.resize_cq = strict_resize_cq,
};
