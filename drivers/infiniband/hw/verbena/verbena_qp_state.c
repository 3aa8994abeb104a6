// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The QP state machine.
 *
 * The driver checks each transition and then tells the adapter. The adapter also moves
 * QPs by itself, so a command names the state that it was checked against. If that is
 * out of date, the driver learns the true one and checks again.
 */

#include <kunit/visibility.h>

#include "verbena_trace.h"
#include "verbena_verbs.h"

/* Each retry means that the adapter moved the QP meanwhile, which it can do only so often. */
#define VERBENA_MODIFY_TRIES	4
#define VERBENA_MAX_TIMER	31
#define VERBENA_MAX_RETRIES	7
#define VERBENA_UNSUPPORTED_ATTRS \
	(~IB_QP_ATTR_STANDARD_BITS | IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE | IB_QP_CAP)

static_assert((int)IB_QPS_ERR == VERBENA_QPS_ERR);
static_assert((int)IB_QP_DEST_QPN == VERBENA_ATTR_DEST_QPN);

/*
 * On iWARP only making a connection takes a QP to RTS. A request for SQD means "close
 * gracefully", and never fails: a QP with no connection to close goes to ERR.
 */
static int verbena_iwarp_next_state(enum ib_qp_state cur, enum ib_qp_state next)
{
	if (next == cur || next == IB_QPS_RESET || next == IB_QPS_ERR)
		return next;

	switch (next) {
	case IB_QPS_INIT:
		return cur == IB_QPS_RESET ? next : -EINVAL;
	case IB_QPS_RTR:
		return cur == IB_QPS_INIT ? next : -EINVAL;
	case IB_QPS_SQD:
		return cur == IB_QPS_RTS ? IB_QPS_SQD : IB_QPS_ERR;
	default:
		return -EINVAL;
	}
}

static int verbena_check_ranges(struct ib_device *ibdev, const struct ib_qp_attr *attr, int mask)
{
	struct verbena_adapter *adapter = to_adapter(ibdev);
	u32 max_rd_atomic = adapter->limits.max_rd_atomic;
	const struct {
		int bit;
		const char *name;
		u32 value, min, max;
	} ranges[] = {
		{ IB_QP_STATE, "qp_state", attr->qp_state, IB_QPS_RESET, IB_QPS_ERR },
		{ IB_QP_PORT, "port_num", attr->port_num, VERBENA_PORT, VERBENA_PORT },
		{ IB_QP_PATH_MTU, "path_mtu", attr->path_mtu, IB_MTU_256, IB_MTU_4096 },
		{ IB_QP_TIMEOUT, "timeout", attr->timeout, 0, VERBENA_MAX_TIMER },
		{ IB_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer, 0, VERBENA_MAX_TIMER },
		{ IB_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 0, VERBENA_MAX_RETRIES },
		{ IB_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, 0, VERBENA_MAX_RETRIES },
		{ IB_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, 0, max_rd_atomic },
		{ IB_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic, 0,
		  max_rd_atomic },
		{ IB_QP_DEST_QPN, "dest_qp_num", attr->dest_qp_num, 0, VERBENA_QPN_MULTICAST },
		/* iWARP has no P_Keys, and ignores the index. */
		{ IB_QP_PKEY_INDEX, "pkey_index", attr->pkey_index, 0,
		  verbena_is_iwarp(adapter) ? U16_MAX : verbena_num_pkeys(adapter) - 1 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(ranges); i++)
		if (mask & ranges[i].bit &&
		    (ranges[i].value < ranges[i].min || ranges[i].value > ranges[i].max))
			return verbena_refuse(ibdev, -EINVAL,
					      "modify_qp: %s is %u, and must be from %u to %u",
					      ranges[i].name, ranges[i].value, ranges[i].min,
					      ranges[i].max);
	return 0;
}

/* Returns the attributes that a transition needs, or -EINVAL if it is never allowed. */
static int verbena_needed_attrs(enum ib_qp_type type, enum ib_qp_state cur, enum ib_qp_state next)
{
	const int candidates = IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY |
			       IB_QP_AV | IB_QP_PATH_MTU | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
			       IB_QP_RNR_RETRY | IB_QP_RQ_PSN | IB_QP_MAX_QP_RD_ATOMIC |
			       IB_QP_MIN_RNR_TIMER | IB_QP_SQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
			       IB_QP_DEST_QPN;
	int mask = 0;

	/*
	 * The core's table says only yes or no. So try each subset of the candidates, in rising
	 * order: the first that it accepts has no optional attribute.
	 */
	do {
		if (ib_modify_qp_is_ok(cur, next, type, mask))
			return mask;
		mask = (mask - candidates) & candidates;
	} while (mask);
	return -EINVAL;
}

static int verbena_refuse_transition(struct ib_device *ibdev, enum ib_qp_type type,
				     enum ib_qp_state cur, enum ib_qp_state next, int mask)
{
	const char *from = verbena_state_name(cur), *to = verbena_state_name(next);
	int needed = verbena_needed_attrs(type, cur, next);
	unsigned long wrong;
	char names[160] = "";
	int bit, len = 0;

	if (needed < 0)
		return verbena_refuse(ibdev, -EINVAL, "modify_qp: %s -> %s is not allowed", from,
				      to);

	/* Name all that are missing. If none is, name all that do not belong. */
	wrong = needed & ~mask ?: mask;
	for_each_set_bit(bit, &wrong, BITS_PER_TYPE(mask))
		if (!(mask & BIT(bit)) || !ib_modify_qp_is_ok(cur, next, type, needed | BIT(bit)))
			len += scnprintf(names + len, sizeof(names) - len, "%s%s", len ? ", " : "",
					 verbena_attr_name(bit));
	return verbena_refuse(ibdev, -EINVAL, "modify_qp: %s -> %s %s %s in the attribute mask",
			      from, to, needed & ~mask ? "needs" : "does not take", names);
}

/* Returns the state that the request leads to from @cur, or a negative errno. */
int verbena_qp_next_state(struct ib_device *ibdev, enum ib_qp_type type, enum ib_qp_state cur,
			  const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : cur;
	int ret;

	if (mask & VERBENA_UNSUPPORTED_ATTRS)
		return verbena_refuse(ibdev, -EOPNOTSUPP, "modify_qp: unsupported attributes %#x",
				      mask & VERBENA_UNSUPPORTED_ATTRS);
	if (mask & IB_QP_CUR_STATE && attr->cur_qp_state != cur)
		return verbena_refuse(ibdev, -EINVAL, "modify_qp: cur_qp_state is not %s",
				      verbena_state_name(cur));

	ret = verbena_check_ranges(ibdev, attr, mask);
	if (ret)
		return ret;

	if (verbena_is_iwarp(to_adapter(ibdev))) {
		ret = verbena_iwarp_next_state(cur, next);
		if (ret < 0)
			return verbena_refuse(ibdev, ret, "modify_qp: iWARP has no %s -> %s",
					      verbena_state_name(cur), verbena_state_name(next));
		return ret;
	}

	if (!ib_modify_qp_is_ok(cur, next, type, mask))
		return verbena_refuse_transition(ibdev, type, cur, next, mask);
	return next;
}
EXPORT_SYMBOL_IF_KUNIT(verbena_qp_next_state);

static int verbena_merge_attrs(struct ib_device *ibdev, struct verbena_cmd_qp_attr *cmd,
			       const struct ib_qp_attr *attr, int mask)
{
	cmd->mask = cpu_to_le32(mask);

	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		cmd->sqd_notify = attr->en_sqd_async_notify;
	if (mask & IB_QP_ACCESS_FLAGS)
		cmd->access = cpu_to_le32(attr->qp_access_flags);
	if (mask & IB_QP_PKEY_INDEX)
		cmd->pkey_index = cpu_to_le16(attr->pkey_index);
	if (mask & IB_QP_QKEY)
		cmd->qkey = cpu_to_le32(attr->qkey);
	if (mask & IB_QP_PATH_MTU)
		cmd->path_mtu = attr->path_mtu;
	if (mask & IB_QP_TIMEOUT)
		cmd->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		cmd->retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		cmd->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		cmd->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_RQ_PSN)
		cmd->rq_psn = cpu_to_le32(attr->rq_psn);
	if (mask & IB_QP_SQ_PSN)
		cmd->sq_psn = cpu_to_le32(attr->sq_psn);
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		cmd->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		cmd->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IB_QP_DEST_QPN)
		cmd->dest_qpn = cpu_to_le32(attr->dest_qp_num);

	return mask & IB_QP_AV ? verbena_av_from_attr(ibdev, &cmd->av, &attr->ah_attr) : 0;
}

/* Reads the state and the PSNs from the adapter. If that is dead, the QP is in ERR. */
int verbena_qp_refresh(struct verbena_qp *qp)
{
	struct verbena_cmd_qp_attr now;
	int err;

	lockdep_assert_held(&qp->lock);

	err = verbena_cmd_query(to_adapter(qp->ibqp.device), VERBENA_CMD_QUERY_QP, qp->obj.id,
				&now, sizeof(now));
	if (err == -EIO) {
		qp->attr.state = VERBENA_QPS_ERR;
		qp->attr.draining = false;
		return 0;
	}
	if (err)
		return err;

	qp->attr.state = min_t(u8, now.state, VERBENA_QPS_ERR);
	qp->attr.draining = now.draining;
	qp->attr.rq_psn = now.rq_psn;
	qp->attr.sq_psn = now.sq_psn;
	return 0;
}

static int verbena_qp_transition(struct verbena_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct ib_device *ibdev = qp->ibqp.device;
	struct verbena_cmd_qp_attr cmd = qp->attr;
	int next, err;

	lockdep_assert_held(&qp->lock);

	next = verbena_qp_next_state(ibdev, qp->ibqp.qp_type, qp->attr.state, attr, mask);
	if (next < 0)
		return next;

	cmd.cur_state = qp->attr.state;
	cmd.state = next;
	err = verbena_merge_attrs(ibdev, &cmd, attr, mask);
	if (err)
		return err;

	err = verbena_cmd_set(to_adapter(ibdev), VERBENA_CMD_MODIFY_QP, qp->obj.id, &cmd,
			      sizeof(cmd));
	if (err) {
		/* Consumers tear down through ERR and RESET, so those work on a dead adapter. */
		if (err != -EIO || (next != IB_QPS_ERR && next != IB_QPS_RESET))
			return err;
		if (next == IB_QPS_ERR)
			verbena_qp_last_wqe(qp);
	}

	qp->attr = cmd;
	if (next == IB_QPS_RESET) {
		memset(&qp->attr, 0, sizeof(qp->attr));
		qp->last_wqe_sent = false;
		if (verbena_qp_is_kernel(qp))
			verbena_qp_empty_queues(qp);
	}
	return 0;
}

static int verbena_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			     struct ib_udata *udata)
{
	struct verbena_qp *qp = to_vqp(ibqp);
	int err, tries = 0;
	u8 from;

	err = ib_no_udata_io(udata);
	if (err)
		return err;

	mutex_lock(&qp->lock);
	/* SQD leads to another state if there is a connection, which only the adapter knows. */
	if (verbena_is_iwarp(to_adapter(ibqp->device)) && mask & IB_QP_STATE &&
	    attr->qp_state == IB_QPS_SQD)
		verbena_qp_refresh(qp);

	do {
		from = qp->attr.state;
		err = verbena_qp_transition(qp, attr, mask);
	} while (err && err != -EIO && ++tries < VERBENA_MODIFY_TRIES &&
		 !verbena_qp_refresh(qp) && qp->attr.state != from);

	trace_verbena_qp_transition(ibqp, from, err && mask & IB_QP_STATE ? attr->qp_state :
				    qp->attr.state, mask, err);
	mutex_unlock(&qp->lock);
	return err == -ESTALE ? -EINVAL : err;
}

/* An iWARP QP starts in INIT, because consumers post receives before any modify_qp. */
int verbena_qp_start_iwarp(struct verbena_qp *qp)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
	};

	return verbena_modify_qp(&qp->ibqp, &attr, IB_QP_STATE | IB_QP_ACCESS_FLAGS, NULL);
}

static int verbena_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			    struct ib_qp_init_attr *init)
{
	struct verbena_qp *qp = to_vqp(ibqp);
	struct verbena_cmd_qp_attr now;
	int err;

	mutex_lock(&qp->lock);
	err = verbena_qp_refresh(qp);
	now = qp->attr;
	mutex_unlock(&qp->lock);
	if (err)
		return err;

	*attr = (struct ib_qp_attr) {
		.qp_state = now.state,
		.cur_qp_state = now.state,
		.path_mtu = now.path_mtu,
		.qkey = le32_to_cpu(now.qkey),
		.rq_psn = le32_to_cpu(now.rq_psn),
		.sq_psn = le32_to_cpu(now.sq_psn),
		.dest_qp_num = le32_to_cpu(now.dest_qpn),
		.qp_access_flags = le32_to_cpu(now.access),
		.cap = qp->cap,
		.pkey_index = le16_to_cpu(now.pkey_index),
		.en_sqd_async_notify = now.sqd_notify,
		.sq_draining = now.draining,
		.max_rd_atomic = now.max_rd_atomic,
		.max_dest_rd_atomic = now.max_dest_rd_atomic,
		.min_rnr_timer = now.min_rnr_timer,
		.port_num = VERBENA_PORT,
		.timeout = now.timeout,
		.retry_cnt = now.retry_cnt,
		.rnr_retry = now.rnr_retry,
	};
	verbena_av_to_attr(ibqp->device, &now.av, &attr->ah_attr);

	*init = (struct ib_qp_init_attr) {
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.create_flags = qp->create_flags,
		.port_num = VERBENA_PORT,
	};
	return 0;
}

const struct ib_device_ops verbena_qp_state_ops = {
	.modify_qp	= verbena_modify_qp,
	.query_qp	= verbena_query_qp,
};
