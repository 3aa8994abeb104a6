/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The inputs of the endpoint's state machine. Those that return an errno change nothing if
 * the state does not allow them, and the others are then ignored.
 */
#ifndef VERBENA_CM_EP_MACHINE_H
#define VERBENA_CM_EP_MACHINE_H

#include "ep.h"
#include "ep_state.h"

/* What the machine asks the work item to do. Pending steps run in this order. */
enum verbena_ep_step {
	VERBENA_EP_STEP_RESOLVE_ADDR,
	VERBENA_EP_STEP_RESOLVE_ROUTE,
	VERBENA_EP_STEP_CONNECT,
	VERBENA_EP_STEP_REQUEST,
	VERBENA_EP_STEP_ACCEPT,
	VERBENA_EP_STEP_ESTABLISHED,
	VERBENA_EP_STEP_FINISH_SENDS,
	VERBENA_EP_STEP_CLOSE,
	VERBENA_EP_STEP_NONE,
};

void verbena_ep_machine_init(struct verbena_ep *ep);
void verbena_ep_put(struct verbena_ep *ep);

/* From the consumer. The caller holds the endpoint's lock. */
int verbena_ep_on_connect(struct verbena_ep *ep, struct rdma_cm_id *id,
			  const struct sockaddr_storage *src, const struct sockaddr_storage *dst,
			  const struct verbena_conn_param *param);
int verbena_ep_on_accept(struct verbena_ep *ep, const struct verbena_conn_param *param);
int verbena_ep_on_reject(struct verbena_ep *ep, const void *private_data, u8 len);
int verbena_ep_on_graceful(struct verbena_ep *ep);
int verbena_ep_on_reinit(struct verbena_ep *ep);
void verbena_ep_on_destroy(struct verbena_ep *ep);
int verbena_ep_on_abort(struct verbena_ep *ep, enum verbena_ep_cause cause, int error);

/* From rdma_cm. The caller holds the endpoint's lock. */
void verbena_ep_on_request(struct verbena_ep *ep, struct rdma_cm_id *id,
			   const struct rdma_cm_event *event, struct verbena_backlog *backlog,
			   unsigned int timeout_ms);
void verbena_ep_on_addr_resolved(struct verbena_ep *ep);
void verbena_ep_on_addr_error(struct verbena_ep *ep, const struct rdma_cm_event *event);
void verbena_ep_on_route_resolved(struct verbena_ep *ep);
void verbena_ep_on_established(struct verbena_ep *ep, const struct rdma_cm_event *event);
void verbena_ep_on_error_event(struct verbena_ep *ep, const struct rdma_cm_event *event);

/* From the work item and the QP. These take the lock themselves. */
enum verbena_ep_step verbena_ep_next_step(struct verbena_ep *ep);
void verbena_ep_fail(struct verbena_ep *ep, int error);
void verbena_ep_fail_as(struct verbena_ep *ep, enum rdma_cm_event_type type, int error);
void verbena_ep_path_found(struct verbena_ep *ep);
void verbena_ep_sends_finished(struct verbena_ep *ep);
void verbena_ep_drained(struct verbena_ep *ep);
void verbena_ep_attempt_finished(struct verbena_ep *ep);

#endif /* VERBENA_CM_EP_MACHINE_H */
