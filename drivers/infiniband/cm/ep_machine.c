// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The endpoint's state machine. Only this file changes an endpoint's state, its pending steps
 * or its outcome, or starts its timer. It never sleeps, and calls neither rdma_cm nor the
 * consumer. ep_state.h has the table of legal transitions.
 */

#include <linux/export.h>
#include <linux/slab.h>

#include "ep_machine.h"

static void ep_free(struct kref *kref)
{
	kmem_cache_free(verbena_ep_cache, container_of(kref, struct verbena_ep, kref));
}

void verbena_ep_put(struct verbena_ep *ep)
{
	kref_put(&ep->kref, ep_free);
}

enum verbena_ep_state verbena_ep_get_state(const struct verbena_ep *ep)
{
	return READ_ONCE(ep->state);
}
EXPORT_SYMBOL(verbena_ep_get_state);

static int change_state(struct verbena_ep *ep, enum verbena_ep_input input)
{
	int next = verbena_ep_next_state(ep->state, input);

	lockdep_assert_held(&ep->lock);

	if (next < 0)
		return next;
	WRITE_ONCE(ep->state, next);
	wake_up_all(&ep->wait);
	return 0;
}

static void schedule_step(struct verbena_ep *ep, enum verbena_ep_step step)
{
	lockdep_assert_held(&ep->lock);

	__set_bit(step, &ep->steps);
	/* Safe after queueing: the work item needs the lock before it can drop the reference. */
	if (queue_work(verbena_cm_wq, &ep->work))
		kref_get(&ep->kref);
}

/* A step is dropped if the state has changed since it was scheduled. */
static bool step_is_due(enum verbena_ep_step step, enum verbena_ep_state state)
{
	switch (step) {
	case VERBENA_EP_STEP_RESOLVE_ADDR:
	case VERBENA_EP_STEP_RESOLVE_ROUTE:
	case VERBENA_EP_STEP_CONNECT:
		return state == VERBENA_EP_CONNECTING;
	case VERBENA_EP_STEP_ACCEPT:
		return state == VERBENA_EP_ACCEPTING;
	case VERBENA_EP_STEP_FINISH_SENDS:
		return state == VERBENA_EP_DISCONNECTING;
	case VERBENA_EP_STEP_CLOSE:
		return state == VERBENA_EP_CLOSING;
	default:
		/* The consumer hears of a request or a connection even if it has ended since. */
		return true;
	}
}

enum verbena_ep_step verbena_ep_next_step(struct verbena_ep *ep)
{
	unsigned int step;

	spin_lock_irq(&ep->lock);
	for_each_set_bit(step, &ep->steps, VERBENA_EP_STEP_NONE) {
		__clear_bit(step, &ep->steps);
		if (step_is_due(step, ep->state))
			break;
	}
	spin_unlock_irq(&ep->lock);
	return step;
}

static void start_timer(struct verbena_ep *ep)
{
	mod_timer(&ep->timer, jiffies + msecs_to_jiffies(ep->conn.param.timeout_ms));
}

/* Opening */

static void set_param(struct verbena_ep *ep, const struct verbena_conn_param *param)
{
	struct verbena_ep_conn *conn = &ep->conn;

	verbena_cm_data_set(&conn->data, param->private_data, param->private_data_len);
	conn->param = *param;
	conn->param.private_data = conn->data.bytes;
}

static void note_peer(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct verbena_ep_peer *peer = &ep->conn.peer;

	peer->addr = ep->conn.id->route.addr.dst_addr;
	peer->local_addr = ep->conn.id->route.addr.src_addr;
	peer->initiator_depth = param->initiator_depth;
	peer->responder_resources = param->responder_resources;
	verbena_cm_data_set(&peer->data, param->private_data, param->private_data_len);
}

int verbena_ep_on_connect(struct verbena_ep *ep, struct rdma_cm_id *id,
			  const struct sockaddr_storage *src, const struct sockaddr_storage *dst,
			  const struct verbena_conn_param *param)
{
	int ret = ep->destroyed ? -ENOTCONN : change_state(ep, VERBENA_EP_IN_CONNECT);

	if (ret)
		return ret;

	ep->started++;
	ep->conn.id = id;
	ep->conn.src = *src;
	ep->conn.dst = *dst;
	set_param(ep, param);
	start_timer(ep);
	schedule_step(ep, VERBENA_EP_STEP_RESOLVE_ADDR);
	return 0;
}

void verbena_ep_on_addr_resolved(struct verbena_ep *ep)
{
	ep->conn.transport = verbena_cm_transport(ep->conn.id);
	if (ep->state == VERBENA_EP_CONNECTING)
		schedule_step(ep, VERBENA_EP_STEP_RESOLVE_ROUTE);
}

/* After a timeout the address is asked for again, until the endpoint's own timer ends that. */
void verbena_ep_on_addr_error(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	if (event->status == -ETIMEDOUT && ep->state == VERBENA_EP_CONNECTING)
		schedule_step(ep, VERBENA_EP_STEP_RESOLVE_ADDR);
	else
		verbena_ep_on_error_event(ep, event);
}

void verbena_ep_on_route_resolved(struct verbena_ep *ep)
{
	if (ep->state == VERBENA_EP_CONNECTING)
		schedule_step(ep, VERBENA_EP_STEP_CONNECT);
}

/* On InfiniBand the work item resolves the route itself, and rdma_cm sends no event. */
void verbena_ep_path_found(struct verbena_ep *ep)
{
	spin_lock_irq(&ep->lock);
	verbena_ep_on_route_resolved(ep);
	spin_unlock_irq(&ep->lock);
}

/* @ep is new, so this cannot fail. */
void verbena_ep_on_request(struct verbena_ep *ep, struct rdma_cm_id *id,
			   const struct rdma_cm_event *event, struct verbena_backlog *backlog,
			   unsigned int timeout_ms)
{
	change_state(ep, VERBENA_EP_IN_REQUEST);
	ep->started++;
	ep->conn.id = id;
	ep->conn.transport = verbena_cm_transport(id);
	ep->conn.backlog = backlog;
	ep->conn.unanswered = true;
	ep->conn.param.timeout_ms = timeout_ms;
	note_peer(ep, event);
	start_timer(ep);
	schedule_step(ep, VERBENA_EP_STEP_REQUEST);
}

int verbena_ep_on_accept(struct verbena_ep *ep, const struct verbena_conn_param *param)
{
	int ret = change_state(ep, VERBENA_EP_IN_ACCEPT);

	if (ret)
		return ret;

	set_param(ep, param);
	start_timer(ep);
	schedule_step(ep, VERBENA_EP_STEP_ACCEPT);
	return 0;
}

static void start_finishing_sends(struct verbena_ep *ep)
{
	change_state(ep, VERBENA_EP_IN_GRACEFUL);
	start_timer(ep);
	schedule_step(ep, VERBENA_EP_STEP_FINISH_SENDS);
}

void verbena_ep_on_established(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	bool active = ep->state == VERBENA_EP_CONNECTING;

	if (change_state(ep, VERBENA_EP_IN_ESTABLISHED))
		return;

	timer_delete(&ep->timer);
	if (active)
		note_peer(ep, event);
	ep->conn.outcome.established = true;
	schedule_step(ep, VERBENA_EP_STEP_ESTABLISHED);
	if (ep->conn.graceful)
		start_finishing_sends(ep);
}

/* Closing */

/* Only the first cause counts: a later one fails here and changes nothing. */
static int begin_close(struct verbena_ep *ep)
{
	int ret = change_state(ep, VERBENA_EP_IN_ABORT);

	if (!ret)
		schedule_step(ep, VERBENA_EP_STEP_CLOSE);
	return ret;
}

/* Ends the connection for a cause that no rdma_cm event describes. */
int verbena_ep_on_abort(struct verbena_ep *ep, enum verbena_ep_cause cause, int error)
{
	static const char * const causes[] = {
		[VERBENA_EP_LOCAL]		= "closed by this side",
		[VERBENA_EP_PEER]		= "closed by the peer",
		[VERBENA_EP_FAILED]		= "failed on this side",
		[VERBENA_EP_DEVICE_REMOVED]	= "the device was removed",
		[VERBENA_EP_ADDR_CHANGED]	= "the source address moved to another port",
	};
	struct verbena_ep_outcome *outcome = &ep->conn.outcome;
	struct verbena_reject *reject = &outcome->reject;
	int ret;

	/* This side began the graceful disconnect, so it is the cause whatever ends it. */
	if (ep->state == VERBENA_EP_DISCONNECTING) {
		cause = VERBENA_EP_LOCAL;
		error = 0;
	}

	ret = begin_close(ep);
	if (ret)
		return ret;

	if (!error && !outcome->established)
		error = cause == VERBENA_EP_LOCAL ? -ECANCELED : -ECONNRESET;
	outcome->cause = cause;
	outcome->error = error;

	reject->transport = ep->conn.transport;
	reject->row = verbena_reject_lookup(reject->transport, 0);
	reject->error = error;
	if (error)
		snprintf(reject->line, sizeof(reject->line), "%s (%pe)", causes[cause],
			 ERR_PTR(error));
	else
		strscpy(reject->line, causes[cause]);
	return 0;
}

void verbena_ep_on_error_event(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	struct verbena_ep_outcome *outcome = &ep->conn.outcome;
	struct verbena_reject *reject = &outcome->reject;

	if (ep->state == VERBENA_EP_DISCONNECTING) {
		verbena_ep_on_abort(ep, VERBENA_EP_LOCAL, 0);
		return;
	}
	if (begin_close(ep))
		return;

	reject->event = event->event;
	reject->transport = ep->conn.transport;
	reject->reason = event->status;
	verbena_cm_data_set(&reject->data, event->param.conn.private_data,
			    event->param.conn.private_data_len);
	verbena_reject_explain(reject, ep->conn.param.protocol);

	outcome->error = reject->error;
	if (event->event == RDMA_CM_EVENT_REJECTED)
		outcome->cause = VERBENA_EP_REJECTED;
	else if (event->event == RDMA_CM_EVENT_CONNECT_ERROR)
		outcome->cause = VERBENA_EP_FAILED;
	else
		outcome->cause = VERBENA_EP_UNREACHABLE;
}

void verbena_ep_fail(struct verbena_ep *ep, int error)
{
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	verbena_ep_on_abort(ep, VERBENA_EP_FAILED, error);
	spin_unlock_irqrestore(&ep->lock, flags);
}

/* For a call to rdma_cm that fails at once, with a cause that usually comes as a @type event. */
void verbena_ep_fail_as(struct verbena_ep *ep, enum rdma_cm_event_type type, int error)
{
	struct rdma_cm_event event = { .event = type, .status = error };

	spin_lock_irq(&ep->lock);
	verbena_ep_on_error_event(ep, &event);
	spin_unlock_irq(&ep->lock);
}

int verbena_ep_on_reject(struct verbena_ep *ep, const void *private_data, u8 len)
{
	int next = verbena_ep_next_state(ep->state, VERBENA_EP_IN_REJECT);

	if (next < 0)
		return next;

	verbena_cm_data_set(&ep->conn.refusal, private_data, len);
	return verbena_ep_on_abort(ep, VERBENA_EP_LOCAL, 0);
}

int verbena_ep_on_graceful(struct verbena_ep *ep)
{
	int next = verbena_ep_next_state(ep->state, VERBENA_EP_IN_GRACEFUL);

	if (next < 0)
		return next;
	if (next == VERBENA_EP_CLOSING)
		return verbena_ep_on_abort(ep, VERBENA_EP_LOCAL, 0);
	if (ep->conn.graceful)
		return -EALREADY;

	/* In ACCEPTING, the disconnect begins once the connection is established. */
	ep->conn.graceful = true;
	if (next == VERBENA_EP_DISCONNECTING)
		start_finishing_sends(ep);
	return 0;
}

void verbena_ep_sends_finished(struct verbena_ep *ep)
{
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	ep->conn.sends_finished = true;
	wake_up_all(&ep->wait);
	spin_unlock_irqrestore(&ep->lock, flags);
}

/* The QP is gone. From here on, the events of the connection's ID are ignored. */
void verbena_ep_drained(struct verbena_ep *ep)
{
	spin_lock_irq(&ep->lock);
	ep->conn.id = NULL;
	change_state(ep, VERBENA_EP_IN_DRAINED);
	spin_unlock_irq(&ep->lock);
}

/* The final callback has returned, and the ID is destroyed. */
void verbena_ep_attempt_finished(struct verbena_ep *ep)
{
	spin_lock_irq(&ep->lock);
	ep->finished++;
	wake_up_all(&ep->wait);
	spin_unlock_irq(&ep->lock);
}

int verbena_ep_on_reinit(struct verbena_ep *ep)
{
	int ret;

	/* Another thread must not clear the outcome while the final callback reads it. */
	if (ep->finished != ep->started && !verbena_ep_in_callback(ep))
		return -EBUSY;

	ret = change_state(ep, VERBENA_EP_IN_REINIT);
	if (!ret)
		memset(&ep->conn, 0, sizeof(ep->conn));
	return ret;
}

/* From here on, the final callback cannot start another connection. */
void verbena_ep_on_destroy(struct verbena_ep *ep)
{
	ep->destroyed = true;
	verbena_ep_on_abort(ep, VERBENA_EP_LOCAL, 0);
}

static void timer_expired(struct timer_list *timer)
{
	static const struct rdma_cm_event event = {
		.event = RDMA_CM_EVENT_UNREACHABLE,
		.status = -ETIMEDOUT,
	};
	struct verbena_ep *ep = container_of(timer, struct verbena_ep, timer);
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	/* The timer may have been stopped, or started again, while this waited for the lock. */
	if (ep->state != VERBENA_EP_CONNECTED && !timer_pending(timer)) {
		if (ep->state == VERBENA_EP_REQUESTED)
			verbena_ep_on_abort(ep, VERBENA_EP_FAILED, -ETIMEDOUT);
		else
			verbena_ep_on_error_event(ep, &event);
	}
	spin_unlock_irqrestore(&ep->lock, flags);
}

void verbena_ep_machine_init(struct verbena_ep *ep)
{
	kref_init(&ep->kref);
	timer_setup(&ep->timer, timer_expired, 0);
	init_waitqueue_head(&ep->wait);
	spin_lock_init(&ep->lock);
}
