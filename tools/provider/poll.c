// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polling and arming completion queues, through both interfaces. */
#include <sched.h>

#include "provider.h"

#define ROCE_SL_IPV4	2
#define POLLS_PER_YIELD	128
#define VERBS_WC_FLAGS	(IBV_WC_GRH | IBV_WC_WITH_IMM | IBV_WC_IP_CSUM_OK | IBV_WC_WITH_INV)

static_assert(VERBENA_CQE_GRH == (int)IBV_WC_GRH && VERBENA_CQE_IMM == (int)IBV_WC_WITH_IMM &&
	      VERBENA_CQE_CSUM_OK == (int)IBV_WC_IP_CSUM_OK &&
	      VERBENA_CQE_INV == (int)IBV_WC_WITH_INV);

static const uint8_t wc_opcodes[VERBENA_OP_COUNT] = {
	[VERBENA_OP_SEND] = IBV_WC_SEND,
	[VERBENA_OP_SEND_IMM] = IBV_WC_SEND,
	[VERBENA_OP_SEND_INV] = IBV_WC_SEND,
	[VERBENA_OP_WRITE] = IBV_WC_RDMA_WRITE,
	[VERBENA_OP_WRITE_IMM] = IBV_WC_RDMA_WRITE,
	[VERBENA_OP_READ] = IBV_WC_RDMA_READ,
	[VERBENA_OP_CMP_SWAP] = IBV_WC_COMP_SWAP,
	[VERBENA_OP_FETCH_ADD] = IBV_WC_FETCH_ADD,
#ifdef HAVE_WR_ATOMIC_WRITE
	[VERBENA_OP_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
#endif
#ifdef HAVE_WR_FLUSH
	[VERBENA_OP_FLUSH] = IBV_WC_FLUSH,
#endif
	[VERBENA_OP_LOCAL_INV] = IBV_WC_LOCAL_INV,
	[VERBENA_OP_BIND_MW1] = IBV_WC_BIND_MW,
	[VERBENA_OP_BIND_MW2] = IBV_WC_BIND_MW,
	[VERBENA_OP_RECV] = IBV_WC_RECV,
	[VERBENA_OP_RECV_WRITE_IMM] = IBV_WC_RECV_RDMA_WITH_IMM,
};

/* The verbs keep an invalidated key, in host order, where the immediate data would be. */
static inline __be32 imm_or_key(const struct verbena_cqe *cqe)
{
	return cqe->flags & VERBENA_CQE_INV ? le32toh(cqe->invalidated_key) : cqe->imm;
}

/* On RoCE, cards use wc.sl to say that the header is IPv4. UCX drops datagrams without that. */
static inline uint8_t service_level(const struct verbena_cqe *cqe)
{
	if (cqe->flags & VERBENA_CQE_IPV4)
		return ROCE_SL_IPV4;
	return cqe->slid ? cqe->sl : 0;
}

static __always_inline void fill_wc(struct ibv_wc *wc, const struct verbena_completion *done)
{
	const struct verbena_cqe *cqe = &done->cqe;

	wc->wr_id = done->wr_id;
	wc->status = cqe->status;
	wc->opcode = wc_opcodes[cqe->op];
	wc->vendor_err = cqe->reason;
	wc->byte_len = le32toh(cqe->byte_len);
	wc->qp_num = le32toh(cqe->qpn);
	wc->wc_flags = cqe->flags & VERBS_WC_FLAGS;
	if (cqe->op < VERBENA_OP_RECV)
		return;
	wc->imm_data = imm_or_key(cqe);
	wc->src_qp = le32toh(cqe->src_qpn);
	wc->pkey_index = le16toh(cqe->pkey_index);
	wc->slid = le16toh(cqe->slid);
	wc->sl = service_level(cqe);
	wc->dlid_path_bits = cqe->path_bits;
}

void verbena_fill_wc(struct ibv_wc *wc, const struct verbena_completion *done)
{
	fill_wc(wc, done);
}

/*
 * A link's adapter that wakes on the CPU of a thread that spins here may otherwise wait out that
 * thread's time slice, and so does the completion. Unlocks the CQ.
 */
static __always_inline void end_polling(struct verbena_cq *cq, bool found)
{
	bool yield = false;

	if (cq->yields) {
		cq->empty_polls = found ? 0 : (cq->empty_polls + 1) % POLLS_PER_YIELD;
		yield = !found && !cq->empty_polls;
	}
	verbena_unlock(&cq->lock);
	if (verbena_unlikely(yield))
		sched_yield();
}

static int verbena_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct verbena_cq *cq = to_cq(ibv);
	struct verbena_completion done;
	int polled;

	verbena_cq_lock(cq);
	for (polled = 0; polled < count && verbena_cq_poll(&cq->ring, &done); polled++)
		fill_wc(wc++, &done);
	end_polling(cq, polled);
	return polled;
}

static int verbena_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct verbena_cq *cq = to_cq(ibv);

	verbena_cq_lock(cq);
	verbena_cq_arm(&cq->ring, solicited_only);
	verbena_unlock(&cq->lock);
	return 0;
}

const struct verbs_context_ops verbena_poll_ops = {
	.poll_cq = verbena_poll_cq,
	.req_notify_cq = verbena_req_notify_cq,
};

static struct verbena_cq *from_cq_ex(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct verbena_cq, ibv.cq_ex);
}

/* Copies the next completion to @cq->current, where the readers find it without the lock. */
static __always_inline int take_completion(struct verbena_cq *cq)
{
	if (!verbena_cq_poll(&cq->ring, &cq->current))
		return ENOENT;
	cq->ibv.cq_ex.wr_id = cq->current.wr_id;
	cq->ibv.cq_ex.status = cq->current.cqe.status;
	return 0;
}

static int start_poll(struct ibv_cq_ex *ibv, struct ibv_poll_cq_attr *attr)
{
	struct verbena_cq *cq = from_cq_ex(ibv);
	int err;

	if (verbena_unlikely(attr->comp_mask))
		return EINVAL;

	verbena_cq_lock(cq);
	/* Wait for another thread's batch without the lock, which that thread may need. */
	while (verbena_unlikely(verbena_acquire(&cq->in_batch))) {
		verbena_unlock(&cq->lock);
		while (verbena_acquire(&cq->in_batch))
			;
		verbena_cq_lock(cq);
	}
	err = take_completion(cq);
	if (!err)
		verbena_release(&cq->in_batch, true);
	end_polling(cq, !err);
	return err;
}

static int next_poll(struct ibv_cq_ex *ibv)
{
	struct verbena_cq *cq = from_cq_ex(ibv);
	int err;

	verbena_cq_lock(cq);
	err = take_completion(cq);
	verbena_unlock(&cq->lock);
	return err;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	verbena_release(&from_cq_ex(cq)->in_batch, false);
}

static const struct verbena_cqe *current_cqe(struct ibv_cq_ex *cq)
{
	return &from_cq_ex(cq)->current.cqe;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
	return wc_opcodes[current_cqe(cq)->op];
}

static uint32_t read_vendor_err(struct ibv_cq_ex *cq)
{
	return current_cqe(cq)->reason;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
	return le32toh(current_cqe(cq)->byte_len);
}

static __be32 read_imm_data(struct ibv_cq_ex *cq)
{
	return imm_or_key(current_cqe(cq));
}

static uint32_t read_qp_num(struct ibv_cq_ex *cq)
{
	return le32toh(current_cqe(cq)->qpn);
}

static uint32_t read_src_qp(struct ibv_cq_ex *cq)
{
	return le32toh(current_cqe(cq)->src_qpn);
}

static unsigned int read_wc_flags(struct ibv_cq_ex *cq)
{
	return current_cqe(cq)->flags & VERBS_WC_FLAGS;
}

static uint32_t read_slid(struct ibv_cq_ex *cq)
{
	return le16toh(current_cqe(cq)->slid);
}

static uint8_t read_sl(struct ibv_cq_ex *cq)
{
	return service_level(current_cqe(cq));
}

static uint8_t read_dlid_path_bits(struct ibv_cq_ex *cq)
{
	return current_cqe(cq)->path_bits;
}

static uint64_t read_timestamp(struct ibv_cq_ex *cq)
{
	return le64toh(current_cqe(cq)->timestamp);
}

void verbena_cq_set_readers(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_slid = read_slid;
	cq->read_sl = read_sl;
	cq->read_dlid_path_bits = read_dlid_path_bits;
	/* The adapter's clock is the host's wall clock, in nanoseconds. */
	cq->read_completion_ts = read_timestamp;
	cq->read_completion_wallclock_ns = read_timestamp;
}
