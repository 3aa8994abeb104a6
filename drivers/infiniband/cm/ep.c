// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: the consumer's calls. ep.h has the locking rules. */

#include <linux/export.h>
#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "cm_id.h"
#include "ep_machine.h"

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
	INIT_WORK(&ep->work, verbena_ep_work);
	verbena_ep_machine_init(ep);
	return ep;
}
EXPORT_SYMBOL(verbena_ep_create);

void verbena_ep_destroy(struct verbena_ep *ep)
{
	spin_lock_irq(&ep->lock);
	verbena_ep_on_destroy(ep);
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

const struct verbena_ep_peer *verbena_ep_get_peer(const struct verbena_ep *ep)
{
	return &ep->conn.peer;
}
EXPORT_SYMBOL(verbena_ep_get_peer);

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

/* How much private data an accept or a reject takes. @ib_size is the limit except on iWARP. */
static size_t max_answer_len(const struct verbena_ep *ep, size_t ib_size)
{
	return ep->conn.transport == VERBENA_CM_IWARP ? U8_MAX : ib_size;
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
	ret = verbena_ep_on_connect(ep, id, &from, &to, param);
	spin_unlock_irq(&ep->lock);

	if (ret)
		rdma_destroy_id(id);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_connect);

/* Makes the endpoint for a connection request. Runs in the event handler of the request's ID. */
int verbena_ep_adopt(const struct verbena_listener_attr *attr, struct verbena_backlog *backlog,
		     struct rdma_cm_id *id, const struct rdma_cm_event *event)
{
	struct verbena_ep *ep = verbena_ep_create(attr->ep_ops, attr->context);

	if (IS_ERR(ep))
		return PTR_ERR(ep);

	id->context = ep;
	id->event_handler = verbena_ep_cm_event;

	spin_lock_irq(&ep->lock);
	verbena_ep_on_request(ep, id, event, backlog, attr->timeout_ms);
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
	return verbena_ep_on_accept(ep, param);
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
	if (!ret)
		ret = verbena_ep_on_reject(ep, private_data, len);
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
		ret = verbena_ep_on_graceful(ep);
	else
		ret = verbena_ep_on_abort(ep, VERBENA_EP_LOCAL, 0);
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

	/* The state will not do as a condition: the final callback may start the next attempt. */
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
	ret = verbena_ep_on_reinit(ep);
	spin_unlock_irqrestore(&ep->lock, flags);
	return ret;
}
EXPORT_SYMBOL(verbena_ep_reinit);
