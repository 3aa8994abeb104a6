/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Send, receive and shared receive queues.
 *
 * To send: verbena_sq_check_state(); for each request verbena_sq_reserve() and the
 * verbena_wr_set_*() calls that its operation needs; then verbena_sq_commit(). The
 * adapter sees nothing before the commit. To receive: verbena_rq_check_state(),
 * verbena_rq_post() for each request, then verbena_rq_commit().
 *
 * Posting and polling need no common lock: the poster alone moves the ring's index,
 * and the poller alone moves the tail.
 */
#ifndef RDMA_VERBENA_RING_WQ_H
#define RDMA_VERBENA_RING_WQ_H

#include <rdma/verbena_ring.h>

#define VERBENA_OP_BIT(name)	(1U << VERBENA_OP_##name)
#define VERBENA_OPS_SEND	(VERBENA_OP_BIT(SEND) | VERBENA_OP_BIT(SEND_IMM))
#define VERBENA_OPS_WRITE	(VERBENA_OP_BIT(WRITE) | VERBENA_OP_BIT(WRITE_IMM))
#define VERBENA_OPS_READ	(VERBENA_OP_BIT(READ) | VERBENA_OP_BIT(READ_INV))
#define VERBENA_OPS_ATOMIC	(VERBENA_OP_BIT(CMP_SWAP) | VERBENA_OP_BIT(FETCH_ADD))
#define VERBENA_OPS_KEYS	(VERBENA_OP_BIT(LOCAL_INV) | VERBENA_OP_BIT(REG_MR) | \
				 VERBENA_OP_BIT(BIND_MW1) | VERBENA_OP_BIT(BIND_MW2))
/* Those that carry local data to the peer, and so may be inline. */
#define VERBENA_OPS_PAYLOAD	(VERBENA_OPS_SEND | VERBENA_OP_BIT(SEND_INV) | VERBENA_OPS_WRITE)
/* Those that have a scatter list. */
#define VERBENA_OPS_DATA	(VERBENA_OPS_PAYLOAD | VERBENA_OPS_READ | VERBENA_OPS_ATOMIC)

/* The operations that a send queue takes, as VERBENA_OP_BIT()s. */
static inline __u32 verbena_allowed_ops(enum verbena_qp_type type, enum verbena_transport transport)
{
	switch (type) {
	case VERBENA_QP_RC:
	case VERBENA_QP_XRC_INI:
		if (transport == VERBENA_TRANSPORT_IWARP)
			return VERBENA_OP_BIT(SEND) | VERBENA_OP_BIT(SEND_INV) |
			       VERBENA_OP_BIT(WRITE) | VERBENA_OPS_READ | VERBENA_OPS_KEYS;
		return VERBENA_OPS_PAYLOAD | VERBENA_OP_BIT(READ) | VERBENA_OPS_ATOMIC |
		       VERBENA_OP_BIT(ATOMIC_WRITE) | VERBENA_OP_BIT(FLUSH) | VERBENA_OPS_KEYS;
	case VERBENA_QP_UC:
		return VERBENA_OPS_SEND | VERBENA_OPS_WRITE | VERBENA_OPS_KEYS;
	case VERBENA_QP_UD:
	case VERBENA_QP_GSI:
	case VERBENA_QP_SMI:
		return VERBENA_OPS_SEND;
	case VERBENA_QP_RAW:
		return VERBENA_OP_BIT(SEND);
	default:
		return 0;
	}
}

/* The operations that go with @capabilities, which are of enum verbena_capability. */
static inline __u32 verbena_ops_needing(__u32 capabilities)
{
	__u32 ops = 0;

	if (capabilities & VERBENA_CAP_ATOMICS)
		ops |= VERBENA_OPS_ATOMIC;
	if (capabilities & VERBENA_CAP_FLUSH)
		ops |= VERBENA_OP_BIT(FLUSH) | VERBENA_OP_BIT(ATOMIC_WRITE);
	if (capabilities & VERBENA_CAP_WINDOW1)
		ops |= VERBENA_OP_BIT(BIND_MW1);
	if (capabilities & VERBENA_CAP_WINDOW2)
		ops |= VERBENA_OP_BIT(BIND_MW2);
	return ops;
}

static inline bool verbena_is_datagram(enum verbena_qp_type type)
{
	return type == VERBENA_QP_UD || type == VERBENA_QP_GSI || type == VERBENA_QP_SMI;
}

/* The caller sets the first three to what it wants. Sizing raises them to what is granted. */
struct verbena_wq_caps {
	__u32 max_wr;
	__u32 max_sge;
	__u32 max_inline;
	struct verbena_ring_shape shape;
	/* Set for a send queue by verbena_sq_size(), from the device's limits. */
	__u32 max_read_sge;
	__u32 absent_ops;
};

/*
 * Chooses the ring for @caps, whose entries begin with @header bytes. Unless @exact, it grants
 * all the ring's room.
 */
static inline int verbena_wq_size(struct verbena_wq_caps *caps, __u32 header,
				  __u32 max_wr, __u32 max_sge, __u32 max_inline, bool exact)
{
	__u32 room = caps->max_sge * sizeof(struct verbena_sge);

	if (caps->max_wr > max_wr || caps->max_sge > max_sge || caps->max_inline > max_inline)
		return -EINVAL;
	if (room < caps->max_inline)
		room = caps->max_inline;
	caps->shape = verbena_ring_shape(caps->max_wr, header + (room ?: 1));
	if (exact)
		return 0;

	room = (1U << caps->shape.log_stride) - header;
	caps->max_wr = verbena_min(verbena_shape_entries(caps->shape), max_wr);
	caps->max_inline = verbena_min(room, max_inline);
	caps->max_sge = verbena_min(room / sizeof(struct verbena_sge), max_sge);
	return 0;
}

static inline __u32 verbena_send_header_size(enum verbena_qp_type type)
{
	return sizeof(struct verbena_send_wqe) +
	       (verbena_is_datagram(type) ? sizeof(struct verbena_av) : 0);
}

/* Rounds @caps up to what a send queue grants. */
static inline int verbena_sq_size(struct verbena_wq_caps *caps, enum verbena_qp_type type,
				  const struct verbena_queue_limits *limits)
{
	caps->max_read_sge = limits->max_read_sge;
	caps->absent_ops = verbena_ops_needing(limits->absent);
	return verbena_wq_size(caps, verbena_send_header_size(type), limits->max_wr,
			       limits->max_sge, limits->max_inline, limits->exact);
}

/* Rounds @caps up to what a QP's receive queue grants. */
static inline int verbena_rq_size(struct verbena_wq_caps *caps,
				  const struct verbena_queue_limits *limits)
{
	return verbena_wq_size(caps, sizeof(struct verbena_recv_wqe), limits->max_wr,
			       limits->max_recv_sge, 0, limits->exact);
}

/* Rounds @caps up to what an SRQ grants. */
static inline int verbena_srq_size(struct verbena_wq_caps *caps,
				   const struct verbena_queue_limits *limits)
{
	return verbena_wq_size(caps, sizeof(struct verbena_recv_wqe), limits->max_srq_wr,
			       limits->max_srq_sge, 0, limits->exact);
}

/* The layout of both struct ib_sge and struct ibv_sge. */
struct verbena_cpu_sge {
	__u64 addr;
	__u32 length;
	__u32 lkey;
} __attribute__((__may_alias__));

/* Returns the total length. */
static inline __u64 verbena_copy_sges(struct verbena_sge *to, const struct verbena_cpu_sge *from,
				      __u32 count)
{
	__u64 total = 0;

	for (; count; count--, to++, from++) {
		total += from->length;
		to->addr = __cpu_to_le64(from->addr);
		to->length = __cpu_to_le32(from->length);
		to->lkey = __cpu_to_le32(from->lkey);
	}
	return total;
}

/* What the driver or provider remembers of a request until it is polled. */
struct verbena_slot {
	__u64 wr_id;
	__u32 length;		/* of a receive */
	__u32 next;		/* in an SRQ: the next free tag, or VERBENA_TAG_BUSY */
};

#define VERBENA_TAG_BUSY	0xffffffffU

/* What send, receive and shared receive queues have in common. */
struct verbena_wq {
	struct verbena_ring ring;
	struct verbena_slot *slots;
	const __u32 *dead;
	__u32 tail;		/* the oldest request not yet polled; not in an SRQ */
	__u32 last_wake;	/* the control block's @wake when the doorbell was last rung */
	__u32 depth;		/* the most requests that may be outstanding */
	__u32 max_sge;
};

static inline int verbena_wq_init(struct verbena_wq *wq, void *memory,
				  const struct verbena_wq_caps *caps, const __u32 *dead)
{
	verbena_ring_init(&wq->ring, memory, caps->shape);
	wq->dead = dead;
	wq->tail = VERBENA_RING_START;
	wq->last_wake = 0;
	wq->depth = caps->max_wr;
	wq->max_sge = caps->max_sge;
	wq->slots = verbena_table_alloc(verbena_shape_entries(caps->shape), sizeof(*wq->slots));
	return wq->slots ? 0 : -ENOMEM;
}

/* Also safe on a queue that is all zeros. */
static inline void verbena_wq_cleanup(struct verbena_wq *wq)
{
	verbena_table_free(wq->slots);
}

static inline struct verbena_slot *verbena_wq_slot(const struct verbena_wq *wq, __u32 index)
{
	return &wq->slots[index & wq->ring.mask];
}

static inline bool verbena_wq_is_full(const struct verbena_wq *wq, __u32 index)
{
	return index - verbena_acquire(&wq->tail) >= wq->depth;
}

#define VERBENA_PRETOUCH	8

/*
 * Brings the next few free entries into this CPU's cache, for writing. The adapter's CPU read
 * each of them last, so the first store to one waits for that CPU to give up the cache line.
 * Stores to several at once wait in parallel. A prefetch instruction does not have that effect.
 */
static __always_inline void verbena_wq_pretouch(const struct verbena_wq *wq, __u32 index)
{
	__u32 last = index + VERBENA_PRETOUCH - 1;

	if (verbena_likely(index % VERBENA_PRETOUCH) || verbena_wq_is_full(wq, last))
		return;
	while (index++ != last)
		verbena_store(verbena_ring_entry(&wq->ring, index), 0);
}

/*
 * The verbs refuse posting before the QP has reached state @first. A dead adapter no longer
 * updates the state, and its QPs count as in ERR, where any request is taken and flushed.
 */
static inline int verbena_wq_check_state(const struct verbena_wq *wq, enum verbena_qp_state first)
{
	if (verbena_unlikely(verbena_load(&wq->ring.ctrl->state) < first))
		return verbena_is_dead(wq->dead) ? 0 : -EINVAL;
	return 0;
}

static inline bool verbena_wq_needs_doorbell(struct verbena_wq *wq)
{
	__u32 wake;

	/*
	 * Before the adapter stops polling a queue it increments @wake, fences and reads the
	 * queue once more. So either it sees the new entries, or this sees the new @wake.
	 *
	 * The fence waits for the cache line of the entry, and so costs more than the rest of a
	 * post. For a busy queue the adapter waives it. The stamps must still be stored first.
	 */
	__asm__ __volatile__("" : : : "memory");
	if (VERBENA_ALWAYS_FENCE || !verbena_load(&wq->ring.ctrl->unfenced))
		verbena_fence();
	wake = verbena_load(&wq->ring.ctrl->wake);
	if (verbena_likely(wake == wq->last_wake))
		return false;
	wq->last_wake = wake;
	return true;
}

/* For a QP's receive queue, once the QP is in RESET and its CQ has been purged. */
static inline void verbena_wq_reset(struct verbena_wq *wq)
{
	memset(wq->ring.entries, 0, verbena_shape_ctrl_offset(wq->ring.shape));
	wq->ring.index = VERBENA_RING_START;
	wq->tail = VERBENA_RING_START;
	wq->last_wake = verbena_load(&wq->ring.ctrl->wake);
}

/* Send queues */

struct verbena_sq {
	struct verbena_wq wq;
	__u32 next;		/* past the last entry reserved */
	__u32 ops;
	__u32 max_read_sge;
	__u32 max_inline;
	__u32 header_size;
};

/* A send entry that is being built. */
struct verbena_wr {
	struct verbena_send_wqe *wqe;
	void *data;		/* where its scatter list or inline bytes go */
	__u32 op_bit;
};

static inline int verbena_sq_init(struct verbena_sq *sq, void *memory,
				  const struct verbena_wq_caps *caps, const __u32 *dead,
				  enum verbena_qp_type type, enum verbena_transport transport)
{
	int err = verbena_wq_init(&sq->wq, memory, caps, dead);

	/* The adapter is not polling a new queue, so make the first post ring the doorbell. */
	sq->wq.last_wake--;
	sq->next = VERBENA_RING_START;
	sq->ops = verbena_allowed_ops(type, transport) & ~caps->absent_ops;
	/* On iWARP's wire a READ names one buffer for its answer. */
	sq->max_read_sge = transport == VERBENA_TRANSPORT_IWARP ? 1 : caps->max_read_sge;
	sq->max_inline = caps->max_inline;
	sq->header_size = verbena_send_header_size(type);
	return err;
}

static inline void verbena_sq_reset(struct verbena_sq *sq)
{
	verbena_wq_reset(&sq->wq);
	sq->wq.last_wake--;
	sq->next = VERBENA_RING_START;
}

static inline int verbena_sq_check_state(const struct verbena_sq *sq)
{
	return verbena_wq_check_state(&sq->wq, VERBENA_QPS_RTS);
}

/*
 * Starts a request with no data. @op is 0 for an opcode that the caller does not
 * know. Of @flags, which may be the verbs', only fence, signal and solicit count.
 */
static __always_inline int verbena_sq_reserve(struct verbena_sq *sq, struct verbena_wr *wr,
					      enum verbena_op op, unsigned int flags, __u64 wr_id)
{
	__u32 index = sq->next;
	struct verbena_send_wqe *wqe;

	if (verbena_unlikely(!(sq->ops & 1U << op)))
		return -EINVAL;
	if (verbena_unlikely(verbena_wq_is_full(&sq->wq, index)))
		return -ENOMEM;

	verbena_wq_pretouch(&sq->wq, index);
	wqe = verbena_ring_entry(&sq->wq.ring, index);
	wr->wqe = wqe;
	wr->data = (void *)wqe + sq->header_size;
	wr->op_bit = 1U << op;
	verbena_wq_slot(&sq->wq, index)->wr_id = wr_id;
	sq->next = index + 1;

	memset((void *)wqe + sizeof(wqe->stamp), 0, sizeof(*wqe) - sizeof(wqe->stamp));
	wqe->op = op;
	wqe->flags = flags & (VERBENA_SEND_FENCE | VERBENA_SEND_SIGNALED | VERBENA_SEND_SOLICITED);
	return 0;
}

/* Takes back the entry reserved last. */
static inline void verbena_sq_cancel(struct verbena_sq *sq)
{
	sq->next--;
}

/* Takes back every entry reserved since the last commit. */
static inline void verbena_sq_abort(struct verbena_sq *sq)
{
	sq->next = sq->wq.ring.index;
}

/* Publishes the reserved entries. Returns true if the caller must ring the doorbell. */
static __always_inline bool verbena_sq_commit(struct verbena_sq *sq)
{
	struct verbena_ring *ring = &sq->wq.ring;
	__u32 index = ring->index, end = sq->next;

	if (verbena_unlikely(index == end))
		return false;
	/* Before the stamps: a poller rejects a completion for an index that is not published. */
	verbena_release(&ring->index, end);
	do {
		verbena_store(verbena_ring_entry(ring, index), verbena_stamp(index));
	} while (++index != end);
	return verbena_wq_needs_doorbell(&sq->wq);
}

static inline void verbena_wr_set_remote(struct verbena_wr *wr, __u64 addr, __u32 key)
{
	wr->wqe->remote.addr = __cpu_to_le64(addr);
	wr->wqe->remote.key = __cpu_to_le32(key);
}

static inline void verbena_wr_set_invalidate(struct verbena_wr *wr, __u32 key)
{
	wr->wqe->invalidate_key = __cpu_to_le32(key);
}

static inline void verbena_wr_set_xrc(struct verbena_wr *wr, __u32 srqn)
{
	wr->wqe->remote.xrc_srqn = __cpu_to_le32(srqn);
}

/* Only on a datagram QP, whose entries have room for the address. */
static inline void verbena_wr_set_ud(struct verbena_wr *wr, const struct verbena_av *av,
				     __u32 qpn, __u32 qkey)
{
	wr->wqe->ud.qpn = __cpu_to_le32(qpn);
	wr->wqe->ud.qkey = __cpu_to_le32(qkey);
	*(struct verbena_av *)(wr->wqe + 1) = *av;
}

/* Comes before verbena_wr_set_sges(). The operands are as the verbs name them. */
static inline void verbena_wr_set_atomic(struct verbena_wr *wr, __u64 compare_add, __u64 swap)
{
	struct verbena_atomic_ext *ext = (void *)(wr->wqe + 1);
	bool add = wr->op_bit == VERBENA_OP_BIT(FETCH_ADD);

	ext->swap_add = __cpu_to_le64(add ? compare_add : swap);
	ext->compare = __cpu_to_le64(add ? 0 : compare_add);
	wr->data = ext + 1;
}

static inline void verbena_wr_set_atomic_write(struct verbena_wr *wr, const void *eight_bytes)
{
	struct verbena_atomic_ext *ext = (void *)(wr->wqe + 1);

	memcpy(&ext->swap_add, eight_bytes, sizeof(ext->swap_add));
	ext->compare = 0;
}

static inline void verbena_wr_set_flush(struct verbena_wr *wr, __u32 length, __u8 type, __u8 level)
{
	wr->wqe->length = __cpu_to_le32(length);
	wr->wqe->flush.type = type;
	wr->wqe->flush.level = level;
}

/* The window's start and new key go in verbena_wr_set_remote(). */
static inline void verbena_wr_set_bind(struct verbena_wr *wr, __u32 mr_key, __u64 length,
				       __u32 access)
{
	*(struct verbena_bind_ext *)(wr->wqe + 1) = (struct verbena_bind_ext){
		.length = __cpu_to_le64(length),
		.mr_key = __cpu_to_le32(mr_key),
		.access = __cpu_to_le32(access),
	};
}

/* The region's start and new key go in verbena_wr_set_remote(). */
static inline void verbena_wr_set_reg(struct verbena_wr *wr, const struct verbena_hw_buf *buf,
				      __u64 length, __u32 access)
{
	*(struct verbena_reg_ext *)(wr->wqe + 1) = (struct verbena_reg_ext){
		.buf = *buf,
		.length = __cpu_to_le64(length),
		.access = __cpu_to_le32(access),
	};
}

/* @sges is an array of struct ib_sge or struct ibv_sge. */
static __always_inline int verbena_wr_set_sges(const struct verbena_sq *sq, struct verbena_wr *wr,
					       const void *sges, size_t count)
{
	if (verbena_unlikely(!(wr->op_bit & VERBENA_OPS_DATA)))
		return 0;
	if (verbena_unlikely(count > 1) &&
	    (count > sq->wq.max_sge || wr->op_bit & VERBENA_OPS_ATOMIC ||
	     (wr->op_bit & VERBENA_OPS_READ && count > sq->max_read_sge)))
		return -ENOMEM;
	wr->wqe->num_sge = count;
	verbena_copy_sges(wr->data, sges, count);
	return 0;
}

/* Makes the request inline, and puts @length bytes at @offset, where its data then ends. */
static __always_inline int verbena_wr_set_inline(const struct verbena_sq *sq, struct verbena_wr *wr,
						 __u32 offset, const void *bytes, size_t length)
{
	if (verbena_unlikely(!(wr->op_bit & VERBENA_OPS_PAYLOAD)))
		return -EINVAL;
	if (verbena_unlikely(length > sq->max_inline - offset))
		return -ENOMEM;
	wr->wqe->flags |= VERBENA_SEND_INLINE;
	wr->wqe->length = __cpu_to_le32(offset + length);
	if (length)
		memcpy(wr->data + offset, bytes, length);
	return 0;
}

/*
 * The data of a request from post_send, whose @flags say whether @sges is to be
 * copied now. Operations that have no local data ignore all three.
 */
static __always_inline int verbena_wr_set_data(const struct verbena_sq *sq, struct verbena_wr *wr,
					       unsigned int flags, const void *sges, size_t count)
{
	const struct verbena_cpu_sge *sge = sges;
	__u32 offset = 0;
	int err;

	if (!(flags & VERBENA_SEND_INLINE))
		return verbena_wr_set_sges(sq, wr, sges, count);
	if (verbena_unlikely(!(wr->op_bit & VERBENA_OPS_PAYLOAD)))
		return wr->op_bit & (VERBENA_OPS_READ | VERBENA_OPS_ATOMIC) ? -EINVAL : 0;
	if (verbena_unlikely(count > sq->wq.max_sge))
		return -ENOMEM;

	for (; count; count--, sge++) {
		err = verbena_wr_set_inline(sq, wr, offset, (void *)(unsigned long)sge->addr,
					    sge->length);
		if (err)
			return err;
		offset += sge->length;
	}
	return 0;
}

/* Receive queues */

static __always_inline void verbena_write_recv(struct verbena_wq *wq, __u32 tag,
					       struct verbena_slot *slot, __u64 wr_id,
					       const void *sges, __u32 count)
{
	__u32 index = wq->ring.index;
	struct verbena_recv_wqe *wqe = verbena_ring_entry(&wq->ring, index);
	__u64 length = verbena_copy_sges((void *)(wqe + 1), sges, count);

	wqe->tag = __cpu_to_le32(tag);
	wqe->num_sge = count;
	slot->wr_id = wr_id;
	slot->length = length < VERBENA_MAX_MESSAGE ? length : VERBENA_MAX_MESSAGE;
	/* Before the stamp: a poller rejects a completion for an index that is not published. */
	verbena_release(&wq->ring.index, index + 1);
	verbena_store(&wqe->stamp, verbena_stamp(index));
}

static inline int verbena_rq_check_state(const struct verbena_wq *rq)
{
	return verbena_wq_check_state(rq, VERBENA_QPS_INIT);
}

static __always_inline int verbena_rq_post(struct verbena_wq *rq, __u64 wr_id, const void *sges,
					   __u32 count)
{
	__u32 index = rq->ring.index;

	if (verbena_unlikely(count > rq->max_sge))
		return -EINVAL;
	if (verbena_unlikely(verbena_wq_is_full(rq, index)))
		return -ENOMEM;
	verbena_wq_pretouch(rq, index);
	verbena_write_recv(rq, index, verbena_wq_slot(rq, index), wr_id, sges, count);
	return 0;
}

/* Returns true if the caller must ring the doorbell. The adapter asks for that only in ERR. */
static inline bool verbena_rq_commit(struct verbena_wq *rq)
{
	return verbena_wq_needs_doorbell(rq);
}

/*
 * Shared receive queues. Their requests complete in any order, so tags come from a
 * free list. There are as many tags as entries, and the adapter takes entries in
 * order, so whoever gets a tag also finds the next entry free.
 */
struct verbena_shared_rq {
	struct verbena_wq wq;
	/* Guards everything here. Posters take it; pollers take it inside their CQ's lock. */
	struct verbena_lock lock;
	__u32 free_tag;
	__u32 posted;
	/* During a resize, the new ring. The adapter may be using either, so posts go to both. */
	struct verbena_wq *successor;
};

static inline void verbena_srq_free_tags(struct verbena_shared_rq *srq, __u32 first, __u32 end)
{
	while (end-- > first) {
		srq->wq.slots[end].next = srq->free_tag;
		srq->free_tag = end;
	}
}

static inline int verbena_srq_init(struct verbena_shared_rq *srq, void *memory,
				   const struct verbena_wq_caps *caps)
{
	int err = verbena_wq_init(&srq->wq, memory, caps, NULL);

	if (err)
		return err;
	verbena_lock_init(&srq->lock);
	srq->free_tag = 0;
	srq->posted = 0;
	srq->successor = NULL;
	verbena_srq_free_tags(srq, 0, verbena_shape_entries(caps->shape));
	return 0;
}

/* Copies one entry to the new ring, its stamp last. */
static inline void verbena_srq_mirror(struct verbena_shared_rq *srq, __u32 index)
{
	const __le32 *from = verbena_ring_entry(&srq->wq.ring, index);
	__le32 *to = verbena_ring_entry(&srq->successor->ring, index);

	memcpy(to + 1, from + 1, (1U << srq->wq.ring.shape.log_stride) - sizeof(*to));
	verbena_store(to, verbena_stamp(index));
}

/* The caller holds the lock. An SRQ needs no commit and no doorbell. */
static __always_inline int verbena_srq_post(struct verbena_shared_rq *srq, __u64 wr_id,
					    const void *sges, __u32 count)
{
	__u32 tag = srq->free_tag;
	struct verbena_slot *slot = &srq->wq.slots[tag];

	if (verbena_unlikely(count > srq->wq.max_sge))
		return -EINVAL;
	if (verbena_unlikely(srq->posted >= srq->wq.depth))
		return -ENOMEM;

	srq->posted++;
	srq->free_tag = slot->next;
	slot->next = VERBENA_TAG_BUSY;
	verbena_write_recv(&srq->wq, tag, slot, wr_id, sges, count);
	if (verbena_unlikely(srq->successor))
		verbena_srq_mirror(srq, srq->wq.ring.index - 1);
	return 0;
}

/* Frees @tag and copies its slot out. Returns false if no request has that tag. */
static inline bool verbena_srq_complete(struct verbena_shared_rq *srq, __u32 tag,
					struct verbena_slot *slot)
{
	bool busy;

	verbena_lock(&srq->lock);
	busy = tag <= srq->wq.ring.mask && srq->wq.slots[tag].next == VERBENA_TAG_BUSY;
	if (busy) {
		*slot = srq->wq.slots[tag];
		verbena_srq_free_tags(srq, tag, tag + 1);
		srq->posted--;
	}
	verbena_unlock(&srq->lock);
	return busy;
}

/*
 * To make an SRQ larger, while posting and polling go on:
 *
 * 1. Make @larger with verbena_wq_init() and the same stride.
 * 2. Call verbena_srq_resize_begin() with the lock held.
 * 3. Tell the adapter, without the lock.
 * 4. Call verbena_srq_resize_end() with the lock held.
 * 5. Call verbena_wq_cleanup() on @larger, which now holds the queue that is not in use.
 */
static inline void verbena_srq_resize_begin(struct verbena_shared_rq *srq,
					    struct verbena_wq *larger)
{
	__u32 index;

	srq->successor = larger;
	for (index = srq->wq.ring.index - srq->posted; index != srq->wq.ring.index; index++)
		verbena_srq_mirror(srq, index);
}

static inline void verbena_srq_resize_end(struct verbena_shared_rq *srq, bool accepted)
{
	struct verbena_wq *larger = srq->successor;
	struct verbena_wq old = srq->wq;

	srq->successor = NULL;
	if (!accepted)
		return;
	memcpy(larger->slots, old.slots, (old.ring.mask + 1) * sizeof(*old.slots));
	larger->ring.index = old.ring.index;
	srq->wq = *larger;
	*larger = old;
	verbena_srq_free_tags(srq, old.ring.mask + 1, srq->wq.ring.mask + 1);
}

#endif /* RDMA_VERBENA_RING_WQ_H */
