// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest arms a queue while the engine is filling it, or is answering the last arming. */
#include "device/cq.h"
#include "device/report.h"
#include "harness/test.h"
#include "interleave.h"

static struct {
	struct verbena_ring *ring;
	unsigned int countdown;		/* accesses by the engine */
	bool armed;
} race;

/* Takes what the ring holds and arms it, as an interrupt handler does. */
static void drain_and_arm(struct verbena_ring *ring)
{
	do {
		while (verbena_ring_peek(ring))
			verbena_ring_consume(ring, 1);
	} while (verbena_ring_arm(ring, VERBENA_ARM_NEXT));
}

static void arm_when_due(void)
{
	if (!verbena_ring_peek(race.ring) || race.countdown--)
		return;
	drain_and_arm(race.ring);
	race.armed = true;
	interleave_stop();
}

/* The guest acts @delay accesses after it could first see an entry. Returns if it did. */
static bool race_with(void (*notify)(struct device *dev), struct guest *guest,
		      struct verbena_ring *ring, unsigned int delay)
{
	race = (__typeof__(race)){ .ring = ring, .countdown = delay };
	interleave_start(guest, arm_when_due);
	notify(sim_device(guest));
	interleave_stop();
	return race.armed;
}

static void an_event_queue_keeps_its_next_arming(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct device *dev = sim_device(guest);
	unsigned int delay;

	sim_settle(*state);
	for (delay = 0;; delay++) {
		drain_and_arm(&guest->eqs[0]);
		device_raise(dev, VERBENA_EV_PORT);
		if (!race_with(events_deliver, guest, &guest->eqs[0], delay))
			break;
		guest_interrupts(guest, 0);
		device_raise(dev, VERBENA_EV_PORT);
		events_deliver(dev);
		assert_int_equal(guest_interrupts(guest, 0), 1);
	}
	assert_true(delay >= 2);
}

static void a_completion_queue_keeps_its_next_arming(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct guest_cq *guest_cq = guest_create_cq(guest, NULL);
	struct verbena_ring *ring = &guest_cq->ring.ring;
	struct device *dev = sim_device(guest);
	struct cq *cq = cq_find(dev, guest_cq->id);
	unsigned int delay;

	for (delay = 0;; delay++) {
		drain_and_arm(ring);
		cq_push(cq, &(struct verbena_cqe){}, false);
		if (!race_with(cqs_notify, guest, ring, delay))
			break;
		event_source_cancel(&cq->notification);
		cq_push(cq, &(struct verbena_cqe){}, false);
		cqs_notify(dev);
		assert_true(cq->notification.pending);
	}
	assert_true(delay >= 2);
}

/* Moderation makes the gap between seeing an arming and answering it as long as its period. */
static void a_moderated_queue_keeps_its_next_arming(void **state)
{
	struct verbena_cmd cmd = { .moderation = { htole16(100), htole16(500) } };
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	guest_run(b.guest, VERBENA_CMD_MODERATE_CQ, b.cq->id, &cmd);
	verbena_cq_arm(&b.cq->ring, false);
	expect_traffic(&a, &b, 8);
	verbena_cq_arm(&b.cq->ring, false);
	assert_int_equal(count_events(b.guest, VERBENA_EV_COMPLETION), 1);
	expect_traffic(&a, &b, 8);
	assert_int_equal(count_events(b.guest, VERBENA_EV_COMPLETION), 1);
}

static struct {
	const __le32 *completed;
	bool found_entry;
} waiter;

/* Strict mode's provider waits for this count, and then arms the CQ. */
static void look_once_completed(void)
{
	if (!*waiter.completed)
		return;
	waiter.found_entry = verbena_ring_peek(race.ring);
	interleave_stop();
}

static void a_strict_request_is_in_its_cq_before_it_counts_as_completed(void **state)
{
	static const struct strict_config strict = { .on = true };
	struct sim *sim = *state;
	struct end a, b;

	sim->strict = &strict;
	ends_connect(sim, VERBENA_QP_RC, &a, &b);
	race.ring = &a.cq->ring.ring;
	waiter.completed = &a.qp->sq.wq.ring.ctrl->completed;
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE);
	interleave_start(a.guest, look_once_completed);
	sim_run(sim, 100 * NSEC_PER_MSEC);
	interleave_stop();
	assert_true(waiter.found_entry);
	expect_wc(a.cq, 1, SUCCESS);
}

RUN_TESTS(SIM_TEST(an_event_queue_keeps_its_next_arming),
	  SIM_TEST(a_completion_queue_keeps_its_next_arming),
	  SIM_TEST(a_moderated_queue_keeps_its_next_arming),
	  SIM_TEST(a_strict_request_is_in_its_cq_before_it_counts_as_completed))
