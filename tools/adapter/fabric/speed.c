// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric/speed.h"

/* Verbs describes an Ethernet speed too as a number of InfiniBand lanes. */
static const struct link_speed speeds[] = {
	{ 10, VERBENA_WIDTH_1X, VERBENA_LANE_QDR },
	{ 25, VERBENA_WIDTH_1X, VERBENA_LANE_EDR },
	{ 40, VERBENA_WIDTH_4X, VERBENA_LANE_QDR },
	{ 50, VERBENA_WIDTH_1X, VERBENA_LANE_HDR },
	{ 56, VERBENA_WIDTH_4X, VERBENA_LANE_FDR },
	{ 100, VERBENA_WIDTH_4X, VERBENA_LANE_EDR },
	{ 200, VERBENA_WIDTH_4X, VERBENA_LANE_HDR },
	{ 400, VERBENA_WIDTH_4X, VERBENA_LANE_NDR },
	{ 800, VERBENA_WIDTH_8X, VERBENA_LANE_NDR },
};

const struct link_speed *link_speed_find(u64 gbps, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(speeds); i++)
		if (speeds[i].gbps == gbps)
			return &speeds[i];
	error_set(err, "a speed is 10, 25, 40, 50, 56, 100, 200, 400 or 800, in Gb/s");
	return NULL;
}
