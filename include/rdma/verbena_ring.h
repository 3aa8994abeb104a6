/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The guest's side of a ring, shared by the driver and the provider. Work queues
 * are in verbena_ring_wq.h and completion queues in verbena_ring_cq.h.
 *
 * The caller supplies each ring's memory, zeroed and virtually contiguous, and
 * serialises the use of each ring. Functions that can fail return a negative errno.
 * The indices and sizes that keep accesses in bounds are private copies, which a faulty
 * adapter cannot overwrite.
 */
#ifndef RDMA_VERBENA_RING_H
#define RDMA_VERBENA_RING_H

#include <rdma/verbena_hw.h>
#include <rdma/verbena_ring_os.h>

#define verbena_likely(condition)	__builtin_expect(!!(condition), 1)
#define verbena_unlikely(condition)	__builtin_expect(!!(condition), 0)

/*
 * Orders earlier stores before later loads. On x86 the usual barriers are locked
 * instructions, which QEMU's emulation of one vCPU does not make barriers against
 * host threads; wake-ups are then lost.
 */
static inline void verbena_fence(void)
{
#ifdef __x86_64__
	__asm__ __volatile__("mfence" : : : "memory");
#else
	verbena_portable_fence();
#endif
}

/* Reads a word that the adapter writes, before anything that follows. */
static inline __u32 verbena_load(const __le32 *word)
{
	return __le32_to_cpu((__force __le32)verbena_acquire((__force const __u32 *)word));
}

/* Writes a word that the adapter reads, after everything that went before. */
static inline void verbena_store(__le32 *word, __u32 value)
{
	verbena_release((__force __u32 *)word, (__force __u32)__cpu_to_le32(value));
}

/* What one queue of a device may hold. The driver passes this to the provider: only append. */
struct verbena_queue_limits {
	__u32 max_wr;
	__u32 max_cqe;
	__u32 max_sge;			/* in a send */
	__u32 max_inline;
	__u32 max_recv_sge;
	__u32 max_read_sge;
	__u32 max_srq_wr;
	__u32 max_srq_sge;
	__u32 absent;			/* enum verbena_capability */
	__u32 exact;			/* grant what was asked for, and not all the ring's room */
};

/* No device has higher limits than these. */
static const struct verbena_queue_limits verbena_abi_limits __maybe_unused = {
	.max_wr = VERBENA_MAX_WR,
	.max_cqe = VERBENA_MAX_CQE,
	.max_sge = VERBENA_MAX_SGE,
	.max_inline = VERBENA_MAX_INLINE,
	.max_recv_sge = VERBENA_MAX_SGE,
	.max_read_sge = VERBENA_MAX_SGE,
	.max_srq_wr = VERBENA_MAX_WR,
	.max_srq_sge = VERBENA_MAX_SGE,
};

struct verbena_ring_shape {
	__u8 log_entries;
	__u8 log_stride;
};

struct verbena_ring {
	void *entries;
	struct verbena_ring_ctrl *ctrl;
	__u32 mask;
	/* The next entry to publish in a work queue, or to take from a CQ or EQ. */
	__u32 index;
	struct verbena_ring_shape shape;
};

static inline __u32 verbena_min(__u32 a, __u32 b)
{
	return a < b ? a : b;
}

static inline __u8 verbena_log2_up(__u32 n)
{
	return n > 1 ? 32 - __builtin_clz(n - 1) : 0;
}

/* The smallest ring that has @entries entries of @entry_size bytes. */
static inline struct verbena_ring_shape verbena_ring_shape(__u32 entries, __u32 entry_size)
{
	struct verbena_ring_shape shape = {
		.log_entries = verbena_log2_up(entries),
		.log_stride = verbena_log2_up(entry_size),
	};

	if (shape.log_stride < VERBENA_MIN_LOG_STRIDE)
		shape.log_stride = VERBENA_MIN_LOG_STRIDE;
	return shape;
}

static inline __u32 verbena_shape_entries(struct verbena_ring_shape shape)
{
	return 1U << shape.log_entries;
}

static inline size_t verbena_shape_ctrl_offset(struct verbena_ring_shape shape)
{
	return (size_t)1 << (shape.log_entries + shape.log_stride);
}

/* The memory that a ring needs, control block included. */
static inline size_t verbena_shape_bytes(struct verbena_ring_shape shape)
{
	return verbena_shape_ctrl_offset(shape) + sizeof(struct verbena_ring_ctrl);
}

/* Moves the ring to other memory and keeps its index, as a resize needs. */
static inline void verbena_ring_move(struct verbena_ring *ring, void *memory,
				     struct verbena_ring_shape shape)
{
	ring->entries = memory;
	ring->ctrl = memory + verbena_shape_ctrl_offset(shape);
	ring->mask = verbena_shape_entries(shape) - 1;
	ring->shape = shape;
}

static inline void verbena_ring_init(struct verbena_ring *ring, void *memory,
				     struct verbena_ring_shape shape)
{
	verbena_ring_move(ring, memory, shape);
	ring->index = VERBENA_RING_START;
}

static inline void *verbena_ring_entry(const struct verbena_ring *ring, __u32 index)
{
	return ring->entries + ((size_t)(index & ring->mask) << ring->shape.log_stride);
}

/* The entry at @index of a CQ or EQ, or NULL if the adapter has not written it yet. */
static inline void *verbena_ring_peek_at(const struct verbena_ring *ring, __u32 index)
{
	__le32 *stamp = verbena_ring_entry(ring, index);

	return verbena_load(stamp) == verbena_stamp(index) ? stamp : NULL;
}

static inline void *verbena_ring_peek(const struct verbena_ring *ring)
{
	return verbena_ring_peek_at(ring, ring->index);
}

/* Hands @count entries back to the adapter, which may overwrite them at once. */
static inline void verbena_ring_consume(struct verbena_ring *ring, __u32 count)
{
	ring->index += count;
	verbena_store(&ring->ctrl->consumed, ring->index - VERBENA_RING_START);
}

/* Asks for one notification. Returns true if there are entries already: they may raise none. */
static inline bool verbena_ring_arm(struct verbena_ring *ring, enum verbena_arm_kind kind)
{
	struct verbena_arm *arm = &ring->ctrl->arm[kind];

	verbena_store(&arm->index, ring->index);
	verbena_store(&arm->seq, verbena_load(&arm->seq) + 1);
	/*
	 * The adapter writes an entry, fences and then reads @seq. So either it sees this
	 * request and notifies, or the peek below sees its entry.
	 */
	verbena_fence();
	return verbena_ring_peek(ring);
}

/* @dead is in the status page. The driver sets it once a failed adapter has stopped all DMA. */
static inline bool verbena_is_dead(const __u32 *dead)
{
	return verbena_acquire(dead);
}

#endif /* RDMA_VERBENA_RING_H */
