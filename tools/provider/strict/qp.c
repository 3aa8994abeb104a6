// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of strict mode's record of a QP. A QP that has no queues has no record. */
#include "strict.h"

static struct strict_qp *new_record(struct verbena_qp *plain, bool signal_all)
{
	struct strict_context *strict = strict_of(plain->ibv.qp.context);
	struct strict_qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;
	qp->strict = strict;
	qp->qp = plain;
	qp->signal_all = signal_all;
	qp->sends = calloc(plain->sq.wq.ring.mask + 1, sizeof(*qp->sends));
	if (!qp->sends || strict_rq_init(&qp->rq, strict, plain->rq.ring.mask + 1)) {
		free(qp->sends);
		return verbena_fail(qp, ENOMEM);
	}
	qp->rq.owner.qp = qp;
	qp->owner.qp = qp;
	qp->owner.rq = plain->ibv.qp.srq ? to_srq(plain->ibv.qp.srq)->strict : &qp->rq;
	return qp;
}

static struct ibv_qp *adopt(struct ibv_qp *ibv, const struct ibv_qp_init_attr *attr, bool builders)
{
	struct verbena_qp *plain = ibv ? to_qp(ibv) : NULL;
	struct strict_qp *qp;

	if (!plain || !plain->send_source.wq)
		return ibv;
	/* libibverbs fills in some of these only after the provider has returned. */
	ibv->send_cq = attr->send_cq;
	ibv->srq = attr->qp_type == IBV_QPT_XRC_SEND ? NULL : attr->srq;
	qp = new_record(plain, attr->sq_sig_all);
	if (!qp) {
		verbena_qp_ops.destroy_qp(ibv);
		return verbena_fail(NULL, ENOMEM);
	}

	if (builders)
		strict_wrap_builders(qp, &plain->ibv.qp_ex);
	strict_lock(qp->strict);
	plain->strict = qp;
	plain->send_source.owner = &qp->owner;
	plain->recv_source.owner = &qp->owner;
	if (attr->qp_type == IBV_QPT_UD)
		qp->owner.rq->gets_datagrams = true;
	strict_sends_reset(qp);
	list_add_tail(&qp->strict->qps, &qp->node);
	strict_unlock(qp->strict);
	return ibv;
}

static struct ibv_qp *strict_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	return adopt(verbena_qp_ops.create_qp(pd, attr), attr, false);
}

static struct ibv_qp *strict_create_qp_ex(struct ibv_context *context,
					  struct ibv_qp_init_attr_ex *attr)
{
	/* One structure begins with the other. */
	return adopt(verbena_qp_ops.create_qp_ex(context, attr), (struct ibv_qp_init_attr *)attr,
		     attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
}

/* These need the rings, which a reset clears and a destroy frees. */
static void before_stopping(struct strict_qp *qp)
{
	strict_lock(qp->strict);
	strict_finish_sends(qp);
	strict_check_for_reports(qp);
	strict_unmark_sends(qp, (struct range){ NULL, (uint8_t *)UINTPTR_MAX });
	strict_unlock(qp->strict);
}

static void purge_receives(struct strict_qp *qp, struct ibv_srq *srq)
{
	strict_rq_purge(qp->owner.rq, srq ? &to_srq(srq)->rq : NULL);
}

static int strict_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct strict_qp *qp = to_qp(ibv)->strict;
	bool moves = qp && (mask & IBV_QP_STATE), resets = moves && attr->qp_state == IBV_QPS_RESET;
	int err;

	if (resets || (moves && attr->qp_state > IBV_QPS_RTS))
		before_stopping(qp);
	err = verbena_qp_ops.modify_qp(ibv, attr, mask);
	if (err || !resets)
		return err;
	strict_lock(qp->strict);
	strict_sends_reset(qp);
	purge_receives(qp, ibv->srq);
	strict_unlock(qp->strict);
	return 0;
}

void verbena_strict_qp_destroyed(struct verbena_qp *plain)
{
	struct strict_qp *qp = plain->strict;

	strict_lock(qp->strict);
	strict_sends_reset(qp);
	purge_receives(qp, plain->ibv.qp.srq);
	strict_rq_cleanup(&qp->rq);
	list_del(&qp->node);
	strict_unlock(qp->strict);
	free(qp->sends);
	free(qp);
}

static int strict_destroy_qp(struct ibv_qp *ibv)
{
	struct strict_qp *qp = to_qp(ibv)->strict;

	if (qp) {
		strict_await_acks(qp->strict, qp, "ibv_ack_async_event", &ibv->mutex,
				  &ibv->events_completed, &qp->async_events);
		before_stopping(qp);
	}
	return verbena_qp_ops.destroy_qp(ibv);
}

const struct verbs_context_ops strict_qp_ops = {
	.create_qp = strict_create_qp,
	.create_qp_ex = strict_create_qp_ex,
	.destroy_qp = strict_destroy_qp,
	.modify_qp = strict_modify_qp,
};
