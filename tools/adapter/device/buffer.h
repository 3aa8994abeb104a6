/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Guest memory that is contiguous to its user and scattered on the bus. */
#ifndef VERBENA_DEVICE_BUFFER_H
#define VERBENA_DEVICE_BUFFER_H

#include <rdma/verbena_hw_paging.h>

#include "bus/dma.h"

enum buffer_paging {
	BUFFER_PINNED,
	BUFFER_ON_DEMAND,	/* cannot be mapped; see device/paging.h */
	BUFFER_RESIDENT,	/* the same memory, for a range whose pages have been checked */
};

struct buffer {
	u64 addr;
	u32 offset;
	u8 page_shift;
	u8 levels;
	u8 paging;		/* enum buffer_paging */
	/* After a fast registration: the adapter's copy of the one table. */
	const __le64 *pages;
	u32 num_pages;
};

/* Returns false if @hw makes no sense. */
bool buffer_init(struct buffer *buf, const struct verbena_hw_buf *hw);
bool buffer_init_on_demand(struct buffer *buf, const struct verbena_hw_buf *hw);

/* How many of @length bytes at @offset of an on-demand buffer have their pages, from the first. */
u32 buffer_resident(struct dma_map *dma, const struct buffer *buf, u64 offset, u32 length,
		    bool write);

/* Where the byte at @offset lies within a 4 KiB page. */
static inline u32 buffer_page_offset(const struct buffer *buf, u64 offset)
{
	return ((buf->levels ? 0 : buf->addr) + buf->offset + offset) % BIT(VERBENA_MIN_PAGE_SHIFT);
}

u8 *buffer_map_paged(struct dma_map *dma, const struct buffer *buf, u64 offset, u64 *len,
		     bool write);

/*
 * Returns the memory at @offset and shortens *@len to the contiguous part, or
 * returns NULL if it is not mapped. The caller has checked @offset.
 */
static inline u8 *buffer_map(struct dma_map *dma, const struct buffer *buf, u64 offset, u64 *len,
			     bool write)
{
	offset += buf->offset;
	if (buf->levels)
		return buffer_map_paged(dma, buf, offset, len, write);
	return dma_translate(dma, buf->addr + offset, len, write);
}

#endif
