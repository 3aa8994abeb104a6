/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Random work on one reliable connection, checked against plain memory. Each batch
 * is first done with memcpy() on a copy of both ends' memory, and then by the adapter.
 */
#ifndef VERBENA_HARNESS_MODEL_H
#define VERBENA_HARNESS_MODEL_H

#include "harness/verbs.h"

#define MODEL_BATCH	24

struct model_side {
	struct guest_cq *cq;
	struct guest_qp *qp;
	struct guest_mr *mr;
	u8 *copy;
	u64 unused;		/* this batch has not touched memory from here on */

	/* The completions that this batch must give. */
	struct model_completion {
		u64 id;
		u8 op;
		u32 length;
		__be32 imm;
	} expected[MODEL_BATCH];
	unsigned int count;
};

struct model {
	u64 seed;
	u64 next_id;
	u64 bytes;		/* moved so far */
	struct model_side requester;
	struct model_side responder;
};

/*
 * Makes two QPs in RESET, with @memory bytes each; the caller connects them. @type is
 * RC or XRC_INI. The longest message is a quarter of @memory.
 */
void model_init(struct model *model, struct guest *from, struct guest *to,
		enum verbena_qp_type type, u64 memory, u64 seed);
void model_destroy(struct model *model);

void model_post(struct model *model);
/* Waits for the batch, and compares every completion and every byte. */
void model_check(struct model *model);

#endif
