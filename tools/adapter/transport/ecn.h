/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * RoCEv2 congestion management (IBA annex A17.9). A congested switch sets the ECN bits of a
 * packet. Its receiver answers with a congestion notification packet (CNP), and the QP
 * that gets the CNP slows down.
 */
#ifndef VERBENA_TRANSPORT_ECN_H
#define VERBENA_TRANSPORT_ECN_H

#include "transport/segment.h"

struct flow;

struct ecn {
	u32 rate;		/* Mb/s, or 0 while the QP is not slowed down */
	u64 rate_changed;	/* these two are times */
	u64 next_cnp;
};

/* Only a connected QP's requests and data responses may be marked. */
static inline bool segment_is_ecn_capable(const struct segment *seg)
{
	return seg->service != SERVICE_UD && seg->op != SEG_ACK && seg->op != SEG_CNP;
}

/* A marked segment has arrived from the QP's peer. */
void ecn_marked(struct flow *flow, const struct segment *seg);
/* Sends the CNP that the QP owes. Returns false if the link has no room. */
bool ecn_send_cnp(struct flow *flow);
/* A CNP has arrived from the QP's peer. */
void ecn_notified(struct flow *flow);
/* Sets flow->pacer.rate to what the static rate and congestion allow by now. */
void ecn_update_rate(struct flow *flow);

#endif
