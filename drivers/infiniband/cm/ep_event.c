// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: turns rdma_cm's events into inputs of the state machine. */

#include "ep_machine.h"

static void handle_event(struct verbena_ep *ep, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		verbena_ep_on_addr_resolved(ep);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		verbena_ep_on_route_resolved(ep);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* iWARP reports a failed accept as this event with a status. */
		if (event->status)
			verbena_ep_on_abort(ep, VERBENA_EP_FAILED, event->status);
		else
			verbena_ep_on_established(ep, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		verbena_ep_on_addr_error(ep, event);
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_REJECTED:
		verbena_ep_on_error_event(ep, event);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		verbena_ep_on_abort(ep, VERBENA_EP_PEER, 0);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		verbena_ep_on_abort(ep, VERBENA_EP_DEVICE_REMOVED, -ENODEV);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		verbena_ep_on_abort(ep, VERBENA_EP_ADDR_CHANGED, -ENETRESET);
		break;
	default:
		break;
	}
}

int verbena_ep_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct verbena_ep *ep = id->context;

	spin_lock_irq(&ep->lock);
	/* The final callback may start a new connection while the old ID still sends events. */
	if (id == ep->conn.id)
		handle_event(ep, event);
	spin_unlock_irq(&ep->lock);

	/* Any other value makes rdma_cm destroy the ID, which the work item still uses. */
	return 0;
}
