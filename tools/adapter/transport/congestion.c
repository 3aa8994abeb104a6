// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/congestion.h"

#define FIRST_WINDOW		32
#define MIN_WINDOW		4
#define NO_EARLY_TIMEOUT	UINT64_MAX
/* Long enough for a peer that has to be woken first. */
#define MIN_EARLY_TIMEOUT	(100 * NSEC_PER_USEC)

void congestion_init(struct congestion *cc)
{
	*cc = (struct congestion){
		.window = FIRST_WINDOW,
		.threshold = UINT32_MAX,
		.early_timeout = NO_EARLY_TIMEOUT,
	};
}

/* The estimate falls slowly, because the answer to a late packet makes a round trip look short. */
static void end_round_trip(struct congestion *cc, u64 now)
{
	cc->round_trip = max(now - cc->timing_since, cc->round_trip - cc->round_trip / 8);
	cc->early_timeout = max(2 * cc->round_trip, MIN_EARLY_TIMEOUT);
	cc->timing_since = 0;
}

void congestion_progress(struct congestion *cc, u32 acknowledged, u32 limit, u64 now)
{
	if (likely(cc->window >= limit))
		return;
	if (cc->timing_since)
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
	cc->timing_since = now;
}

void congestion_silence(struct congestion *cc)
{
	narrow_window(cc);
	/* The next answer could be for either transmission, so it is not timed (Karn's rule). */
	cc->timing_since = 0;
	if (cc->early_timeout <= NO_EARLY_TIMEOUT / 2)
		cc->early_timeout *= 2;
}
