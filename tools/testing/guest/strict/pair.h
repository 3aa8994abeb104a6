/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Two RC QPs in one process, for the programs that show strict mode's rules. */
#ifndef STRICT_PAIR_H
#define STRICT_PAIR_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#define BUFFER_SIZE	65536
#define DEPTH		10
#define CQ_DEPTH	65
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND)

/* Exits, and names the line, unless @condition holds. */
#define must(condition)	must_at(condition, #condition, __FILE__, __LINE__)
void must_at(bool holds, const char *text, const char *file, int line);

struct end {
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;		/* for both queues */
	struct ibv_qp *qp;		/* in INIT */
	char *buffer;			/* BUFFER_SIZE bytes from mmap() */
	struct ibv_mr *mr;
	struct ibv_qp_attr attr;	/* what connect_end() sets */
};

/* Opens $RDMA_DEV. Each QP's queues hold @depth requests. */
void make_pair(struct end *a, struct end *b, int depth);
/* Moves @end to RTS. */
void connect_end(struct end *end, const struct end *peer);
void connect_pair(struct end *a, struct end *b);

/*
 * These build a request on a range of @end's buffer, which is good until the next such call.
 * Sends are signalled. A READ or a WRITE names the start of @peer's buffer.
 */
struct ibv_send_wr *send_wr(struct end *end, uint64_t wr_id, size_t offset, uint32_t length);
struct ibv_send_wr *read_wr(struct end *end, struct end *peer, uint64_t wr_id, uint32_t length);
struct ibv_send_wr *write_wr(struct end *end, struct end *peer, uint64_t wr_id, uint32_t length);
struct ibv_recv_wr *recv_wr(struct end *end, uint64_t wr_id, size_t offset, uint32_t length);
extern struct ibv_send_wr *bad_send;
extern struct ibv_recv_wr *bad_recv;

/* Polls for the next completion, for a minute at most. */
struct ibv_wc wait_for(struct end *end);

#endif
