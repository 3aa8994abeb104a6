/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How much a reliable QP keeps under way, and how long it waits for an answer.
 *
 * The window starts small, doubles up to its threshold, and is halved by a loss.
 *
 * A responder reports a gap in the PSNs only once. If that NAK is lost, or the repeated
 * packet, or the last packet of a burst, or its ACK, nothing more arrives, and the QP's
 * timeout is thousands of round trips away. So from a loss until the window has grown back,
 * the QP times its round trips, and retries early after a silence of two.
 */
#ifndef VERBENA_TRANSPORT_CONGESTION_H
#define VERBENA_TRANSPORT_CONGESTION_H

#include "base/util.h"

struct congestion {
	u32 window;		/* these three are in packets */
	u32 threshold;
	u32 growth;
	bool lossy;
	u64 early_timeout;	/* a longer silence is taken for a loss */
	u64 round_trip;
	u64 timing_since;	/* when the round trip being timed began, or 0 */
};

void congestion_init(struct congestion *cc);
/* @limit is the largest window. */
void congestion_progress(struct congestion *cc, u32 acknowledged, u32 limit, u64 now);
/* The peer has shown that a packet is missing, which is sent again @now. */
void congestion_gap(struct congestion *cc, u64 now);
/* Nothing has come from the peer for too long. */
void congestion_silence(struct congestion *cc);

/* A packet goes out @now, with none before it still to be answered. */
static inline void congestion_start(struct congestion *cc, u64 now)
{
	if (unlikely(cc->lossy))
		cc->timing_since = now;
}

#endif
