// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sched.h>

#include "wait/waiter.h"

#define PAUSE_LENGTH		(3 * NSEC_PER_USEC)
#define POLL_LENGTH		(200 * NSEC_PER_USEC)
/* How long a doorbell, a command or a timer may wait while queues are being polled. */
#define LOOP_INTERVAL		(4 * NSEC_PER_USEC)
/* Work that comes this soon after a poll has failed was being held up by that poll. */
#define PROMPT_ANSWER		(100 * NSEC_PER_USEC)
#define MAX_CREDIT		32
#define MAX_BACKOFF		1023
#define NEW_PROGRAM_BACKOFF	7U
/* This many requests at once are a stream, and not one exchange. */
#define BATCH			8
/* Batching outlasts a few empty naps, since asking for doorbells sets the guests ringing again. */
#define MAX_EMPTY_NAPS		4

/* A way of waiting gains its reward when it pays, and loses its penalty when it does not. */
struct stakes {
	int reward;
	int penalty;
};

static const struct stakes pause_stakes = { 1, 1 };
/* A poll that fails may have kept a guest off the CPU, so it has to succeed nearly every time. */
static const struct stakes poll_stakes = { 1, 8 };
/* A deep queue's requests come in bursts, so one good batch makes up for several poor ones. */
static const struct stakes batch_stakes = { 8, 1 };

static bool worth_a_try(struct wait_record *record)
{
	if (!record->skip)
		return true;
	record->skip--;
	return false;
}

static void score(struct wait_record *record, const struct stakes *stakes, bool paid)
{
	int change = paid ? stakes->reward : -stakes->penalty;

	record->credit = clamp(record->credit + change, 0, MAX_CREDIT);
	if (record->credit == MAX_CREDIT) {
		record->backoff = 0;
	} else if (!record->credit) {
		record->backoff = min_t(u32, 2 * record->backoff + 1, MAX_BACKOFF);
		record->skip = record->backoff;
	}
}

/*
 * Takes in each busy port whose last batches gathered requests. A port that waits for every
 * answer gathers none, so it soon stays out, and is served as if there were no batch.
 */
static void start_batch(struct waiter *waiter, u64 now)
{
	struct wait_port *port;

	list_for_each_entry(port, &waiter->ports, node) {
		if (port->requests != port->requests_before)
			port->last_work = now;
		if (port->in_batch)
			score(&port->batches, &batch_stakes,
			      port->requests - port->requests_before >= BATCH / 2);
		port->requests_before = port->requests;
		port->in_batch = now - port->last_work < MAX_EMPTY_NAPS * waiter->batching.nap &&
				 worth_a_try(&port->batches);
		if (port->in_batch && !timer_armed(&waiter->batch)) {
			timer_arm(waiter->loop, &waiter->batch, waiter->batching.nap);
			waiter->naps++;
		}
	}
}

/* A port that a doorbell has woken during a batch rests again when its work is done. */
static void set_resting(struct waiter *waiter, bool batch_under_way)
{
	struct wait_port *port;

	list_for_each_entry(port, &waiter->ports, node)
		port->resting = batch_under_way && port->in_batch;
}

static void end_batch(struct timer *timer)
{
	set_resting(container_of(timer, struct waiter, batch), false);
}

/*
 * The kernel tends to wake the engine on the CPU of the guest that rang, and leaves it there even
 * if another CPU is free, or runs a vCPU that only spins. Polling there always fails, because the
 * guest cannot run meanwhile. Two guests that answer each other get no such move: with no CPU to
 * spare, the engine would only block the other one.
 */
static void change_cpu(struct waiter *waiter)
{
	cpu_set_t allowed, others;

	waiter->blocks_guest = false;
	waiter->moves++;
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	others = allowed;
	CPU_CLR(sched_getcpu(), &others);
	if (!sched_setaffinity(0, sizeof(others), &others))
		sched_setaffinity(0, sizeof(allowed), &allowed);
	waiter->last_work = loop_update_clock(waiter->loop);
}

static bool keeps_polling(struct waiter *waiter, u64 now)
{
	if (!waiter->polling && !worth_a_try(&waiter->port->polls))
		return false;
	if (waiter->blocks_guest) {
		change_cpu(waiter);
		now = waiter->last_work;
	}
	waiter->polling = now - waiter->last_work < POLL_LENGTH;
	if (waiter->polling)
		return true;
	score(&waiter->port->polls, &poll_stakes, false);
	waiter->gave_up = now;
	return false;
}

/* What to do after a round without work. */
static enum wait_way choose_way(struct waiter *waiter, u64 now)
{
	if (waiter->paused_for)
		score(&waiter->paused_for->pauses, &pause_stakes,
		      waiter->requests - waiter->requests_before >= BATCH);
	waiter->paused_for = NULL;

	if (waiter->way == WAIT_PAUSE && batching_is_on(&waiter->batching, now, waiter->requests)) {
		if (now - waiter->last_work >= MAX_EMPTY_NAPS * waiter->batching.nap)
			waiter->way = WAIT_SLEEP;
		else if (!timer_armed(&waiter->batch))
			start_batch(waiter, now);
		set_resting(waiter, timer_armed(&waiter->batch));
	}
	/* Nothing is to be had from the port that worked last, until the batch's timer fires. */
	if (!waiter->port || waiter->port->resting)
		return WAIT_SLEEP;

	if (waiter->way == WAIT_PAUSE) {
		waiter->way = WAIT_POLL;
		if (worth_a_try(&waiter->port->pauses)) {
			waiter->paused_for = waiter->port;
			waiter->requests_before = waiter->requests;
			return WAIT_PAUSE;
		}
	}
	if (waiter->way == WAIT_POLL && !keeps_polling(waiter, now))
		waiter->way = WAIT_SLEEP;
	return waiter->way;
}

static enum wait_way way_for_mode(struct waiter *waiter, u64 now)
{
	if (likely(waiter->mode == POLL_ADAPTIVE))
		return choose_way(waiter, now);
	return waiter->mode == POLL_ALWAYS ? WAIT_POLL : WAIT_SLEEP;
}

static void found_work(struct waiter *waiter, struct wait_port *port, u64 now)
{
	if (waiter->polling)
		score(&waiter->port->polls, &poll_stakes, true);
	if (port != waiter->port)
		waiter->blocks_guest = false;
	else if (waiter->gave_up > waiter->last_work)
		waiter->blocks_guest = now - waiter->gave_up < PROMPT_ANSWER;
	waiter->port = port;
	waiter->last_work = now;
	waiter->polling = false;
	waiter->way = WAIT_PAUSE;
}

void waiter_init(struct waiter *waiter, struct loop *loop, round_fn *run_round)
{
	*waiter = (struct waiter){ .loop = loop, .run_round = run_round, .way = WAIT_SLEEP };
	list_init(&waiter->ports);
	timer_init(&waiter->batch, end_batch);
}

void waiter_add_port(struct waiter *waiter, struct wait_port *port)
{
	*port = (struct wait_port){};
	list_add_tail(&port->node, &waiter->ports);
}

void waiter_remove_port(struct waiter *waiter, struct wait_port *port)
{
	list_del(&port->node);
	waiter->port = NULL;
	waiter->paused_for = NULL;
	waiter->polling = false;
	waiter->way = WAIT_SLEEP;
}

void waiter_note_connection(struct wait_port *port)
{
	port->polls.backoff = min(port->polls.backoff, NEW_PROGRAM_BACKOFF);
	port->polls.skip = min(port->polls.skip, NEW_PROGRAM_BACKOFF);
}

bool waiter_run_once(struct waiter *waiter, bool may_block)
{
	struct round round = waiter->run_round(waiter, false);
	struct loop *loop = waiter->loop;
	u64 now = loop_update_clock(loop);
	enum wait_way way = WAIT_POLL;
	bool block;

	if (!round.worked && may_block)
		way = way_for_mode(waiter, now);
	while (way == WAIT_PAUSE && loop_update_clock(loop) - now < PAUSE_LENGTH)
		;
	if (way == WAIT_SLEEP && round.polling)
		round = waiter->run_round(waiter, true);
	if (round.worked)
		found_work(waiter, round.worked, now);

	block = way == WAIT_SLEEP && !round.worked && !round.polling;
	if (block || !may_block || now - waiter->last_loop_run > LOOP_INTERVAL) {
		loop_run_once(loop, block);
		waiter->last_loop_run = loop_now(loop);
	}
	return round.worked;
}
