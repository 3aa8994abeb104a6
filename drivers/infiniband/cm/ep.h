/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Endpoints, inside.
 *
 * The consumer's calls, rdma_cm's events, QP events and the timer only change
 * the state under a spinlock and ask for a step. One work item runs the steps:
 * it alone uses the ID, creates and destroys the QP, and calls the consumer. So
 * callbacks never overlap and hold no lock, and no event handler waits for them.
 *
 * Device removal waits for every ID on the device. The ID is destroyed last,
 * after the final callback, which is what keeps the device alive for it.
 */
#ifndef VERBENA_CM_EP_H
#define VERBENA_CM_EP_H

#include <linux/kref.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "ep_state.h"
#include "reject.h"

/* Pending steps run in this order. */
enum verbena_ep_step {
	VERBENA_EP_STEP_RESOLVE_ADDR,
	VERBENA_EP_STEP_RESOLVE_ROUTE,
	VERBENA_EP_STEP_CONNECT,
	VERBENA_EP_STEP_REQUEST,
	VERBENA_EP_STEP_ACCEPT,
	VERBENA_EP_STEP_ESTABLISHED,
	VERBENA_EP_STEP_FINISH_SENDS,
	VERBENA_EP_STEP_CLOSE,
};

/* All that verbena_ep_reinit() forgets. */
struct verbena_ep_conn {
	struct rdma_cm_id *id;
	enum verbena_cm_transport transport;
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	struct verbena_conn_param param;
	struct verbena_cm_data data;	/* for the request or the acceptance */
	struct verbena_cm_data refusal;	/* for the reject */
	bool graceful;			/* asked for, though perhaps not yet begun */
	bool sends_finished;
	struct verbena_ep_peer peer;
	struct verbena_ep_outcome outcome;	/* fixed from CLOSING on */

	/* Only the work item uses these, once the attempt has started. */
	struct verbena_listener *listener;	/* until prepare returns */
	bool unanswered;	/* the peer is owed an accept or a reject */
	bool must_disconnect;
	bool preparing;
	void (*qp_event)(struct ib_event *event, void *context);
	void *qp_context;
};

struct verbena_ep {
	const struct verbena_ep_ops *ops;
	void *context;
	struct kref kref;	/* the consumer's, and one for each queued work */
	struct work_struct work;
	struct timer_list timer;
	wait_queue_head_t wait;
	struct ib_cqe last_send;

	/* The QP while the consumer may post to it. Only the work item writes it. */
	struct ib_qp __rcu *open_qp;

	spinlock_t lock;	/* protects all below; taken in interrupts */
	enum verbena_ep_state state;
	unsigned long steps;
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
void verbena_ep_put(struct verbena_ep *ep);
int verbena_cm_copy_addr(struct sockaddr_storage *to, const struct sockaddr *from);
int verbena_ep_adopt(struct verbena_listener *listener, const struct verbena_listener_attr *attr,
		     struct rdma_cm_id *id, const struct rdma_cm_event *event);

/* ep_event.c; the first four need the lock */
int verbena_ep_advance(struct verbena_ep *ep, enum verbena_ep_input input);
int verbena_ep_end(struct verbena_ep *ep, enum verbena_ep_cause cause, int error);
int verbena_ep_begin_graceful(struct verbena_ep *ep);
void verbena_ep_note_peer(struct verbena_ep *ep, const struct rdma_cm_event *event);
void verbena_ep_fail(struct verbena_ep *ep, int error);
void verbena_ep_fail_as(struct verbena_ep *ep, enum rdma_cm_event_type type, int error);
int verbena_ep_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event);
void verbena_ep_timeout(struct timer_list *timer);

/* ep_qp.c, for the work item */
void verbena_ep_stop_posting(struct verbena_ep *ep);
void verbena_ep_finish_sends(struct verbena_ep *ep);

/* ep_work.c */
void verbena_cm_destroy_id(struct rdma_cm_id *id);
void verbena_ep_schedule(struct verbena_ep *ep, enum verbena_ep_step step);
void verbena_ep_work(struct work_struct *work);

/* listener.c */
void verbena_listener_request_done(struct verbena_listener *listener);

#endif /* VERBENA_CM_EP_H */
