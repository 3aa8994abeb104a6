// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The port's counters, for `rdma statistic` and sysfs. */

#include <rdma/verbena_counters.h>

#include "verbena_verbs.h"

#define VERBENA_COUNTER_DESC(id, text, ...) \
	[VERBENA_CNT_##id] = { .name = text },

static const struct rdma_stat_desc verbena_counter_descs[VERBENA_COUNTERS] = {
	VERBENA_COUNTER_LIST(VERBENA_COUNTER_DESC)
};

const char *verbena_counter_name(unsigned int counter)
{
	return counter < VERBENA_COUNTERS ? verbena_counter_descs[counter].name : "unknown";
}

/* Fills VERBENA_COUNTERS values. Those that the adapter does not have are left alone. */
int verbena_read_counters(struct verbena_adapter *adapter, u64 *values)
{
	u32 total = min_t(u32, le32_to_cpu(adapter->caps.num_counters), VERBENA_COUNTERS);
	__le64 batch[VERBENA_COUNTERS_PER_CMD];
	u32 first, i;
	int err;

	for (first = 0; first < total; first += ARRAY_SIZE(batch)) {
		err = verbena_cmd_query(adapter, VERBENA_CMD_QUERY_COUNTERS, first, batch,
					sizeof(batch));
		if (err)
			return err;

		for (i = 0; i < ARRAY_SIZE(batch) && first + i < total; i++)
			values[first + i] = le64_to_cpu(batch[i]);
	}
	return 0;
}

static struct rdma_hw_stats *verbena_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(verbena_counter_descs, VERBENA_COUNTERS,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int verbena_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			     int index)
{
	int err = verbena_read_counters(to_adapter(ibdev), stats->value);

	return err ? err : VERBENA_COUNTERS;
}

const struct ib_device_ops verbena_counter_ops = {
	.alloc_hw_port_stats	= verbena_alloc_port_stats,
	.get_hw_stats		= verbena_get_stats,
};
