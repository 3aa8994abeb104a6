// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Strict mode's send queue: requests begin late, and their data is checked when they do. */
#include "transport/progress.h"
#include "transport/strict.h"

/* The provider reads these counts, which start from zero like the rest of the ring. */
#define publish(qp, field, index) \
	publish_count((qp)->sq.dma && (qp)->dev->running ? ring_ctrl(&(qp)->sq, field) : NULL, \
		      index)

static void publish_count(__le32 *word, u32 index)
{
	__le32 count = htole32(index - VERBENA_RING_START);

	if (word && READ_ONCE(*word) != count)
		__atomic_store_n(word, count, __ATOMIC_RELEASE);
}

void strict_completed(struct flow *flow, u32 index)
{
	publish(&flow->qp, completed, index);
}

void strict_send_reset(struct strict_flow *strict)
{
	struct qp *qp = &strict->flow.qp;

	hold_cancel(strict, &strict->send_hold);
	strict->released = VERBENA_RING_START;
	publish(qp, seen, VERBENA_RING_START);
	publish(qp, begun, VERBENA_RING_START);
	publish(qp, completed, VERBENA_RING_START);
}

/* Whether @end lies past the request at req.tail, and no further than a request can be. */
static bool covers_tail(const struct flow *flow, u32 end)
{
	return end - flow->req.tail - 1 < ring_size(&flow->qp.sq);
}

static bool program_has_released(struct flow *flow)
{
	const __le32 *word = ring_ctrl(&flow->qp.sq, released);

	return !word || covers_tail(flow, VERBENA_RING_START +
					  le32toh(__atomic_load_n(word, __ATOMIC_ACQUIRE)));
}

/* The requests that are posted when a hold starts share it, so that they also leave together. */
static bool is_released(struct strict_flow *strict, bool has_timer)
{
	struct hold *hold = &strict->send_hold;
	struct flow *flow = &strict->flow;

	if (program_has_released(flow)) {
		hold_cancel(strict, hold);
		strict->released = flow->req.tail + 1;
		return true;
	}
	if (!has_timer)
		return false;
	if (covers_tail(flow, strict->released))
		return true;

	if (!hold->end) {
		strict->held = flow->req.head + qp_progress(&flow->qp).sends.posted;
		if (hold_start(strict, hold, HOLD_SENDS, UINT64_MAX))
			return false;
	} else if (!hold_expire(strict, hold)) {
		return false;
	}
	strict->released = covers_tail(flow, strict->held) ? strict->held : flow->req.tail + 1;
	return true;
}

/* Returns false if the data cannot be read, which the request will then fail for. */
static bool add_to_sum(struct verbena_sum *sum, struct work *work, const struct qp *qp, u32 offset,
		       u32 length)
{
	struct cursor data;
	u8 part[4096] = {};

	if (work_data(work, qp, offset, length, &data))
		return false;
	while (data.position < length) {
		u32 size = min_t(u32, length - data.position, sizeof(part));

		if (!cursor_read(&data, part, size))
			return false;
		verbena_sum_add(sum, part, size);
		data.position += size;
	}
	return true;
}

/* The sum is compared now and not at completion: once the peer has the data, it may change. */
static void check_sum(struct flow *flow, struct work *work)
{
	u32 log_span = work->wqe.strict & VERBENA_STRICT_SPAN_MASK, span = BIT(log_span), start = 0;
	const struct verbena_sge *sges = work->data;
	struct verbena_sum sum = {};
	struct qp *qp = &flow->qp;

	if (!log_span || (work->wqe.flags & VERBENA_SEND_INLINE) ||
	    (u64)span * work->wqe.num_sge > BIT(VERBENA_STRICT_MAX_SPAN))
		return;
	for (unsigned int i = 0; i < work->wqe.num_sge; i++) {
		u32 length = le32toh(sges[i].length);
		bool whole = length <= 2 * span;

		if (!add_to_sum(&sum, work, qp, start, whole ? length : span) ||
		    (!whole && !add_to_sum(&sum, work, qp, start + length - span, span)))
			return;
		start += length;
	}
	if (verbena_sum_fold(&sum) != le32toh(work->wqe.length))
		report_finding(qp, VERBENA_RULE_SEND_BUFFER_CHANGED, send_at(flow->req.tail),
			       "The %u bytes at 0x%llx are not what they were when the %s was posted.",
			       work->length, (u64)le64toh(sges->addr), work->info->name);
}

/*
 * Without a fence, an invalidation need not wait for earlier requests, so it runs before them. It
 * does keep its place among registrations and binds. In its own turn it finds nothing left to do.
 */
static void invalidate_early(struct flow *flow)
{
	struct qp *qp = &flow->qp;

	for (u32 index = flow->req.tail; index != flow->req.tail + MAX_REQUESTS; index++) {
		const struct verbena_send_wqe *entry = ring_entry(&qp->sq, index);
		struct verbena_send_wqe wqe;

		if (!entry || !entry_is_valid(entry, index))
			return;
		wqe = *entry;
		/* The guest can still change the entry, so only the copy is used. */
		barrier();
		if (wqe.op >= VERBENA_OP_COUNT || !(qp->ops & BIT(wqe.op)) ||
		    (wqe.flags & VERBENA_SEND_FENCE))
			return;
		if (wqe.op == VERBENA_OP_LOCAL_INV)
			key_invalidate(&qp->user, le32toh(wqe.invalidate_key));
		if (op_infos[wqe.op].class == OP_LOCAL)
			return;
	}
}

/* A process's provider does this itself, as it posts. Earlier requests might read the buffer. */
static void poison_kernel_read(struct flow *flow, struct work *work)
{
	struct cursor to;

	if (flow->qp.context == VERBENA_KERNEL_CONTEXT && work->info->class == OP_FETCH &&
	    flow->req.head == flow->req.tail && !work_data(work, &flow->qp, 0, work->length, &to))
		strict_poison(&to, work->length);
}

bool strict_may_begin(struct flow *flow, struct work *work, bool ready)
{
	struct strict_flow *strict = to_strict(flow);
	bool was_holding = strict->send_hold.end;

	/* A card may also send at once, so the peer has to be ready from the time of posting. */
	if (work && work->info->class != OP_LOCAL)
		strict_check_peer(strict, work);
	publish(&flow->qp, seen, flow->req.tail + 1);

	if (!is_released(strict, !work || !(work->wqe.strict & VERBENA_STRICT_UNTIL_RELEASED))) {
		if (work && !was_holding)
			poison_kernel_read(flow, work);
		return false;
	}
	invalidate_early(flow);
	if (!ready)
		return false;
	if (work && work->info->class == OP_PAYLOAD)
		check_sum(flow, work);
	/* Before the data leaves, since the peer's reply may tell the program that it has. */
	publish(&flow->qp, begun, flow->req.tail + 1);
	return true;
}
