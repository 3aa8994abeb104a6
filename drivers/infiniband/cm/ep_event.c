// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: state changes, and the rdma_cm events and timeouts that cause them. */

#include "ep.h"

int verbena_ep_advance(struct verbena_ep *ep, enum verbena_ep_input input)
{
	int next = verbena_ep_next_state(ep->state, input);

	lockdep_assert_held(&ep->lock);

	if (next < 0)
		return next;
	WRITE_ONCE(ep->state, next);
	wake_up_all(&ep->wait);
	return 0;
}

/* Only the first cause counts: a later one fails here and changes nothing. */
static int begin_close(struct verbena_ep *ep)
{
	int ret = verbena_ep_advance(ep, VERBENA_EP_IN_ABORT);

	if (!ret)
		verbena_ep_schedule(ep, VERBENA_EP_STEP_CLOSE);
	return ret;
}

/* Ends the connection for a cause that has no event to explain it. */
int verbena_ep_end(struct verbena_ep *ep, enum verbena_ep_cause cause, int error)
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

	/* Whatever finishes a graceful disconnect, this side began it. */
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

static void end_with_event(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	struct verbena_ep_outcome *outcome = &ep->conn.outcome;
	struct verbena_reject *reject = &outcome->reject;

	if (ep->state == VERBENA_EP_DISCONNECTING) {
		verbena_ep_end(ep, VERBENA_EP_LOCAL, 0);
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
	verbena_ep_end(ep, VERBENA_EP_FAILED, error);
	spin_unlock_irqrestore(&ep->lock, flags);
}

/* A call to rdma_cm can fail at once for a cause that otherwise comes as an event. */
void verbena_ep_fail_as(struct verbena_ep *ep, enum rdma_cm_event_type type, int error)
{
	struct rdma_cm_event event = { .event = type, .status = error };

	spin_lock_irq(&ep->lock);
	end_with_event(ep, &event);
	spin_unlock_irq(&ep->lock);
}

static void start_finishing_sends(struct verbena_ep *ep)
{
	verbena_ep_advance(ep, VERBENA_EP_IN_GRACEFUL);
	mod_timer(&ep->timer, jiffies + msecs_to_jiffies(ep->conn.param.timeout_ms));
	verbena_ep_schedule(ep, VERBENA_EP_STEP_FINISH_SENDS);
}

int verbena_ep_begin_graceful(struct verbena_ep *ep)
{
	int next = verbena_ep_next_state(ep->state, VERBENA_EP_IN_GRACEFUL);

	if (next < 0)
		return next;
	if (next == VERBENA_EP_CLOSING)
		return verbena_ep_end(ep, VERBENA_EP_LOCAL, 0);
	if (ep->conn.graceful)
		return -EALREADY;

	ep->conn.graceful = true;
	if (next == VERBENA_EP_DISCONNECTING)
		start_finishing_sends(ep);
	return 0;
}

void verbena_ep_note_peer(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct verbena_ep_peer *peer = &ep->conn.peer;

	lockdep_assert_held(&ep->lock);

	peer->addr = ep->conn.id->route.addr.dst_addr;
	peer->local_addr = ep->conn.id->route.addr.src_addr;
	peer->initiator_depth = param->initiator_depth;
	peer->responder_resources = param->responder_resources;
	verbena_cm_data_set(&peer->data, param->private_data, param->private_data_len);
}

static void established(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	bool active = ep->state == VERBENA_EP_CONNECTING;

	if (verbena_ep_advance(ep, VERBENA_EP_IN_ESTABLISHED))
		return;

	timer_delete(&ep->timer);
	if (active)
		verbena_ep_note_peer(ep, event);
	ep->conn.outcome.established = true;
	verbena_ep_schedule(ep, VERBENA_EP_STEP_ESTABLISHED);
	if (ep->conn.graceful)
		start_finishing_sends(ep);
}

static void handle_event(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		ep->conn.transport = verbena_cm_transport(ep->conn.id);
		if (ep->state == VERBENA_EP_CONNECTING)
			verbena_ep_schedule(ep, VERBENA_EP_STEP_RESOLVE_ROUTE);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (ep->state == VERBENA_EP_CONNECTING)
			verbena_ep_schedule(ep, VERBENA_EP_STEP_CONNECT);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* iWARP reports a failed accept as this event with a status. */
		if (event->status)
			verbena_ep_end(ep, VERBENA_EP_FAILED, event->status);
		else
			established(ep, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_REJECTED:
		end_with_event(ep, event);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		verbena_ep_end(ep, VERBENA_EP_PEER, 0);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		verbena_ep_end(ep, VERBENA_EP_DEVICE_REMOVED, -ENODEV);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		verbena_ep_end(ep, VERBENA_EP_ADDR_CHANGED, -ENETRESET);
		break;
	default:
		break;
	}
}

int verbena_ep_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct verbena_ep *ep = id->context;

	spin_lock_irq(&ep->lock);
	/* The last connection's ID outlives its final callback, and so a reinit. */
	if (id == ep->conn.id)
		handle_event(ep, event);
	spin_unlock_irq(&ep->lock);

	/* Anything else would have rdma_cm destroy the ID under the work item. */
	return 0;
}

void verbena_ep_timeout(struct timer_list *timer)
{
	static const struct rdma_cm_event event = {
		.event = RDMA_CM_EVENT_UNREACHABLE,
		.status = -ETIMEDOUT,
	};
	struct verbena_ep *ep = container_of(timer, struct verbena_ep, timer);
	unsigned long flags;

	spin_lock_irqsave(&ep->lock, flags);
	/* The timer may have been stopped, or set anew, while this waited for the lock. */
	if (ep->state != VERBENA_EP_CONNECTED && !timer_pending(timer)) {
		if (ep->state == VERBENA_EP_REQUESTED)
			verbena_ep_end(ep, VERBENA_EP_FAILED, -ETIMEDOUT);
		else
			end_with_event(ep, &event);
	}
	spin_unlock_irqrestore(&ep->lock, flags);
}
