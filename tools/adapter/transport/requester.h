/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The sending half of a QP. requester.c turns work requests into segments, and
 * completer.c turns responses and their absence into completions and retries.
 */
#ifndef VERBENA_TRANSPORT_REQUESTER_H
#define VERBENA_TRANSPORT_REQUESTER_H

#include "transport/congestion.h"
#include "transport/work.h"

/* How many requests may be under way. */
#define MAX_REQUESTS		64

struct flow;

/* What is kept of a request that has begun. A retry reads the rest from the ring again. */
struct request {
	u32 psn;
	u32 packets;
	u32 length;
	u8 op;
	bool signaled;
	/* A failure here waits until the requests before it have completed. */
	u8 status;
	u8 reason;
};

/*
 * Ring indices and PSNs run in the order head, next, tail. PSNs are kept in 32 bits,
 * so that they compare without ambiguity, and lose their top 8 on the way out.
 */
struct requester {
	u32 head;		/* the oldest request not completed */
	u32 next;		/* the one to transmit; it goes back for a retry */
	u32 tail;		/* the first not begun */
	u32 head_psn;		/* the oldest not acknowledged */
	u32 next_psn;
	u32 sent_psn;		/* the first never transmitted */
	u32 tail_psn;
	u32 last_not_ready;	/* the request that met the latest RNR NAK */
	u32 tso_offset;		/* how much of its TCP payload @next has sent */

	u8 fetches;		/* requests of class OP_FETCH under way */
	u8 retries;		/* used since the last progress */
	u8 rnr_retries;
	bool recovering;	/* is retrying, and has made no progress since */
	bool rnr_wait;
	bool timer_fired;
	bool draining;
	bool acknowledged;	/* anything, since sq_psn was set */
	bool psn_mismatch;	/* before that, the peer has answered with a PSN never sent */
	struct split_word split;	/* of the READ whose response is arriving */
	struct congestion congestion;
	u64 deadline;		/* of the QP's timeout; the timer may fire before it */
	struct timer timer;
	struct request requests[MAX_REQUESTS];
};

static inline struct request *request_at(struct requester *req, u32 index)
{
	return &req->requests[index % MAX_REQUESTS];
}

/* requester.c */
bool requester_run(struct flow *flow, int *budget);
/* Begins the request at req.tail, and gives it @packets PSNs. */
struct request *requester_record(struct flow *flow, const struct work *work, u32 packets);
/* The caller has delivered all that has begun, of which the last was one packet long. */
void requester_sent_all(struct flow *flow);
/* Puts the destination of a datagram into @seg and the flow's route. Returns why not. */
enum reason requester_address_datagram(struct flow *flow, const struct work *work,
				       struct segment *seg);
/* Reads a request that has begun from the ring again. Returns REASON_NONE, or why not. */
enum reason requester_reload(struct flow *flow, u32 index, struct work *work);

/* completer.c */
void requester_init(struct flow *flow);
void requester_stop(struct flow *flow);
void requester_changed(struct flow *flow, enum verbena_qp_state old, u32 mask);
/* Takes an ACK, a NAK or a response with data. */
void requester_receive(struct flow *flow, struct segment *seg);
/* Completes what ends before @psn. Returns false if a response before it is missing. */
bool requester_acknowledge(struct flow *flow, u32 psn);
void requester_start_timer(struct flow *flow);
void requester_timer_fired(struct flow *flow);
/* Completes the oldest request with an error, and stops the send queue or the QP. */
void requester_fail(struct flow *flow, enum verbena_wc_status status, enum reason reason);
/* Returns whether there was anything to flush. */
bool requester_flush(struct flow *flow);

#endif
