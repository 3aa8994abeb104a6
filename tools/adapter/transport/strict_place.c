// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Strict mode's late placement. A card may acknowledge a message before its data and completion
 * have reached memory, so both wait in the adapter until the receiver polls. In a region with
 * relaxed ordering, a WRITE's last word is stored at once and the rest waits.
 */
#include <string.h>

#include "device/cq.h"
#include "transport/strict.h"

/* A QP that has this much waiting, bookkeeping included, places it all. */
#define MAX_LATE_BYTES		(2 * QUANTUM)
#define MAX_POISON		4096U
/* Polling rings no doorbell, so a sleeping engine wakes to look: ever more rarely, up to this. */
#define FIRST_LOOK		(20 * NSEC_PER_USEC)
#define LAST_LOOK		NSEC_PER_MSEC
#define LONGEST_WRITE_HOLD	(10 * NSEC_PER_MSEC)
/* Of the messages that a program is already polling for, these are held: the first, then a few. */
#define FIRST_AWAITED		256
#define AWAITED_PERIOD		31

enum step_kind {
	STEP_FILL,
	STEP_COMPLETE,
	STEP_WRITE,
};

struct late_step {
	struct list node;
	enum step_kind kind;
	u32 length;		/* of @bytes */
	union {
		struct {
			struct receive recv;
			u32 offset;
		} fill;
		struct {
			struct verbena_cqe cqe;
			bool solicited;
		} complete;
		struct {
			u64 addr;
			u32 rkey;
		} write;
	};
	u8 bytes[];
};

void strict_poison(struct cursor *to, u32 length)
{
	u64 poison[MAX_POISON / sizeof(u64)];

	for (size_t i = 0; i < ARRAY_SIZE(poison); i++)
		poison[i] = VERBENA_POISON;
	cursor_write(to, poison, min(length, MAX_POISON));
}

/* A provider that is about to arm the CQ waits until this count is zero. */
static void count_withheld(struct cq *cq, int change)
{
	__le32 *word = cq->dev->running ? ring_ctrl(&cq->ring, withheld) : NULL;

	cq->withheld += change;
	if (word)
		__atomic_store_n(word, htole32(cq->withheld), __ATOMIC_RELEASE);
}

static u32 empty_polls(struct cq *cq)
{
	const __le32 *word = ring_ctrl(&cq->ring, empty_polls);

	return word ? le32toh(READ_ONCE(*word)) : 0;
}

/* The keys are checked again, because the program may have deregistered the memory since. */
static enum reason place(struct qp *qp, const struct late_step *step)
{
	struct extent extents[VERBENA_MAX_SGE];
	struct cursor to = cursor_of_extents(&qp->dev->bus.dma, extents);
	enum reason reason;

	if (step->kind == STEP_WRITE)
		reason = key_check_remote(&qp->user, step->write.rkey, step->write.addr,
					  step->length, VERBENA_ACCESS_REMOTE_WRITE, extents);
	else
		reason = key_check_list(qp->srq ? &qp->srq->user : &qp->user, step->fill.recv.sges,
					step->fill.recv.num_sge, step->fill.offset, step->length,
					VERBENA_ACCESS_LOCAL_WRITE, extents);
	if (!reason && !cursor_write(&to, step->bytes, step->length))
		return REASON_DMA_FAULT;
	return reason;
}

/* *@failure carries a failed placement to the completion that follows it. */
static void take_step(struct flow *flow, struct late_step *step, enum reason *failure)
{
	struct qp *qp = &flow->qp;
	enum reason reason;

	if (step->kind == STEP_COMPLETE) {
		if (*failure) {
			step->complete.cqe.status = VERBENA_WC_LOC_PROT_ERR;
			step->complete.cqe.reason = *failure;
		}
		*failure = REASON_NONE;
		cq_push(qp->recv_cq, &step->complete.cqe, step->complete.solicited);
		return;
	}

	reason = place(qp, step);
	if (!reason)
		return;
	*failure = reason;
	if (step->kind == STEP_WRITE) {
		flow_record(flow, segment_op_name(SEG_WRITE), OUTCOME_REFUSED, reason, KEY_REMOTE);
		/* The peer must not be told that it was stored. */
		flow->resp.ack_pending = false;
		qp_fail_later(qp, VERBENA_EV_QP_ACCESS_ERR);
	} else {
		flow_record(flow, "receive", OUTCOME_FAILED, reason, KEY_LOCAL);
		qp_fail_later(qp, VERBENA_EV_QP_STATE);
	}
}

static void free_step(struct strict_flow *strict, struct late_step *step)
{
	list_del(&step->node);
	strict->late_bytes -= sizeof(*step) + step->length;
	device_free(strict->flow.qp.dev, step, sizeof(*step) + step->length);
}

void strict_place_now(struct strict_flow *strict)
{
	struct flow *flow = &strict->flow;
	enum reason failure = REASON_NONE;
	struct late_step *step, *next;

	list_for_each_entry_safe(step, next, &strict->late_steps, node) {
		if (flow->qp.dev->running)
			take_step(flow, step, &failure);
		if (step->kind == STEP_COMPLETE)
			count_withheld(flow->qp.recv_cq, -1);
		free_step(strict, step);
	}
	hold_cancel(strict, &strict->place_hold);
	if (flow->resp.ack_withheld && flow->resp.ack_pending)
		flow_owe_reply(flow);
	flow->resp.ack_withheld = false;
}

void strict_place_run(struct flow *flow)
{
	struct strict_flow *strict = to_strict(flow);
	struct hold *hold = &strict->place_hold;
	struct device *dev = flow->qp.dev;
	u64 now = flow_now(flow), look;

	if (!hold->end || !dev->running)
		return;
	if (hold_expire(strict, hold) ||
	    (!flow->resp.ack_withheld && empty_polls(flow->qp.recv_cq) - strict->polls_at_start >=
					 verbena_strict_polls(dev->config.strict->seed))) {
		strict_place_now(strict);
		return;
	}
	look = flow->resp.ack_withheld || flow->qp.context == VERBENA_KERNEL_CONTEXT ? UINT64_MAX :
	       clamp((now - hold->start) / 2, FIRST_LOOK, LAST_LOOK);
	if (!timer_armed(&hold->timer))
		timer_arm(dev->loop, &hold->timer, min(look, hold->end - now));
}

static bool is_armed(struct cq *cq)
{
	return ring_read_armings(&cq->ring, &cq->answered).kinds[VERBENA_ARM_NEXT].pending;
}

/* To hold a message for a program that spins on its CQ seldom shows a bug, and costs a wake-up. */
static bool is_awaited(struct cq *cq)
{
	return empty_polls(cq) - cq->polls_at_message >=
	       verbena_strict_polls(cq->dev->config.strict->seed) && !is_armed(cq);
}

static bool hold_receives(struct strict_flow *strict)
{
	struct flow *flow = &strict->flow;
	struct cq *cq = flow->qp.recv_cq;

	if (strict->place_hold.end)
		return true;
	if (cq->awaited >= FIRST_AWAITED && cq->awaited % AWAITED_PERIOD && is_awaited(cq))
		return false;
	/* A program that sleeps on an armed CQ will not poll, so it would pay for a long hold. */
	if (!hold_start(strict, &strict->place_hold, is_armed(cq) ? HOLD_SHARE_ONLY : HOLD_RECEIVES,
			UINT64_MAX))
		return false;
	strict->polls_at_start = empty_polls(cq);
	/* strict_place_run() sets the timer for its first look. */
	timer_cancel(flow->qp.dev->loop, &strict->place_hold.timer);
	flow_wake(flow);
	return true;
}

/* Returns NULL, after placing all that waits, if there is no room for another step. */
static struct late_step *add_step(struct strict_flow *strict, enum step_kind kind, u32 length)
{
	size_t size = sizeof(struct late_step) + length;
	struct late_step *step = NULL;

	if (strict->late_bytes + size <= MAX_LATE_BYTES &&
	    strict->flow.qp.dev->memory_used < DEVICE_MAX_MEMORY / 2)
		step = device_alloc(strict->flow.qp.dev, size);
	if (!step) {
		strict_place_now(strict);
		return NULL;
	}
	step->kind = kind;
	step->length = length;
	strict->late_bytes += size;
	list_add_tail(&step->node, &strict->late_steps);
	return step;
}

/* An XRC target's SRQ, and with it the CQ, could be destroyed while a message waits. */
static bool may_receive_late(const struct flow *flow)
{
	return flow->qp.type != VERBENA_QP_XRC_TGT;
}

bool strict_fill_later(struct flow *flow, u32 offset, struct cursor *from, u32 length, bool last,
		       struct cursor *to)
{
	struct strict_flow *strict = to_strict(flow);
	struct late_step *step;

	/*
	 * Of a message that arrives in several parts, only the last one waits. An on-demand page
	 * could go meanwhile, when it is too late to ask the peer to send again.
	 */
	if (!last || flow->resp.split.length || extents_are_on_demand(to->extents, length)) {
		strict_place_now(strict);
		return false;
	}
	if (!length || !may_receive_late(flow) || !hold_receives(strict))
		return false;
	step = add_step(strict, STEP_FILL, length);
	if (!step)
		return false;

	step->fill.recv = flow->resp.sink.recv;
	step->fill.offset = offset;
	if (!cursor_read(from, step->bytes, length))
		free_step(strict, step);
	else if (flow->qp.context == VERBENA_KERNEL_CONTEXT)
		strict_poison(to, length);
	return true;
}

bool strict_complete_later(struct flow *flow, const struct verbena_cqe *cqe, bool solicited)
{
	struct strict_flow *strict = to_strict(flow);
	struct cq *cq = flow->qp.recv_cq;
	struct late_step *step = NULL;

	if (cqe->status != VERBENA_WC_SUCCESS) {
		strict_place_now(strict);
		return false;
	}
	if (!may_receive_late(flow))
		return false;
	if (hold_receives(strict))
		step = add_step(strict, STEP_COMPLETE, 0);
	if (is_awaited(cq))
		cq->awaited++;
	cq->polls_at_message = empty_polls(cq);
	if (!step)
		return false;
	step->complete.cqe = *cqe;
	step->complete.solicited = solicited;
	count_withheld(cq, 1);
	return true;
}

static bool overlaps_late_write(struct strict_flow *strict, u32 rkey, u64 addr, u32 length)
{
	struct late_step *step;

	/* Another key may lead to the same memory by another address. */
	list_for_each_entry(step, &strict->late_steps, node)
		if (step->write.rkey != rkey ||
		    (step->write.addr < addr + length && addr < step->write.addr + step->length))
			return true;
	return false;
}

/* The acknowledgement waits with the data, so it must go out well before the peer's timeout. */
static bool hold_writes(struct strict_flow *strict)
{
	struct flow *flow = &strict->flow;
	u8 timeout = flow->qp.attr.timeout;

	if (!flow->resp.ack_withheld &&
	    !hold_start(strict, &strict->place_hold, HOLD_RECEIVES,
			timeout ? min(1024ULL << timeout, LONGEST_WRITE_HOLD) : LONGEST_WRITE_HOLD))
		return false;
	flow->resp.ack_withheld = true;
	return true;
}

bool strict_write_later(struct flow *flow, struct segment *seg, u32 offset, struct cursor *to)
{
	const struct responder *resp = &flow->resp;
	const struct mr *mr = seg->length ? mr_find(flow->qp.dev, resp->rkey) : NULL;
	bool relaxed = mr && (mr->access & VERBENA_ACCESS_RELAXED_ORDERING) &&
		       flow->qp.type == VERBENA_QP_RC && (seg->flags & SEG_LAST) &&
		       !(seg->flags & SEG_IMM) && !resp->split.length &&
		       !extents_are_on_demand(to->extents, seg->length);
	struct strict_flow *strict = to_strict(flow);
	u64 addr = resp->addr + offset;
	struct cursor rest = seg->payload;
	struct late_step *step;
	u32 body;

	if (!relaxed || overlaps_late_write(strict, resp->rkey, addr, seg->length))
		strict_place_now(strict);
	/* A shorter WRITE is stored at once, and so overtakes those that wait. */
	if (!relaxed || seg->length < 2 * WORD_SIZE || !hold_writes(strict))
		return false;
	body = ALIGN_DOWN(addr + seg->length - WORD_SIZE, WORD_SIZE) - addr;
	step = add_step(strict, STEP_WRITE, body);
	if (!step)
		return false;

	step->write.addr = addr;
	step->write.rkey = resp->rkey;
	rest.position += body;
	to->position += body;
	if (cursor_read(&seg->payload, step->bytes, body) &&
	    cursor_copy(to, &rest, seg->length - body))
		return true;
	/* The ordinary path meets the same fault, and deals with it. */
	to->position -= body;
	free_step(strict, step);
	return false;
}

void strict_before_request(struct flow *flow, const struct segment *seg)
{
	bool joins_them = flow->resp.ack_withheld ? seg->op == SEG_WRITE :
			  seg->op == SEG_SEND && !(seg->flags & SEG_INV);

	if (!joins_them)
		strict_place_now(to_strict(flow));
}
