// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Listeners: each request becomes an endpoint. */

#include <linux/export.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "cm_id.h"
#include "ep.h"

#define DEFAULT_BACKLOG	1024
#define RELISTEN_DELAY	(HZ / 20)

struct verbena_listener {
	struct verbena_listener_attr attr;
	struct sockaddr_storage addr;
	struct delayed_work work;	/* after device removal or an address change */
	unsigned long deadline;		/* for listening again; only @work uses it */
	bool device_removed;

	struct mutex id_mutex;		/* protects @id; its event handler never takes it */
	struct rdma_cm_id *id;

	struct verbena_backlog backlog;

	spinlock_t lock;		/* protects @destroying */
	bool destroying;		/* @work may not be queued any more */
};

static void listener_queue_work(struct verbena_listener *listener, unsigned long delay)
{
	spin_lock_irq(&listener->lock);
	if (!listener->destroying)
		mod_delayed_work(verbena_cm_wq, &listener->work, delay);
	spin_unlock_irq(&listener->lock);
}

static int listener_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct verbena_listener *listener = id->context;
	int ret;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		/* @id is the request's new ID. On an error, rdma_cm rejects and frees it. */
		if (!verbena_backlog_add(&listener->backlog))
			return -ENOBUFS;
		ret = verbena_ep_adopt(&listener->attr, &listener->backlog, id, event);
		if (ret)
			verbena_backlog_remove(&listener->backlog);
		return ret;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		WRITE_ONCE(listener->device_removed, true);
		fallthrough;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		listener_queue_work(listener, 0);
		return 0;
	default:
		return 0;
	}
}

static int start_listening(struct verbena_listener *listener)
{
	struct rdma_cm_id *id;
	int ret;

	lockdep_assert_held(&listener->id_mutex);

	id = rdma_create_id(listener->attr.net, listener_cm_event, listener, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);

	ret = rdma_bind_addr(id, (struct sockaddr *)&listener->addr);
	if (ret)
		goto err_destroy_id;
	listener->addr = id->route.addr.src_addr;

	ret = rdma_listen(id, listener->attr.backlog);
	if (ret)
		goto err_destroy_id;

	listener->id = id;
	return 0;

err_destroy_id:
	verbena_cm_destroy_id(id);
	return ret;
}

/*
 * After an address change, the same address is listened on at its new port. That can
 * take several tries, since the core replaces the port's GIDs at the same time.
 */
static void listener_work(struct work_struct *work)
{
	struct verbena_listener *listener = container_of(work, typeof(*listener), work.work);
	bool removed;
	int ret;

	mutex_lock(&listener->id_mutex);
	if (listener->id) {
		verbena_cm_destroy_id(listener->id);
		listener->id = NULL;
		listener->deadline = jiffies + msecs_to_jiffies(listener->attr.timeout_ms);
	}
	removed = READ_ONCE(listener->device_removed);
	ret = removed ? -ENODEV : start_listening(listener);
	mutex_unlock(&listener->id_mutex);
	if (!ret)
		return;

	if (!removed && time_before(jiffies, listener->deadline)) {
		listener_queue_work(listener, RELISTEN_DELAY);
		return;
	}

	/* The old ID may have queued this work again. @stopped must be called only once. */
	cancel_delayed_work(&listener->work);
	if (listener->attr.stopped)
		listener->attr.stopped(listener, listener->attr.context, ret);
}

struct verbena_listener *verbena_listener_create(const struct verbena_listener_attr *attr)
{
	const struct verbena_ep_ops *ops = attr->ep_ops;
	struct verbena_listener *listener;
	int ret;

	if (!attr->net || !ops || !ops->prepare || !ops->closed || attr->backlog > INT_MAX)
		return ERR_PTR(-EINVAL);

	listener = kzalloc_obj(*listener);
	if (!listener)
		return ERR_PTR(-ENOMEM);

	listener->attr = *attr;
	listener->attr.net = get_net(attr->net);
	listener->attr.addr = (struct sockaddr *)&listener->addr;
	listener->attr.backlog = attr->backlog ?: DEFAULT_BACKLOG;
	listener->attr.timeout_ms = attr->timeout_ms ?: VERBENA_CM_TIMEOUT_MS;
	INIT_DELAYED_WORK(&listener->work, listener_work);
	mutex_init(&listener->id_mutex);
	spin_lock_init(&listener->lock);
	verbena_backlog_init(&listener->backlog, listener->attr.backlog);

	mutex_lock(&listener->id_mutex);
	ret = verbena_cm_copy_addr(&listener->addr, attr->addr) ?: start_listening(listener);
	mutex_unlock(&listener->id_mutex);
	if (ret) {
		verbena_listener_destroy(listener);
		return ERR_PTR(ret);
	}
	return listener;
}
EXPORT_SYMBOL(verbena_listener_create);

const struct sockaddr *verbena_listener_addr(const struct verbena_listener *listener)
{
	return listener->attr.addr;
}
EXPORT_SYMBOL(verbena_listener_addr);

void verbena_listener_destroy(struct verbena_listener *listener)
{
	spin_lock_irq(&listener->lock);
	listener->destroying = true;
	spin_unlock_irq(&listener->lock);

	/* With the work item cancelled for good, nothing else uses the ID. */
	if (current_work() == &listener->work.work)
		cancel_delayed_work(&listener->work);
	else
		cancel_delayed_work_sync(&listener->work);
	if (listener->id)
		verbena_cm_destroy_id(listener->id);
	verbena_backlog_wait_empty(&listener->backlog);

	put_net(listener->attr.net);
	mutex_destroy(&listener->id_mutex);
	kfree(listener);
}
EXPORT_SYMBOL(verbena_listener_destroy);
