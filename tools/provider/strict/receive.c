// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posted receives: which memory they cover, and the poison in it.
 *
 * Benchmarks post one buffer many times with one wr_id, and some send from it too. Such a buffer
 * is shared: it is neither reported nor poisoned. A card also leaves alone what a message does
 * not reach. So the bytes under the poison are saved, and put back wherever no data came.
 */
#include <search.h>

#include "strict.h"

#define GRH_LENGTH		40
#define SHORT_POISON		64
#define MAX_POISON		4096

/* One scatter entry. */
struct part {
	struct piece piece;		/* first, as the tree's key */
	uint32_t offset;		/* in the message */
	bool in_tree;			/* itself or through a twin */
	struct list_node twins;		/* a ring of those with the same range and wr_id */
	struct strict_receive *receive;
};

struct strict_receive {
	struct request_id id;
	struct strict_rq *rq;
	bool marked;			/* for a sanitizer */
	struct part *poisoned;		/* or NULL */
	uint8_t *saved;
	size_t saved_length;
	struct stack *deregistered;	/* by that call, or NULL */
	unsigned int num_parts;
	struct part parts[];
};

/* The ranges in the tree are disjoint, so one that overlaps another counts as equal to it. */
static int compare_ranges(const void *a, const void *b)
{
	struct range left = ((const struct piece *)a)->range;
	struct range right = ((const struct piece *)b)->range;

	if (left.end <= right.start)
		return -1;
	return right.end <= left.start ? 1 : 0;
}

/* Returns the lowest receive buffer that overlaps @range, or NULL. */
static struct part *first_part_in(struct strict_context *strict, struct range range)
{
	struct part *lowest = NULL, **found;

	while (range.start < range.end &&
	       (found = tfind(&(struct piece){ .range = range }, &strict->receives,
			      compare_ranges))) {
		lowest = *found;
		range.end = lowest->piece.range.start;
	}
	return lowest;
}

static struct part *next_twin(const struct part *part)
{
	return container_of(part->twins.next, struct part, twins);
}

static void leave_tree(struct strict_context *strict, struct part *part)
{
	struct part **node;

	if (!part->in_tree)
		return;
	part->in_tree = false;
	if (next_twin(part) == part) {
		tdelete(part, &strict->receives, compare_ranges);
		return;
	}
	node = tfind(part, &strict->receives, compare_ranges);
	*node = next_twin(part);
	list_del(&part->twins);
}

/* Gives the buffers back to the program. The first @filled bytes of the message are its data. */
static void unpoison(struct strict_receive *receive, uint32_t filled)
{
	struct strict_context *strict = receive->rq->strict;
	struct part *part = receive->poisoned;

	for (unsigned int i = 0; receive->marked && i < receive->num_parts; i++)
		if (strict_memory_state(strict, receive->parts[i].piece) == MEMORY_USABLE)
			sanitizer_unmark(receive->parts[i].piece.range);
	receive->marked = false;
	if (!part)
		return;

	filled = filled > part->offset ? filled - part->offset : 0;
	if (filled < receive->saved_length &&
	    strict_memory_state(strict, part->piece) == MEMORY_USABLE)
		range_restore((struct range){ part->piece.range.start,
					      part->piece.range.start + receive->saved_length },
			      receive->saved, filled);
	free(receive->saved);
	receive->poisoned = NULL;
}

static void drop_part(struct part *part)
{
	leave_tree(part->receive->rq->strict, part);
	if (part->piece.region)
		part->piece.region->receives--;
	part->piece.region = NULL;
}

static void forget(struct strict_receive **slot, uint32_t filled)
{
	struct strict_receive *receive = *slot;

	if (!receive)
		return;
	unpoison(receive, filled);
	for (unsigned int i = 0; i < receive->num_parts; i++)
		drop_part(&receive->parts[i]);
	free(receive->deregistered);
	free(receive);
	*slot = NULL;
}

/* A queue in ERR will flush its receives, and never write to them. */
static bool may_be_filled(const struct strict_receive *receive)
{
	const struct strict_qp *qp = receive->rq->owner.qp;

	return !qp || verbena_load(&qp->qp->rq.ring.ctrl->state) != VERBENA_QPS_ERR;
}

static void report_overlap(const struct part *old, const struct part *new)
{
	struct strict_rq *rq = old->receive->rq;
	struct stack call = stack_of(&new->receive->id.site);

	strict_report(rq->strict, &(struct finding){ VERBENA_RULE_OVERLAPPING_RECEIVES,
						     rq->owner.qp, &old->receive->id, &call },
		      "That has %zu bytes at %p. The call posts wr_id %llu with %zu bytes at %p.",
		      range_length(old->piece.range), old->piece.range.start,
		      (unsigned long long)new->receive->id.wr_id, range_length(new->piece.range),
		      new->piece.range.start);
}

/* Returns whether the part has its memory to itself. */
static bool enter_tree(struct strict_context *strict, struct part *part)
{
	struct part **node = tsearch(part, &strict->receives, compare_ranges), *old;

	if (!node)
		return false;
	old = *node;
	part->twins = (struct list_node){ &part->twins, &part->twins };
	if (old == part) {
		part->in_tree = true;
		return true;
	}

	unpoison(old->receive, 0);
	if (old->receive->id.wr_id == part->receive->id.wr_id &&
	    !memcmp(&old->piece.range, &part->piece.range, sizeof(struct range))) {
		part->twins = (struct list_node){ .next = old->twins.next, .prev = &old->twins };
		old->twins.next->prev = &part->twins;
		old->twins.next = &part->twins;
		part->in_tree = true;
	} else if (may_be_filled(old->receive) && may_be_filled(part->receive)) {
		report_overlap(old, part);
	}
	return false;
}

static void poison(struct strict_receive *receive)
{
	struct part *part = &receive->parts[0];
	size_t length = range_length(part->piece.range);

	if (length > MAX_POISON)
		length = MAX_POISON;
	if (length > SHORT_POISON && !strict_afford(receive->rq->strict, 4 * length))
		length = SHORT_POISON;
	receive->saved = malloc(length);
	if (!receive->saved)
		return;
	memcpy(receive->saved, part->piece.range.start, length);
	receive->saved_length = length;
	receive->poisoned = part;
	range_poison((struct range){ part->piece.range.start, part->piece.range.start + length });

	receive->marked = sanitizer_active;
	for (unsigned int i = 0; receive->marked && i < receive->num_parts; i++)
		sanitizer_mark(receive->parts[i].piece.range);
}

/* Datagram receives often have one scratch area for all their GRHs, so that is left out. */
static void find_parts(struct strict_receive *receive, const struct ibv_recv_wr *wr)
{
	struct strict_rq *rq = receive->rq;
	bool has_grh = rq->gets_datagrams ||
		       (!rq->owner.qp && wr->num_sge > 1 && wr->sg_list[0].length == GRH_LENGTH);
	uint64_t offset = 0;

	for (int i = 0; i < wr->num_sge; offset += wr->sg_list[i++].length) {
		const struct ibv_sge *sge = &wr->sg_list[i];
		uint32_t skip = has_grh && offset < GRH_LENGTH ? GRH_LENGTH - offset : 0;
		struct part *part = &receive->parts[receive->num_parts];

		if (skip >= sge->length || offset > VERBENA_MAX_MESSAGE)
			continue;
		part->piece = strict_resolve(rq->strict, sge->lkey, sge->addr + skip,
					     sge->length - skip);
		part->offset = offset + skip;
		part->receive = receive;
		if (!part->piece.region)
			continue;
		part->piece.region->receives++;
		receive->num_parts++;
	}
}

/* Without memory for the record, it returns NULL and the receive goes unchecked. */
static struct strict_receive *note_receive(struct strict_rq *rq, const struct ibv_recv_wr *wr,
					   const struct site *site)
{
	struct strict_receive *receive = calloc(1, sizeof(*receive) +
						   wr->num_sge * sizeof(struct part));
	struct strict_qp *qp = rq->owner.qp;
	/* Where WRITEs with immediate data arrive, the buffer may hold what they wrote before. */
	bool alone = !rq->gets_writes;
	struct send_match send;

	if (!receive)
		return NULL;
	receive->id = (struct request_id){ *site, wr->wr_id };
	receive->rq = rq;
	find_parts(receive, wr);
	for (unsigned int i = 0; i < receive->num_parts; i++) {
		struct part *part = &receive->parts[i];
		struct piece piece = part->piece;

		if (!strict_check_memory(rq->strict, piece, qp, &receive->id))
			alone = false;
		if (!enter_tree(rq->strict, part) || !piece.region->writable ||
		    (qp && qp->last_source == piece.range.start))
			alone = false;
		if (alone && strict_find_send(rq->strict, piece.range, VERBENA_OPS_DATA, &send))
			alone = false;
	}
	if (alone && receive->num_parts)
		poison(receive);
	return receive;
}

static struct strict_receive **slot_of(const struct strict_rq *rq, uint32_t tag)
{
	return &rq->receives[tag & (rq->size - 1)];
}

/* The poison goes in before the adapter can see a request, so they are posted one at a time. */
static int strict_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct strict_qp *qp = to_qp(ibv)->strict;
	struct verbena_wq *wq = &to_qp(ibv)->rq;
	struct site site = CALL_SITE;
	int err = 0;

	if (!qp || !wr)
		return verbena_post_ops.post_recv(ibv, wr, bad);
	strict_lock(qp->strict);
	for (; wr && !err; wr = wr->next) {
		struct ibv_recv_wr one = { wr->wr_id, NULL, wr->sg_list, wr->num_sge };
		uint32_t tag = wq->ring.index;

		if (!verbena_rq_check_state(wq) && !verbena_wq_is_full(wq, tag) &&
		    (uint32_t)wr->num_sge <= wq->max_sge)
			*slot_of(&qp->rq, tag) = note_receive(&qp->rq, wr, &site);
		err = verbena_post_ops.post_recv(ibv, &one, bad);
		if (err)
			*bad = wr;
	}
	strict_unlock(qp->strict);
	return err;
}

static int strict_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad)
{
	struct verbena_shared_rq *srq = &to_srq(ibv)->rq;
	struct strict_rq *rq = to_srq(ibv)->strict;
	struct site site = CALL_SITE;
	int err = 0;

	strict_lock(rq->strict);
	for (; wr && !err; wr = wr->next) {
		struct ibv_recv_wr one = { wr->wr_id, NULL, wr->sg_list, wr->num_sge };
		struct strict_receive *receive = NULL;
		uint32_t tag;

		if (verbena_acquire(&srq->posted) < srq->wq.depth &&
		    (uint32_t)wr->num_sge <= srq->wq.max_sge)
			receive = note_receive(rq, wr, &site);
		err = verbena_post_ops.post_srq_recv(ibv, &one, bad);
		if (err) {
			forget(&receive, 0);
			*bad = wr;
			continue;
		}
		tag = le32toh(((const struct verbena_recv_wqe *)
			       verbena_ring_entry(&srq->wq.ring, srq->wq.ring.index - 1))->tag);
		forget(slot_of(rq, tag), 0);
		*slot_of(rq, tag) = receive;
	}
	strict_unlock(rq->strict);
	return err;
}

const struct verbs_context_ops strict_receive_ops = {
	.post_recv = strict_post_recv,
	.post_srq_recv = strict_post_srq_recv,
};

const struct request_id *strict_receive_id(const struct strict_rq *rq, uint32_t tag)
{
	return *slot_of(rq, tag) ? &(*slot_of(rq, tag))->id : NULL;
}

void strict_receive_completed(struct strict_rq *rq, struct strict_qp *qp,
			      const struct verbena_cqe *cqe)
{
	struct strict_receive **slot = slot_of(rq, le32toh(cqe->index)), *receive = *slot;
	bool has_data = cqe->status == VERBENA_WC_SUCCESS && cqe->op == VERBENA_OP_RECV;
	uint32_t filled = has_data ? le32toh(cqe->byte_len) : 0;

	if (cqe->op == VERBENA_OP_RECV_WRITE_IMM)
		rq->gets_writes = true;
	if (!receive)
		return;
	/* Programs often deregister under receives that no message will use, and do no harm. */
	if (receive->deregistered && cqe->status == VERBENA_WC_LOC_PROT_ERR)
		strict_report(rq->strict, &(struct finding){ VERBENA_RULE_MR_IN_USE, qp,
							     &receive->id, receive->deregistered },
			      "A message came for this receive after the call had deregistered its buffer.");
	for (unsigned int i = 0; i < receive->num_parts && receive->parts[i].offset < filled; i++)
		strict_check_memory(rq->strict, receive->parts[i].piece, qp, &receive->id);
	forget(slot, filled);
}

bool strict_share_receives(struct strict_context *strict, struct range range)
{
	bool shared = false;

	for (struct part *part; (part = first_part_in(strict, range));) {
		/* Of twins, none is poisoned. */
		unpoison(part->receive, 0);
		range.start = part->piece.range.end;
		shared = true;
	}
	return shared;
}

void strict_rq_deregister(struct strict_rq *rq, const struct region *region,
			  const struct stack *call)
{
	for (uint32_t tag = 0; tag < rq->size; tag++) {
		struct strict_receive *receive = rq->receives[tag];

		for (unsigned int i = 0; receive && i < receive->num_parts; i++) {
			if (receive->parts[i].piece.region != region)
				continue;
			unpoison(receive, 0);
			drop_part(&receive->parts[i]);
			if (!receive->deregistered)
				receive->deregistered = malloc(sizeof(*call));
			if (receive->deregistered)
				*receive->deregistered = *call;
		}
	}
}

void strict_receives_freed(struct strict_context *strict, struct range range)
{
	struct part *part = first_part_in(strict, range);
	struct stack call;

	if (part && may_be_filled(part->receive)) {
		stack_capture(&call);
		strict_report(strict, &(struct finding){ VERBENA_RULE_BUFFER_FREED,
							 part->receive->rq->owner.qp,
							 &part->receive->id, &call },
			      "The call frees %zu bytes at %p, where this receive is posted.",
			      range_length(range), range.start);
	}
	strict_share_receives(strict, range);
}

int strict_rq_resize(struct strict_rq *rq, uint32_t size)
{
	struct strict_receive **receives;

	if (size <= rq->size)
		return 0;
	receives = reallocarray(rq->receives, size, sizeof(struct strict_receive *));
	if (!receives)
		return ENOMEM;
	while (rq->size < size)
		receives[rq->size++] = NULL;
	rq->receives = receives;
	return 0;
}

void strict_rq_purge(struct strict_rq *rq, struct verbena_shared_rq *srq)
{
	for (uint32_t tag = 0; tag < rq->size; tag++)
		if (rq->receives[tag] &&
		    (!srq || verbena_acquire(&srq->wq.slots[tag].next) != VERBENA_TAG_BUSY))
			forget(&rq->receives[tag], 0);
}
