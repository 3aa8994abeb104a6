/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the fuzzers share. An input is a script, and each input has a new engine, so
 * a finding needs no other input to repeat.
 */
#ifndef VERBENA_FUZZ_H
#define VERBENA_FUZZ_H

#include "harness/sim.h"

struct input {
	const u8 *bytes;
	size_t left;
};

/* Each fuzzer defines this, to run one input. It must leave no descriptor open. */
void fuzz(struct input *input);

/* Past the end of the input, these take zeros. */
u64 take(struct input *input, unsigned int bytes);
void take_bytes(struct input *input, void *to, size_t length);
/* Overwrites a few bytes of something valid, which gets much further than noise does. */
void take_changes(struct input *input, void *memory, size_t length);

#define take_one_of(input, array)	((array)[take(input, 1) % ARRAY_SIZE(array)])

#define STAGE_QPS	6
#define STAGE_KEYS	6
#define STAGE_MEMORY	20000

/* A guest with one of everything. Its QPs are NULL if the transport lacks their type. */
struct actor {
	struct guest *guest;
	struct guest_cq *cq;
	struct guest_srq *srq;
	struct guest_qp *qps[STAGE_QPS];
	struct guest_mr *mr;
	u32 keys[STAGE_KEYS];
};

/* Two guests that are connected to each other, and a third that must not notice them. */
struct stage {
	struct sim *sim;
	struct actor actors[2];
	struct guest_qp *bystander;
	struct guest_mr *bystanders_memory;
};

/* @made, unless NULL, is called after each kind of command that the first guest runs. */
void stage_create(struct stage *stage, enum verbena_transport transport,
		  void (*made)(struct guest *guest));
/* Aborts if the third guest's QP or memory has been harmed. */
void stage_destroy(struct stage *stage);

/* Posts a send or a receive from @input, and corrupts it if @spoil is set. */
void actor_post(struct actor *actor, struct actor *peer, struct input *input, bool spoil);
/* Lets the engine run a little, or until its next timer. */
void stage_run(struct stage *stage, struct input *input);

#endif
