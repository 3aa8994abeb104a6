/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A QP together with its protocol state. This is private to the transport layer.
 *
 * A flow transmits only on its own turn. Delivery to a local port is a function call, so any
 * transmission can run a flow's receive path, even the sender's own. Two rules follow: the
 * receive path never transmits, and code that has transmitted checks the QP's state again.
 */
#ifndef VERBENA_TRANSPORT_FLOW_H
#define VERBENA_TRANSPORT_FLOW_H

#include <string.h>

#include "device/paging.h"
#include "transport/ecn.h"
#include "transport/pacing.h"
#include "transport/port.h"
#include "transport/requester.h"
#include "transport/responder.h"

/* What a turn is charged for a segment, besides its payload. */
#define SEGMENT_COST		1024

/*
 * Inlines all that a function calls, because a small message passes through dozens of short
 * functions. It is used on several functions and not on one: in a single huge function gcc
 * takes the deep branches for rare, and compiles them for size.
 */
#define __hot_path		__attribute__((flatten, noinline))

enum flow_place {
	FLOW_ASLEEP,		/* waits for a doorbell, a packet or a timer */
	FLOW_ACTIVE,		/* gets turns, and its send queue is polled */
	FLOW_BLOCKED,		/* waits for room on the link */
};

struct flow {
	struct qp qp;
	enum flow_place place;
	u8 service;		/* enum service */
	u8 mtu_shift;
	bool route_valid;
	bool strict;		/* it is part of a struct strict_flow */
	bool was_posting;	/* it had requests while it was last awake */
	u32 route_generation;	/* 0 if @route is to be made again */
	struct list node;	/* in the port's list for @place */
	struct list reply_node;
	u64 last_work;
	u32 streak;		/* requests since it last slept, up to UNFENCED_STREAK */
	struct timer last_look;
	struct route route;
	struct segment blank;	/* what each segment starts as; made with @route */
	struct verbena_av av;	/* what @route was made from */
	struct pacer pacer;
	struct ecn ecn;
	struct requester req;
	struct responder resp;
	struct list held_datagrams;	/* that wait for an on-demand page; see datagram.c */
	u32 held_bytes;
};

extern const struct qp_ops flow_qp_ops;

static inline struct flow *to_flow(struct qp *qp)
{
	return container_of(qp, struct flow, qp);
}

static inline struct port *flow_port(const struct flow *flow)
{
	return to_port(flow->qp.dev);
}

static inline u64 flow_now(const struct flow *flow)
{
	return loop_now(flow->qp.dev->loop);
}

static inline void flow_count(struct flow *flow, enum verbena_counter counter)
{
	flow->qp.dev->stats.counters[counter]++;
}

/*
 * Counts packets that the QP has accepted, which is the proof that a program has used RDMA. The
 * kernel's datagrams prove nothing: they are management and IPoIB.
 */
static inline void flow_count_delivery(struct flow *flow, u32 packets, u32 bytes)
{
	if (flow->service == SERVICE_UD && !flow->qp.context)
		return;
	flow->qp.dev->stats.delivered_packets += packets;
	flow->qp.dev->stats.delivered_bytes += bytes;
}

/* Notes a failure for "verbena status". @key matters only if @reason is about a key. */
void flow_record(struct flow *flow, const char *subject, enum outcome outcome, enum reason reason,
		 enum key_role key) __cold;

static inline void flow_drop(struct flow *flow, const struct segment *seg, enum reason reason)
{
	flow_record(flow, segment_op_name(seg->op), OUTCOME_DROPPED, reason, KEY_REMOTE);
}

/* How many packets carry @length bytes. */
static inline u32 flow_packets(const struct flow *flow, u32 length)
{
	return length ? ((length - 1) >> flow->mtu_shift) + 1 : 1;
}

static inline bool flow_has_av(const struct flow *flow, const struct verbena_av *av)
{
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it has no padding */
	return !memcmp(&flow->av, av, sizeof(*av));
}

void flow_make_route(struct flow *flow);

/* Brings flow->route up to date with the port's tables. Returns whether it has a source. */
static inline bool flow_has_route(struct flow *flow)
{
	if (unlikely(flow->route_generation != flow->qp.dev->address_generation))
		flow_make_route(flow);
	return flow->route_valid;
}

/* A one-packet segment to the connected peer. */
static inline void flow_segment(struct flow *flow, struct segment *seg, enum segment_op op, u32 psn)
{
	flow_has_route(flow);
	*seg = flow->blank;
	seg->op = op;
	seg->psn = psn & PSN_MASK;
}

/* Returns false if the link or the static rate makes the flow wait; it is woken later. */
bool flow_transmit(struct flow *flow, struct segment *seg);
/* Does what it can, for about *@budget bytes. Returns whether there was anything to do. */
bool flow_run(struct flow *flow, int *budget);

/* These are the scheduler's. */
void flow_move(struct flow *flow, enum flow_place place);
/* Has the guest fence its sends again. One that it has not fenced is found a moment later. */
void flow_end_streak(struct flow *flow);
/* The same for receives, which matter to the scheduler only in ERR. */
void flow_fence_receives(struct flow *flow);
/* Has the flow's responder run at the end of the current turn. */
void flow_owe_reply(struct flow *flow);

static inline void flow_wake(struct flow *flow)
{
	if (flow->place != FLOW_ACTIVE)
		flow_move(flow, FLOW_ACTIVE);
}

/*
 * A message is about to be delivered. A program that was posting lately may well answer it, so
 * its send queue is polled from now on, and the answer needs no doorbell.
 */
static inline void flow_expect_answer(struct flow *flow)
{
	if (likely(flow->place != FLOW_ASLEEP || !flow->was_posting))
		return;
	flow_wake(flow);
	qp_withdraw_doorbell(&flow->qp);
}

#endif
