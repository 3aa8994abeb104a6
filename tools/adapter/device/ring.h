/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The adapter's side of a ring in guest memory. */
#ifndef VERBENA_DEVICE_RING_H
#define VERBENA_DEVICE_RING_H

#include "device/buffer.h"

#define RING_PAGE_SHIFT		VERBENA_MIN_PAGE_SHIFT
#define RING_PAGE_SIZE		BIT(RING_PAGE_SHIFT)
#define RING_LINE		64
#define RING_PREFETCH		16	/* entries */

/* The latest translation of some part of a ring. */
struct ring_window {
	u64 generation;
	u64 page;
	u8 *host;
};

struct ring {
	struct ring_window entries;
	struct dma_map *dma;	/* NULL if the ring is absent */
	u32 mask;
	u8 log_stride;
	struct ring_window ctrl;
	struct buffer buf;
};

/* The arming that a CQ or EQ has already answered. */
struct arm_state {
	u32 seq[VERBENA_ARM_KINDS];
};

/* The adapter's copy of the guest's requests for a notification. */
struct armings {
	struct {
		u32 seq;
		u32 index;
		bool pending;
	} kinds[VERBENA_ARM_KINDS];
};

/*
 * Orders earlier stores before later loads, against a guest. With one vCPU, QEMU
 * emulates locked instructions without a barrier, so both sides use the real one.
 */
static inline void full_fence(void)
{
#ifdef __x86_64__
	__asm__ __volatile__("mfence" ::: "memory");
#else
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/* Returns false if @hw makes no sense, has too many entries or is not mapped. */
bool ring_init(struct ring *ring, struct dma_map *dma, const struct verbena_hw_ring *hw,
	       u32 max_entries);

bool ring_move_window(struct ring *ring, struct ring_window *window, u64 page);

/* This and all below return NULL or false for a ring that is no longer mapped. */
static __always_inline void *ring_map(struct ring *ring, struct ring_window *window, u64 offset)
{
	u64 page;

	offset += ring->buf.offset;
	page = offset >> RING_PAGE_SHIFT;
	if (unlikely(window->page != page || window->generation != ring->dma->generation) &&
	    !ring_move_window(ring, window, page))
		return NULL;
	return window->host + offset % RING_PAGE_SIZE;
}

static inline u32 ring_size(const struct ring *ring)
{
	return ring->mask + 1;
}

static inline u32 ring_stride(const struct ring *ring)
{
	return BIT(ring->log_stride);
}

static __always_inline void *ring_entry(struct ring *ring, u32 index)
{
	return ring_map(ring, &ring->entries, (u64)(index & ring->mask) << ring->log_stride);
}

/*
 * Starts to fetch what follows @entry from the cache of the guest's CPU. Between
 * distant cores that takes as long as several requests do.
 */
static inline void ring_prefetch(const struct ring *ring, const void *entry)
{
	__builtin_prefetch((const u8 *)entry + ring_stride(ring));
	__builtin_prefetch((const u8 *)entry + (RING_PREFETCH << ring->log_stride));
}

/* Pairs with the producer's release of the stamp: the rest of the entry is there. */
static inline bool entry_is_valid(const void *entry, u32 index)
{
	return __atomic_load_n((const __le32 *)entry, __ATOMIC_ACQUIRE) ==
	       htole32(verbena_stamp(index));
}

/* Whether the entry at @index is mapped and valid. */
static inline bool ring_has(struct ring *ring, u32 index)
{
	const void *entry = ring_entry(ring, index);

	return entry && entry_is_valid(entry, index);
}

static inline void *ring_ctrl_field(struct ring *ring, size_t offset)
{
	return ring_map(ring, &ring->ctrl, ((u64)ring_size(ring) << ring->log_stride) + offset);
}

/* The lines of the control block may lie on different pages: take one field at a time. */
#define ring_ctrl(ring, field) \
	((__typeof__(((struct verbena_ring_ctrl *)0)->field) *) \
	 ring_ctrl_field(ring, offsetof(struct verbena_ring_ctrl, field)))

/* Writes a CQE or an EQE, all but its stamp, and returns where it is. */
void *ring_fill(struct ring *ring, u32 index, const void *entry);

static inline void entry_publish(void *entry, u32 index)
{
	__atomic_store_n((__le32 *)entry, htole32(verbena_stamp(index)), __ATOMIC_RELEASE);
}

static inline bool ring_produce(struct ring *ring, u32 index, const void *entry)
{
	void *filled = ring_fill(ring, index, entry);

	if (likely(filled))
		entry_publish(filled, index);
	return filled;
}

/* Updates *@consumer to the index that the guest claims to have reached. */
bool ring_read_consumer(struct ring *ring, u32 *consumer);

/*
 * The guest may arm again at any moment. So its armings are read once, and both the
 * decision to notify and the record of what was answered come from that one reading.
 * The caller has fenced since it wrote its entries.
 */
struct armings ring_read_armings(struct ring *ring, const struct arm_state *answered);

/* Whether an unanswered arming of this kind asks to hear of the entry at @index. */
static inline bool armings_cover(const struct armings *armings, enum verbena_arm_kind kind,
				 u32 index)
{
	return armings->kinds[kind].pending && (s32)(index - armings->kinds[kind].index) >= 0;
}

/* One notification answers every kind, except an arming made for entries after @last_index. */
void armings_answer(const struct armings *armings, struct arm_state *answered, u32 last_index);

#endif
