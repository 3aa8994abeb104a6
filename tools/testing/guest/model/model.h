/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Random RC traffic, checked against a model in plain memory.
 *
 * A lane is one connection, with an initiator and a target. Both derive the same rounds
 * of operations from the seed and apply them to the model, so each knows what its own
 * memory must hold after every round, down to the bytes between scatter entries.
 */
#ifndef VERBS_MODEL_H
#define VERBS_MODEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <rdma/rdma_cma.h>

#define MAX_OPS		32
#define MAX_SGES	16
#define MAX_INLINE	128

/* The client chooses these, and sends them when it connects. */
struct settings {
	uint64_t bytes;		/* for each lane */
	uint32_t seed;
	uint32_t max_length;
	uint16_t lanes;
	uint8_t ack_timeout;
	bool one_sided;
};

/* The parts of a lane's memory. */
enum area {
	SOURCE,		/* the initiator's; never changes */
	SINK,		/* the initiator's; takes the results of READs and atomics */
	WINDOW,		/* the target's; operations on it overlap freely */
	INBOX,		/* the target's; takes SENDs */
	AREAS,
};

struct list {
	int count;
	struct {
		uint32_t offset, length;
	} pieces[MAX_SGES];
};

struct op {
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	uint32_t length, window_offset, imm;
	uint64_t compare_add, swap;
	struct list local, inbox;
};

struct plan {
	uint64_t random;
	uint64_t bytes;		/* so far */
	uint32_t max_length, area_size;
	bool iwarp;
	uint8_t *areas[AREAS];
	/* The present round. */
	uint32_t round, used[AREAS];
	int count;
	struct op ops[MAX_OPS];
};

struct lane {
	struct rdma_cm_id *id;
	int number;
	bool initiator, started, ending;
	atomic_bool finished;
	struct plan plan;
	struct ibv_mr *mr;	/* this side's two areas */
	uint64_t window_addr;
	uint32_t window_key;
	/* Any thread may poll a completion. These count the ones still to come. */
	atomic_int data_due, signals_due, signals_unsent;
	int next_op;		/* to check the order, with one thread only */
	/* In milliseconds: the last post, and the last one that the device is known to have seen. */
	atomic_long posted, served;
};

extern struct settings settings;
extern bool is_server;
extern int threads;

/* plan.c */
void plan_init(struct plan *plan, uint64_t seed, uint32_t max_length, bool iwarp);
void plan_round(struct plan *plan);
bool op_is_received(const struct op *op);

/* lane.c */
void lane_init(struct lane *lane, struct ibv_pd *pd, struct ibv_cq *cq);
bool lane_step(struct lane *lane);
void lane_complete(struct lane *lanes, const struct ibv_wc *wc);

#endif /* VERBS_MODEL_H */
