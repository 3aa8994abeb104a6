// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * iWARP connection management. The adapter makes and ends the connections, and
 * moves their QPs; this passes iw_cm's calls down and the adapter's events up.
 *
 * The driver keeps no state for a request that is not yet accepted, only its number in
 * provider_data, because iw_cm can drop a request without telling the driver. The
 * adapter forgets such a request when the other side gives up.
 */

#include <linux/cred.h>
#include <net/ipv6.h>
#include <rdma/iw_cm.h>
#include <rdma/verbena_hw_link.h>

#include "verbena_workarounds.h"

/* Marks a connection whose next event must be CONNECT_REPLY. For any other it is CLOSE. */
#define VERBENA_IW_CONNECTING	XA_MARK_0
/* Marks a listener that counts towards the limit for processes. */
#define VERBENA_IW_CHARGED	XA_MARK_0

struct verbena_iwarp {
	struct verbena_addresses *addresses;
	/*
	 * Protects the rest. It is held from a command until its result is in a
	 * table, so no event comes for a number that is not yet known.
	 */
	struct mutex lock;
	/* Each entry is a struct iw_cm_id, under the adapter's number, and holds a reference. */
	struct xarray listeners;
	struct xarray connections;
	bool leaving;
};

static struct verbena_iwarp *to_iwarp(struct ib_device *ibdev)
{
	return to_vdev(ibdev)->link_data;
}

static u32 verbena_iw_id(const struct iw_cm_id *cm_id)
{
	return (uintptr_t)cm_id->provider_data;
}

static int verbena_iw_pack_addr(struct ib_device *ibdev, struct verbena_iw_addr *addr,
				const struct sockaddr_storage *from)
{
	const struct sockaddr_in6 *in6 = (const void *)from;
	const struct sockaddr_in *in = (const void *)from;
	struct in6_addr ip;

	switch (from->ss_family) {
	case AF_INET:
		ipv6_addr_set_v4mapped(in->sin_addr.s_addr, &ip);
		addr->port = in->sin_port;
		break;
	case AF_INET6:
		ip = in6->sin6_addr;
		addr->port = in6->sin6_port;
		break;
	default:
		return verbena_refuse(ibdev, -EAFNOSUPPORT, "address family %u is not IP",
				      from->ss_family);
	}

	memcpy(addr->ip, &ip, sizeof(ip));
	return 0;
}

static void verbena_iw_unpack_addr(struct verbena_dev *dev, struct sockaddr_storage *to,
				   const struct verbena_iw_addr *addr)
{
	struct sockaddr_in6 *in6 = (void *)to;
	struct sockaddr_in *in = (void *)to;
	struct in6_addr ip;

	memcpy(&ip, addr->ip, sizeof(ip));
	if (ipv6_addr_v4mapped(&ip)) {
		in->sin_family = AF_INET;
		in->sin_addr.s_addr = ip.s6_addr32[3];
		in->sin_port = addr->port;
	} else {
		in6->sin6_family = AF_INET6;
		in6->sin6_addr = ip;
		in6->sin6_port = addr->port;
		in6->sin6_scope_id = ipv6_iface_scope_id(&ip, dev->adapter->netdev->ifindex);
	}
}

static int verbena_iw_pack_param(struct ib_device *ibdev, struct verbena_cmd_iw_conn *cmd,
				 const struct iw_cm_conn_param *param)
{
	int err;

	err = verbena_check_limit(ibdev, "connection: private_data_len", param->private_data_len,
				  VERBENA_IW_MAX_PRIVATE_DATA);
	if (err)
		return err;

	err = verbena_check_limit(ibdev, "connection: the larger of IRD and ORD",
				  max(param->ird, param->ord),
				  to_adapter(ibdev)->limits.max_rd_atomic);
	if (err)
		return err;

	cmd->qpn = cpu_to_le32(param->qpn);
	cmd->offer.ird = param->ird;
	cmd->offer.ord = param->ord;
	if (param->private_data) {
		cmd->offer.private_data_len = param->private_data_len;
		memcpy(cmd->offer.private_data, param->private_data, param->private_data_len);
	}
	return 0;
}

/* Returns what iw_cm says: 0, or -ENOMEM if it has no room for the event. */
static int verbena_iw_upcall(struct iw_cm_id *cm_id, enum iw_cm_event_type type, int status,
			     struct verbena_iw_offer *offer)
{
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = cm_id->m_local_addr,
		.remote_addr = cm_id->m_remote_addr,
	};

	/* These are the peer's IRD and ORD. rdma_cm turns them into this side's limits. */
	if (offer) {
		event.ird = offer->ird;
		event.ord = offer->ord;
		event.private_data_len = offer->private_data_len;
		event.private_data = event.private_data_len ? offer->private_data : NULL;
	}
	return cm_id->event_handler(cm_id, &event);
}

/* Enters what the adapter has just made into @table, or has the adapter undo it. */
static int verbena_iw_track(struct iw_cm_id *cm_id, struct xarray *table, u32 id, u16 undo_op)
{
	int err = xa_insert(table, id, cm_id, GFP_KERNEL);

	if (err) {
		verbena_cmd_set(to_adapter(cm_id->device), undo_op, id, NULL, 0);
		return err;
	}

	cm_id->provider_data = (void *)(uintptr_t)id;
	cm_id->add_ref(cm_id);
	return 0;
}

/*
 * Gives a connection its last event. If iw_cm has no memory for the private data, the event
 * is given again without any, which cannot fail.
 */
static void verbena_iw_finish(struct verbena_iwarp *iwarp, struct iw_cm_id *cm_id, int status,
			      struct verbena_iw_offer *offer)
{
	enum iw_cm_event_type type = IW_CM_EVENT_CLOSE;
	u32 id = verbena_iw_id(cm_id);

	lockdep_assert_held(&iwarp->lock);

	if (xa_get_mark(&iwarp->connections, id, VERBENA_IW_CONNECTING))
		type = IW_CM_EVENT_CONNECT_REPLY;
	xa_erase(&iwarp->connections, id);
	if (verbena_iw_upcall(cm_id, type, status, offer))
		verbena_iw_upcall(cm_id, type, status, NULL);
	cm_id->rem_ref(cm_id);
}

static void verbena_iw_abort(struct verbena_dev *dev, struct iw_cm_id *cm_id, int status)
{
	verbena_cmd_set(dev->adapter, VERBENA_CMD_IW_ABORT, verbena_iw_id(cm_id), NULL, 0);
	verbena_iw_finish(dev->link_data, cm_id, status, NULL);
}

static int verbena_iw_create_listen(struct iw_cm_id *cm_id, int backlog)
{
	struct verbena_iwarp *iwarp = to_iwarp(cm_id->device);
	struct verbena_cmd_iw_listen cmd = {
		.backlog = cpu_to_le32(max(backlog, 1)),
		.flags = cpu_to_le32(cm_id->afonly ? VERBENA_IW_LISTEN_V6_ONLY : 0),
	};
	/* iw_cm does not say whose listener this is. The kernel's are made with privileges. */
	bool user = !ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN);
	u32 id = 0;
	int err;

	err = verbena_iw_pack_addr(cm_id->device, &cmd.local, &cm_id->m_local_addr);
	if (err)
		return err;

	err = verbena_charge(cm_id->device, VERBENA_RES_LISTENER, user);
	if (err)
		return err;

	mutex_lock(&iwarp->lock);
	err = verbena_cmd_exec(to_adapter(cm_id->device), VERBENA_CMD_IW_LISTEN, &id,
			       &cmd, sizeof(cmd), NULL, 0);
	if (err)
		goto err_unlock;

	err = verbena_iw_track(cm_id, &iwarp->listeners, id, VERBENA_CMD_IW_UNLISTEN);
	if (err)
		goto err_unlock;

	if (user)
		xa_set_mark(&iwarp->listeners, id, VERBENA_IW_CHARGED);
	mutex_unlock(&iwarp->lock);
	return 0;

err_unlock:
	mutex_unlock(&iwarp->lock);
	verbena_uncharge(cm_id->device, VERBENA_RES_LISTENER, user);
	return err;
}

static int verbena_iw_destroy_listen(struct iw_cm_id *cm_id)
{
	struct verbena_iwarp *iwarp = to_iwarp(cm_id->device);
	u32 id = verbena_iw_id(cm_id);

	mutex_lock(&iwarp->lock);
	verbena_cmd_set(to_adapter(cm_id->device), VERBENA_CMD_IW_UNLISTEN, id, NULL, 0);
	verbena_uncharge(cm_id->device, VERBENA_RES_LISTENER,
			 xa_get_mark(&iwarp->listeners, id, VERBENA_IW_CHARGED));
	xa_erase(&iwarp->listeners, id);
	mutex_unlock(&iwarp->lock);
	cm_id->rem_ref(cm_id);
	return 0;
}

static int verbena_iw_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct verbena_iwarp *iwarp = to_iwarp(cm_id->device);
	struct ib_device *ibdev = cm_id->device;
	struct verbena_cmd_iw_conn cmd = {};
	u32 id = 0;
	int err;

	err = verbena_iw_pack_addr(ibdev, &cmd.local, &cm_id->m_local_addr);
	if (err)
		return err;

	err = verbena_iw_pack_addr(ibdev, &cmd.remote, &cm_id->m_remote_addr);
	if (err)
		return err;

	err = verbena_iw_pack_param(ibdev, &cmd, param);
	if (err)
		return err;

	mutex_lock(&iwarp->lock);
	if (iwarp->leaving) {
		err = verbena_refuse(ibdev, -ENODEV, "connect: the device is being removed");
		goto out_unlock;
	}

	err = verbena_cmd_exec(to_adapter(ibdev), VERBENA_CMD_IW_CONNECT, &id, &cmd, sizeof(cmd),
			       NULL, 0);
	if (err)
		goto out_unlock;

	err = verbena_iw_track(cm_id, &iwarp->connections, id, VERBENA_CMD_IW_ABORT);
	if (!err)
		xa_set_mark(&iwarp->connections, id, VERBENA_IW_CONNECTING);
out_unlock:
	mutex_unlock(&iwarp->lock);
	return err;
}

static int verbena_iw_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct verbena_adapter *adapter = to_adapter(cm_id->device);
	struct verbena_iwarp *iwarp = to_iwarp(cm_id->device);
	struct verbena_cmd_iw_conn cmd = {};
	u32 id = verbena_iw_id(cm_id);
	int err;

	/* iw_cm sends no reject after a failed accept, so the request must be ended here. */
	err = verbena_iw_pack_param(cm_id->device, &cmd, param);
	if (err) {
		verbena_cmd_set(adapter, VERBENA_CMD_IW_ABORT, id, NULL, 0);
		return err;
	}

	mutex_lock(&iwarp->lock);
	err = verbena_cmd_exec(adapter, VERBENA_CMD_IW_ACCEPT, &id, &cmd, sizeof(cmd),
			       &cmd, sizeof(cmd));
	if (!err)
		err = verbena_iw_track(cm_id, &iwarp->connections, id, VERBENA_CMD_IW_ABORT);
	if (!err) {
		cmd.offer.private_data_len = 0;
		verbena_iw_upcall(cm_id, IW_CM_EVENT_ESTABLISHED, 0, &cmd.offer);
	}
	mutex_unlock(&iwarp->lock);
	return err == -ENOENT ? -ECONNRESET : err;
}

static int verbena_iw_reject(struct iw_cm_id *cm_id, const void *data, u8 len)
{
	struct iw_cm_conn_param param = { .private_data = data, .private_data_len = len };
	struct verbena_cmd_iw_conn cmd = {};
	int err;

	err = verbena_iw_pack_param(cm_id->device, &cmd, &param);
	if (err)
		return err;

	err = verbena_cmd_set(to_adapter(cm_id->device), VERBENA_CMD_IW_REJECT,
			      verbena_iw_id(cm_id), &cmd, sizeof(cmd));
	/* If the other side has given up already, there is nobody left to reject. */
	return err == -ENOENT ? 0 : err;
}

static void verbena_iw_requested(struct verbena_dev *dev, struct verbena_cmd_iw_event *ev)
{
	struct verbena_iwarp *iwarp = dev->link_data;
	struct iw_cm_id *listener = xa_load(&iwarp->listeners, le32_to_cpu(ev->listener));
	struct iw_cm_event event = {
		.event = IW_CM_EVENT_CONNECT_REQUEST,
		.provider_data = (void *)(uintptr_t)le32_to_cpu(ev->id),
		.private_data = ev->offer.private_data_len ? ev->offer.private_data : NULL,
		.private_data_len = ev->offer.private_data_len,
		.ird = ev->offer.ird,
		.ord = ev->offer.ord,
	};

	verbena_iw_unpack_addr(dev, &event.local_addr, &ev->local);
	verbena_iw_unpack_addr(dev, &event.remote_addr, &ev->remote);
	if (!listener || listener->event_handler(listener, &event))
		verbena_cmd_set(dev->adapter, VERBENA_CMD_IW_ABORT, le32_to_cpu(ev->id), NULL, 0);
}

static int verbena_iw_errno(u8 status)
{
	switch (status) {
	case VERBENA_IW_OK:
		return 0;
	case VERBENA_IW_REFUSED:
		return -ECONNREFUSED;
	case VERBENA_IW_TIMED_OUT:
		return -ETIMEDOUT;
	case VERBENA_IW_NO_SOURCE:
		return -EADDRNOTAVAIL;
	case VERBENA_IW_NO_ROUTE:
		return -EHOSTUNREACH;
	default:
		return -ECONNRESET;
	}
}

static void verbena_iw_replied(struct verbena_dev *dev, struct iw_cm_id *cm_id,
			       struct verbena_cmd_iw_event *ev)
{
	struct verbena_iwarp *iwarp = dev->link_data;

	if (ev->status == VERBENA_IW_NO_ROUTE)
		ibdev_notice_ratelimited(&dev->ibdev,
					 "cannot connect to %pISc: not an iWARP port of this adapter\n",
					 &cm_id->m_remote_addr);

	if (ev->status != VERBENA_IW_OK)
		verbena_iw_finish(iwarp, cm_id, verbena_iw_errno(ev->status), &ev->offer);
	else if (verbena_iw_upcall(cm_id, IW_CM_EVENT_CONNECT_REPLY, 0, &ev->offer))
		verbena_iw_abort(dev, cm_id, -ENOMEM);
	else
		xa_clear_mark(&iwarp->connections, verbena_iw_id(cm_id), VERBENA_IW_CONNECTING);
}

/* An event that does not fit the state is a BUG() in iw_cm, so none is passed on. */
static void verbena_iw_dispatch(struct verbena_dev *dev, struct verbena_cmd_iw_event *ev)
{
	struct verbena_iwarp *iwarp = dev->link_data;
	u32 id = le32_to_cpu(ev->id);
	struct iw_cm_id *cm_id = xa_load(&iwarp->connections, id);
	bool connecting = xa_get_mark(&iwarp->connections, id, VERBENA_IW_CONNECTING);

	if (ev->type == VERBENA_IW_EV_REQUEST && !cm_id)
		verbena_iw_requested(dev, ev);
	else if (ev->type == VERBENA_IW_EV_REPLY && connecting)
		verbena_iw_replied(dev, cm_id, ev);
	else if (ev->type == VERBENA_IW_EV_CLOSED && cm_id && !connecting)
		verbena_iw_finish(iwarp, cm_id, verbena_iw_errno(ev->status), NULL);
}

/*
 * Fetches one event and queues the work again for the next. A loop here would let a peer keep
 * event_lock held, which removal and the netdev need.
 */
static void verbena_iw_fetch_event(struct verbena_dev *dev)
{
	struct verbena_iwarp *iwarp = dev->link_data;
	struct verbena_cmd_iw_event ev;
	int err;

	mutex_lock(&iwarp->lock);
	err = verbena_cmd_query(dev->adapter, VERBENA_CMD_IW_NEXT_EVENT, 0, &ev, sizeof(ev));
	if (!err)
		verbena_iw_dispatch(dev, &ev);
	mutex_unlock(&iwarp->lock);

	/* The adapter announces waiting events only once, so a refusal would strand their QPs. */
	if (err)
		verbena_fail(dev->adapter, "adapter refused to give its connection events");
	else if (ev.type != VERBENA_IW_EV_NONE)
		verbena_port_event(dev->adapter, VERBENA_EV_IW_CM);
}

static void verbena_iw_abort_all(struct verbena_dev *dev)
{
	struct verbena_iwarp *iwarp = dev->link_data;
	struct iw_cm_id *cm_id;
	unsigned long id;

	mutex_lock(&iwarp->lock);
	xa_for_each(&iwarp->connections, id, cm_id)
		verbena_iw_abort(dev, cm_id, -ECONNRESET);
	mutex_unlock(&iwarp->lock);
}

/* Aborts connects under way. Removal would otherwise wait for their peers to reply. */
static void verbena_iw_leave(struct verbena_dev *dev)
{
	struct verbena_iwarp *iwarp = dev->link_data;
	struct iw_cm_id *cm_id;
	unsigned long id;

	mutex_lock(&iwarp->lock);
	iwarp->leaving = true;
	xa_for_each_marked(&iwarp->connections, id, cm_id, VERBENA_IW_CONNECTING)
		verbena_iw_abort(dev, cm_id, -ENODEV);
	mutex_unlock(&iwarp->lock);
}

static int verbena_iw_start(struct verbena_dev *dev)
{
	struct verbena_addresses *addresses = verbena_addresses_start(dev->adapter);
	struct verbena_iwarp *iwarp;

	if (IS_ERR(addresses))
		return PTR_ERR(addresses);

	iwarp = kzalloc_obj(*iwarp);
	if (!iwarp) {
		verbena_addresses_stop(addresses);
		return -ENOMEM;
	}

	iwarp->addresses = addresses;
	mutex_init(&iwarp->lock);
	xa_init(&iwarp->listeners);
	xa_init(&iwarp->connections);
	dev->link_data = iwarp;
	return 0;
}

static void verbena_iw_stop(struct verbena_dev *dev)
{
	struct verbena_iwarp *iwarp = dev->link_data;

	/* The consumers are gone, but some connections have not had their last event yet. */
	verbena_iw_abort_all(dev);
	verbena_addresses_stop(iwarp->addresses);
	mutex_destroy(&iwarp->lock);
	kfree(iwarp);
}

/* Drops the reference from verbena_iw_get_qp(). Destroying the QP waits for that. */
static void verbena_iw_rem_ref(struct ib_qp *ibqp)
{
	verbena_obj_put(&to_vqp(ibqp)->obj);
}

static const struct ib_device_ops verbena_iwarp_ops = {
	.iw_accept		= verbena_iw_accept,
	.iw_add_ref		= verbena_iw_add_ref,
	.iw_connect		= verbena_iw_connect,
	.iw_create_listen	= verbena_iw_create_listen,
	.iw_destroy_listen	= verbena_iw_destroy_listen,
	.iw_get_qp		= verbena_iw_get_qp,
	.iw_reject		= verbena_iw_reject,
	.iw_rem_ref		= verbena_iw_rem_ref,
};

const struct verbena_link verbena_iwarp_link = {
	.ops	= &verbena_iwarp_ops,
	.start	= verbena_iw_start,
	.leave	= verbena_iw_leave,
	.stop	= verbena_iw_stop,
	.event	= verbena_iw_fetch_event,
	.dead	= verbena_iw_abort_all,
};
