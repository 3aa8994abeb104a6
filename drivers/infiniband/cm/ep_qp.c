// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: the QP, its events, and posting to it. */

#include <linux/export.h>
#include <linux/rcupdate.h>

#include "ep_machine.h"

/* The ID and the consumer's handler outlive the QP, so this needs no lock. */
static void ep_qp_event(struct ib_event *event, void *context)
{
	struct verbena_ep *ep = context;

	if (ep->conn.qp_event)
		ep->conn.qp_event(event, ep->conn.qp_context);

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		/* Data has arrived before the peer's RTU message, which is late or lost. */
		rdma_notify(ep->conn.id, event->event);
		break;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		verbena_ep_fail(ep, -EIO);
		break;
	default:
		break;
	}
}

struct ib_qp *verbena_ep_create_qp(struct verbena_ep *ep, struct ib_pd *pd,
				   const struct ib_qp_init_attr *attr)
{
	struct verbena_ep_conn *conn = &ep->conn;
	struct ib_qp_init_attr init = *attr;
	int ret;

	if (!verbena_ep_in_callback(ep) || !conn->preparing)
		return ERR_PTR(-EPERM);
	if (conn->id->qp)
		return ERR_PTR(-EEXIST);
	if (!pd || !init.send_cq || !init.recv_cq)
		return ERR_PTR(-EINVAL);

	init.qp_type = IB_QPT_RC;
	init.event_handler = ep_qp_event;
	init.qp_context = ep;
	if (check_add_overflow(init.cap.max_send_wr, VERBENA_EP_EXTRA_SENDS,
			       &init.cap.max_send_wr) ||
	    check_add_overflow(init.cap.max_recv_wr, init.srq ? 0 : VERBENA_EP_EXTRA_RECVS,
			       &init.cap.max_recv_wr))
		return ERR_PTR(-EINVAL);

	conn->qp_event = attr->event_handler;
	conn->qp_context = attr->qp_context;
	ret = rdma_create_qp(conn->id, pd, &init);
	if (ret)
		return ERR_PTR(ret);

	rcu_assign_pointer(ep->open_qp, conn->id->qp);
	return conn->id->qp;
}
EXPORT_SYMBOL(verbena_ep_create_qp);

int verbena_ep_post_send(struct verbena_ep *ep, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr)
{
	int ret = -ENOTCONN;
	struct ib_qp *qp;

	rcu_read_lock();
	qp = rcu_dereference(ep->open_qp);
	if (qp)
		ret = ib_post_send(qp, wr, bad_wr);
	else if (bad_wr)
		*bad_wr = wr;
	rcu_read_unlock();
	return ret;
}
EXPORT_SYMBOL(verbena_ep_post_send);

int verbena_ep_post_recv(struct verbena_ep *ep, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	int ret = -ENOTCONN;
	struct ib_qp *qp;

	rcu_read_lock();
	qp = rcu_dereference(ep->open_qp);
	if (qp)
		ret = ib_post_recv(qp, wr, bad_wr);
	else if (bad_wr)
		*bad_wr = wr;
	rcu_read_unlock();
	return ret;
}
EXPORT_SYMBOL(verbena_ep_post_recv);

/* Waits for posts that are under way, so that none lands behind the requests that drain the QP. */
void verbena_ep_stop_posting(struct verbena_ep *ep)
{
	if (!rcu_access_pointer(ep->open_qp))
		return;
	RCU_INIT_POINTER(ep->open_qp, NULL);
	synchronize_rcu();
}

static void last_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	verbena_ep_sends_finished(container_of(wc->wr_cqe, struct verbena_ep, last_send));
}

static bool sends_are_over(struct verbena_ep *ep)
{
	bool over;

	spin_lock_irq(&ep->lock);
	over = ep->conn.sends_finished || ep->state != VERBENA_EP_DISCONNECTING;
	spin_unlock_irq(&ep->lock);
	return over;
}

/*
 * Waits for all posted sends, by posting one more: sends complete in order. It is an empty
 * RDMA WRITE, which needs no key and no receive at the peer. The timer bounds the wait.
 */
void verbena_ep_finish_sends(struct verbena_ep *ep)
{
	struct ib_qp *qp = ep->conn.id->qp;
	struct ib_rdma_wr last = {
		.wr.wr_cqe	= &ep->last_send,
		.wr.opcode	= IB_WR_RDMA_WRITE,
		.wr.send_flags	= IB_SEND_SIGNALED,
	};

	verbena_ep_stop_posting(ep);
	ep->last_send.done = last_send_done;
	if (ib_post_send(qp, &last.wr, NULL))
		return;

	if (qp->send_cq->poll_ctx != IB_POLL_DIRECT) {
		wait_event_idle(ep->wait, sends_are_over(ep));
		return;
	}
	do {
		ib_process_cq_direct(qp->send_cq, -1);
	} while (!wait_event_idle_timeout(ep->wait, sends_are_over(ep), 1));
}
