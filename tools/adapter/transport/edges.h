/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * If a READ does not begin at the start of a word, each boundary between its response's packets
 * cuts a word in two. Such a word is an edge. The program may be changing it, so both halves
 * must come from one load, even if one half is lost and the requester has it sent again.
 */
#ifndef VERBENA_TRANSPORT_EDGES_H
#define VERBENA_TRANSPORT_EDGES_H

#include "transport/segment.h"

/* How many edges a port keeps, at 9 bytes each. The longest READ at the least MTU has half. */
#define MAX_KEPT_EDGES	BIT(24)

struct flow;
struct response;

/* The source of one segment of a READ response. */
struct read_source {
	struct extent extents[3];
	u8 edge[WORD_SIZE];	/* the one that the segment ends in */
};

/*
 * Changes the payload of @seg so that each edge in it has the value that was first loaded.
 * source->extents[0] is the segment's memory, with a word to spare if the READ goes on, and it
 * begins @phase bytes into a word. Returns REASON_NONE, or why the segment cannot be sent.
 */
enum reason edges_keep_whole(struct flow *flow, struct response *response, struct segment *seg,
			     struct read_source *source, u32 phase);
/* Frees what was kept for a response that can no longer be asked for. */
void edges_free(struct response *response);

#endif
