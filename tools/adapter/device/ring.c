// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "device/ring.h"

__attribute__((noinline)) bool ring_move_window(struct ring *ring, struct ring_window *window, u64 page)
{
	struct buffer whole_pages = ring->buf;
	u64 len = RING_PAGE_SIZE;
	u8 *host;

	whole_pages.offset = 0;
	host = buffer_map(ring->dma, &whole_pages, page << RING_PAGE_SHIFT, &len, true);
	if (!host || len != RING_PAGE_SIZE || (uintptr_t)host % RING_PAGE_SIZE)
		return false;
	*window = (struct ring_window){
		.generation = ring->dma->generation,
		.page = page,
		.host = host,
	};
	return true;
}

bool ring_init(struct ring *ring, struct dma_map *dma, const struct verbena_hw_ring *hw,
	       u32 max_entries)
{
	if (hw->log_stride < VERBENA_MIN_LOG_STRIDE || hw->log_stride > VERBENA_MAX_LOG_STRIDE ||
	    hw->log_entries >= 32 || BIT(hw->log_entries) > max_entries)
		return false;
	*ring = (struct ring){
		.dma = dma,
		.mask = BIT(hw->log_entries) - 1,
		.log_stride = hw->log_stride,
	};
	if (!buffer_init(&ring->buf, &hw->buf))
		return false;

	/* A window maps a whole page, so describe the ring as that page and an offset. */
	if (!ring->buf.levels) {
		u64 start = ring->buf.addr + ring->buf.offset;

		ring->buf.addr = ALIGN_DOWN(start, RING_PAGE_SIZE);
		ring->buf.offset = start % RING_PAGE_SIZE;
	}
	/* The alignment keeps each entry inside one window. */
	return !(ring->buf.offset % ring_stride(ring)) && ring_ctrl(ring, state) &&
	       ring_entry(ring, VERBENA_RING_START);
}

/* __builtin_prefetch() emits PREFETCHW only with -march flags that a package cannot use. */
static inline void prefetch_for_write(const void *line)
{
#ifdef __x86_64__
	__asm__("prefetchw (%0)" : : "r"(line));
#else
	__builtin_prefetch(line, 1);
#endif
}

void *ring_fill(struct ring *ring, u32 index, const void *entry)
{
	__le32 *stamp = ring_entry(ring, index);

	if (unlikely(!stamp))
		return NULL;
	prefetch_for_write((u8 *)stamp + RING_PREFETCH * RING_LINE);
	memcpy(stamp + 1, (const __le32 *)entry + 1, RING_LINE - sizeof(*stamp));
	return stamp;
}

/* An acquire load: what the guest did before it stored the word is visible after this. */
static u32 read_word(const __le32 *word)
{
	return le32toh(__atomic_load_n(word, __ATOMIC_ACQUIRE));
}

bool ring_read_consumer(struct ring *ring, u32 *consumer)
{
	const __le32 *consumed = ring_ctrl(ring, consumed);

	if (consumed)
		*consumer = VERBENA_RING_START + read_word(consumed);
	return consumed;
}

struct armings ring_read_armings(struct ring *ring, const struct arm_state *answered)
{
	const struct verbena_arm *arm = ring_ctrl(ring, arm[0]);
	struct armings armings = {};

	/* The guest stores the index first, so this index is at least as new as this count. */
	for (unsigned int kind = 0; arm && kind < VERBENA_ARM_KINDS; kind++) {
		armings.kinds[kind].seq = read_word(&arm[kind].seq);
		armings.kinds[kind].index = read_word(&arm[kind].index);
		armings.kinds[kind].pending = armings.kinds[kind].seq != answered->seq[kind];
	}
	return armings;
}

void armings_answer(const struct armings *armings, struct arm_state *answered, u32 last_index)
{
	for (unsigned int kind = 0; kind < VERBENA_ARM_KINDS; kind++)
		if (armings_cover(armings, kind, last_index))
			answered->seq[kind] = armings->kinds[kind].seq;
}
