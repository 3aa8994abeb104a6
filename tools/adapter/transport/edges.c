// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>

#include "transport/edges.h"
#include "transport/flow.h"

struct edge {
	u8 word[WORD_SIZE];
	bool loaded;
};

/* The edges of one response. Nothing acknowledges a response, so any may be needed again. */
struct edges {
	struct port *port;
	struct list node;	/* in port->edges */
	struct response *response;
	struct edge by_packet[];	/* the word that each packet begins in */
};

void edges_free(struct response *response)
{
	struct edges *edges = response->edges;

	if (!edges)
		return;
	edges->port->num_edges -= response->packets;
	list_del(&edges->node);
	free(edges);
	response->edges = NULL;
}

/* Makes room by giving up the edges of the responses that were sent longest ago. */
static void allocate_edges(struct port *port, struct response *response)
{
	struct edges *edges;

	while (port->num_edges + response->packets > MAX_KEPT_EDGES) {
		struct response *oldest = list_first(&port->edges, struct edges, node)->response;

		oldest->edges_lost = true;
		edges_free(oldest);
	}
	edges = calloc(1, sizeof(*edges) + response->packets * sizeof(struct edge));
	response->edges = edges;
	response->edges_lost = !edges;
	if (!edges)
		return;
	edges->port = port;
	edges->response = response;
	list_add_tail(&edges->node, &port->edges);
	port->num_edges += response->packets;
}

/* Keeps @word as the edge of @packet or, if that has been loaded before, restores its value. */
static void settle_edge(struct response *response, u32 packet, u8 *word)
{
	struct edge *edge;

	if (!response->edges)
		return;
	edge = &response->edges->by_packet[packet];
	if (edge->loaded)
		memcpy(word, edge->word, WORD_SIZE);
	else
		memcpy(edge->word, word, WORD_SIZE);
	edge->loaded = true;
}

/* Returns whether response->edge is the word that @seg begins in. */
static bool find_first_edge(struct response *response, const struct segment *seg)
{
	if (!(seg->flags & SEG_FIRST))
		return true;
	if (!response->edges || !response->edges->by_packet[response->done].loaded)
		return false;
	settle_edge(response, response->done, response->edge);
	return true;
}

/* Whatever takes the packets one by one gets a copy, which cannot change between two of them. */
static enum reason send_from_copy(struct flow *flow, struct response *response,
				  struct segment *seg, u32 phase)
{
	static u8 copy[QUANTUM];

	if (!cursor_read(&seg->payload, copy, seg->length))
		return REASON_DMA_FAULT;
	for (u32 i = 1; i < seg->packets; i++)
		settle_edge(response, response->done + i, copy + (i << flow->mtu_shift) - phase);
	seg->payload = cursor_of_bytes(copy);
	return REASON_NONE;
}

__attribute__((noinline)) enum reason edges_keep_whole(struct flow *flow, struct response *response,
						       struct segment *seg,
						       struct read_source *source, u32 phase)
{
	struct device *dev = flow->qp.dev;
	/* A neighbour takes all of a segment in one copy or none, unless it has a part already. */
	bool taken_whole = !response->repeated && dev->link_ops->neighbour(dev, seg->route);
	struct extent rest = source->extents[0];
	u32 head = 0, tail = 0;

	if (taken_whole && seg->packets == response->packets)
		return REASON_NONE;
	if (response->edges)
		list_move_tail(&response->edges->node, &flow_port(flow)->edges);
	else if (!response->edges_lost)
		allocate_edges(flow_port(flow), response);
	/* A first transmission needs only the latest edge, which response->edge holds. */
	if (unlikely(response->edges_lost && response->repeated))
		return REASON_READ_NOT_KEPT;

	if (find_first_edge(response, seg))
		head = min(WORD_SIZE - phase, seg->length);
	if (!(seg->flags & SEG_LAST)) {
		struct cursor edge = seg->payload;

		tail = phase;
		edge.position = seg->length - tail;
		if (!cursor_read(&edge, source->edge, min(WORD_SIZE, rest.length - edge.position)))
			return REASON_DMA_FAULT;
		settle_edge(response, response->done + seg->packets, source->edge);
	}
	rest.offset += head;
	rest.length = seg->length - head - tail;
	source->extents[0] = extent_of_bytes(response->edge + phase, head);
	source->extents[1] = rest;
	source->extents[2] = extent_of_bytes(source->edge, tail);
	return taken_whole ? REASON_NONE : send_from_copy(flow, response, seg, phase);
}
