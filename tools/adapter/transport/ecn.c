// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rate follows DCQCN in outline only: a CNP halves it, and it doubles back with time. */
#include "transport/flow.h"

#define CNP_INTERVAL		(50 * NSEC_PER_USEC)
#define DOUBLING_TIME		NSEC_PER_MSEC
#define MIN_RATE		100U
#define MBPS_PER_GBPS		1000U

static u32 link_rate(const struct flow *flow)
{
	return flow->qp.dev->link.speed->gbps * MBPS_PER_GBPS;
}

void ecn_marked(struct flow *flow, const struct segment *seg)
{
	flow->qp.dev->stats.counters[VERBENA_CNT_ECN_MARKED] += seg->packets;
	if (flow_now(flow) < flow->ecn.next_cnp)
		return;
	flow->ecn.next_cnp = flow_now(flow) + CNP_INTERVAL;
	flow->resp.cnp_pending = true;
	flow_owe_reply(flow);
}

bool ecn_send_cnp(struct flow *flow)
{
	struct segment seg;

	flow_segment(flow, &seg, SEG_CNP, 0);
	seg.payload = cursor_of_bytes(&seg);
	if (!flow_transmit(flow, &seg))
		return false;
	flow->resp.cnp_pending = false;
	flow_count(flow, VERBENA_CNT_CNP_SENT);
	return true;
}

void ecn_update_rate(struct flow *flow)
{
	u32 static_rate = static_rate_limit(flow->av.static_rate, link_rate(flow));
	struct ecn *ecn = &flow->ecn;

	while (ecn->rate && flow_now(flow) - ecn->rate_changed >= DOUBLING_TIME) {
		ecn->rate_changed += DOUBLING_TIME;
		ecn->rate *= 2;
		if (ecn->rate >= (static_rate ?: link_rate(flow)))
			ecn->rate = 0;
	}
	flow->pacer.rate = ecn->rate ?: static_rate;
}

void ecn_notified(struct flow *flow)
{
	flow_count(flow, VERBENA_CNT_CNP_HANDLED);
	ecn_update_rate(flow);
	flow->ecn.rate = max((flow->pacer.rate ?: link_rate(flow)) / 2, MIN_RATE);
	flow->ecn.rate_changed = flow_now(flow);
	flow->pacer.rate = flow->ecn.rate;
}
