// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Why the kernel refused a command. The driver keeps the reason for each refusal of its own,
 * and is simply asked. The RDMA core checks some arguments first and keeps no reason, so this
 * file knows the core's rules.
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "provider.h"

#define PORT			1
#define CONTROLLED_QKEY		0x80000000

/* Prints the driver's reason, if it was the driver that refused. */
static bool driver_explains(int err, const char *verb, struct ibv_context *context)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, VERBENA_IB_METHOD_TAKE_REFUSAL, 1);
	struct verbena_ib_refusal_resp resp = {};
	char *reason = resp.reason, *colon;

	fill_attr_out_ptr(cmd, VERBENA_IB_ATTR_TAKE_REFUSAL_RESP, &resp);
	if (execute_ioctl(context, cmd) || resp.error != (uint32_t)err)
		return false;

	/* Most reasons begin with the kernel's name for the verb. */
	colon = strstr(reason, ": ");
	if (colon && memmem(verb, strlen(verb), reason, colon - reason))
		reason = colon + 2;
	verbena_refuse(err, verb, "%s", reason);
	return true;
}

/* What an errno means when no argument is to blame. */
static int explain_errno(int err, const char *verb, struct ibv_context *context)
{
	struct rlimit locked;

	if (err == EIO || verbena_is_dead(&to_context(context)->status->dead))
		return verbena_refuse(err, verb,
				      "the device was reset or removed; close it and open it again");
	if (err == EAGAIN)
		return verbena_refuse(err, verb, "the rdma cgroup of this process is at its limit");
	if (err == ENOMEM && !getrlimit(RLIMIT_MEMLOCK, &locked) &&
	    locked.rlim_cur != RLIM_INFINITY)
		return verbena_refuse(err, verb,
				      "cannot pin the memory; queues and regions together may lock only %ju KiB (ulimit -l)",
				      (uintmax_t)locked.rlim_cur >> 10);
	if (err == ENOMEM)
		return verbena_refuse(err, verb, "the kernel or the device is out of memory");
	if (err == EOPNOTSUPP || err == EPROTONOSUPPORT)
		return verbena_refuse(err, verb, "the device does not support this");
	return verbena_refuse(err, verb,
			      "the RDMA core gave no reason; an object may be destroyed, or of another context");
}

int verbena_explain(int err, const char *verb, struct ibv_context *context)
{
	if (!verbena_debug || driver_explains(err, verb, context))
		return err;
	return explain_errno(err, verb, context);
}

int verbena_explain_create_cq(int err, struct ibv_context *context, uint32_t comp_vector)
{
	if (err == EINVAL && comp_vector >= (uint32_t)context->num_comp_vectors)
		return verbena_refuse(err, "ibv_create_cq",
				      "comp_vector is %d, but the device has vectors 0 to %d",
				      (int)comp_vector, context->num_comp_vectors - 1);
	return verbena_explain(err, "ibv_create_cq", context);
}

int verbena_explain_create_qp(int err, struct ibv_context *context,
			      const struct ibv_qp_init_attr_ex *attr)
{
	static const char verb[] = "ibv_create_qp";

	if (!verbena_debug || driver_explains(err, verb, context))
		return err;
	if (err == EPERM)
		return verbena_refuse(err, verb, "%s needs CAP_NET_RAW",
				      attr->qp_type == IBV_QPT_RAW_PACKET ?
				      "qp_type IBV_QPT_RAW_PACKET" : "IBV_QP_CREATE_SOURCE_QPN");
	if (attr->qp_type == IBV_QPT_XRC_RECV) {
		if (!(attr->comp_mask & IBV_QP_INIT_ATTR_XRCD))
			return verbena_refuse(err, verb,
					      "IBV_QPT_XRC_RECV needs xrcd, and IBV_QP_INIT_ATTR_XRCD in comp_mask");
		return explain_errno(err, verb, context);
	}

	if (attr->send_cq && attr->send_cq->context != context)
		return verbena_refuse(err, verb, "send_cq belongs to another context");
	if (attr->qp_type != IBV_QPT_XRC_SEND && attr->recv_cq && attr->recv_cq->context != context)
		return verbena_refuse(err, verb, "recv_cq belongs to another context");
	if (attr->srq && to_srq(attr->srq)->ibv.srq_type == IBV_SRQT_XRC)
		return verbena_refuse(err, verb, "srq is an XRC SRQ, which no QP can be given");
	if (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags)
		return verbena_refuse(err, verb, "create_flags %#x is not supported",
				      attr->create_flags);
	return explain_errno(err, verb, context);
}

static const char *gid_text(const union ibv_gid *gid, char text[INET6_ADDRSTRLEN])
{
	return inet_ntop(AF_INET6, gid->raw, text, INET6_ADDRSTRLEN);
}

/* @name is how the verb's caller spells the structure. Returns false if nothing in it is wrong. */
static bool address_explains(int err, const char *verb, const char *name,
			     struct ibv_context *context, const struct ibv_ah_attr *attr)
{
	bool roce = to_context(context)->status->transport == VERBENA_TRANSPORT_ROCE;
	char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];
	struct ibv_gid_entry entry;

	if (attr->port_num != PORT) {
		verbena_refuse(err, verb, "%s.port_num is %u, but the device has only port %u", name,
			       attr->port_num, PORT);
	} else if (!attr->is_global) {
		if (!roce)
			return false;
		verbena_refuse(err, verb,
			       "%s.is_global is 0, but RoCE has no LIDs: set it, grh.dgid and grh.sgid_index",
			       name);
	} else if (ibv_query_gid_ex(context, PORT, attr->grh.sgid_index, &entry, 0)) {
		verbena_refuse(err, verb,
			       "%s.grh.sgid_index is %u, but the port has no such GID (ibv_devinfo -v lists them)",
			       name, attr->grh.sgid_index);
	} else if (roce && err != EIO && err != ENOMEM && err != EAGAIN && err != EOPNOTSUPP) {
		/* The core resolves the destination's MAC, through the routes and neighbours. */
		verbena_refuse(err, verb,
			       "%s.grh.dgid %s cannot be reached from GID %u (%s): there is no route, no answer, or one is IPv4 and one IPv6",
			       name, gid_text(&attr->grh.dgid, destination), attr->grh.sgid_index,
			       gid_text(&entry.gid, source));
	} else {
		return false;
	}
	return true;
}

int verbena_explain_modify_qp(int err, struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	char verb[64];

	if (!verbena_debug)
		return err;
	snprintf(verb, sizeof(verb), "ibv_modify_qp: QP %#x", qp->qp_num);
	if (driver_explains(err, verb, qp->context))
		return err;

	if (err == EOPNOTSUPP && mask & ~(IBV_QP_RATE_LIMIT - 1))
		return verbena_check_mask(verb, "attr_mask", (unsigned int)mask,
					  IBV_QP_RATE_LIMIT - 1);
	if (err == EOPNOTSUPP && mask & ~(2 * IBV_QP_DEST_QPN - 1))
		return verbena_check_mask(verb, "attr_mask", mask, 2 * IBV_QP_DEST_QPN - 1);
	if (mask & IBV_QP_PORT && attr->port_num != PORT)
		return verbena_refuse(err, verb, "port_num is %u, but the device has only port %u",
				      attr->port_num, PORT);
	if (mask & IBV_QP_STATE && (unsigned int)attr->qp_state > IBV_QPS_ERR)
		return verbena_refuse(err, verb, "qp_state is %u, which is not a state",
				      attr->qp_state);
	if (mask & IBV_QP_CUR_STATE && (unsigned int)attr->cur_qp_state > IBV_QPS_ERR)
		return verbena_refuse(err, verb, "cur_qp_state is %u, which is not a state",
				      attr->cur_qp_state);
	if (err == EPERM && mask & IBV_QP_QKEY && attr->qkey & CONTROLLED_QKEY)
		return verbena_refuse(err, verb,
				      "qkey %#x has its top bit set, which needs CAP_NET_RAW",
				      attr->qkey);
	if (mask & IBV_QP_ALT_PATH)
		return verbena_refuse(err, verb,
				      "attr_mask has IBV_QP_ALT_PATH, but the device has no alternate paths");
	if (mask & IBV_QP_AV && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RTR &&
	    qp->state == IBV_QPS_RESET)
		return verbena_refuse(err, verb, "RESET -> RTR is not allowed; go to INIT first");
	if (mask & IBV_QP_AV && address_explains(err, verb, "ah_attr", qp->context, &attr->ah_attr))
		return err;
	return explain_errno(err, verb, qp->context);
}

int verbena_explain_create_ah(int err, struct ibv_context *context, const struct ibv_ah_attr *attr)
{
	static const char verb[] = "ibv_create_ah";

	if (!verbena_debug || driver_explains(err, verb, context))
		return err;
	if (to_context(context)->status->transport == VERBENA_TRANSPORT_IWARP)
		return verbena_refuse(err, verb, "iWARP has no address handles");
	if (address_explains(err, verb, "attr", context, attr))
		return err;
	return explain_errno(err, verb, context);
}

int verbena_explain_reg_mr(int err, const char *verb, struct ibv_context *context,
			   const void *addr, size_t length, uint64_t iova, int access)
{
	uintptr_t in_page = verbena_page_align(1) - 1;

	if (!verbena_debug || driver_explains(err, verb, context))
		return err;
	if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return verbena_refuse(err, verb,
				      "access has IBV_ACCESS_REMOTE_%s, which needs IBV_ACCESS_LOCAL_WRITE too",
				      access & IBV_ACCESS_REMOTE_WRITE ? "WRITE" : "ATOMIC");
	if (((uintptr_t)addr ^ iova) & in_page)
		return verbena_refuse(err, verb,
				      "addr %p and iova %#" PRIx64 " have different offsets in a page",
				      addr, iova);
	if (err == EFAULT)
		return verbena_refuse(err, verb,
				      "the %zu bytes at addr %p are not all mapped, or are read-only and access writes",
				      length, addr);
	if (err == EINVAL || err == EOPNOTSUPP)
		return verbena_refuse(err, verb, "access %#x has a flag that is not supported",
				      access);
	return explain_errno(err, verb, context);
}
