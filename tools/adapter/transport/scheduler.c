// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which port and QP is served next, and which send queues are polled. */
#include "device/command.h"
#include "device/cq.h"
#include "transport/flow.h"

/* A port's turn ends after this many QPs or one QUANTUM of bytes. */
#define FLOWS_PER_TURN		64
/* While other work keeps the engine awake, this many idle queues are polled for this long. */
#define MAX_IDLE_POLLED		2048
#define IDLE_POLL_TIME		(2 * NSEC_PER_MSEC)
/*
 * And this much longer for each active queue. Otherwise a guest that goes round many QPs is so slow
 * for ringing each one's doorbell that it finds each asleep again.
 */
#define IDLE_TIME_PER_FLOW	(16 * NSEC_PER_USEC)
/* A send queue that has had this many requests without a sleep may be posted to unfenced. */
#define UNFENCED_STREAK		64
/*
 * An unfenced post can miss the request for a doorbell while its stamp is still in the CPU's store
 * buffer. That buffer drains within microseconds, and at once if the guest loses the CPU.
 */
#define LAST_LOOK_DELAY		NSEC_PER_MSEC

void flow_move(struct flow *flow, enum flow_place place)
{
	struct port *port = flow_port(flow);

	if (flow->place == FLOW_ACTIVE)
		port->num_active--;
	if (place == FLOW_ACTIVE) {
		port->num_active++;
		/* A doorbell or a timer has work for it that must not wait for a batch. */
		port->wait.resting = false;
	}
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
 * Replies go out straight after the requests, and are charged to the requester's turn. What
 * does not fit waits for the responder's own turn. Sending a reply never queues another reply,
 * so the loop terminates. Returns the last port that sent anything.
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
		if (!responder_has_replies(&flow->resp))
			continue;
		flow_port(flow)->wait.resting = false;
		if (flow->place == FLOW_ASLEEP)
			flow_wake(flow);
	}
	return worked;
}

static void extend_streak(struct flow *flow, u32 requests)
{
	if (flow->streak == UNFENCED_STREAK || flow->qp.state != VERBENA_QPS_RTS)
		return;
	flow->streak = min_t(u32, flow->streak + requests, flow->strict ? 1 : UNFENCED_STREAK);
	if (flow->streak == UNFENCED_STREAK)
		qp_waive_fence(&flow->qp, &flow->qp.sq, true);
}

static void demand_fence(struct flow *flow, struct ring *ring)
{
	qp_waive_fence(&flow->qp, ring, false);
	/* The loop's clock may be older than that store. */
	loop_update_clock(flow->qp.dev->loop);
	timer_arm(flow->qp.dev->loop, &flow->last_look, LAST_LOOK_DELAY);
}

void flow_end_streak(struct flow *flow)
{
	if (flow->streak == UNFENCED_STREAK)
		demand_fence(flow, &flow->qp.sq);
	flow->streak = 0;
}

void flow_fence_receives(struct flow *flow)
{
	demand_fence(flow, &flow->qp.rq.ring);
}

static bool flow_turn(struct scheduler *scheduler, struct flow *flow, int *budget)
{
	u32 tail = flow->req.tail;

	if (!flow_run(flow, budget))
		return false;
	waiter_count_requests(&scheduler->waiter, &flow_port(flow)->wait, flow->req.tail - tail);
	extend_streak(flow, flow->req.tail - tail);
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

/* Stops polling a flow and asks for doorbells, unless one last check finds work. */
static bool stop_polling(struct scheduler *scheduler, struct flow *flow, int *budget)
{
	flow->was_posting = flow->streak;
	flow_end_streak(flow);
	request_doorbells(flow);
	/* Either the check below sees a new post, or its poster sees the request and rings. */
	full_fence();
	if (flow_turn(scheduler, flow, budget))
		return true;
	if (flow->place == FLOW_ACTIVE)
		flow_move(flow, FLOW_ASLEEP);
	return false;
}

static bool has_been_idle(const struct port *port, u64 last_work)
{
	return loop_now(port->scheduler->loop) - last_work >
	       IDLE_POLL_TIME + port->num_active * IDLE_TIME_PER_FLOW;
}

static bool should_stop_polling(const struct port *port, const struct flow *flow)
{
	return flow->place == FLOW_ACTIVE &&
	       (has_been_idle(port, flow->last_work) || port->num_active > MAX_IDLE_POLLED);
}

static bool flow_visit(struct port *port, struct flow *flow, bool before_sleep, int *budget)
{
	if (!before_sleep && flow_turn(port->scheduler, flow, budget))
		return true;
	return (before_sleep || should_stop_polling(port, flow)) &&
	       stop_polling(port->scheduler, flow, budget);
}

static bool commands_turn(struct port *port, bool before_sleep)
{
	if (!command_run(&port->dev, before_sleep || has_been_idle(port, port->last_command)))
		return false;
	port->last_command = loop_now(port->scheduler->loop);
	return true;
}

static bool port_turn(struct port *port, bool before_sleep)
{
	u32 visits = port->wait.resting ? 0 : min_t(u32, port->num_active, FLOWS_PER_TURN);
	int budget = QUANTUM;
	bool worked = false;
	struct flow *flow;

	if (unlikely(port->dev.polling_commands) && port->dev.running)
		worked = commands_turn(port, before_sleep);
	while (visits-- && budget > 0 && port->dev.running &&
	       (flow = list_first(&port->active, struct flow, node))) {
		if (port->num_active > 1)
			list_move_tail(&flow->node, &port->active);
		if (flow_visit(port, flow, before_sleep, &budget))
			worked = true;
	}
	return worked;
}

static void notify_guest(struct device *dev)
{
	if (!dev->running)
		return;
	if (unlikely(dev->paging.in_section))
		paging_end_section(dev);
	if (!list_empty(&dev->filled_cqs))
		cqs_notify(dev);
	if (dev->events.waiting)
		events_deliver(dev);
}

/* The engine may sleep past a resting port's queues, because the end of the batch wakes it. */
static bool is_polled(const struct port *port)
{
	return port->dev.running &&
	       ((port->num_active && !port->wait.resting) || port->dev.polling_commands);
}

/* Gives each port one turn. */
static struct round run_round(struct waiter *waiter, bool before_sleep)
{
	struct scheduler *scheduler = container_of(waiter, struct scheduler, waiter);
	int budget = QUANTUM;
	/* These replies are for packets that came in from an uplink since the last round. */
	struct port *worked = send_replies(scheduler, &budget);
	bool polling = false;
	struct port *port;

	list_for_each_entry(port, &scheduler->ports, node)
		if (port_turn(port, before_sleep))
			worked = port;

	list_for_each_entry(port, &scheduler->ports, node) {
		notify_guest(&port->dev);
		if (is_polled(port))
			polling = true;
	}
	return (struct round){ worked ? &worked->wait : NULL, polling };
}

void scheduler_init(struct scheduler *scheduler, struct loop *loop)
{
	*scheduler = (struct scheduler){ .loop = loop };
	list_init(&scheduler->ports);
	list_init(&scheduler->replies);
	waiter_init(&scheduler->waiter, loop, run_round);
}
