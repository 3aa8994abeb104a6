// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "harness/model.h"

#define MAX_SGES	4
#define MAX_INLINE	200
/* Atomics share a few words at the start, so that their order shows. */
#define ATOMIC_WORDS	4

static void init_side(struct model *model, struct model_side *side, struct guest *guest,
		      enum verbena_qp_type type, u64 memory)
{
	struct mr_spec mr = { .region = { memory,
					  random_below(&model->seed, GUEST_PAGE / 8) * 8 } };
	struct qp_spec qp = { .depth = MODEL_BATCH, .max_sge = MAX_SGES, .max_inline = MAX_INLINE };

	side->cq = guest_create_cq(guest, &(struct cq_spec){ .entries = MODEL_BATCH });
	qp.send_cq = side->cq;
	if (type == VERBENA_QP_XRC_TGT) {
		qp.xrcd = 1;
		qp.srq = guest_create_srq(guest, &(struct srq_spec){ .xrcd = 1, .cq = side->cq });
	}
	side->qp = guest_create_qp(guest, type, &qp);
	side->mr = guest_create_mr(guest, &mr);
	side->copy = must_alloc(memory);
	random_fill(&model->seed, side->copy, memory);
	memcpy(side->mr->data, side->copy, memory);
}

void model_init(struct model *model, struct guest *from, struct guest *to,
		enum verbena_qp_type type, u64 memory, u64 seed)
{
	*model = (struct model){ .seed = seed };
	init_side(model, &model->requester, from, type, memory);
	init_side(model, &model->responder, to, type == VERBENA_QP_RC ? type : VERBENA_QP_XRC_TGT,
		  memory);
}

static void destroy_side(struct model_side *side)
{
	struct guest_srq *srq = side->qp->spec.srq;

	must(region_gaps_untouched(side->mr->region));
	guest_destroy_qp(side->qp);
	if (srq)
		guest_destroy_srq(srq);
	guest_destroy_cq(side->cq);
	guest_destroy_mr(side->mr);
	free(side->copy);
}

void model_destroy(struct model *model)
{
	destroy_side(&model->requester);
	destroy_side(&model->responder);
}

/* Every order of magnitude is as likely as another, and so is a whole number of packets. */
static u32 pick_length(struct model *model)
{
	u64 longest = model->requester.mr->length / 4;
	u64 bits = random_below(&model->seed, 64 - __builtin_clzll(longest) + 1);
	u64 length = random_below(&model->seed, min(BIT_ULL(bits), longest + 1));

	return random_below(&model->seed, 4) ? length : ALIGN_DOWN(length, 1024);
}

/* Ranges in a batch never overlap, since a repeated READ may see a later WRITE. */
static u64 take_range(struct model *model, struct model_side *side, u32 length)
{
	u64 start = side->unused + random_below(&model->seed, 64);

	side->unused = start + length;
	return start;
}

static u32 take_list(struct model *model, struct model_side *side, u32 length,
		     struct verbena_cpu_sge *sges)
{
	u32 count = 1 + random_below(&model->seed, MAX_SGES);

	for (u32 i = count; i--; length -= sges[i].length) {
		u32 part = i ? random_below(&model->seed, length + 1ULL) : length;

		sges[i] = mr_sge(side->mr, take_range(model, side, part), part);
	}
	return count;
}

/* Copies between a list in the side's copy and @length contiguous bytes. */
static void copy_list(struct model_side *side, const struct verbena_cpu_sge *sge, u8 *bytes,
		      u32 length, bool into_list)
{
	for (u32 part; length; sge++, bytes += part, length -= part) {
		u8 *entry = side->copy + (sge->addr - side->mr->iova);

		part = min(length, sge->length);
		memcpy(into_list ? entry : bytes, into_list ? bytes : entry, part);
	}
}

static void expect(struct model_side *side, const struct work *work, u8 op, u32 length)
{
	side->expected[side->count++] =
		(struct model_completion){ work->id, op, length, work->imm };
}

static void plan_atomic(struct model *model, struct work *work)
{
	u64 offset = random_below(&model->seed, ATOMIC_WORDS) * sizeof(u64), old, new;
	u8 *target = model->responder.copy + offset;

	memcpy(&old, target, sizeof(old));
	work->remote = mr_at(model->responder.mr, offset);
	work->compare_add = random_below(&model->seed, 2) ? old : random_next(&model->seed);
	work->swap = random_next(&model->seed);
	work->local = mr_sge(model->requester.mr, take_range(model, &model->requester, 8), 8);

	if (work->op == VERBENA_OP_FETCH_ADD)
		new = old + work->compare_add;
	else if (work->op == VERBENA_OP_CMP_SWAP)
		new = old == work->compare_add ? work->swap : old;
	else
		new = work->compare_add;
	memcpy(target, &new, sizeof(new));
	if (work->op != VERBENA_OP_ATOMIC_WRITE)
		copy_list(&model->requester, &work->local, (u8 *)&old, sizeof(old), true);
}

static void plan_receive(struct model *model, const struct work *work, u8 *payload, u32 length)
{
	struct model_side *side = &model->responder;
	struct verbena_cpu_sge sges[MAX_SGES] = {};
	u32 count = 0;

	if (payload) {
		count = take_list(model, side, length + random_below(&model->seed, 3), sges);
		copy_list(side, sges, payload, length, true);
	}
	must(!post_recv_list(side->qp, work->id, sges, count));
	expect(side, work, payload ? VERBENA_OP_RECV : VERBENA_OP_RECV_WRITE_IMM, length);
}

/* @payload has room for @length bytes, and lasts until the request is posted. */
static void plan_transfer(struct model *model, struct work *work, struct verbena_cpu_sge *sges,
			  u8 *payload, u32 length)
{
	struct model_side *near = &model->requester, *far = &model->responder;
	bool read = work->op == VERBENA_OP_READ;
	u64 offset;

	if (work->op == VERBENA_OP_SEND_IMM || work->op == VERBENA_OP_WRITE_IMM)
		work->imm = random_next(&model->seed) | 1;
	if (!read && length <= MAX_INLINE && random_below(&model->seed, 2)) {
		random_fill(&model->seed, payload, length);
		work->inline_data = payload;
		work->length = length;
	} else {
		work->sges = sges;
		work->num_sge = take_list(model, near, length, sges);
		copy_list(near, sges, payload, length, false);
	}
	model->bytes += length;

	if (BIT(work->op) & VERBENA_OPS_SEND) {
		plan_receive(model, work, payload, length);
		return;
	}
	offset = take_range(model, far, length);
	work->remote = mr_at(far->mr, offset);
	if (read)
		copy_list(near, sges, far->copy + offset, length, true);
	else
		memcpy(far->copy + offset, payload, length);
	if (work->imm)
		plan_receive(model, work, NULL, length);
}

static bool has_room(const struct model_side *side)
{
	return side->unused + side->mr->length / 4 + 1024 <= side->mr->length;
}

/* Fresh bytes somewhere, or in time both ends would hold the same and hide a lost copy. */
static void stir(struct model *model, struct model_side *side)
{
	u64 length = side->mr->length / 8, offset = random_below(&model->seed, 7 * length);

	random_fill(&model->seed, side->copy + offset, length);
	memcpy(side->mr->data + offset, side->copy + offset, length);
	side->unused = ATOMIC_WORDS * sizeof(u64) + random_below(&model->seed, 4 * length);
	side->count = 0;
}

void model_post(struct model *model)
{
	static const enum verbena_op ops[] = {
		VERBENA_OP_SEND, VERBENA_OP_SEND, VERBENA_OP_SEND_IMM, VERBENA_OP_WRITE,
		VERBENA_OP_WRITE, VERBENA_OP_WRITE_IMM, VERBENA_OP_READ, VERBENA_OP_READ,
		VERBENA_OP_READ, VERBENA_OP_FETCH_ADD, VERBENA_OP_CMP_SWAP, VERBENA_OP_ATOMIC_WRITE,
		VERBENA_OP_FLUSH,
	};
	struct model_side *near = &model->requester, *far = &model->responder;
	unsigned int left = 1 + random_below(&model->seed, MODEL_BATCH);
	u8 *payload = malloc(near->mr->length / 4);

	must(payload);
	stir(model, near);
	stir(model, far);
	while (left--) {
		struct work work = {
			.id = model->next_id++,
			.op = ops[random_below(&model->seed, ARRAY_SIZE(ops))],
			.flags = random_below(&model->seed, 8) ? 0 : VERBENA_SEND_FENCE,
		};
		struct verbena_cpu_sge sges[MAX_SGES];

		if (work.op == VERBENA_OP_FLUSH) {
			work.remote = mr_at(far->mr, 0);
			work.length = far->mr->length;
			work.flush_type = VERBENA_FLUSH_GLOBAL;
		} else if (work.op > VERBENA_OP_READ) {
			plan_atomic(model, &work);
		} else {
			plan_transfer(model, &work, sges, payload, pick_length(model));
		}
		if (!has_room(near) || !has_room(far))
			left = 0;
		work.unsignaled = left && random_below(&model->seed, 2);
		if (!work.unsignaled)
			expect(near, &work, work.op, 0);
		must(!post_work(near->qp, &work));
	}
	free(payload);
}

static void check_completions(struct model_side *side)
{
	struct verbena_completion done;

	for (unsigned int i = 0; i < side->count; i++) {
		const struct model_completion *want = &side->expected[i];

		done = cq_wait(side->cq);
		if (done.wr_id != want->id || done.cqe.op != want->op || done.cqe.status)
			harness_fail(
				"expected %llu (op %d), got %llu (op %d): status %d, reason %d",
				want->id, want->op, done.wr_id, done.cqe.op, done.cqe.status,
				done.cqe.reason);
		if (want->op < VERBENA_OP_RECV)
			continue;
		must(le32toh(done.cqe.byte_len) == want->length);
		must((done.cqe.flags & VERBENA_CQE_IMM ? done.cqe.imm : 0) == want->imm);
	}
	must(!verbena_cq_poll(&side->cq->ring, &done));
}

static void check_memory(const struct model *model, const struct model_side *side)
{
	u64 at = 0;

	if (!memcmp(side->mr->data, side->copy, side->mr->length))
		return;
	while (at < side->mr->length - 1 && side->mr->data[at] == side->copy[at])
		at++;
	harness_fail("before request %llu, the %s's memory differs from the model at byte %llu",
		     model->next_id, side == &model->requester ? "requester" : "responder", at);
}

void model_check(struct model *model)
{
	check_completions(&model->requester);
	check_completions(&model->responder);
	check_memory(model, &model->requester);
	check_memory(model, &model->responder);
}
