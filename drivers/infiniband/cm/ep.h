/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The endpoint, as the module's own files see it. Each file calls only those below it:
 *
 *	listener.c	makes an endpoint of each connection request
 *	ep.c		the consumer's calls
 *	ep_event.c	rdma_cm's events
 *	ep_work.c	the work item, which makes every call that can sleep
 *	ep_qp.c		the QP, and posting to it
 *	ep_machine.c	the state machine: the only code that changes an endpoint's state
 *
 * Calls, events and the timer tell the state machine what has happened, under a spinlock.
 * The machine changes the state and schedules steps, and one work item runs the steps. Only
 * the work item uses the rdma_cm ID, creates and destroys the QP, and calls the consumer. So
 * callbacks never overlap and hold no lock, and no event handler waits for them.
 *
 * Device removal waits for every ID on the device. The ID is destroyed only after the final
 * callback has returned, and that keeps the device alive for the callback.
 */
#ifndef VERBENA_CM_EP_H
#define VERBENA_CM_EP_H

#include <linux/kref.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "backlog.h"
#include "reject.h"

/* One attempt to connect, and the connection that it leads to. verbena_ep_reinit() clears it. */
struct verbena_ep_conn {
	/* The state machine writes these, under the endpoint's lock. */
	struct rdma_cm_id *id;
	enum verbena_cm_transport transport;
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	struct verbena_conn_param param;
	struct verbena_cm_data data;	/* private data for the request or the accept */
	struct verbena_cm_data refusal;	/* private data for the reject */
	bool graceful;			/* a graceful disconnect has been asked for */
	bool sends_finished;		/* its last send has completed */
	struct verbena_ep_peer peer;
	struct verbena_ep_outcome outcome;	/* does not change from CLOSING on */

	/* Only the work item uses these, once the attempt has started. */
	struct verbena_backlog *backlog;	/* counts this request until prepare returns */
	bool unanswered;	/* the peer still waits for an accept or a reject */
	bool must_disconnect;	/* the peer must be told when this side closes */
	bool preparing;		/* the prepare callback is running */
	void (*qp_event)(struct ib_event *event, void *context);
	void *qp_context;
};

struct verbena_ep {
	const struct verbena_ep_ops *ops;
	void *context;
	struct kref kref;	/* the consumer's, and one for each time the work is queued */
	struct work_struct work;
	struct timer_list timer;
	wait_queue_head_t wait;
	struct ib_cqe last_send;

	/* The QP while the consumer may post to it. Only the work item writes it. */
	struct ib_qp __rcu *open_qp;

	spinlock_t lock;	/* protects all below; taken in interrupts */
	enum verbena_ep_state state;
	unsigned long steps;	/* a bit for each pending enum verbena_ep_step */
	unsigned long started;	/* attempts begun */
	unsigned long finished;	/* final callbacks that have returned */
	bool destroyed;
	struct verbena_ep_conn conn;
};

extern struct workqueue_struct *verbena_cm_wq;
extern struct kmem_cache *verbena_ep_cache;

static inline bool verbena_ep_in_callback(struct verbena_ep *ep)
{
	return current_work() == &ep->work;
}

/* ep.c */
int verbena_ep_adopt(const struct verbena_listener_attr *attr, struct verbena_backlog *backlog,
		     struct rdma_cm_id *id, const struct rdma_cm_event *event);

/* ep_event.c */
int verbena_ep_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event);

/* ep_work.c */
void verbena_ep_work(struct work_struct *work);

/* ep_qp.c, for the work item */
void verbena_ep_stop_posting(struct verbena_ep *ep);
void verbena_ep_finish_sends(struct verbena_ep *ep);

#endif /* VERBENA_CM_EP_H */
