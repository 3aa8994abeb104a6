// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Choosing each round's operations, and applying them to the model. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "model.h"

#define MAX_GAP		24
/* What a list may take besides its data: gaps, alignment, and a receive's spare room. */
#define LIST_SLACK	((MAX_SGES + 2) * MAX_GAP)

static uint64_t next_random(struct plan *plan)
{
	plan->random = plan->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return plan->random ^ plan->random >> 32;
}

static uint32_t below(struct plan *plan, uint32_t limit)
{
	return (uint32_t)(next_random(plan) >> 24) % limit;
}

void plan_init(struct plan *plan, uint64_t seed, uint32_t max_length, bool iwarp)
{
	plan->random = seed;
	plan->max_length = max_length;
	plan->area_size = roundup(2 * (max_length + LIST_SLACK) + 16384, 8);
	plan->iwarp = iwarp;
	for (int area = 0; area < AREAS; area++) {
		uint64_t *words = malloc(plan->area_size);

		if (!words)
			err(1, "model memory");
		for (uint32_t i = 0; i < plan->area_size / 8; i++)
			words[i] = next_random(plan);
		plan->areas[area] = (uint8_t *)words;
	}
}

static uint32_t pick_length(struct plan *plan)
{
	uint32_t boundary = (256U << below(plan, 5)) * (1 + below(plan, 3));

	switch (below(plan, 8)) {
	case 0:
		return below(plan, 3);
	case 1:
	case 2:
		return below(plan, MAX_INLINE);
	case 3:
		return boundary - 1 + below(plan, 3);
	case 4:
		return below(plan, 8192);
	default:
		return below(plan, plan->max_length + 1);
	}
}

/* Areas that are written are handed out in order, so that a round's lists do not overlap. */
static void pick_list(struct plan *plan, struct list *list, enum area area, uint32_t length,
		      uint32_t max_count)
{
	list->count = below(plan, 2) ? 1 : 1 + (int)below(plan, max_count);
	if (!length && below(plan, 2))
		list->count = 0;
	for (int i = 0; i < list->count; i++) {
		uint32_t left = list->count - i;
		uint32_t piece = left == 1 ? length : below(plan, 2 * length / left + 1);

		list->pieces[i].length = piece;
		length -= piece;
		if (area == SOURCE) {
			list->pieces[i].offset = below(plan, plan->area_size - piece);
		} else {
			list->pieces[i].offset = plan->used[area] + below(plan, MAX_GAP);
			plan->used[area] = list->pieces[i].offset + piece;
		}
	}
}

static void scatter(uint8_t *area, const struct list *list, uint32_t skip, const uint8_t *bytes,
		    uint32_t length)
{
	for (int i = 0; i < list->count && length; i++) {
		uint32_t skipped = MIN(skip, list->pieces[i].length);
		uint32_t part = MIN(length, list->pieces[i].length - skipped);

		memcpy(area + list->pieces[i].offset + skipped, bytes, part);
		skip -= skipped;
		bytes += part;
		length -= part;
	}
}

static void plan_transfer(struct plan *plan, struct op *op)
{
	bool send = op->opcode == IBV_WR_SEND || op->opcode == IBV_WR_SEND_WITH_IMM;
	uint32_t done = 0;

	pick_list(plan, &op->local, SOURCE, op->length, MAX_SGES);
	if (op->length <= MAX_INLINE && below(plan, 2))
		op->flags |= IBV_SEND_INLINE;
	if (send)
		pick_list(plan, &op->inbox, INBOX, op->length + below(plan, MAX_GAP), MAX_SGES);

	for (int i = 0; i < op->local.count; i++) {
		const uint8_t *bytes = plan->areas[SOURCE] + op->local.pieces[i].offset;
		uint32_t length = op->local.pieces[i].length;

		if (send)
			scatter(plan->areas[INBOX], &op->inbox, done, bytes, length);
		else
			memcpy(plan->areas[WINDOW] + op->window_offset + done, bytes, length);
		done += length;
	}
}

static void plan_read(struct plan *plan, struct op *op)
{
	pick_list(plan, &op->local, SINK, op->length, plan->iwarp ? 1 : MAX_SGES);
	scatter(plan->areas[SINK], &op->local, 0, plan->areas[WINDOW] + op->window_offset,
		op->length);
}

static void plan_atomic(struct plan *plan, struct op *op)
{
	uint64_t *word;

	op->length = 8;
	op->window_offset &= ~7U;
	word = (uint64_t *)(plan->areas[WINDOW] + op->window_offset);
	op->local.count = 1;
	op->local.pieces[0].offset = roundup(plan->used[SINK] + 1, 8);
	op->local.pieces[0].length = 8;
	plan->used[SINK] = op->local.pieces[0].offset + 8;
	memcpy(plan->areas[SINK] + op->local.pieces[0].offset, word, 8);

	op->compare_add = below(plan, 2) ? *word : next_random(plan);
	op->swap = next_random(plan);
	if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		*word += op->compare_add;
	else if (*word == op->compare_add)
		*word = op->swap;
}

bool op_is_received(const struct op *op)
{
	return op->opcode == IBV_WR_SEND || op->opcode == IBV_WR_SEND_WITH_IMM ||
	       op->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/* Only a fence keeps a READ from seeing what a later request writes. */
static bool needs_fence(const struct plan *plan, const struct op *op)
{
	if (op->opcode == IBV_WR_RDMA_READ || op->opcode == IBV_WR_SEND ||
	    op->opcode == IBV_WR_SEND_WITH_IMM)
		return false;
	for (const struct op *read = plan->ops; read < op; read++)
		if (read->opcode == IBV_WR_RDMA_READ &&
		    read->window_offset < op->window_offset + op->length &&
		    op->window_offset < read->window_offset + read->length)
			return true;
	return false;
}

void plan_round(struct plan *plan)
{
	/* iWARP has the first three. */
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_ATOMIC_CMP_AND_SWP,
	};
	uint32_t full = plan->area_size - plan->max_length - LIST_SLACK;
	int wanted = 1 + (int)below(plan, MAX_OPS);
	struct op *op = plan->ops;

	plan->round++;
	plan->used[SINK] = 0;
	plan->used[INBOX] = 0;
	for (; op < plan->ops + wanted && MAX(plan->used[SINK], plan->used[INBOX]) < full; op++) {
		uint32_t length = pick_length(plan);

		op->length = MIN(length, plan->max_length);
		op->opcode = opcodes[below(plan, plan->iwarp ? 3 : 8)];
		if (settings.one_sided && op_is_received(op))
			op->opcode = IBV_WR_RDMA_WRITE;
		op->flags = below(plan, 2) ? IBV_SEND_SIGNALED : 0;
		op->window_offset = below(plan, plan->area_size - MAX(op->length, 8));
		op->imm = next_random(plan);
		op->inbox.count = 0;
		if (op->opcode == IBV_WR_RDMA_READ)
			plan_read(plan, op);
		else if (op->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP)
			plan_atomic(plan, op);
		else
			plan_transfer(plan, op);
		if (needs_fence(plan, op))
			op->flags |= IBV_SEND_FENCE;
		plan->bytes += op->length;
	}
	plan->count = (int)(op - plan->ops);
	op[-1].flags |= IBV_SEND_SIGNALED;
}
