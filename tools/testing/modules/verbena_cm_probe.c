// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A consumer of plain rdma_cm. Writing an IP address to "connect" makes one
 * attempt, and "result" then holds how it ended, as fields separated by "|": the
 * event, its status, the kernel's name for that, verbena_cm's name, the log line.
 */

#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/verbena_cm.h>

#define TIMEOUT_MS	60000

static char result[512];
static char *port = "18620";

module_param_string(result, result, sizeof(result), 0444);
MODULE_PARM_DESC(result, "How the last attempt ended");
module_param(port, charp, 0644);
MODULE_PARM_DESC(port, "The port to connect to");

/* The parameter's lock lets only one attempt run at a time. */
static struct verbena_reject reject;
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
	if (event->event != RDMA_CM_EVENT_ADDR_RESOLVED &&
	    event->event != RDMA_CM_EVENT_ROUTE_RESOLVED && !*result)
		report(id, event);
	complete(&progress);
	return 0;
}

/* Waits for the event of a call that returned @ret, and tells whether to go on. */
static bool step(int ret)
{
	if (!ret)
		wait_for_completion(&progress);
	return !ret && !*result;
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
	refused.status = rdma_connect(id, &param);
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

static int probe_connect(const char *ip, const struct kernel_param *param)
{
	struct sockaddr_storage addr;
	struct rdma_cm_id *id;

	if (inet_pton_with_scope(&init_net, AF_UNSPEC, ip, port, &addr))
		return -EINVAL;

	*result = '\0';
	reinit_completion(&progress);
	id = rdma_create_id(&init_net, probe_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);

	if (step(rdma_resolve_addr(id, NULL, (struct sockaddr *)&addr, TIMEOUT_MS)) &&
	    step(rdma_resolve_route(id, TIMEOUT_MS)))
		connect_with_qp(id);
	rdma_destroy_id(id);
	return *result ? 0 : -EIO;
}

static const struct kernel_param_ops connect_ops = { .set = probe_connect };
module_param_cb(connect, &connect_ops, NULL, 0200);
MODULE_PARM_DESC(connect, "Write an IP address, without a newline, to connect to it");

MODULE_DESCRIPTION("Shows a kernel consumer's view of a refused connection");
MODULE_LICENSE("Dual BSD/GPL");
