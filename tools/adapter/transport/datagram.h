/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receiving what needs no connection. */
#ifndef VERBENA_TRANSPORT_DATAGRAM_H
#define VERBENA_TRANSPORT_DATAGRAM_H

#include "transport/flow.h"

/* For a UD, GSI or SMI QP. @pkey_index is where the port has the segment's P_Key. */
/*
 * Returns why the QP drops @seg, or fills in @cqe as far as the headers decide it, less any
 * immediate data. If that sets VERBENA_CQE_GRH, @grh is filled in too.
 */
enum reason datagram_describe(const struct flow *flow, const struct segment *seg, u16 pkey_index,
			      struct verbena_cqe *cqe, u8 *grh);
void datagram_receive(struct flow *flow, struct segment *seg, u16 pkey_index);

/*
 * Puts the payload into the next receive, at @offset and after @header if there
 * is one, and completes it with @cqe. Returns false if that did not happen.
 */
bool datagram_deliver(struct flow *flow, struct segment *seg, const u8 *header, u32 offset,
		      struct verbena_cqe *cqe);

/* Delivers the datagrams that waited for an on-demand page, until one meets another. */
void datagrams_resume(struct flow *flow);
void datagrams_discard(struct flow *flow);

#endif
