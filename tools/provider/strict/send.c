// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checking send requests as they are posted. */
#include <unistd.h>

#include "strict.h"

/* When time is short, only this much at each end of a scatter entry is summed or poisoned. */
#define SHORT_SPAN		7
/* After this many, the program evidently waits for its sends without polling. */
#define MAX_OVERDUE_RELEASES	4

/* A request that has been built and not yet committed. */
struct new_send {
	struct strict_qp *qp;
	struct strict_send *send;
	struct verbena_send_wqe *wqe;
	unsigned int num_pieces;
	struct piece pieces[VERBENA_MAX_SGE];
	uint64_t length;
};

/* Returns whether the range is the destination of a READ or an atomic that is in flight. */
static bool check_source(struct strict_qp *qp, struct range range, const struct request_id *id,
			 bool is_inline)
{
	struct send_match read;
	struct stack call;

	if (!strict_find_send(qp->strict, range, OPS_FETCH, &read))
		return false;
	/* A fence orders one QP's requests, and is too late for data that posting copies. */
	if (!read.qp || !read.pending ||
	    (read.qp == qp && !is_inline && is_before(read.index + 1, qp->fenced)))
		return true;
	call = stack_of(&id->site);
	strict_report(qp->strict, &(struct finding){ VERBENA_RULE_UNFENCED_READ, read.qp,
						     &strict_send_at(read.qp, read.index)->id,
						     &call },
		      "The call posts wr_id %llu, which reads %zu bytes at %p %s.",
		      (unsigned long long)id->wr_id, range_length(range), range.start,
		      is_inline ? "as inline data" :
		      read.qp == qp ? "without IBV_SEND_FENCE" : "on another QP");
	return true;
}

static void add_sum(struct new_send *new)
{
	uint8_t log_span = SHORT_SPAN;
	struct verbena_sum sum = {};
	size_t span;

	if (new->length > 2U << SHORT_SPAN && strict_afford(new->qp->strict, new->length))
		log_span = VERBENA_STRICT_MAX_SPAN - verbena_log2_up(new->wqe->num_sge);
	span = (size_t)1 << log_span;
	for (unsigned int i = 0; i < new->num_pieces; i++) {
		struct range range = new->pieces[i].range;

		/* An earlier send of the same bytes may have marked them. */
		sanitizer_unmark(range);
		if (range_length(range) <= 2 * span) {
			verbena_sum_add(&sum, range.start, range_length(range));
		} else {
			verbena_sum_add(&sum, range.start, span);
			verbena_sum_add(&sum, range.end - span, span);
		}
	}
	new->wqe->length = htole32(verbena_sum_fold(&sum));
	new->wqe->strict = log_span;
}

static void mark(struct new_send *new)
{
	for (unsigned int i = 0; i < new->num_pieces; i++)
		sanitizer_mark(new->pieces[i].range);
	new->send->marked = true;
}

/* @steady says whether only the program could change the data. */
static void check_payload(struct new_send *new, bool steady)
{
	struct strict_context *strict = new->qp->strict;

	for (unsigned int i = 0; i < new->num_pieces; i++) {
		if (check_source(new->qp, new->pieces[i].range, &new->send->id, false))
			steady = false;
		if (strict_share_receives(strict, new->pieces[i].range))
			steady = false;
	}
	new->qp->last_source = new->pieces[0].range.start;
	if (!steady)
		return;
	add_sum(new);

	/*
	 * The mark has to go before the peer can reply, so the adapter may not begin this request
	 * on its own timer.
	 */
	if (sanitizer_marks_sends && strict->overdue_releases < MAX_OVERDUE_RELEASES) {
		new->wqe->strict |= VERBENA_STRICT_UNTIL_RELEASED;
		strict->must_release = true;
		mark(new);
	}
}

/* A READ from this process's own memory may name the very bytes that it then writes. */
static bool reads_own_destination(const struct new_send *new, struct piece piece)
{
	struct piece source = strict_resolve(new->qp->strict, le32toh(new->wqe->remote.key),
					     le64toh(new->wqe->remote.addr), new->length);

	return ranges_overlap(source.range, piece.range);
}

/* Leaves alone a destination that other work in flight uses too. */
static void poison_destination(struct new_send *new, bool usable)
{
	struct strict_context *strict = new->qp->strict;
	size_t span = (size_t)1 << SHORT_SPAN;
	struct send_match other;
	bool in_full;

	for (unsigned int i = 0; i < new->num_pieces; i++) {
		struct piece piece = new->pieces[i];

		if (strict_share_receives(strict, piece.range) || !usable ||
		    !piece.region->writable || reads_own_destination(new, piece) ||
		    strict_find_send(strict, piece.range, VERBENA_OPS_DATA, &other))
			usable = false;
	}
	if (!usable)
		return;

	in_full = new->length <= 2 * span || strict_afford(strict, new->length);
	for (unsigned int i = 0; i < new->num_pieces; i++) {
		struct range range = new->pieces[i].range;

		if (in_full || range_length(range) <= 2 * span) {
			range_poison(range);
		} else {
			range_poison((struct range){ range.start, range.start + span });
			range_poison((struct range){ range.end - span, range.end });
		}
	}
	if (sanitizer_active)
		mark(new);
}

static void check_data(struct new_send *new)
{
	struct strict_send *send = new->send;
	bool usable = true;

	for (unsigned int i = 0; i < new->num_pieces; i++) {
		struct range range = new->pieces[i].range;

		if (!range.start) {
			usable = false;
			continue;
		}
		if (!strict_check_memory(new->qp->strict, new->pieces[i], new->qp, &send->id))
			usable = false;
		new->length += range_length(range);
		if (!send->hull.start || range.start < send->hull.start)
			send->hull.start = range.start;
		if (range.end > send->hull.end)
			send->hull.end = range.end;
	}
	if (send->op_bit & OPS_FETCH)
		poison_destination(new, usable);
	else
		check_payload(new, usable);
}

static void count_signaled(struct strict_qp *qp, const struct strict_send *send)
{
	struct ibv_cq *ibv = qp->qp->ibv.qp.send_cq;
	struct strict_cq *cq = to_cq(ibv)->strict;

	qp->signaled++;
	if (++cq->signaled > (uint32_t)ibv->cqe && !cq->ignores_overrun)
		strict_report(qp->strict,
			      &(struct finding){ VERBENA_RULE_CQ_TOO_SMALL, qp, &send->id, NULL },
			      "With this one, %u signalled requests have not been polled. The CQ holds %d.",
			      cq->signaled, ibv->cqe);
}

/*
 * The adapter's timer runs on while a busy host stops the guest, and could end a hold before the
 * program's next line. The watcher stops with the program, so it ends the first hold, on which a
 * short test depends. A child of fork() has no watcher.
 */
static bool is_first_hold(const struct strict_context *strict)
{
	return strict->holds == 1 && strict->pid == getpid();
}

void strict_note_send(struct strict_qp *qp, const struct site *site)
{
	struct strict_context *strict = qp->strict;
	struct verbena_wq *wq = &qp->qp->sq.wq;
	uint32_t index = qp->posted;
	struct new_send new;

	new.qp = qp;
	new.send = strict_send_at(qp, index);
	new.wqe = verbena_ring_entry(&wq->ring, index);
	new.length = 0;
	*new.send = (struct strict_send){
		.id = { *site, verbena_wq_slot(wq, index)->wr_id },
		.index = index,
		.op_bit = 1U << new.wqe->op,
		.remaps = verbena_acquire(&strict->context->status->remaps),
		.signaled = qp->signal_all || (new.wqe->flags & VERBENA_SEND_SIGNALED),
	};
	if (new.wqe->flags & VERBENA_SEND_FENCE)
		qp->fenced = index + 1;
	new.num_pieces = strict_send_pieces(qp, index, new.pieces);
	if (new.num_pieces && strict_qp_is_live(qp))
		check_data(&new);
	if (new.send->signaled)
		count_signaled(qp, new.send);

	qp->posted++;
	if (new.send->op_bit & OPS_FETCH)
		qp->fetched = qp->posted;
	if (!qp->is_sending)
		list_add(&strict->sending, &qp->sending_node);
	qp->is_sending = true;
	strict_hold(qp);
	if (is_first_hold(strict)) {
		new.wqe->strict |= VERBENA_STRICT_UNTIL_RELEASED;
		strict->must_release = true;
	}
}

void strict_check_inline(struct strict_qp *qp, void *addr, size_t length, uint64_t wr_id,
			 const struct site *site)
{
	struct range range = { addr, addr + length };
	struct send_match earlier;

	strict_lock(qp->strict);
	check_source(qp, range, &(struct request_id){ *site, wr_id }, true);
	strict_share_receives(qp->strict, range);
	/* Copying what an earlier send has yet to read is no fault. */
	if (sanitizer_marks_sends &&
	    strict_find_send(qp->strict, range, VERBENA_OPS_PAYLOAD, &earlier))
		sanitizer_unmark(range);
	strict_unlock(qp->strict);
}
