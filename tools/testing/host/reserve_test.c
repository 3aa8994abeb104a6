// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's reserve, where the adapter itself keeps it. */
#include "device/cq.h"
#include "device/key.h"
#include "device/mcast.h"
#include "device/receive.h"
#include "fabric/iwarp/cm.h"
#include "harness/test.h"

#define USER		1
/* For the page lists of fast registrations, which only the kernel makes. */
#define SPARE_MEMORY	(64 << 20)

static void memory_holds_every_object_at_once(void **state)
{
	const struct device *dev = sim_device(sim_guest(*state));
	u64 all = (u64)dev->qps.limit * dev->qp_ops->size +
		  (u64)dev->cqs.limit * sizeof(struct cq) +
		  (u64)dev->srqs.limit * sizeof(struct srq) +
		  (u64)dev->mrs.limit * sizeof(struct mr) +
		  (u64)IW_MAX_CONNECTIONS * sizeof(struct iw_conn) +
		  (u64)WITH_RESERVE(DEVICE_MAX_MCAST_GROUPS) * sizeof(struct mcast_group);

	assert_in_range(all, 0, DEVICE_MAX_MEMORY - SPARE_MEMORY);
	assert_true(dev->qps.limit > DEVICE_MAX_QPS && dev->cqs.limit > DEVICE_MAX_CQS);
	assert_true(dev->srqs.limit > DEVICE_MAX_SRQS && dev->mrs.limit > DEVICE_MAX_MRS);
}

/* Returns the number of a QP with no queues, or 0 if it is refused. */
static u32 new_qp(struct device *dev, enum verbena_qp_type type, u32 context)
{
	struct verbena_cmd cmd = { .qp = { .type = type, .context = htole32(context) } };

	return qp_create_cmd(dev, &cmd) ? 0 : le32toh(cmd.id);
}

static enum verbena_cmd_status join(struct device *dev, u32 qpn, u32 group)
{
	struct verbena_cmd cmd = {
		.id = htole32(qpn),
		.mcast.gid = { 0xff, 0x0e, [14] = group >> 8, [15] = group },
	};

	return mcast_attach_cmd(dev, &cmd);
}

static void users_cannot_take_every_group(void **state)
{
	struct device *dev = sim_device(sim_guest(*state));
	u32 user = new_qp(dev, VERBENA_QP_UD, USER), group;

	for (group = 0; group < DEVICE_MAX_MCAST_GROUPS; group++)
		assert_int_equal(join(dev, user, group), VERBENA_CMD_OK);
	assert_int_equal(join(dev, user, group), VERBENA_CMD_NO_RESOURCES);
	assert_int_equal(join(dev, new_qp(dev, VERBENA_QP_UD, VERBENA_KERNEL_CONTEXT), group),
			 VERBENA_CMD_OK);
}

static void users_cannot_fill_a_group(void **state)
{
	struct device *dev = sim_device(sim_guest(*state));

	for (u32 i = 0; i < DEVICE_MAX_MCAST_QPS; i++)
		assert_int_equal(join(dev, new_qp(dev, VERBENA_QP_UD, USER), 0), VERBENA_CMD_OK);
	assert_int_equal(join(dev, new_qp(dev, VERBENA_QP_UD, USER), 0), VERBENA_CMD_NO_RESOURCES);
	assert_int_equal(join(dev, new_qp(dev, VERBENA_QP_UD, VERBENA_KERNEL_CONTEXT), 0),
			 VERBENA_CMD_OK);
}

static void users_leave_a_raw_qp_for_the_netdev(void **state)
{
	struct device *dev = sim_device(sim_guest(*state));

	for (u32 i = 0; i < DEVICE_MAX_RAW_QPS; i++)
		assert_int_not_equal(new_qp(dev, VERBENA_QP_RAW, USER), 0);
	assert_int_equal(new_qp(dev, VERBENA_QP_RAW, USER), 0);
	assert_int_not_equal(new_qp(dev, VERBENA_QP_RAW, VERBENA_KERNEL_CONTEXT), 0);
}

RUN_TESTS(SIM_TEST(memory_holds_every_object_at_once),
	  SIM_TEST(users_cannot_take_every_group),
	  SIM_TEST(users_cannot_fill_a_group),
	  SIM_TEST(users_leave_a_raw_qp_for_the_netdev))
