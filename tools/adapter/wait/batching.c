// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wait/batching.h"

/* A nap lasts as long as this many requests take without it, so it suits a machine of any speed. */
#define NAP_REQUESTS	16
#define MIN_NAP		(50 * NSEC_PER_USEC)
#define MAX_NAP		(2 * NSEC_PER_MSEC)
/* A lighter load than this, in requests a second, is never delayed. */
#define MIN_RATE	8000
#define MIN_PERIOD	(8 * NSEC_PER_MSEC)
#define PERIOD_NAPS	24
#define MAX_PERIODS	32U
/* The guests need a few naps before their rate shows what batching gives. */
#define SETTLING_NAPS	4

static u32 doubled(u32 periods)
{
	return clamp(2 * periods, 1U, MAX_PERIODS);
}

static u64 averaged(u64 average, u64 rate)
{
	return (3 * average + rate) / 4;
}

static void end_plain_period(struct batching *batching, u64 rate)
{
	if (rate < MIN_RATE) {
		*batching = (struct batching){};
		return;
	}
	batching->plain_rate = averaged(batching->plain_rate, rate);
	/* One slow period must not make batching look good. */
	if (!batching->on_for)
		batching->plain_rate = max(batching->plain_rate, rate);
	batching->nap = clamp(NAP_REQUESTS * NSEC_PER_SEC / batching->plain_rate, MIN_NAP, MAX_NAP);
	if (batching->left-- > 1)
		return;
	batching->on = true;
	batching->left = batching->on_for ?: 1;
}

/* One poor period does not end batching that has paid, unless the rate has halved. */
static bool pays(struct batching *batching, u64 rate)
{
	batching->batched_rate = batching->on_for ? averaged(batching->batched_rate, rate) : rate;
	return max(rate, batching->batched_rate) > batching->plain_rate * 9 / 8 &&
	       rate > batching->plain_rate / 2;
}

static void end_batched_period(struct batching *batching, bool paid)
{
	if (paid && --batching->left)
		return;
	batching->on = false;
	batching->on_for = paid ? doubled(batching->on_for) : batching->on_for / 2;
	batching->off_for = batching->on_for ? 1 : doubled(batching->off_for);
	batching->left = batching->off_for;
}

/* A trial of batching ends early if it is clearly slower, so that it does little harm. */
static bool falls_behind(const struct batching *batching, u64 elapsed, u64 rate)
{
	u64 settled = elapsed - SETTLING_NAPS / 2 * batching->nap;

	return !batching->on_for && rate < batching->plain_rate * settled / elapsed * 7 / 8;
}

bool batching_is_on(struct batching *batching, u64 now, u64 requests)
{
	u64 period = max(PERIOD_NAPS * batching->nap, MIN_PERIOD);
	u64 elapsed = now - batching->start, rate;

	if (likely(elapsed < (batching->on ? SETTLING_NAPS * batching->nap : period)))
		return batching->on;
	rate = (requests - batching->requests_before) * NSEC_PER_SEC / elapsed;
	if (elapsed < period && !falls_behind(batching, elapsed, rate))
		return true;

	if (batching->on)
		end_batched_period(batching, pays(batching, rate));
	else
		end_plain_period(batching, rate);
	batching->start = now;
	batching->requests_before = requests;
	return batching->on;
}
