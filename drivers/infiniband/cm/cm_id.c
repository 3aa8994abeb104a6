// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Operations on an rdma_cm ID, with the workarounds for races in rdma_cm itself. */

#include <rdma/ib.h>
#include <rdma/ib_sa.h>
#include <rdma/rdma_cm_ib.h>

#include "cm_id.h"

int verbena_cm_copy_addr(struct sockaddr_storage *to, const struct sockaddr *from)
{
	int size = from ? rdma_addr_size(from) : 0;

	if (!size)
		return -EAFNOSUPPORT;
	memset(to, 0, sizeof(*to));
	memcpy(to, from, size);
	return 0;
}

struct path_answer {
	int status;
	struct sa_path_rec path;
};

static void verbena_path_answered(int status, struct sa_path_rec *paths, unsigned int count,
				  void *context)
{
	struct path_answer *answer = context;

	answer->status = status ?: -EHOSTUNREACH;
	/* ibacm may add one-way paths. The connection manager needs the reversible one. */
	for (unsigned int i = 0; !status && i < count; i++) {
		if (!paths[i].flags || paths[i].flags & IB_PATH_GMP) {
			answer->path = paths[i];
			answer->status = 0;
		}
	}
}

/* Describes the path that @id needs, and returns the mask of the fields that it has set. */
static ib_sa_comp_mask describe_path(struct rdma_cm_id *id, struct sa_path_rec *wanted)
{
	ib_sa_comp_mask fields = IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				 IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_REVERSIBLE |
				 IB_SA_PATH_REC_NUMB_PATH;
	struct rdma_addr *addr = &id->route.addr;
	__be32 flow_info;

	*wanted = (struct sa_path_rec) {
		.rec_type	= rdma_cap_opa_ah(id->device, id->port_num) ?
				  SA_PATH_REC_TYPE_OPA : SA_PATH_REC_TYPE_IB,
		.pkey		= cpu_to_be16(ib_addr_get_pkey(&addr->dev_addr)),
		.service_id	= rdma_get_service_id(id, (struct sockaddr *)&addr->dst_addr),
		.reversible	= 1,
		.numb_path	= 1,
	};
	rdma_addr_get_sgid(&addr->dev_addr, &wanted->sgid);
	rdma_addr_get_dgid(&addr->dev_addr, &wanted->dgid);

	/* An endpoint has no type of service, so on IPv4 it asks for QoS class 0. */
	if (addr->src_addr.ss_family == AF_INET)
		return fields | IB_SA_PATH_REC_QOS_CLASS;
	if (addr->src_addr.ss_family == AF_INET6)
		flow_info = ((struct sockaddr_in6 *)&addr->src_addr)->sin6_flowinfo;
	else
		flow_info = ((struct sockaddr_ib *)&addr->src_addr)->sib_flowinfo;
	wanted->traffic_class = ip6_tclass(flow_info);
	return fields | IB_SA_PATH_REC_TRAFFIC_CLASS;
}

/*
 * Does what rdma_resolve_route() does on InfiniBand, but sleeps until the subnet
 * administrator has answered or @timeout_ms has passed.
 *
 * rdma_cm cancels its own path query when the ID is destroyed or the device is removed, and
 * ib_sa_cancel_query() then uses freed memory if the answer arrives at that moment. Nothing
 * ever cancels this query, and the caller's ID keeps the device until it is over.
 */
int verbena_cm_resolve_ib_path(struct rdma_cm_id *id, unsigned int timeout_ms)
{
	struct path_answer answer = { .status = -EIO };
	struct ib_sa_client client;
	struct sa_path_rec wanted;
	struct ib_sa_query *query;
	ib_sa_comp_mask fields;
	int ret;

	fields = describe_path(id, &wanted);
	ib_sa_register_client(&client);
	ret = ib_sa_path_rec_get(&client, id->device, id->port_num, &wanted, fields, timeout_ms,
				 GFP_KERNEL, verbena_path_answered, &answer, &query);
	/* This waits for the client's query to end. */
	ib_sa_unregister_client(&client);
	if (ret < 0)
		return ret;
	if (answer.status)
		return answer.status;
	return rdma_set_ib_path(id, &answer.path);
}

/*
 * rdma_destroy_id() lets a pending device removal go on before it drops its reference to the
 * ID's GID, and the removal could then free the GID table under it. A reference to the
 * device prevents that.
 */
void verbena_cm_destroy_id(struct rdma_cm_id *id)
{
	struct ib_device *device = READ_ONCE(id->device);
	bool held = device && ib_device_try_get(device);

	rdma_destroy_id(id);
	if (held)
		ib_device_put(device);
}
