// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whose turn it is, which queues are polled, and when the engine sleeps. */
#include "device/command.h"
#include "device/cq.h"
#include "transport/flow.h"

/* A port's turn ends after this many QPs or one QUANTUM of bytes. */
#define FLOWS_PER_TURN		64
/* An idle queue is polled this long while others keep the engine awake, if there is room. */
#define LINGER			(2 * NSEC_PER_MSEC)
#define MAX_LINGERING		2048
/* How long a doorbell, a command or a timer may wait while queues are being polled. */
#define LOOP_INTERVAL		(4 * NSEC_PER_USEC)

/* Its work is done by waking the loop. */
static void nap_over(struct timer *timer)
{
}

void scheduler_init(struct scheduler *scheduler, struct loop *loop)
{
	*scheduler = (struct scheduler){ .loop = loop };
	list_init(&scheduler->ports);
	list_init(&scheduler->replies);
	waiter_init(&scheduler->waiter);
	timer_init(&scheduler->nap, nap_over);
}

void flow_move(struct flow *flow, enum flow_place place)
{
	struct port *port = flow_port(flow);

	port->num_active += (place == FLOW_ACTIVE) - (flow->place == FLOW_ACTIVE);
	flow->place = place;
	flow->last_work = loop_now(port->scheduler->loop);
	list_del(&flow->node);
	if (place != FLOW_ASLEEP)
		list_add_tail(&flow->node, place == FLOW_ACTIVE ? &port->active : &port->blocked);
}

void port_resume(struct port *port)
{
	struct flow *flow;

	while ((flow = list_first(&port->blocked, struct flow, node)))
		flow_wake(flow);
}

void flow_owe_reply(struct flow *flow)
{
	if (!list_linked(&flow->reply_node))
		list_add_tail(&flow->reply_node, &flow_port(flow)->scheduler->replies);
}

/*
 * Answers go out straight after the requests, and on their budget. What does not
 * fit waits for the responder's own turn. An answer asks for none, so this ends.
 * Returns the last port that sent anything.
 */
static struct port *send_replies(struct scheduler *scheduler, int *budget)
{
	struct port *worked = NULL;
	struct flow *flow;

	while ((flow = list_first(&scheduler->replies, struct flow, reply_node))) {
		list_del(&flow->reply_node);
		if (flow->place == FLOW_BLOCKED)
			continue;
		if (responder_reply(flow, budget))
			worked = flow_port(flow);
		if (responder_has_replies(&flow->resp) && flow->place == FLOW_ASLEEP)
			flow_wake(flow);
	}
	return worked;
}

static bool flow_turn(struct scheduler *scheduler, struct flow *flow, int *budget)
{
	u32 tail = flow->req.tail;

	if (!flow_run(flow, budget))
		return false;
	scheduler->waiter.requests += flow->req.tail - tail;
	flow->last_work = loop_now(scheduler->loop);
	send_replies(scheduler, budget);
	return true;
}

static void request_doorbells(struct flow *flow)
{
	struct qp *qp = &flow->qp;

	qp_request_doorbell(&qp->sq, &qp->sq_wake);
	if (qp->state == VERBENA_QPS_ERR)
		qp_request_doorbell(&qp->rq.ring, &qp->rq_wake);
}

/* Stops polling a flow, unless the last look finds work. */
static bool flow_retire(struct scheduler *scheduler, struct flow *flow, int *budget)
{
	request_doorbells(flow);
	/* Either the look sees the poster's stamp, or the poster sees the request. */
	full_fence();
	if (flow_turn(scheduler, flow, budget))
		return true;
	if (flow->place == FLOW_ACTIVE)
		flow_move(flow, FLOW_ASLEEP);
	return false;
}

static bool has_lingered(const struct port *port, u64 last_work)
{
	return loop_now(port->scheduler->loop) - last_work > LINGER;
}

static bool should_retire(const struct port *port, const struct flow *flow)
{
	return flow->place == FLOW_ACTIVE &&
	       (has_lingered(port, flow->last_work) || port->num_active > MAX_LINGERING);
}

static bool commands_turn(struct port *port, bool retiring)
{
	if (!command_run(&port->dev, retiring || has_lingered(port, port->last_command)))
		return false;
	port->last_command = loop_now(port->scheduler->loop);
	return true;
}

static bool port_turn(struct port *port, bool retiring)
{
	u32 visits = min_t(u32, port->num_active, FLOWS_PER_TURN);
	int budget = QUANTUM;
	bool worked = false;
	struct flow *flow;

	if (unlikely(port->dev.polling_commands) && port->dev.running)
		worked = commands_turn(port, retiring);
	while (visits-- && budget > 0 && port->dev.running &&
	       (flow = list_first(&port->active, struct flow, node))) {
		if (port->num_active > 1)
			list_move_tail(&flow->node, &port->active);
		if (!retiring && flow_turn(port->scheduler, flow, &budget))
			worked = true;
		else if (retiring || should_retire(port, flow))
			worked |= flow_retire(port->scheduler, flow, &budget);
	}
	return worked;
}

static void notify_guest(struct device *dev)
{
	if (!dev->running)
		return;
	if (!list_empty(&dev->filled_cqs))
		cqs_notify(dev);
	if (dev->events.waiting)
		events_deliver(dev);
}

/*
 * Gives each port a turn, and returns the last that did anything. Sets *@polling
 * if any queue is still being polled.
 */
static struct port *run_round(struct scheduler *scheduler, bool retiring, bool *polling)
{
	int budget = QUANTUM;
	/* These answer what came in from an uplink. */
	struct port *worked = send_replies(scheduler, &budget);
	struct port *port;

	list_for_each_entry(port, &scheduler->ports, node)
		if (port_turn(port, retiring))
			worked = port;

	*polling = false;
	list_for_each_entry(port, &scheduler->ports, node) {
		notify_guest(&port->dev);
		*polling |= port->dev.running && (port->num_active || port->dev.polling_commands);
	}
	return worked;
}

bool scheduler_run_once(struct scheduler *scheduler, bool may_block)
{
	struct loop *loop = scheduler->loop;
	bool polling, nap, block;
	struct port *worked = run_round(scheduler, false, &polling);
	u64 now = loop_update_clock(loop);
	enum wait_way way = WAIT_POLL_SHORT;

	if (!worked && may_block)
		way = waiter_choose(&scheduler->waiter, now);
	while (way == WAIT_PAUSE && loop_update_clock(loop) - now < PAUSE_LENGTH)
		;
	if (way == WAIT_SLEEP && polling)
		worked = run_round(scheduler, true, &polling);
	if (worked)
		waiter_found_work(&scheduler->waiter, &worked->wait_history, now);

	nap = way == WAIT_NAP || way == WAIT_BATCH;
	if (nap)
		timer_arm(loop, &scheduler->nap, way == WAIT_NAP ? NAP_LENGTH : BATCHING_NAP);
	block = nap || (way == WAIT_SLEEP && !worked && !polling);
	if (block || !may_block || now - scheduler->last_loop_run > LOOP_INTERVAL) {
		loop_run_once(loop, block);
		scheduler->last_loop_run = loop_now(loop);
	}
	return worked;
}
