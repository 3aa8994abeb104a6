// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/pacing.h"

/* A QP may make up for this much lateness of the engine, but not for having been idle. */
#define MAX_CATCH_UP (200 * NSEC_PER_USEC)

u32 static_rate_limit(u8 static_rate, u32 link_rate)
{
	static const u32 rates[] = {
		[2] = 2500, [3] = 10000, [4] = 30000, [5] = 5000, [6] = 20000, [7] = 40000,
		[8] = 60000, [9] = 80000, [10] = 120000, [11] = 14000, [12] = 56000,
		[13] = 112000, [14] = 168000, [15] = 25000, [16] = 100000, [17] = 200000,
		[18] = 300000, [19] = 28000, [20] = 50000, [21] = 400000, [22] = 600000,
		[23] = 800000,
	};

	/* A path record always holds a rate, and the link's own rate asks for no slowing down. */
	if (static_rate >= ARRAY_SIZE(rates) || rates[static_rate] >= link_rate)
		return 0;
	return rates[static_rate];
}

bool pacer_may_send(struct pacer *pacer, struct loop *loop)
{
	if (loop_now(loop) >= pacer->next_send)
		return true;
	timer_arm(loop, &pacer->timer, pacer->next_send - loop_now(loop));
	return false;
}

void pacer_sent(struct pacer *pacer, const struct loop *loop, u32 bytes)
{
	u64 start = max(pacer->next_send + MAX_CATCH_UP, loop_now(loop)) - MAX_CATCH_UP;

	pacer->next_send = start + 8 * NSEC_PER_USEC * bytes / pacer->rate;
}
