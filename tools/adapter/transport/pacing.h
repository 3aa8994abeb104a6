/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The static rate of an address vector: a QP leaves a gap after each segment that it sends. */
#ifndef VERBENA_TRANSPORT_PACING_H
#define VERBENA_TRANSPORT_PACING_H

#include "base/loop.h"

struct pacer {
	u32 rate;		/* Mb/s, or 0 for no limit */
	u64 next_send;		/* a time */
	struct timer timer;
};

/* The limit in Mb/s that a value of enum ib_rate sets on a link of @link_rate, or 0 for none. */
u32 static_rate_limit(u8 static_rate, u32 link_rate);

/* Whether the gap is over. If not, pacer->timer fires when it is. */
bool pacer_may_send(struct pacer *pacer, struct loop *loop);
void pacer_sent(struct pacer *pacer, const struct loop *loop, u32 bytes);

#endif
