// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Events: each goes to its object, or to the work that reports on the whole device. */

#include <kunit/visibility.h>

#include "verbena_netdev.h"
#include "verbena_odp.h"
#include "verbena_trace.h"

/* Acts on an entry of an event queue. The values are not trusted. Called in any context. */
void verbena_handle_event(struct verbena_adapter *adapter, u32 event, u32 id)
{
	if (likely(event == VERBENA_EV_COMPLETION)) {
		verbena_obj_event(&adapter->cqs, id, event);
		return;
	}
	if (event == VERBENA_EV_COMMAND) {
		wake_up(&adapter->cmdq.wait);
		return;
	}

	trace_verbena_async_event(adapter, event, id);

	switch (event) {
	case VERBENA_EV_PORT ... VERBENA_EV_IW_CM:
		verbena_port_event(adapter, event);
		break;
	case VERBENA_EV_CQ_ERR:
		verbena_obj_event(&adapter->cqs, id, event);
		break;
	case VERBENA_EV_SRQ_LIMIT ... VERBENA_EV_SRQ_ERR:
		verbena_obj_event(&adapter->srqs, id, event);
		break;
	case VERBENA_EV_COMM_EST ... VERBENA_EV_LAST_WQE:
		verbena_obj_event(&adapter->qps, id, event);
		break;
	case VERBENA_EV_PAGE_FAULT:
		verbena_page_fault_event(adapter);
		break;
	}
}
EXPORT_SYMBOL_IF_KUNIT(verbena_handle_event);

static void verbena_dispatch(struct verbena_dev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = VERBENA_PORT,
		.event = type,
	};

	ib_dispatch_event(&event);
}

/* The core turns the carrier of an Ethernet port's netdev into port events by itself. */
static bool verbena_core_reports_link(struct verbena_dev *dev)
{
#ifndef HAVE_NETDEV_PORT_EVENTS
	return false;
#endif /* !HAVE_NETDEV_PORT_EVENTS */
	return dev->adapter->netdev && !verbena_is_soft(dev->adapter);
}

/* Raises an event for each attribute of the port that has changed since the last report. */
static void verbena_report_port(struct verbena_dev *dev, unsigned long events)
{
	struct verbena_cmd_port *old = &dev->reported, new;
	bool was_active = old->state == VERBENA_PORT_ACTIVE, active;

	verbena_port_read(dev->adapter, &new);
	active = new.state == VERBENA_PORT_ACTIVE;

	if (memcmp(new.gid_prefix, old->gid_prefix, sizeof(new.gid_prefix)))
		verbena_dispatch(dev, IB_EVENT_GID_CHANGE);
	if (new.lid != old->lid || new.lmc != old->lmc)
		verbena_dispatch(dev, IB_EVENT_LID_CHANGE);
	if (new.sm_lid != old->sm_lid || new.sm_sl != old->sm_sl)
		verbena_dispatch(dev, IB_EVENT_SM_CHANGE);
	if (memcmp(new.pkeys, old->pkeys, sizeof(new.pkeys)))
		verbena_dispatch(dev, IB_EVENT_PKEY_CHANGE);
#ifdef HAVE_SPEED_EVENT
	if (new.gbps != old->gbps)
		verbena_dispatch(dev, IB_EVENT_DEVICE_SPEED_CHANGE);
#endif /* HAVE_SPEED_EVENT */
	if (events & BIT(VERBENA_EV_CLIENT_REREGISTER))
		verbena_dispatch(dev, IB_EVENT_CLIENT_REREGISTER);
	if (active != was_active && !verbena_core_reports_link(dev))
		verbena_dispatch(dev, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);

	*old = new;
}

static void verbena_report(struct verbena_dev *dev, unsigned long events)
{
	bool died = events & BIT(VERBENA_EV_DEAD);

	if (events & BIT(VERBENA_EV_IW_CM) && dev->link->event)
		dev->link->event(dev);
	if (died && dev->link->dead)
		dev->link->dead(dev);

	/* The core takes events only while the device is registered. */
	if (!ib_device_try_get(&dev->ibdev))
		return;

	if (died)
		verbena_dispatch(dev, IB_EVENT_DEVICE_FATAL);
	else if (events & ~BIT(VERBENA_EV_IW_CM) && !verbena_has_died(dev->adapter))
		verbena_report_port(dev, events);
	ib_device_put(&dev->ibdev);
}

static void verbena_event_work(struct work_struct *work)
{
	struct verbena_adapter *adapter = container_of(work, typeof(*adapter), event_work);
	unsigned long events = xchg(&adapter->pending_events, 0);

	mutex_lock(&adapter->event_lock);
	if (events & (BIT(VERBENA_EV_PORT) | BIT(VERBENA_EV_DEAD)) && adapter->netdev)
		verbena_netdev_update_carrier(adapter);
	if (adapter->dev)
		verbena_report(adapter->dev, events);
	mutex_unlock(&adapter->event_lock);
}

/* May be called in any context. */
void verbena_port_event(struct verbena_adapter *adapter, u32 event)
{
	set_bit(event, &adapter->pending_events);
	queue_work(adapter->wq, &adapter->event_work);
}
EXPORT_SYMBOL_GPL(verbena_port_event);

void verbena_port_init(struct verbena_adapter *adapter)
{
	mutex_init(&adapter->event_lock);
	INIT_WORK(&adapter->event_work, verbena_event_work);
}
