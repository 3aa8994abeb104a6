// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The two ways in which a program hangs on events. Once either has been reported, the program is
 * helped on, so that the run ends and its other bugs are found too.
 */
#include <poll.h>

#include "strict.h"

/* A wait this long is taken to be for ever. Another thread could still end a shorter one. */
#define FOR_EVER		(2000 * MSEC)
#define ACK_CHECK_PERIOD	MSEC

static void strict_cq_event(struct ibv_cq *ibv)
{
	struct strict_cq *cq = to_cq(ibv)->strict;

	strict_lock(cq->strict);
	cq->comp_events++;
	cq->armed = false;
	cq->unattended = 0;
	strict_unlock(cq->strict);
}

static void strict_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	strict_lock(strict_of(context));
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		to_cq(event->element.cq)->strict->async_events++;
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		to_srq(event->element.srq)->strict->async_events++;
		break;
	case IBV_EVENT_QP_FATAL ... IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		if (to_qp(event->element.qp)->strict)
			to_qp(event->element.qp)->strict->async_events++;
		break;
	default:
		break;
	}
	strict_unlock(strict_of(context));
}

const struct verbs_context_ops strict_event_ops = {
	.async_event = strict_async_event,
	.cq_event = strict_cq_event,
};

void strict_await_acks(struct strict_context *strict, struct strict_qp *qp, const char *ack_call,
		       pthread_mutex_t *mutex, uint32_t *acknowledged, const uint32_t *read)
{
	uint64_t deadline = strict_now() + FOR_EVER;
	struct stack call;

	while (is_before(verbena_acquire(acknowledged), verbena_acquire(read)) &&
	       strict_now() < deadline)
		nanosleep(&(struct timespec){ .tv_nsec = ACK_CHECK_PERIOD }, NULL);

	strict_lock(strict);
	if (is_before(verbena_acquire(acknowledged), *read)) {
		stack_capture(&call);
		if (strict_report(strict,
				  &(struct finding){ VERBENA_RULE_UNACKED_EVENTS, qp, NULL, &call },
				  "The program has read %u events, and has passed %u to %s().",
				  *read, verbena_acquire(acknowledged), ack_call)) {
			pthread_mutex_lock(mutex);
			*acknowledged = *read;
			pthread_mutex_unlock(mutex);
		}
	}
	strict_unlock(strict);
}

static struct ibv_comp_channel *channel_of(const struct strict_cq *cq)
{
	return cq->cq->ibv.cq.channel;
}

static bool has_armed_neighbour(const struct strict_cq *cq)
{
	struct strict_cq *other;

	list_for_each(&cq->strict->cqs, other, node)
		if (other->armed && channel_of(other) == channel_of(cq))
			return true;
	return false;
}

static void raise_event(struct strict_cq *cq)
{
	DECLARE_COMMAND_BUFFER(cmd, VERBENA_IB_OBJECT_STRICT, VERBENA_IB_METHOD_WAKE_CQ, 1);

	fill_attr_in_obj(cmd, VERBENA_IB_ATTR_WAKE_CQ_HANDLE, cq->cq->ibv.cq.handle);
	execute_ioctl(cq->cq->ibv.cq.context, cmd);
}

static const char *why_no_event(const struct strict_cq *cq)
{
	if (cq->armed)
		return "It did so before the call armed the CQ, and no poll followed.";
	if (cq->ever_armed)
		return "The CQ was not armed again after that call's event.";
	return "The CQ was never armed.";
}

/*
 * A program may mean to leave completions in a CQ: those that are not solicited, those of a CQ
 * that it polls when another one wakes it, and those of a CQ that it never arms in an event loop.
 */
static void check_sleeper(struct strict_cq *cq, struct finding finding)
{
	struct pollfd channel = { .fd = channel_of(cq)->fd, .events = POLLIN };
	struct stack call = stack_of(&cq->arm_site);
	enum sleep sleep;
	pid_t thread;

	if (cq->solicited_only || (!cq->armed && has_armed_neighbour(cq)) || poll(&channel, 1, 0))
		return;
	sleep = thread_sleeping_on(channel.fd, &thread);
	if (sleep == SLEEP_NONE || (sleep == SLEEP_IN_POLL && !cq->ever_armed))
		return;

	finding.call = &call;
	strict_report(cq->strict, &finding, "Thread %d sleeps, and this request has completed. %s",
		      thread, why_no_event(cq));
	/* A suppressed one too, or a known bug in a library would hang the run without a word. */
	raise_event(cq);
}

void strict_check_sleepers(struct strict_context *strict, uint64_t elapsed)
{
	struct strict_cq *cq;

	list_for_each(&strict->cqs, cq, node) {
		struct finding finding = { .rule = VERBENA_RULE_LOST_WAKEUP };

		if (!channel_of(cq) || !strict_cq_oldest(cq, &finding))
			continue;
		cq->unattended += elapsed;
		if (cq->unattended < FOR_EVER)
			continue;
		cq->unattended = FOR_EVER / 2;
		check_sleeper(cq, finding);
	}
}
