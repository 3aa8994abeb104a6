// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/congestion.h"

#define FIRST_WINDOW		32
#define MIN_WINDOW		4
#define ENDLESS_PATIENCE	UINT64_MAX
/* For a peer that has to be woken. */
#define MIN_PATIENCE		(100 * NSEC_PER_USEC)

void congestion_init(struct congestion *cc)
{
	*cc = (struct congestion){
		.window = FIRST_WINDOW,
		.threshold = UINT32_MAX,
		.patience = ENDLESS_PATIENCE,
	};
}

/* The estimate falls slowly, since a packet that was only late ends a round trip early. */
static void end_round_trip(struct congestion *cc, u64 now)
{
	cc->round_trip = max(now - cc->asked, cc->round_trip - cc->round_trip / 8);
	cc->patience = max(2 * cc->round_trip, MIN_PATIENCE);
	cc->asked = 0;
}

void congestion_progress(struct congestion *cc, u32 acknowledged, u32 limit, u64 now)
{
	if (likely(cc->window >= limit))
		return;
	if (cc->asked)
		end_round_trip(cc, now);
	if (cc->window < cc->threshold) {
		cc->window += acknowledged;
	} else {
		cc->growth += acknowledged;
		cc->window += cc->growth / cc->window;
		cc->growth %= cc->window;
	}
	if (cc->window >= limit) {
		congestion_init(cc);
		cc->window = limit;
	}
}

static void narrow_window(struct congestion *cc)
{
	cc->window = max_t(u32, cc->window / 2, MIN_WINDOW);
	cc->threshold = cc->window;
	cc->lossy = true;
}

void congestion_gap(struct congestion *cc, u64 now)
{
	narrow_window(cc);
	cc->asked = now;
}

void congestion_silence(struct congestion *cc)
{
	narrow_window(cc);
	/* Nothing will tell which transmission an answer is for, so it is not timed. */
	cc->asked = 0;
	if (cc->patience <= ENDLESS_PATIENCE / 2)
		cc->patience *= 2;
}
