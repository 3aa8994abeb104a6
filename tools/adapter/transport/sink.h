/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The receive request that a QP is filling, from taking it to its completion. */
#ifndef VERBENA_TRANSPORT_SINK_H
#define VERBENA_TRANSPORT_SINK_H

#include "device/receive.h"
#include "transport/segment.h"

struct flow;

/* A request stays held if its message is abandoned, and serves the next one. */
struct sink {
	bool held;
	u32 srqn;		/* where it came from, or 0; an XRC SRQ may go at any time */
	struct receive recv;
};

/* Makes sure that a request from @srq, or the QP's own queue, is held. */
enum take_result sink_acquire(struct flow *flow, struct srq *srq, enum verbena_op op);
/* Whether the held request can take a message of @length bytes. Returns why not. */
enum reason sink_check_room(const struct flow *flow, u64 length);
/*
 * Copies the next part of a message that fits, and which ends there if @last. A fault of @from's
 * is not the receive's: it is left in from->faulted, and the result is REASON_NONE. With
 * REASON_PAGE_MISSING nothing has been copied.
 */
enum reason sink_fill(struct flow *flow, const struct srq *srq, u32 offset, struct cursor *from,
		      u32 length, bool last);
/* The message was dropped. If it can, gives the held request back to @srq for its other QPs. */
void sink_put_back(struct flow *flow, struct srq *srq);
/* The caller fills in what describes the message. */
void sink_complete(struct flow *flow, struct verbena_cqe *cqe, bool solicited);
/* Completes the held request with an error. With @status 0, @reason decides the status. */
void sink_fail(struct flow *flow, enum verbena_wc_status status, enum reason reason) __cold;
/* Flushes the held request, if there is one. */
void sink_release(struct flow *flow);
/* Flushes that and the QP's own queue. Returns whether there was anything to flush. */
bool sink_flush(struct flow *flow);

#endif
