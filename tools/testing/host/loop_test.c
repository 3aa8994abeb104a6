// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The event loop: timers against a plain array, and callbacks that remove one another. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "harness/test.h"

#define TIMERS 2000

static struct model_timer {
	struct timer timer;
	u64 due;
} timers[TIMERS];
static struct loop *timer_loop;
static u64 last_due;

static void expired(struct timer *timer)
{
	struct model_timer *model = container_of(timer, struct model_timer, timer);

	assert_in_range(model->due, last_due ?: 1, loop_now(timer_loop));
	assert_false(timer_armed(timer));
	last_due = model->due;
	model->due = 0;
}

static void timers_fire_once_in_order_and_never_early(void **state)
{
	struct sim *sim = *state;
	u64 seed = 1;

	timer_loop = &sim->loop;
	for (unsigned int i = 0; i < TIMERS; i++)
		timer_init(&timers[i].timer, expired);

	for (unsigned int round = 0; round < 300; round++) {
		loop_update_clock(timer_loop);
		for (unsigned int i = 0; i < 500; i++) {
			struct model_timer *model = &timers[random_below(&seed, TIMERS)];
			u64 delay = 1 + random_below(&seed, NSEC_PER_MSEC);

			if (random_below(&seed, 4)) {
				timer_arm(timer_loop, &model->timer, delay);
				model->due = loop_now(timer_loop) + delay;
			} else {
				timer_cancel(timer_loop, &model->timer);
				model->due = 0;
			}
		}
		sim_run(sim, random_below(&seed, 200 * NSEC_PER_USEC));
	}
	sim_run(sim, 10 * NSEC_PER_MSEC);
	for (unsigned int i = 0; i < TIMERS; i++)
		assert_int_equal(timers[i].due, 0);
}

static struct loop watch_loop;
static struct watch watches[2];

static void remove_both(struct watch *watch, u32 events)
{
	loop_unwatch(&watch_loop, &watches[0]);
	loop_unwatch(&watch_loop, &watches[1]);
}

static void removed_watch_misses_its_pending_event(void **state)
{
	assert_int_equal(loop_init(&watch_loop), 0);
	for (size_t i = 0; i < ARRAY_SIZE(watches); i++)
		assert_int_equal(loop_watch(&watch_loop, &watches[i], eventfd(1, 0), EPOLLIN,
					    remove_both), 0);
	assert_int_equal(loop_run_once(&watch_loop, false), 1);
	assert_int_equal(loop_run_once(&watch_loop, false), 0);
	close(watches[0].fd);
	close(watches[1].fd);
	loop_destroy(&watch_loop);
}

RUN_TESTS(SIM_TEST(timers_fire_once_in_order_and_never_early),
	  cmocka_unit_test(removed_watch_misses_its_pending_event))
