/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The receiving half of a connected QP. responder.c checks and executes requests,
 * and reply.c queues and sends the answers.
 */
#ifndef VERBENA_TRANSPORT_RESPONDER_H
#define VERBENA_TRANSPORT_RESPONDER_H

#include "device/qp.h"
#include "transport/sink.h"

/* The answer to a READ, an atomic or a FLUSH, kept in case the request is repeated. */
struct response {
	u32 psn;
	u32 packets;
	u32 first;		/* the packet that the current transmission began with */
	u32 done;
	u32 msn;
	u32 length;
	u32 rkey;
	u32 pd;
	union {
		u64 addr;
		u64 original;
	};
	struct edges *edges;	/* of a READ whose packets cut words; see edges.h */
	u8 edge[WORD_SIZE];	/* the word that the latest segment ended in */
	bool atomic;
	bool owed;		/* has never been sent in full */
	bool repeated;		/* the requester has asked for it again */
	bool edges_lost;	/* the port had no room to keep them */
};

struct responder {
	u32 psn;		/* the one expected */
	u32 msn;
	bool established;
	bool awaits_page;	/* the request at @psn has met a missing page */
	bool nak_sent;		/* packets after @psn are then dropped with no further NAK */

	/* The SEND or WRITE in progress. */
	bool in_message;
	u8 op;
	u32 offset;
	u32 dma_length;
	u32 rkey;
	u64 addr;
	struct split_word split;

	/* An acknowledgement follows the responses, and a later one replaces it. */
	bool ack_pending;
	bool ack_withheld;	/* strict mode has yet to store a WRITE that it would cover */
	bool cnp_pending;
	bool rnr_nak_due;	/* a READ was repeated while its response waited for a page */
	u8 syndrome;
	/* Not 0 once a request is refused: the QP fails with it after the NAK. */
	enum verbena_event failure;
	u32 next_response;
	u32 num_responses;

	struct sink sink;
	struct response responses[VERBENA_MAX_RD_ATOMIC];
};

static inline bool responder_has_replies(const struct responder *resp)
{
	return (resp->ack_pending && !resp->ack_withheld) ||
	       resp->cnp_pending ||
	       resp->next_response != resp->num_responses;
}

static inline void responder_stop(struct responder *resp)
{
	resp->ack_pending = false;
	resp->cnp_pending = false;
	resp->next_response = resp->num_responses;
}

/* Whether a new message at @psn would be executed, with nothing else to be done first. */
static inline bool responder_expects(const struct responder *resp, u32 psn)
{
	return resp->psn == psn && resp->established && !resp->in_message && !resp->failure;
}

/* The SRQ that an XRC request names, or NULL if the QP's domain has none of that number. */
static inline struct srq *responder_find_xrc_srq(const struct qp *qp, u32 srqn)
{
	struct srq *srq = srq_find(qp->dev, srqn);

	return srq && srq->xrcd == qp->xrcd ? srq : NULL;
}

/* What the completions of a connected QP's receives have in common. */
static inline void responder_blank_cqe(struct verbena_cqe *cqe, const struct qp *qp,
				       const struct route *route)
{
	/* In place: a copy of an entry that was just built stalls until its stores are done. */
	*cqe = (struct verbena_cqe){};
	cqe->src_qpn = htole32(qp->attr.dest_qpn);
	cqe->pkey_index = htole16(qp->attr.pkey_index);
	cqe->slid = htole16(route->slid);
	cqe->sl = route->sl;
}

/* responder.c */
void responder_receive(struct flow *flow, struct segment *seg);
/* The page that a request waited for has come, or cannot be had. */
void responder_resume(struct flow *flow);
/* Moves past @count one-packet messages that the caller has placed, and acknowledges them. */
void responder_took_messages(struct flow *flow, u32 count);

/* reply.c */
void reply_acknowledge(struct flow *flow, u8 syndrome);
/* Refuses the request at resp.psn, and with it the connection. */
void reply_fatal_nak(struct flow *flow, enum nak_code code, enum verbena_event failure);
/* Whether the read depth allows one more response. */
bool reply_has_room(struct flow *flow);
void reply_queue(struct flow *flow, const struct response *response);
/* Sends a response again from @psn on, if it is still kept. */
void reply_repeat(struct flow *flow, u32 psn);
/* Sends what is queued. Returns whether anything was sent. */
bool responder_reply(struct flow *flow, int *budget);

#endif
