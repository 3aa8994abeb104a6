// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: the work item, which makes every call that can sleep. */

#include <rdma/ib_cm.h>

#include "cm_id.h"
#include "ep_machine.h"

/* On IP addresses, rdma_cm takes 36 bytes of a request for its own header. */
#define IB_REQUEST_DATA_SIZE	(IB_CM_REQ_PRIVATE_DATA_SIZE - 36)
/* A path query cannot be cancelled safely, so this is the longest that one delays a close. */
#define PATH_QUERY_MS		3000U
/*
 * The core misses an ARP reply that comes before it has queued its query, and then notices the
 * address only when the query times out. So queries are short, and are repeated.
 */
#define ADDRESS_QUERY_MS	1000U

static void apply_timers(struct verbena_ep *ep)
{
	const struct verbena_conn_param *param = &ep->conn.param;

	/* Neither can fail for an RC ID and values that are in range. */
	if (param->ack_timeout)
		rdma_set_ack_timeout(ep->conn.id, param->ack_timeout);
	rdma_set_min_rnr_timer(ep->conn.id, param->min_rnr_timer);
}

static struct rdma_conn_param make_cm_param(const struct verbena_ep *ep)
{
	const struct ib_device_attr *limits = &ep->conn.id->device->attrs;
	const struct verbena_conn_param *param = &ep->conn.param;

	return (struct rdma_conn_param) {
		.private_data		= param->private_data,
		.private_data_len	= param->private_data_len,
		.initiator_depth	= min_t(u32, param->initiator_depth,
						limits->max_qp_init_rd_atom),
		.responder_resources	= min_t(u32, param->responder_resources,
						limits->max_qp_rd_atom),
		.flow_control		= 1,
		.retry_count		= param->retry_count,
		.rnr_retry_count	= param->rnr_retry_count,
	};
}

static int call_prepare(struct verbena_ep *ep)
{
	int ret;

	ep->conn.preparing = true;
	ret = ep->ops->prepare(ep, ep->conn.id->device);
	ep->conn.preparing = false;
	return min(ret, 0);
}

static void step_resolve_addr(struct verbena_ep *ep)
{
	struct verbena_ep_conn *conn = &ep->conn;
	struct sockaddr *src = conn->src.ss_family ? (struct sockaddr *)&conn->src : NULL;
	int ret;

	apply_timers(ep);
	ret = rdma_resolve_addr(conn->id, src, (struct sockaddr *)&conn->dst,
				min(conn->param.timeout_ms, ADDRESS_QUERY_MS));
	if (ret)
		verbena_ep_fail_as(ep, RDMA_CM_EVENT_ADDR_ERROR, ret);
}

/* Asks again after each timeout, until the endpoint's own timer or a cancel ends the attempt. */
static int resolve_ib_route(struct verbena_ep *ep)
{
	unsigned int timeout_ms = min(ep->conn.param.timeout_ms, PATH_QUERY_MS);
	int ret;

	do {
		ret = verbena_cm_resolve_ib_path(ep->conn.id, timeout_ms);
	} while (ret == -ETIMEDOUT && verbena_ep_get_state(ep) == VERBENA_EP_CONNECTING);
	if (!ret)
		verbena_ep_path_found(ep);
	return ret;
}

static void step_resolve_route(struct verbena_ep *ep)
{
	struct rdma_cm_id *id = ep->conn.id;
	int ret;

	if (rdma_cap_ib_sa(id->device, id->port_num))
		ret = resolve_ib_route(ep);
	else
		ret = rdma_resolve_route(id, ep->conn.param.timeout_ms);
	if (ret)
		verbena_ep_fail_as(ep, RDMA_CM_EVENT_ROUTE_ERROR, ret);
}

/* siw connects its TCP socket inside rdma_connect(), and so returns these instead of an event. */
static enum rdma_cm_event_type connect_error_event(int error)
{
	switch (error) {
	case -ECONNREFUSED:
	case -ECONNRESET:
		return RDMA_CM_EVENT_REJECTED;
	case -ETIMEDOUT:
	case -EHOSTUNREACH:
	case -ENETUNREACH:
		return RDMA_CM_EVENT_UNREACHABLE;
	default:
		return RDMA_CM_EVENT_CONNECT_ERROR;
	}
}

static void step_connect(struct verbena_ep *ep)
{
	struct rdma_conn_param param = make_cm_param(ep);
	struct verbena_ep_conn *conn = &ep->conn;
	int ret = -EMSGSIZE;

	if (conn->transport == VERBENA_CM_IWARP || param.private_data_len <= IB_REQUEST_DATA_SIZE)
		ret = call_prepare(ep);
	if (!ret && !conn->id->qp)
		ret = -ENXIO;
	if (ret)
		verbena_ep_fail(ep, ret);
	if (verbena_ep_get_state(ep) != VERBENA_EP_CONNECTING)
		return;

	ret = rdma_connect(conn->id, &param);
	if (ret)
		verbena_ep_fail_as(ep, connect_error_event(ret), ret);
	else
		conn->must_disconnect = true;
}

static void step_request(struct verbena_ep *ep)
{
	int ret = call_prepare(ep);

	verbena_backlog_remove(ep->conn.backlog);
	ep->conn.backlog = NULL;
	if (ret)
		verbena_ep_fail(ep, ret);
}

static void step_accept(struct verbena_ep *ep)
{
	struct rdma_conn_param param = make_cm_param(ep);
	struct verbena_ep_conn *conn = &ep->conn;
	int ret;

	param.initiator_depth = min(param.initiator_depth, conn->peer.initiator_depth);
	param.responder_resources = min(param.responder_resources, conn->peer.responder_resources);
	apply_timers(ep);

	rdma_lock_handler(conn->id);
	ret = rdma_accept(conn->id, &param);
	rdma_unlock_handler(conn->id);

	/* If it fails, rdma_accept() sends the reject itself. */
	conn->unanswered = false;
	if (ret)
		verbena_ep_fail(ep, ret);
	else
		conn->must_disconnect = true;
}

static void step_established(struct verbena_ep *ep)
{
	if (ep->ops->established)
		ep->ops->established(ep);
}

/* After this the endpoint closes when the peer answers the disconnect, or the timer expires. */
static void step_finish_sends(struct verbena_ep *ep)
{
	verbena_ep_finish_sends(ep);
	if (verbena_ep_get_state(ep) != VERBENA_EP_DISCONNECTING)
		return;

	if (rdma_disconnect(ep->conn.id))
		verbena_ep_fail(ep, -EIO);
	else
		ep->conn.must_disconnect = false;
}

static void tell_peer(struct verbena_ep *ep)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct verbena_ep_conn *conn = &ep->conn;

	/* Errors are ignored: they mean that the peer or the device has already gone. */
	if (conn->unanswered) {
		rdma_reject(conn->id, conn->refusal.bytes, conn->refusal.len,
			    IB_CM_REJ_CONSUMER_DEFINED);
	} else if (conn->must_disconnect) {
		/* On iWARP rdma_disconnect() closes gracefully, unless the QP is in error. */
		if (conn->transport == VERBENA_CM_IWARP && conn->outcome.cause != VERBENA_EP_PEER)
			ib_modify_qp(conn->id->qp, &attr, IB_QP_STATE);
		rdma_disconnect(conn->id);
	}
}

static void step_close(struct verbena_ep *ep)
{
	struct rdma_cm_id *id = ep->conn.id;

	timer_delete_sync(&ep->timer);
	tell_peer(ep);
	if (id->qp) {
		verbena_ep_stop_posting(ep);
		ib_drain_qp(id->qp);
		rdma_destroy_qp(id);
	}
	verbena_ep_drained(ep);

	/* The callback may reinitialise the endpoint, so ep->conn is not used after it. */
	ep->ops->closed(ep, &ep->conn.outcome);
	verbena_cm_destroy_id(id);
	verbena_ep_attempt_finished(ep);
}

void verbena_ep_work(struct work_struct *work)
{
	static void (*const steps[])(struct verbena_ep *ep) = {
		[VERBENA_EP_STEP_RESOLVE_ADDR]	= step_resolve_addr,
		[VERBENA_EP_STEP_RESOLVE_ROUTE]	= step_resolve_route,
		[VERBENA_EP_STEP_CONNECT]	= step_connect,
		[VERBENA_EP_STEP_REQUEST]	= step_request,
		[VERBENA_EP_STEP_ACCEPT]	= step_accept,
		[VERBENA_EP_STEP_ESTABLISHED]	= step_established,
		[VERBENA_EP_STEP_FINISH_SENDS]	= step_finish_sends,
		[VERBENA_EP_STEP_CLOSE]		= step_close,
	};
	struct verbena_ep *ep = container_of(work, struct verbena_ep, work);
	enum verbena_ep_step step;

	while ((step = verbena_ep_next_step(ep)) != VERBENA_EP_STEP_NONE) {
		steps[step](ep);
		cond_resched();
	}
	verbena_ep_put(ep);
}
