// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: the consumer's calls. ep.h has the locking rules. */

#include <linux/export.h>
#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "ep.h"

#define MAX_RETRY_COUNT	7
#define MAX_TIMER_CODE	31

struct verbena_ep *verbena_ep_create(const struct verbena_ep_ops *ops, void *context)
{
	struct verbena_ep *ep;

	if (!ops || !ops->prepare || !ops->closed)
		return ERR_PTR(-EINVAL);

	ep = kmem_cache_zalloc(verbena_ep_cache, GFP_KERNEL);
	if (!ep)
		return ERR_PTR(-ENOMEM);

	ep->ops = ops;
	ep->context = context;
	kref_init(&ep->kref);
	INIT_WORK(&ep->work, verbena_ep_work);
	timer_setup(&ep->timer, verbena_ep_timeout, 0);
	init_waitqueue_head(&ep->wait);
	spin_lock_init(&ep->lock);
	return ep;
}
EXPORT_SYMBOL(verbena_ep_create);

static void ep_free(struct kref *kref)
{
	kmem_cache_free(verbena_ep_cache, container_of(kref, struct verbena_ep, kref));
}

void verbena_ep_put(struct verbena_ep *ep)
{
	kref_put(&ep->kref, ep_free);
}

void verbena_ep_destroy(struct verbena_ep *ep)
{
	/* From here on, the final callback cannot start another connection. */
	spin_lock_irq(&ep->lock);
	ep->destroyed = true;
	verbena_ep_end(ep, VERBENA_EP_LOCAL, 0);
	spin_unlock_irq(&ep->lock);

	verbena_ep_wait_closed(ep);
	verbena_ep_put(ep);
}
EXPORT_SYMBOL(verbena_ep_destroy);

void *verbena_ep_get_context(const struct verbena_ep *ep)
{
	return READ_ONCE(ep->context);
}
EXPORT_SYMBOL(verbena_ep_get_context);

void verbena_ep_set_context(struct verbena_ep *ep, void *context)
{
	WRITE_ONCE(ep->context, context);
}
EXPORT_SYMBOL(verbena_ep_set_context);

enum verbena_ep_state verbena_ep_get_state(const struct verbena_ep *ep)
{
	return READ_ONCE(ep->state);
}
EXPORT_SYMBOL(verbena_ep_get_state);

const struct verbena_ep_peer *verbena_ep_get_peer(const struct verbena_ep *ep)
{
	return &ep->conn.peer;
}
EXPORT_SYMBOL(verbena_ep_get_peer);

int verbena_cm_copy_addr(struct sockaddr_storage *to, const struct sockaddr *from)
{
	int size = from ? rdma_addr_size(from) : 0;

	if (!size)
		return -EAFNOSUPPORT;
	memset(to, 0, sizeof(*to));
	memcpy(to, from, size);
	return 0;
}

static int check_data(const void *data, size_t len, size_t max_len)
{
	if (len > max_len)
		return -EMSGSIZE;
	return len && !data ? -EINVAL : 0;
}

static int check_param(const struct verbena_conn_param *param, size_t max_data_len)
{
	if (!param->timeout_ms || param->retry_count > MAX_RETRY_COUNT ||
	    param->rnr_retry_count > MAX_RETRY_COUNT || param->ack_timeout > MAX_TIMER_CODE ||
	    param->min_rnr_timer > MAX_TIMER_CODE)
		return -EINVAL;
	return check_data(param->private_data, param->private_data_len, max_data_len);
}

/* The room in an answer whose field has @ib_size bytes on InfiniBand. */
static size_t max_answer_len(const struct verbena_ep *ep, size_t ib_size)
{
	return ep->conn.transport == VERBENA_CM_IWARP ? U8_MAX : ib_size;
}

static void set_param(struct verbena_ep *ep, const struct verbena_conn_param *param)
{
	struct verbena_ep_conn *conn = &ep->conn;

	lockdep_assert_held(&ep->lock);

	verbena_cm_data_set(&conn->data, param->private_data, param->private_data_len);
	conn->param = *param;
	conn->param.private_data = conn->data.bytes;
	mod_timer(&ep->timer, jiffies + msecs_to_jiffies(param->timeout_ms));
}

int verbena_ep_connect(struct verbena_ep *ep, struct net *net, const struct sockaddr *src,
		       const struct sockaddr *dst, const struct verbena_conn_param *param)
{
	struct sockaddr_storage from = {}, to;
	struct rdma_cm_id *id;
	int ret;

	ret = check_param(param, U8_MAX);
	if (!ret)
		ret = verbena_cm_copy_addr(&to, dst);
	if (!ret && src)
		ret = src->sa_family == dst->sa_family ? verbena_cm_copy_addr(&from, src) : -EINVAL;
	if (ret)
		return ret;

	id = rdma_create_id(net, verbena_ep_cm_event, ep, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);

	spin_lock_irq(&ep->lock);
	ret = ep->destroyed ? -ENOTCONN : verbena_ep_advance(ep, VERBENA_EP_IN_CONNECT);
	if (!ret) {
		ep->started++;
		ep->conn.id = id;
		ep->conn.src = from;
		ep->conn.dst = to;
		set_param(ep, param);
		verbena_ep_schedule(ep, VERBENA_EP_STEP_RESOLVE_ADDR);
	}
	spin_unlock_irq(&ep->lock);

	if (ret)
		rdma_destroy_id(id);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_connect);

/* Makes the endpoint for a request. Runs in the new ID's first event. */
int verbena_ep_adopt(struct verbena_listener *listener, const struct verbena_listener_attr *attr,
		     struct rdma_cm_id *id, const struct rdma_cm_event *event)
{
	struct verbena_conn_param param = { .timeout_ms = attr->timeout_ms };
	struct verbena_ep *ep = verbena_ep_create(attr->ep_ops, attr->context);

	if (IS_ERR(ep))
		return PTR_ERR(ep);

	id->context = ep;
	id->event_handler = verbena_ep_cm_event;

	spin_lock_irq(&ep->lock);
	verbena_ep_advance(ep, VERBENA_EP_IN_REQUEST);
	ep->started++;
	ep->conn.id = id;
	ep->conn.transport = verbena_cm_transport(id);
	ep->conn.listener = listener;
	ep->conn.unanswered = true;
	verbena_ep_note_peer(ep, event);
	set_param(ep, &param);
	verbena_ep_schedule(ep, VERBENA_EP_STEP_REQUEST);
	spin_unlock_irq(&ep->lock);
	return 0;
}

static int accept_locked(struct verbena_ep *ep, const struct verbena_conn_param *param)
{
	int ret = verbena_ep_next_state(ep->state, VERBENA_EP_IN_ACCEPT);

	if (ret < 0)
		return ret;
	if (!rcu_access_pointer(ep->open_qp))
		return -ENXIO;
	ret = check_param(param, max_answer_len(ep, IB_CM_REP_PRIVATE_DATA_SIZE));
	if (ret)
		return ret;

	set_param(ep, param);
	verbena_ep_schedule(ep, VERBENA_EP_STEP_ACCEPT);
	return verbena_ep_advance(ep, VERBENA_EP_IN_ACCEPT);
}

int verbena_ep_accept(struct verbena_ep *ep, const struct verbena_conn_param *param)
{
	unsigned long flags;
	int ret;

	spin_lock_irqsave(&ep->lock, flags);
	ret = accept_locked(ep, param);
	spin_unlock_irqrestore(&ep->lock, flags);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_accept);

int verbena_ep_reject(struct verbena_ep *ep, const void *private_data, size_t len)
{
	unsigned long flags;
	int ret;

	spin_lock_irqsave(&ep->lock, flags);
	ret = verbena_ep_next_state(ep->state, VERBENA_EP_IN_REJECT);
	if (ret >= 0)
		ret = check_data(private_data, len,
				 max_answer_len(ep, IB_CM_REJ_PRIVATE_DATA_SIZE));
	if (!ret) {
		verbena_cm_data_set(&ep->conn.refusal, private_data, len);
		verbena_ep_end(ep, VERBENA_EP_LOCAL, 0);
	}
	spin_unlock_irqrestore(&ep->lock, flags);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_reject);

int verbena_ep_disconnect(struct verbena_ep *ep, enum verbena_ep_close how)
{
	unsigned long flags;
	int ret;

	spin_lock_irqsave(&ep->lock, flags);
	if (how == VERBENA_EP_GRACEFUL)
		ret = verbena_ep_begin_graceful(ep);
	else
		ret = verbena_ep_end(ep, VERBENA_EP_LOCAL, 0);
	spin_unlock_irqrestore(&ep->lock, flags);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_disconnect);

int verbena_ep_wait_connected(struct verbena_ep *ep, struct verbena_ep_peer *peer,
			      struct verbena_reject *reject)
{
	int ret = 0;

	if (verbena_ep_in_callback(ep))
		return -EDEADLK;

	spin_lock_irq(&ep->lock);
	wait_event_lock_irq(ep->wait, !verbena_ep_state_is_opening(ep->state), ep->lock);
	if (ep->state == VERBENA_EP_IDLE) {
		ret = -ENOTCONN;
	} else if (!ep->conn.outcome.established) {
		ret = ep->conn.outcome.error;
		if (reject)
			*reject = ep->conn.outcome.reject;
	} else if (peer) {
		*peer = ep->conn.peer;
	}
	spin_unlock_irq(&ep->lock);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_wait_connected);

int verbena_ep_wait_closed(struct verbena_ep *ep)
{
	unsigned long attempt;

	if (verbena_ep_in_callback(ep))
		return -EDEADLK;

	/* Count attempts, because the final callback may start the next one. */
	spin_lock_irq(&ep->lock);
	attempt = ep->started;
	wait_event_lock_irq(ep->wait, (long)(ep->finished - attempt) >= 0, ep->lock);
	spin_unlock_irq(&ep->lock);
	return 0;
}
EXPORT_SYMBOL(verbena_ep_wait_closed);

int verbena_ep_reinit(struct verbena_ep *ep)
{
	unsigned long flags;
	int ret;

	spin_lock_irqsave(&ep->lock, flags);
	/* Another thread must not wipe the outcome while the final callback reads it. */
	if (ep->finished != ep->started && !verbena_ep_in_callback(ep))
		ret = -EBUSY;
	else
		ret = verbena_ep_advance(ep, VERBENA_EP_IN_REINIT);
	if (!ret)
		memset(&ep->conn, 0, sizeof(ep->conn));
	spin_unlock_irqrestore(&ep->lock, flags);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_reinit);
