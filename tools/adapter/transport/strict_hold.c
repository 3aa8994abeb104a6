// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A strict QP's life, and how long it may hold work back.
 *
 * A hold that the program ends, by polling or arming, has cost it nothing. One that runs out may
 * have kept it waiting, and is paid for. Each process starts with an allowance that pays for a few
 * long holds, so that a short test behaves the same way on every run. After that the holds are
 * short, and those of all ports together get a fixed share of the time.
 * The share is common because the delays of processes that wait for each other add up.
 */
#include "base/random.h"
#include "transport/strict.h"

#define ALLOWANCE		(200 * NSEC_PER_MSEC)
#define LONG_HOLD		(80 * NSEC_PER_MSEC)
#define SHORT_HOLD		(2 * NSEC_PER_MSEC)
/* Holds may take one part in this many of the time, and save up for no more than MAX_SAVED. */
#define SHARE			4
#define MAX_SAVED		(40 * NSEC_PER_MSEC)

static struct hold_allowance *allowance_of(struct strict_flow *strict)
{
	struct flow *flow = &strict->flow;

	return &flow_port(flow)->allowances[flow->qp.context];
}

bool hold_start(struct strict_flow *strict, struct hold *hold, enum hold_account account,
		u64 longest)
{
	struct flow *flow = &strict->flow;
	u64 now = flow_now(flow), length;

	if (account != HOLD_SHARE_ONLY && (flow->qp.context == VERBENA_KERNEL_CONTEXT ||
					   allowance_of(strict)->spent[account] >= ALLOWANCE))
		account = HOLD_SHARE_ONLY;
	if (account == HOLD_SHARE_ONLY && flow_port(flow)->scheduler->holds_paid_at > now)
		return false;

	length = min(account == HOLD_SHARE_ONLY ? SHORT_HOLD : LONG_HOLD, longest);
	length -= random_below(&strict->random, length / 2);
	hold->account = account;
	hold->start = now;
	hold->end = now + length;
	timer_arm(flow->qp.dev->loop, &hold->timer, length);
	return true;
}

void hold_cancel(struct strict_flow *strict, struct hold *hold)
{
	timer_cancel(strict->flow.qp.dev->loop, &hold->timer);
	hold->end = 0;
}

static void pay_from_share(struct scheduler *scheduler, u64 start, u64 now)
{
	/* Time during which several holds ran is paid for once. */
	u64 held = now - max(start, scheduler->last_hold_end);

	scheduler->last_hold_end = now;
	scheduler->holds_paid_at = max(scheduler->holds_paid_at + MAX_SAVED, start) - MAX_SAVED +
				   SHARE * min(held, LONG_HOLD);
}

bool hold_expire(struct strict_flow *strict, struct hold *hold)
{
	u64 now = flow_now(&strict->flow);

	if (now < hold->end)
		return false;
	if (hold->account == HOLD_SHARE_ONLY)
		pay_from_share(flow_port(&strict->flow)->scheduler, hold->start, now);
	else if (allowance_of(strict)->spent[hold->account] < ALLOWANCE)
		allowance_of(strict)->spent[hold->account] += hold->end - hold->start;
	hold_cancel(strict, hold);
	return true;
}

static void send_timer_expired(struct timer *timer)
{
	flow_wake(&container_of(timer, struct strict_flow, send_hold.timer)->flow);
}

static void place_timer_expired(struct timer *timer)
{
	flow_wake(&container_of(timer, struct strict_flow, place_hold.timer)->flow);
}

static void strict_init(struct qp *qp)
{
	struct strict_flow *strict = to_strict(to_flow(qp));

	flow_qp_ops.init(qp);
	/* Management and raw Ethernet QPs carry the guest's own networking, which is not held. */
	strict->flow.strict = qp->type != VERBENA_QP_SMI && qp->type != VERBENA_QP_GSI &&
			      qp->type != VERBENA_QP_RAW;
	strict->random = (u64)qp->dev->config.strict->seed << 32 | qp->cookie;
	timer_init(&strict->send_hold.timer, send_timer_expired);
	timer_init(&strict->place_hold.timer, place_timer_expired);
	list_init(&strict->late_steps);
	strict_send_reset(strict);
	if (allowance_of(strict)->pid != qp->owner.pid)
		*allowance_of(strict) = (struct hold_allowance){ .pid = qp->owner.pid };
}

static void strict_changed(struct qp *qp, enum verbena_qp_state old, u32 mask)
{
	struct strict_flow *strict = to_strict(to_flow(qp));

	/* The peer has been told that these messages arrived, so they come before any flush. */
	if (qp->state == VERBENA_QPS_RESET || qp->state == VERBENA_QPS_ERR)
		strict_place_now(strict);
	flow_qp_ops.changed(qp, old, mask);
	if (qp->state != VERBENA_QPS_RESET)
		return;
	strict_send_reset(strict);
	strict->path_checked = false;
	strict->depth_checked = false;
	strict->rnr_since = 0;
}

static void strict_kick(struct qp *qp)
{
	flow_qp_ops.kick(qp);
}

static void strict_resume(struct qp *qp, enum page_user user)
{
	flow_qp_ops.resume(qp, user);
}

static void strict_query(struct qp *qp, struct verbena_cmd_qp_attr *attr)
{
	flow_qp_ops.query(qp, attr);
}

const struct qp_ops strict_qp_ops = {
	.size = sizeof(struct strict_flow),
	.init = strict_init,
	.changed = strict_changed,
	.kick = strict_kick,
	.resume = strict_resume,
	.query = strict_query,
};
