// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/cq.h"
#include "device/qp.h"
#include "device/report.h"

static __cold void cq_break(struct cq *cq, enum reason reason)
{
	struct qp *qp;

	cq->broken = true;
	stats_failure(&cq->dev->stats, "completion", OUTCOME_DROPPED, reason, NO_QPN);
	event_raise(cq->dev, 0, &cq->error, VERBENA_EV_CQ_ERR);
	list_for_each_entry(qp, &cq->send_qps, send_cq_node)
		qp_fail_later(qp, VERBENA_EV_QP_FATAL);
	list_for_each_entry(qp, &cq->recv_qps, recv_cq_node)
		qp_fail_later(qp, VERBENA_EV_QP_FATAL);
}

static bool cq_looks_full(const struct cq *cq)
{
	return cq->producer - cq->consumer >= cq->depth;
}

static __cold void cq_overrun(struct cq *cq, const struct verbena_cqe *cqe)
{
	struct qp *qp = qp_find(cq->dev, le32toh(cqe->qpn));
	struct culprit culprit = {
		.queue = cqe->op < VERBENA_OP_RECV ? VERBENA_REPORT_SEND : VERBENA_REPORT_RECEIVE,
		.index = le32toh(cqe->index),
	};

	if (cq->dev->reports && qp)
		report_finding(qp, VERBENA_RULE_CQ_TOO_SMALL, culprit,
			       "This request completed when all %u entries of its CQ were in use.",
			       cq->depth);
	cq_break(cq, REASON_CQ_OVERRUN);
}

/* The consumer's index costs a cache miss, so it is read only when the CQ looks full. */
static bool cq_has_drained(struct cq *cq)
{
	return ring_read_consumer(&cq->ring, &cq->consumer) && !cq_looks_full(cq);
}

/* The CQ is full, or its ring is no longer mapped. */
static __cold void cq_refuse(struct cq *cq, const struct verbena_cqe *cqe)
{
	if (!cq_looks_full(cq) || !ring_ctrl(&cq->ring, consumed))
		cq_break(cq, REASON_BAD_RING);
	else if (cq->flags & VERBENA_CQ_IGNORE_OVERRUN)
		cq->dev->stats.counters[VERBENA_CNT_CQ_OVERRUN]++;
	else
		cq_overrun(cq, cqe);
}

static void cq_mark_filled(struct cq *cq)
{
	if (!list_linked(&cq->filled_node))
		list_add_tail(&cq->filled_node, &cq->dev->filled_cqs);
}

struct verbena_cqe *cq_begin(struct cq *cq, const struct verbena_cqe *cqe)
{
	if (unlikely(cq->broken) || (unlikely(cq_looks_full(cq)) && !cq_has_drained(cq)))
		return NULL;
	return ring_fill(&cq->ring, cq->producer, cqe);
}

void cq_commit(struct cq *cq, struct verbena_cqe *entry, bool solicited)
{
	if (unlikely(cq->flags & VERBENA_CQ_TIMESTAMPS))
		entry->timestamp = htole64(device_clock());
	entry_publish(entry, cq->producer);
	if (solicited) {
		cq->solicited = true;
		cq->last_solicited = cq->producer;
	}
	cq->producer++;
	cq_mark_filled(cq);
}

void cq_push(struct cq *cq, const struct verbena_cqe *cqe, bool solicited)
{
	struct verbena_cqe *entry = cq_begin(cq, cqe);

	if (likely(entry))
		cq_commit(cq, entry, solicited || cqe->status != VERBENA_WC_SUCCESS);
	else if (!cq->broken)
		cq_refuse(cq, cqe);
}

/* Returns whether the new completions answer an arming, which is then used up. */
static bool cq_answer_arming(struct cq *cq)
{
	struct armings armings = ring_read_armings(&cq->ring, &cq->answered);

	if (!armings_cover(&armings, VERBENA_ARM_NEXT, cq->producer - 1) &&
	    !(cq->solicited && armings_cover(&armings, VERBENA_ARM_SOLICITED, cq->last_solicited)))
		return false;
	armings_answer(&armings, &cq->answered, cq->producer - 1);
	return true;
}

static void cq_notify(struct cq *cq)
{
	struct device *dev = cq->dev;

	cq->held += cq->producer - cq->considered;
	if (cq->period_us && cq->held < cq->max_count && !cq->overdue) {
		if (!timer_armed(&cq->timer))
			timer_arm(dev->loop, &cq->timer, cq->period_us * NSEC_PER_USEC);
		return;
	}
	timer_cancel(dev->loop, &cq->timer);
	cq->held = 0;
	cq->overdue = false;
	event_raise(dev, cq->eq, &cq->notification, VERBENA_EV_COMPLETION);
}

void cqs_notify(struct device *dev)
{
	struct cq *cq;

	/* Either this sees an arming, or the guest's poll after it sees the completions. */
	full_fence();
	while ((cq = list_first(&dev->filled_cqs, struct cq, filled_node))) {
		list_del(&cq->filled_node);
		if (cq_answer_arming(cq) || cq->held)
			cq_notify(cq);
		cq->considered = cq->producer;
		cq->solicited = false;
	}
}

static void cq_period_over(struct timer *timer)
{
	struct cq *cq = container_of(timer, struct cq, timer);

	cq->overdue = true;
	cq_mark_filled(cq);
}

static bool cq_ring_init(struct device *dev, struct ring *ring, const struct verbena_cmd *cmd)
{
	return ring_init(ring, &dev->bus.dma, &cmd->cq.ring, VERBENA_MAX_CQE) &&
	       ring_stride(ring) == sizeof(struct verbena_cqe);
}

static u32 cq_depth(const struct device *dev, const struct ring *ring,
		    const struct verbena_cmd *cmd)
{
	u32 asked = le32toh(cmd->cq.depth);

	return dev->config.strict && asked ? min(asked, ring_size(ring)) : ring_size(ring);
}

enum verbena_cmd_status cq_create_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct ring ring;
	struct cq *cq;

	if (!cq_ring_init(dev, &ring, cmd) || !eq_exists(dev, le32toh(cmd->cq.eq)))
		return VERBENA_CMD_INVALID;
	cq = device_new_object(dev, &dev->cqs, sizeof(*cq));
	if (!cq)
		return VERBENA_CMD_NO_RESOURCES;

	cq->dev = dev;
	cq->ring = ring;
	cq->depth = cq_depth(dev, &ring, cmd);
	cq->eq = le32toh(cmd->cq.eq);
	cq->flags = le32toh(cmd->cq.flags);
	cq->producer = VERBENA_RING_START;
	cq->consumer = VERBENA_RING_START;
	cq->considered = VERBENA_RING_START;
	list_init(&cq->filled_node);
	list_init(&cq->send_qps);
	list_init(&cq->recv_qps);
	timer_init(&cq->timer, cq_period_over);
	event_source_init(&cq->notification, cq->object.id);
	event_source_init(&cq->error, cq->object.id);
	cmd->id = htole32(cq->object.id);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status cq_moderate_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct cq *cq = cq_find(dev, le32toh(cmd->id));

	if (!cq)
		return VERBENA_CMD_NO_OBJECT;
	cq->max_count = le16toh(cmd->moderation.count);
	cq->period_us = le16toh(cmd->moderation.period_us);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status cq_resize_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct cq *cq = cq_find(dev, le32toh(cmd->id));
	struct ring ring;

	if (!cq)
		return VERBENA_CMD_NO_OBJECT;
	if (!cq_ring_init(dev, &ring, cmd) || !ring_read_consumer(&cq->ring, &cq->consumer) ||
	    cq->producer - cq->consumer > cq_depth(dev, &ring, cmd))
		return VERBENA_CMD_INVALID;
	cq->ring = ring;
	cq->depth = cq_depth(dev, &ring, cmd);
	return VERBENA_CMD_OK;
}

static void cq_destroy(struct cq *cq)
{
	list_del(&cq->filled_node);
	timer_cancel(cq->dev->loop, &cq->timer);
	event_source_cancel(&cq->notification);
	event_source_cancel(&cq->error);
	device_delete_object(cq->dev, &cq->dev->cqs, &cq->object, sizeof(*cq));
}

enum verbena_cmd_status cq_destroy_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct cq *cq = cq_find(dev, le32toh(cmd->id));

	if (!cq)
		return VERBENA_CMD_NO_OBJECT;
	if (cq->srqs || !list_empty(&cq->send_qps) || !list_empty(&cq->recv_qps))
		return VERBENA_CMD_BUSY;
	cq_destroy(cq);
	return VERBENA_CMD_OK;
}

bool cq_destroy_any(struct device *dev)
{
	struct cq *cq = (struct cq *)table_any(&dev->cqs);

	if (!cq)
		return false;
	cq_destroy(cq);
	return true;
}
