// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A consumer of plain rdma_cm. Writing an IP address to "connect" makes one
 * attempt, and to "listen" accepts one. "result" then holds how it ended, as
 * fields separated by "|": the event, its status, the kernel's name for that,
 * verbena_cm's name, and the log line.
 */

#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/verbena_cm.h>

#define PORT		"18620"
#define TIMEOUT_MS	60000

static char result[512];

module_param_string(result, result, sizeof(result), 0444);
MODULE_PARM_DESC(result, "How the last attempt ended");

/* The parameter's lock lets only one attempt run at a time. */
static struct verbena_reject reject;
static struct rdma_cm_id *request;
static DECLARE_COMPLETION(progress);

static void report(struct rdma_cm_id *id, const struct rdma_cm_event *event)
{
	bool failure = !verbena_reject_decode(&reject, id, event, VERBENA_CM_OPAQUE);

	snprintf(result, sizeof(result), "%s|%d|%s|%s|%s", rdma_event_msg(event->event),
		 event->status, id->device ? rdma_reject_msg(id, event->status) : "",
		 verbena_rdma_reject_msg(id, event->status), failure ? reject.line : "");
}

static int probe_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		if (request)
			return -EBUSY;
		request = id;
		break;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		break;
	default:
		if (!*result)
			report(id, event);
	}
	complete(&progress);
	return 0;
}

/* Waits for the event of a call that returned @ret, and tells whether to go on. */
static bool step(int ret)
{
	return !ret && !wait_for_completion_killable(&progress) && !*result;
}

static int accept_request(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	int ret;

	rdma_lock_handler(id);
	ret = rdma_accept(id, param);
	rdma_unlock_handler(id);
	return ret;
}

static void connect_with_qp(struct rdma_cm_id *id)
{
	struct ib_qp_init_attr attr = { .qp_type = IB_QPT_RC, .cap = { 1, 1, 1, 1 } };
	struct rdma_cm_event refused = { .event = RDMA_CM_EVENT_REJECTED };
	struct rdma_conn_param param = {};
	struct ib_pd *pd = ib_alloc_pd(id->device, 0);

	if (IS_ERR(pd))
		return;
	attr.send_cq = ib_alloc_cq_any(id->device, NULL, 2, IB_POLL_DIRECT);
	if (IS_ERR(attr.send_cq))
		goto out_dealloc_pd;
	attr.recv_cq = attr.send_cq;
	if (rdma_create_qp(id, pd, &attr))
		goto out_free_cq;

	/* siw learns of a closed port inside the call. */
	refused.status = id == request ? accept_request(id, &param) : rdma_connect(id, &param);
	if (refused.status)
		report(id, &refused);
	step(refused.status);

	rdma_disconnect(id);
	rdma_destroy_qp(id);
out_free_cq:
	ib_free_cq(attr.send_cq);
out_dealloc_pd:
	ib_dealloc_pd(pd);
}

static int probe(const char *ip, const struct kernel_param *param)
{
	struct sockaddr_storage storage = {};
	struct sockaddr *addr = (struct sockaddr *)&storage;
	struct rdma_cm_id *id;

	if (inet_pton_with_scope(&init_net, AF_UNSPEC, ip, PORT, &storage))
		return -EINVAL;

	*result = '\0';
	request = NULL;
	reinit_completion(&progress);
	id = rdma_create_id(&init_net, probe_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);

	if (strstr(param->name, "listen")) {
		if (step(rdma_bind_addr(id, addr) ?: rdma_listen(id, 1)))
			connect_with_qp(request);
	} else if (step(rdma_resolve_addr(id, NULL, addr, TIMEOUT_MS)) &&
		   step(rdma_resolve_route(id, TIMEOUT_MS))) {
		connect_with_qp(id);
	}

	rdma_destroy_id(id);
	if (request)
		rdma_destroy_id(request);
	return *result ? 0 : -EIO;
}

static const struct kernel_param_ops probe_ops = { .set = probe };
module_param_cb(connect, &probe_ops, NULL, 0200);
MODULE_PARM_DESC(connect, "Write an IP address, without a newline, to connect to it");
module_param_cb(listen, &probe_ops, NULL, 0200);
MODULE_PARM_DESC(listen, "Write an IP address, without a newline, to accept one request on it");

MODULE_DESCRIPTION("Shows a kernel consumer's view of a refused connection");
MODULE_LICENSE("Dual BSD/GPL");
