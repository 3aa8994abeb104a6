// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Questions about the send requests that are in flight. */
#include <sched.h>

#include "strict.h"

/* A search gives up after this many requests, so that a deep queue does not slow each post. */
#define MAX_SEARCH		512
/* The adapter needs microseconds, but a busy host may keep it from running. */
#define LONGEST_WAIT		(250 * MSEC)
#define SHORT_WAIT		(MSEC / 20)
#define MAX_SLOW_WAITS		4

static const struct verbena_send_wqe *entry_at(const struct strict_qp *qp, uint32_t index)
{
	return verbena_ring_entry(&qp->qp->sq.wq.ring, index);
}

static const struct verbena_sge *sges_at(const struct strict_qp *qp, uint32_t index)
{
	const void *data = (const uint8_t *)entry_at(qp, index) + qp->qp->sq.header_size;

	if (strict_send_at(qp, index)->op_bit & VERBENA_OPS_ATOMIC)
		return data + sizeof(struct verbena_atomic_ext);
	return data;
}

unsigned int strict_send_pieces(struct strict_qp *qp, uint32_t index, struct piece *pieces)
{
	const struct verbena_sge *sges = sges_at(qp, index);
	unsigned int count = 0;

	for (unsigned int i = 0; i < entry_at(qp, index)->num_sge; i++)
		if (sges[i].length)
			pieces[count++] = strict_resolve(qp->strict, le32toh(sges[i].lkey),
							 le64toh(sges[i].addr),
							 le32toh(sges[i].length));
	return count;
}

bool strict_qp_is_live(const struct strict_qp *qp)
{
	uint32_t state = verbena_load(&qp->qp->sq.wq.ring.ctrl->state);

	return (state == VERBENA_QPS_RTS || state == VERBENA_QPS_SQD) &&
	       !verbena_is_dead(qp->qp->sq.wq.dead);
}

/* The oldest request that the adapter has yet to complete. */
static uint32_t first_pending(const struct strict_qp *qp)
{
	uint32_t completed = adapter_index(qp, completed);

	if (!strict_qp_is_live(qp) || is_before(qp->posted, completed))
		return qp->posted;
	return is_before(completed, qp->retired) ? qp->retired : completed;
}

static bool uses_range(struct strict_qp *qp, uint32_t index, struct range range)
{
	struct piece pieces[VERBENA_MAX_SGE];

	if (!ranges_overlap(strict_send_at(qp, index)->hull, range))
		return false;
	for (unsigned int i = strict_send_pieces(qp, index, pieces); i--;)
		if (ranges_overlap(pieces[i].range, range))
			return true;
	return false;
}

void strict_forget_idle_senders(struct strict_context *strict)
{
	struct strict_qp *qp, *next;

	list_for_each_safe(&strict->sending, qp, next, sending_node) {
		if (qp->released == qp->posted && first_pending(qp) == qp->posted &&
		    !is_before(qp->retired, qp->fetched)) {
			list_del(&qp->sending_node);
			qp->is_sending = false;
		}
	}
}

bool strict_find_send(struct strict_context *strict, struct range range, uint32_t ops,
		      struct send_match *match)
{
	unsigned int steps = 0;
	struct strict_qp *qp;

	*match = (struct send_match){};
	list_for_each(&strict->sending, qp, sending_node) {
		uint32_t pending = first_pending(qp);
		uint32_t first = is_before(qp->retired, qp->fetched) ? qp->retired : pending;
		uint32_t index = ops & VERBENA_OPS_PAYLOAD ? qp->posted : qp->fetched;

		while (is_before(first, index--)) {
			bool is_pending = !is_before(index, pending);
			uint32_t counted = is_pending ? ops : ops & OPS_FETCH;

			if (++steps > MAX_SEARCH)
				return true;
			if ((strict_send_at(qp, index)->op_bit & counted) &&
			    uses_range(qp, index, range)) {
				*match = (struct send_match){ qp, index, is_pending };
				return true;
			}
		}
	}
	return false;
}

bool strict_await(struct strict_context *strict, bool (*done)(void *data), void *data)
{
	uint64_t deadline;

	if (done(data))
		return true;
	/* A program whose waits keep running out, as for a slow peer, must not crawl. */
	deadline = strict_now() + (strict->slow_waits < MAX_SLOW_WAITS ? LONGEST_WAIT : SHORT_WAIT);
	do {
		strict_unlock(strict);
		sched_yield();
		strict_lock(strict);
		if (done(data))
			return true;
	} while (strict_now() < deadline);
	if (strict->slow_waits < MAX_SLOW_WAITS)
		strict->slow_waits++;
	return false;
}

bool strict_sends_are_done(struct strict_context *strict)
{
	struct strict_qp *qp;

	list_for_each(&strict->sending, qp, sending_node)
		if (is_before(first_pending(qp), qp->released))
			return false;
	return true;
}

static bool qp_is_done(void *qp)
{
	return first_pending(qp) == ((struct strict_qp *)qp)->posted;
}

void strict_finish_sends(struct strict_qp *qp)
{
	if (qp_is_done(qp))
		return;
	strict_release(qp->strict);
	strict_await(qp->strict, qp_is_done, qp);
}

static bool find_pending_user(struct strict_context *strict, uint32_t lkey,
			      struct send_match *match)
{
	struct strict_qp *qp;

	list_for_each(&strict->sending, qp, sending_node) {
		for (uint32_t index = qp->posted; is_before(first_pending(qp), index--);) {
			const struct verbena_sge *sges = sges_at(qp, index);

			for (unsigned int i = 0; i < entry_at(qp, index)->num_sge; i++) {
				if (sges[i].length && le32toh(sges[i].lkey) == lkey) {
					*match = (struct send_match){ qp, index, true };
					return true;
				}
			}
		}
	}
	return false;
}

bool strict_find_user(struct strict_context *strict, uint32_t lkey, struct send_match *match)
{
	uint64_t deadline = strict_now() + LONGEST_WAIT;

	/*
	 * A program may learn from its peer's reply that a send is done, a moment before the
	 * adapter has the acknowledgement. That cannot be so for one that has not even begun.
	 */
	while (find_pending_user(strict, lkey, match)) {
		if (!is_before(match->index, adapter_index(match->qp, begun)) ||
		    (strict_send_at(match->qp, match->index)->op_bit & OPS_FETCH) ||
		    strict_now() > deadline)
			return true;
		strict_unlock(strict);
		sched_yield();
		strict_lock(strict);
	}
	return false;
}
