/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How much a reliable QP keeps under way, and how long it waits for an answer.
 *
 * The window starts small, doubles up to its threshold, and is halved by a loss.
 *
 * A responder reports a gap once. If that report is lost, or the packet that is sent
 * again, or the last of a burst, or its ACK, then nothing more comes, and the QP's
 * timeout is thousands of round trips away. So from a loss until the window has grown
 * back, round trips are timed, and a silence of two is taken for another loss.
 */
#ifndef VERBENA_TRANSPORT_CONGESTION_H
#define VERBENA_TRANSPORT_CONGESTION_H

#include "base/util.h"

struct congestion {
	u32 window;		/* these three are in packets */
	u32 threshold;
	u32 growth;
	bool lossy;
	u64 patience;		/* the longest silence that is not a loss */
	u64 round_trip;
	u64 asked;		/* when the round trip being timed began, or 0 */
};

void congestion_init(struct congestion *cc);
/* @limit is the largest window. */
void congestion_progress(struct congestion *cc, u32 acknowledged, u32 limit, u64 now);
/* The peer has shown that a packet is missing, which is sent again @now. */
void congestion_gap(struct congestion *cc, u64 now);
/* The peer has said nothing for too long. */
void congestion_silence(struct congestion *cc);

/* A packet goes out @now, with none before it still to be answered. */
static inline void congestion_start(struct congestion *cc, u64 now)
{
	if (unlikely(cc->lossy))
		cc->asked = now;
}

#endif
