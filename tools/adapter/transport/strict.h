/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Strict mode in the transport: the worst card that the verbs rules allow.
 *
 * Work is held back until the program shows that it is waiting for it, by polling or arming a
 * CQ. A program can also wait in ways that the device cannot see, such as on a socket, so each
 * hold has a timer too. strict_hold.c keeps the time lost to those timers within bounds.
 *
 * The rest of the transport calls these only for a flow whose @strict is set.
 */
#ifndef VERBENA_TRANSPORT_STRICT_H
#define VERBENA_TRANSPORT_STRICT_H

#include "device/report.h"
#include "transport/flow.h"

/* Which time a hold may use up, besides the share that all ports have in common. */
enum hold_account {
	HOLD_SENDS,		/* the process's allowance for sends */
	HOLD_RECEIVES,		/* and its allowance for what arrives */
	HOLD_SHARE_ONLY,
};

/* What a process has used of its allowances. A port has one for each context. */
struct hold_allowance {
	__le32 pid;
	u32 spent[HOLD_SHARE_ONLY];	/* ns */
};

struct hold {
	struct timer timer;	/* wakes the flow */
	u64 start;
	u64 end;		/* 0 while nothing is held */
	enum hold_account account;
};

/* A strict port's QPs have this in place of a bare struct flow. */
struct strict_flow {
	struct flow flow;
	u64 random;

	/* strict_send.c. Requests before @released may begin, and those before @held are next. */
	struct hold send_hold;
	u32 released;
	u32 held;

	/* strict_place.c */
	struct hold place_hold;
	struct list late_steps;
	u32 late_bytes;
	u32 polls_at_start;	/* the CQ's count of empty polls when the hold began */

	/* strict_peer.c */
	bool path_checked;
	bool depth_checked;
	u32 rnr_request;
	u64 rnr_since;		/* when @rnr_request met its first RNR NAK, or 0 */
};

static inline struct strict_flow *to_strict(struct flow *flow)
{
	return container_of(flow, struct strict_flow, flow);
}

static inline struct culprit send_at(u32 index)
{
	return (struct culprit){ VERBENA_REPORT_SEND, index };
}

/* strict_hold.c */
extern const struct qp_ops strict_qp_ops;
/* Returns false if there is no time to spare. The hold lasts for @longest at most. */
bool hold_start(struct strict_flow *strict, struct hold *hold, enum hold_account account,
		u64 longest);
/* Ends the hold and returns true if its time is up. */
bool hold_expire(struct strict_flow *strict, struct hold *hold);
void hold_cancel(struct strict_flow *strict, struct hold *hold);

/* strict_send.c */
/*
 * Whether the request at req.tail may begin now. @work is its copy, or NULL if it is malformed,
 * and @ready says whether it could begin on an ordinary port.
 */
bool strict_may_begin(struct flow *flow, struct work *work, bool ready) __cold;
/* Tells the provider that the requests before @index have completed. */
void strict_completed(struct flow *flow, u32 index) __cold;
void strict_send_reset(struct strict_flow *strict);

/* strict_place.c. The three that return true have taken over the caller's step. */
bool strict_fill_later(struct flow *flow, u32 offset, struct cursor *from, u32 length, bool last,
		       struct cursor *to) __cold;
bool strict_complete_later(struct flow *flow, const struct verbena_cqe *cqe,
			   bool solicited) __cold;
bool strict_write_later(struct flow *flow, struct segment *seg, u32 offset,
			struct cursor *to) __cold;
/* Does what has been put off, unless @seg may overtake it. */
void strict_before_request(struct flow *flow, const struct segment *seg) __cold;
/* Does what has been put off if it is due. */
void strict_place_run(struct flow *flow) __cold;
void strict_place_now(struct strict_flow *strict);
/* Poisons the beginning of a kernel consumer's destination. */
void strict_poison(struct cursor *to, u32 length);

/* strict_peer.c */
/* Compares the QP with its peer, if that is on this adapter, for the request at req.tail. */
void strict_check_peer(struct strict_flow *strict, const struct work *work);
/* Reports a failure that shows a disagreement with a peer behind an uplink. */
void strict_note_failure(struct flow *flow, enum reason reason) __cold;
void strict_note_rnr_nak(struct flow *flow) __cold;

#endif
