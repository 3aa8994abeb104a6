// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The later life of a send request: it is released when the program waits, and then retired. */
#include "strict.h"

/*
 * A doorbell at the post serves only to start the adapter's timer for the hold. So it is left out
 * for a program that has ended this many holds in a row by itself, each within PROMPT_RELEASE.
 */
#define HABIT			64
#define PROMPT_RELEASE		MSEC
/* If the program then breaks its habit, the delay takes at most one part in this many of its time. */
#define DELAY_SHARE		8

static void unmark(struct strict_qp *qp, uint32_t index)
{
	struct strict_send *send = strict_send_at(qp, index);
	struct piece pieces[VERBENA_MAX_SGE];

	if (verbena_likely(!send->marked))
		return;
	send->marked = false;
	for (unsigned int i = strict_send_pieces(qp, index, pieces); i--;)
		if (strict_memory_state(qp->strict, pieces[i]) == MEMORY_USABLE)
			sanitizer_unmark(pieces[i].range);
}

void strict_unmark_sends(struct strict_qp *qp, struct range range)
{
	for (uint32_t index = qp->retired; sanitizer_active && index != qp->posted; index++)
		if (ranges_overlap(strict_send_at(qp, index)->hull, range))
			unmark(qp, index);
}

/* The memory may have been unmapped while the request was held. */
static void recheck_memory(struct strict_qp *qp, uint32_t index)
{
	struct piece pieces[VERBENA_MAX_SGE];

	if (is_before(index, adapter_index(qp, begun)) || !strict_qp_is_live(qp))
		return;
	for (unsigned int i = strict_send_pieces(qp, index, pieces); i--;)
		strict_check_memory(qp->strict, pieces[i], qp, &strict_send_at(qp, index)->id);
}

void strict_hold(struct strict_qp *qp)
{
	struct strict_context *strict = qp->strict;
	struct verbena_wq *wq = &qp->qp->sq.wq;
	uint32_t wake;

	if (!strict->holding) {
		strict->holding = true;
		strict->holds++;
		strict->hold_start = strict_now();
		strict->deferring = strict->prompt_releases >= HABIT &&
				    strict->hold_start >= strict->defer_after;
	}
	/* The adapter has to see a QP's first request at once. */
	if (!strict->deferring || !qp->has_posted)
		return;
	wake = verbena_load(&wq->ring.ctrl->wake);
	if (wake != wq->last_wake && wake != qp->last_wake)
		qp->owes_doorbell = true;
	wq->last_wake = wake;
}

static void end_hold(struct strict_context *strict)
{
	uint64_t now = strict_now(), held = now - strict->hold_start;

	if (held > PROMPT_RELEASE) {
		strict->prompt_releases = 0;
		if (strict->deferring && strict->defer_after < now)
			strict->defer_after = now + DELAY_SHARE * held;
	} else if (strict->prompt_releases < HABIT) {
		strict->prompt_releases++;
	}
	strict->holding = false;
	strict->deferring = false;
	strict->must_release = false;
}

static void release(struct strict_qp *qp)
{
	uint32_t remaps = verbena_acquire(&qp->strict->context->status->remaps), wake;
	struct verbena_wq *wq = &qp->qp->sq.wq;

	for (; qp->released != qp->posted; qp->released++) {
		const struct strict_send *send = strict_send_at(qp, qp->released);

		if (send->remaps != remaps)
			recheck_memory(qp, qp->released);
		if (send->op_bit & VERBENA_OPS_PAYLOAD)
			unmark(qp, qp->released);
	}
	verbena_store(&wq->ring.ctrl->released, qp->released - VERBENA_RING_START);

	/* As for a post: either the adapter's last look sees the store, or this sees its count. */
	verbena_fence();
	wake = verbena_load(&wq->ring.ctrl->wake);
	if (qp->owes_doorbell || (wake != qp->last_wake && wake != verbena_acquire(&wq->last_wake)))
		verbena_ring_doorbell(qp->qp);
	qp->owes_doorbell = false;
	qp->last_wake = wake;
}

void strict_release(struct strict_context *strict)
{
	struct strict_qp *qp;

	list_for_each(&strict->sending, qp, sending_node)
		if (qp->released != qp->posted)
			release(qp);
	if (strict->holding)
		end_hold(strict);
	strict_forget_idle_senders(strict);
}

void strict_release_overdue(struct strict_context *strict)
{
	if ((strict->must_release || strict->deferring) && strict->holds == strict->hold_at_tick) {
		if (strict->must_release)
			strict->overdue_releases++;
		strict_release(strict);
	}
	strict->hold_at_tick = strict->holds;
}

/* The requests before @end have left the queue, and their entries may be used again. */
static void retire(struct strict_qp *qp, uint32_t end)
{
	for (; is_before(qp->retired, end); qp->retired++) {
		unmark(qp, qp->retired);
		if (strict_send_at(qp, qp->retired)->signaled) {
			qp->signaled--;
			to_cq(qp->qp->ibv.qp.send_cq)->strict->signaled--;
		}
	}
	/* None of these may fall so far behind that it looks as if it were ahead. */
	if (is_before(qp->released, end))
		qp->released = end;
	if (is_before(qp->fenced, end))
		qp->fenced = end;
	if (is_before(qp->fetched, end))
		qp->fetched = end;
}

void strict_send_completed(struct strict_qp *qp, uint32_t index)
{
	strict_check_for_reports(qp);
	retire(qp, index + 1);
}

void strict_sends_reset(struct strict_qp *qp)
{
	retire(qp, qp->posted);
	if (qp->is_sending)
		list_del(&qp->sending_node);
	qp->is_sending = false;
	qp->has_posted = false;
	qp->posted = VERBENA_RING_START;
	qp->released = VERBENA_RING_START;
	qp->fenced = VERBENA_RING_START;
	qp->fetched = VERBENA_RING_START;
	qp->retired = VERBENA_RING_START;
	verbena_store(&qp->qp->sq.wq.ring.ctrl->released, 0);
}
