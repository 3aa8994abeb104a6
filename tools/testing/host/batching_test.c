// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The choice to let work pile up, against loads whose two rates are known. */
#include "harness/test.h"
#include "wait/batching.h"

#define STEP (50 * NSEC_PER_USEC)

struct load {
	struct batching batching;
	u64 now;
	u64 millionths;		/* of a request */
	u64 seed;
	bool dips;		/* batching gains nothing in 12 ms of every 50 */
};

/* For 3 s, at these rates give or take a fifth. Returns the share batched, per mille. */
static u64 run(struct load *load, u64 plain_rate, u64 batched_rate)
{
	u64 batched = 0, steps = 3 * NSEC_PER_SEC / STEP, noise = 100, rate;

	for (u64 step = 0; step < steps; step++) {
		bool on = batching_is_on(&load->batching, load->now, load->millionths / 1000000);
		bool dip = load->dips && load->now / NSEC_PER_MSEC % 50 < 12;

		if (step % 20 == 0)
			noise = 80 + random_below(&load->seed, 41);
		load->now += STEP;
		rate = on && !dip ? batched_rate : plain_rate;
		load->millionths += rate * STEP / 1000 * noise / 100;
		batched += on;
	}
	return batched * 1000 / steps;
}

static void it_is_kept_where_it_gains(void **state)
{
	assert_in_range(run(&(struct load){ .seed = 1 }, 30000, 80000), 900, 990);
	assert_in_range(run(&(struct load){ .seed = 2 }, 22000, 33000), 900, 990);
}

static void a_poor_period_does_not_end_it(void **state)
{
	assert_in_range(run(&(struct load){ .seed = 8, .dips = true }, 30000, 60000), 900, 990);
}

static void it_is_seldom_tried_where_it_loses(void **state)
{
	assert_in_range(run(&(struct load){ .seed = 3 }, 16000, 8000), 1, 20);
	assert_in_range(run(&(struct load){ .seed = 4 }, 5000000, 500000), 1, 20);
}

/* The guest sets the rate, and would only be delayed. */
static void it_is_not_kept_where_it_gains_nothing(void **state)
{
	assert_in_range(run(&(struct load){ .seed = 5 }, 50000, 50000), 1, 100);
}

static void a_light_load_is_never_delayed(void **state)
{
	assert_int_equal(run(&(struct load){ .seed = 6 }, 5000, 5000), 0);
}

static void a_nap_is_longer_on_a_slower_machine(void **state)
{
	struct load slow = { .seed = 9 }, fast = { .seed = 10 };

	assert_in_range(run(&slow, 12000, 30000), 800, 990);
	assert_in_range(slow.batching.nap, 1000 * NSEC_PER_USEC, 1600 * NSEC_PER_USEC);
	assert_in_range(run(&fast, 200000, 500000), 900, 990);
	assert_in_range(fast.batching.nap, 60 * NSEC_PER_USEC, 100 * NSEC_PER_USEC);
}

static void it_follows_a_change_of_load(void **state)
{
	struct load load = { .seed = 7 };

	for (int i = 0; i < 3; i++) {
		assert_in_range(run(&load, 30000, 80000), 650, 990);
		assert_in_range(run(&load, 16000, 8000), 1, 100);
	}
}

RUN_TESTS(cmocka_unit_test(it_is_kept_where_it_gains),
	  cmocka_unit_test(a_poor_period_does_not_end_it),
	  cmocka_unit_test(it_is_seldom_tried_where_it_loses),
	  cmocka_unit_test(it_is_not_kept_where_it_gains_nothing),
	  cmocka_unit_test(a_light_load_is_never_delayed),
	  cmocka_unit_test(a_nap_is_longer_on_a_slower_machine),
	  cmocka_unit_test(it_follows_a_change_of_load))
