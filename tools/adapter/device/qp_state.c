// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's attributes and its changes of state. */
#include "base/log.h"
#include "device/paging.h"

#define MAX_TIMER_CODE		31
#define MAX_RETRY_COUNT		7
#define MAX_MTU_CODE		5

const struct qp_attr qp_default_attr = { .mtu = MAX_PATH_MTU };

const char *qp_state_name(enum verbena_qp_state state)
{
	static const char *const names[] = {
		[VERBENA_QPS_RESET] = "RESET",
		[VERBENA_QPS_INIT] = "INIT",
		[VERBENA_QPS_RTR] = "RTR",
		[VERBENA_QPS_RTS] = "RTS",
		[VERBENA_QPS_SQD] = "SQD",
		[VERBENA_QPS_SQE] = "SQE",
		[VERBENA_QPS_ERR] = "ERR",
	};

	return names[state];
}

void qp_raise(struct qp *qp, enum verbena_event event)
{
	event_raise(qp->dev, 0, &qp->events, event);
}

void qp_request_doorbell(struct ring *ring, u32 *wake)
{
	__le32 *word = ring->dma ? ring_ctrl(ring, wake) : NULL;

	if (word)
		WRITE_ONCE(*word, htole32(++*wake));
}

void qp_note_doorbell(struct qp *qp)
{
	const __le32 *word = qp->sq.dma ? ring_ctrl(&qp->sq, wake) : NULL;

	/* The word says whether the last request stands, or has been withdrawn. */
	if (word && le32toh(READ_ONCE(*word)) == qp->sq_wake)
		qp->sq_rung = qp->sq_wake;
}

void qp_withdraw_doorbell(struct qp *qp)
{
	__le32 *word = qp->sq.dma ? ring_ctrl(&qp->sq, wake) : NULL;

	if (word)
		WRITE_ONCE(*word, htole32(qp->sq_rung));
}

void qp_waive_fence(struct qp *qp, struct ring *ring, bool waived)
{
	__le32 *word = qp->dev->running && ring->dma ? ring_ctrl(ring, unfenced) : NULL;

	if (word)
		WRITE_ONCE(*word, htole32(waived));
}

static void publish_state(struct qp *qp, struct ring *ring)
{
	__le32 *word = qp->dev->running && ring->dma ? ring_ctrl(ring, state) : NULL;

	if (word)
		WRITE_ONCE(*word, htole32(qp->state));
}

static void set_state(struct qp *qp, enum verbena_qp_state state, u32 mask)
{
	enum verbena_qp_state old = qp->state;
	struct device *dev = qp->dev;

	qp->state = state;
	if (state == VERBENA_QPS_RESET || state == VERBENA_QPS_ERR) {
		qp->pending_error = 0;
		page_faults_cancel(qp);
	}
	publish_state(qp, &qp->sq);
	publish_state(qp, &qp->rq.ring);
	dev->qp_ops->changed(qp, old, mask);

	if (state == VERBENA_QPS_RESET) {
		qp->attr = qp_default_attr;
		qp->rq.next = VERBENA_RING_START;
		event_source_cancel(&qp->events);
	}
	if (state == old)
		return;
	log_debug("port %s: %s QP %u went from %s to %s", dev->config.name, qp_type_name(qp->type),
		  qp_number(qp), qp_state_name(old), qp_state_name(state));
	if (state == VERBENA_QPS_ERR && qp->srq)
		qp_raise(qp, VERBENA_EV_LAST_WQE);
	if (qp->link_data)
		dev->link_ops->qp_changed(dev, qp);
}

void qp_move(struct qp *qp, enum verbena_qp_state state, enum verbena_event event)
{
	if (qp->state == VERBENA_QPS_ERR)
		return;
	/* If the failed request's completion overran a CQ, that event is due as well. */
	if (qp->pending_error && state == VERBENA_QPS_ERR)
		qp_raise(qp, qp->pending_error);
	qp_raise(qp, event);
	set_state(qp, state, 0);
}

void qp_fail_later(struct qp *qp, enum verbena_event event)
{
	if (qp->state == VERBENA_QPS_RESET || qp->state == VERBENA_QPS_ERR)
		return;
	if (!qp->pending_error || event != VERBENA_EV_QP_STATE)
		qp->pending_error = event;
	qp->dev->qp_ops->kick(qp);
}

static bool within(u32 mask, u32 bit, u32 value, u32 limit)
{
	return !(mask & bit) || value <= limit;
}

static bool attr_in_range(const struct verbena_cmd_qp_attr *hw, u32 mask)
{
	return hw->state <= VERBENA_QPS_ERR &&
	       within(mask, VERBENA_ATTR_AV, hw->av.sgid_index, VERBENA_MAX_GIDS - 1) &&
	       within(mask, VERBENA_ATTR_PKEY_INDEX, le16toh(hw->pkey_index),
		      VERBENA_MAX_PKEYS - 1) &&
	       within(mask, VERBENA_ATTR_PATH_MTU, hw->path_mtu - 1, MAX_MTU_CODE - 1) &&
	       within(mask, VERBENA_ATTR_TIMEOUT, hw->timeout, MAX_TIMER_CODE) &&
	       within(mask, VERBENA_ATTR_MIN_RNR_TIMER, hw->min_rnr_timer, MAX_TIMER_CODE) &&
	       within(mask, VERBENA_ATTR_RETRY_CNT, hw->retry_cnt, MAX_RETRY_COUNT) &&
	       within(mask, VERBENA_ATTR_RNR_RETRY, hw->rnr_retry, MAX_RETRY_COUNT) &&
	       within(mask, VERBENA_ATTR_MAX_RD_ATOMIC, hw->max_rd_atomic, VERBENA_MAX_RD_ATOMIC) &&
	       within(mask, VERBENA_ATTR_MAX_DEST_RD_ATOMIC, hw->max_dest_rd_atomic,
		      VERBENA_MAX_RD_ATOMIC);
}

static void attr_apply(struct qp_attr *attr, const struct verbena_cmd_qp_attr *hw, u32 mask)
{
	attr->sqd_notify = (mask & VERBENA_ATTR_SQD_NOTIFY) && hw->sqd_notify;
	if (mask & VERBENA_ATTR_ACCESS)
		attr->access = le32toh(hw->access);
	if (mask & VERBENA_ATTR_PKEY_INDEX)
		attr->pkey_index = le16toh(hw->pkey_index);
	if (mask & VERBENA_ATTR_QKEY)
		attr->qkey = le32toh(hw->qkey);
	if (mask & VERBENA_ATTR_AV) {
		attr->av = hw->av;
		attr->has_av = true;
	}
	if (mask & VERBENA_ATTR_PATH_MTU)
		attr->mtu = 128 << hw->path_mtu;
	if (mask & VERBENA_ATTR_TIMEOUT)
		attr->timeout = hw->timeout;
	if (mask & VERBENA_ATTR_RETRY_CNT)
		attr->retry_cnt = hw->retry_cnt;
	if (mask & VERBENA_ATTR_RNR_RETRY)
		attr->rnr_retry = hw->rnr_retry;
	if (mask & VERBENA_ATTR_RQ_PSN)
		attr->rq_psn = le32toh(hw->rq_psn) & PSN_MASK;
	if (mask & VERBENA_ATTR_MAX_RD_ATOMIC)
		attr->max_rd_atomic = hw->max_rd_atomic;
	if (mask & VERBENA_ATTR_MIN_RNR_TIMER)
		attr->min_rnr_timer = hw->min_rnr_timer;
	if (mask & VERBENA_ATTR_SQ_PSN)
		attr->sq_psn = le32toh(hw->sq_psn) & PSN_MASK;
	if (mask & VERBENA_ATTR_MAX_DEST_RD_ATOMIC)
		attr->max_dest_rd_atomic = hw->max_dest_rd_atomic;
	if (mask & VERBENA_ATTR_DEST_QPN)
		attr->dest_qpn = le32toh(hw->dest_qpn) & QPN_MASK;
}

/* Requests under way depend on the PSNs and the MTU, so those are set only before any can be. */
static bool attr_allowed_in_state(const struct qp *qp, u32 mask)
{
	if (qp->state >= VERBENA_QPS_RTS && (mask & VERBENA_ATTR_SQ_PSN))
		return false;
	if (!(mask & (VERBENA_ATTR_PATH_MTU | VERBENA_ATTR_RQ_PSN)))
		return true;
	/* An iWARP QP reaches RTR before it has a peer. */
	return qp->state < (qp->attr.has_av ? VERBENA_QPS_RTR : VERBENA_QPS_RTS);
}

enum verbena_cmd_status qp_modify(struct qp *qp, struct verbena_cmd_qp_attr *attr)
{
	u32 mask = le32toh(attr->mask);

	if (attr->state == VERBENA_QPS_RESET || attr->state == VERBENA_QPS_ERR) {
		set_state(qp, attr->state, 0);
		return VERBENA_CMD_OK;
	}
	if (attr->cur_state != qp->state || qp->state == VERBENA_QPS_ERR) {
		attr->cur_state = qp->state;
		return VERBENA_CMD_BAD_STATE;
	}
	if (!attr_in_range(attr, mask) || !attr_allowed_in_state(qp, mask) ||
	    (attr->state < VERBENA_QPS_RTS && attr->state < qp->state))
		return VERBENA_CMD_INVALID;
	attr_apply(&qp->attr, attr, mask);
	set_state(qp, attr->state, mask);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status qp_modify_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct qp *qp = qp_find(dev, le32toh(cmd->id));

	return qp ? qp_modify(qp, &cmd->qp_attr) : VERBENA_CMD_NO_OBJECT;
}

enum verbena_cmd_status qp_query_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct qp *qp = qp_find(dev, le32toh(cmd->id));

	if (!qp)
		return VERBENA_CMD_NO_OBJECT;
	cmd->qp_attr = (struct verbena_cmd_qp_attr){ .cur_state = qp->state, .state = qp->state };
	dev->qp_ops->query(qp, &cmd->qp_attr);
	return VERBENA_CMD_OK;
}
