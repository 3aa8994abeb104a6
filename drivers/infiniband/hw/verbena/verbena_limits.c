// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The device's limits, and the reserve of objects that only the kernel may use.
 *
 * Processes together may have the number of each object that ibv_query_device() reports.
 * The device holds more, so that no user can keep a kernel consumer from connecting.
 */

#include <kunit/visibility.h>

#include "verbena_verbs.h"

/* An adapter without VERBENA_FEATURE_LIMITS keeps no reserve, so one in this many is held back. */
#define VERBENA_RESERVE_SHARE	8

static const char *const verbena_resource_names[VERBENA_RESOURCES] = {
	[VERBENA_RES_DOMAIN]	= "PDs and XRC domains",
	[VERBENA_RES_KEY]	= "memory regions and windows",
	[VERBENA_RES_CQ]	= "CQs",
	[VERBENA_RES_SRQ]	= "SRQs",
	[VERBENA_RES_QP]	= "QPs",
	[VERBENA_RES_LISTENER]	= "listeners",
};

/* A limit that only a device with VERBENA_FEATURE_LIMITS reports. */
static u32 verbena_reported(const struct verbena_adapter *adapter, __le32 reported, u32 ceiling)
{
	if (!(adapter->features & VERBENA_FEATURE_LIMITS))
		return ceiling;
	return min(le32_to_cpu(reported), ceiling);
}

static u32 verbena_user_share(const struct verbena_adapter *adapter, u32 reported)
{
	u32 count = min_t(u32, reported, INT_MAX);

	if (!(adapter->features & VERBENA_FEATURE_LIMITS))
		return count - count / VERBENA_RESERVE_SHARE;
	return count;
}

/* Derives @adapter->limits from @adapter->caps. Returns -EINVAL if no queue could work. */
int verbena_limits_init(struct verbena_adapter *adapter)
{
	const struct verbena_cmd_device *caps = &adapter->caps;
	struct verbena_limits *limits = &adapter->limits;
	struct verbena_queue_limits queues = {
		.max_wr = verbena_reported(adapter, caps->max_wr, VERBENA_MAX_WR),
		.max_cqe = verbena_reported(adapter, caps->max_cqe, VERBENA_MAX_CQE),
		.max_sge = verbena_reported(adapter, caps->max_sge, VERBENA_MAX_SGE),
		.max_inline = verbena_reported(adapter, caps->max_inline, VERBENA_MAX_INLINE),
		.max_recv_sge = verbena_reported(adapter, caps->max_recv_sge, VERBENA_MAX_SGE),
		.max_read_sge = verbena_reported(adapter, caps->max_read_sge, VERBENA_MAX_SGE),
		.max_srq_wr = verbena_reported(adapter, caps->max_srq_wr, VERBENA_MAX_WR),
		.max_srq_sge = verbena_reported(adapter, caps->max_srq_sge, VERBENA_MAX_SGE),
		.exact = verbena_is_strict(adapter),
	};
	u32 listeners = verbena_reported(adapter, caps->max_listeners, VERBENA_MAX_LISTENERS);

	if (queues.max_wr < VERBENA_MIN_WR || queues.max_cqe < VERBENA_MIN_MAX_CQE ||
	    queues.max_sge < VERBENA_MIN_SGE || !queues.max_recv_sge)
		return -EINVAL;

	if (adapter->features & VERBENA_FEATURE_LIMITS)
		queues.absent = le32_to_cpu(caps->absent);

	limits->queues = queues;
	limits->max_rd_atomic = verbena_reported(adapter, caps->max_rd_atomic,
						 VERBENA_MAX_RD_ATOMIC);
	limits->objects[VERBENA_RES_DOMAIN] = verbena_reported(adapter, caps->max_pd,
							       VERBENA_MAX_PDS);
	limits->objects[VERBENA_RES_KEY] = verbena_user_share(adapter, le32_to_cpu(caps->max_mr));
	limits->objects[VERBENA_RES_CQ] = verbena_user_share(adapter, le32_to_cpu(caps->max_cq));
	limits->objects[VERBENA_RES_SRQ] = verbena_user_share(adapter, le32_to_cpu(caps->max_srq));
	limits->objects[VERBENA_RES_QP] = verbena_user_share(adapter, le32_to_cpu(caps->max_qp));
	limits->objects[VERBENA_RES_LISTENER] = verbena_user_share(adapter, listeners);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(verbena_limits_init);

/* @what names the verb and its argument, as in "create_cq: cqe". */
int verbena_check_limit(struct ib_device *ibdev, const char *what, u64 value, u64 limit)
{
	if (value > limit)
		return verbena_refuse(ibdev, -EINVAL, "%s is %llu, above the limit of %llu", what,
				      value, limit);
	return 0;
}

/* Counts one more object, if a process will own it. The kernel's own are not counted. */
int verbena_charge(struct ib_device *ibdev, enum verbena_resource resource, bool user)
{
	u32 limit = to_adapter(ibdev)->limits.objects[resource];

	if (user && !atomic_add_unless(&to_vdev(ibdev)->user_objects[resource], 1, limit))
		return verbena_refuse(ibdev, -ENOMEM, "processes have all of their %u %s", limit,
				      verbena_resource_names[resource]);
	return 0;
}

void verbena_uncharge(struct ib_device *ibdev, enum verbena_resource resource, bool user)
{
	if (user)
		atomic_dec(&to_vdev(ibdev)->user_objects[resource]);
}
