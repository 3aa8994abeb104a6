// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/buffer.h"

bool buffer_init(struct buffer *buf, const struct verbena_hw_buf *hw)
{
	*buf = (struct buffer){
		.addr = le64toh(hw->addr),
		.offset = le32toh(hw->offset),
		.page_shift = hw->page_shift,
		.levels = hw->levels,
	};
	if (!buf->levels)
		return true;
	return buf->levels <= VERBENA_MAX_LEVELS && buf->page_shift >= VERBENA_MIN_PAGE_SHIFT &&
	       buf->page_shift <= VERBENA_MAX_PAGE_SHIFT && buf->offset < BIT_ULL(buf->page_shift);
}

bool buffer_init_on_demand(struct buffer *buf, const struct verbena_hw_buf *hw)
{
	/* Its limits are wider than a pinned buffer's, so that verdict does not count. */
	buffer_init(buf, hw);
	buf->paging = BUFFER_ON_DEMAND;
	return buf->levels && buf->levels <= VERBENA_MAX_PAGING_LEVELS &&
	       buf->page_shift >= VERBENA_MIN_PAGE_SHIFT &&
	       buf->page_shift <= VERBENA_MAX_PAGE_SHIFT &&
	       buf->offset >> buf->page_shift < VERBENA_TABLE_ENTRIES;
}

/*
 * Returns the leaf entry for @page, and in *@count how many can be read from there. Entries have
 * @flags besides an address, and each one on the way must have those in @needed.
 */
static __always_inline const __le64 *find_leaf(struct dma_map *dma, const struct buffer *buf,
					       u64 page, u64 *count, u64 flags, u64 needed)
{
	unsigned int shift = (buf->levels - 1) * VERBENA_TABLE_SHIFT;
	u64 table = buf->addr, index = page >> shift;
	const __le64 *entry;
	u64 len;

	if (buf->pages) {
		*count = buf->num_pages - page;
		return buf->pages + page;
	}
	for (;;) {
		len = (VERBENA_TABLE_ENTRIES - index % VERBENA_TABLE_ENTRIES) * sizeof(*entry);
		if (table % sizeof(*entry))
			return NULL;
		entry = dma_translate(dma, table + index * sizeof(*entry), &len, false);
		if (!entry || !shift)
			break;
		table = le64toh(READ_ONCE(*entry));
		if ((table & needed) != needed)
			return NULL;
		table &= ~flags;
		shift -= VERBENA_TABLE_SHIFT;
		index = (page >> shift) % VERBENA_TABLE_ENTRIES;
	}
	*count = len / sizeof(*entry);
	return entry;
}

u32 buffer_resident(struct dma_map *dma, const struct buffer *buf, u64 offset, u32 length,
		    bool write)
{
	u64 needed = write ? VERBENA_PTE_FLAGS : VERBENA_PTE_PRESENT, start = buf->offset + offset;
	u64 page = start >> buf->page_shift, count = 0;
	const __le64 *leaf = NULL;

	for (; page << buf->page_shift < start + length; page++, leaf++, count--) {
		if (!count)
			leaf = find_leaf(dma, buf, page, &count, VERBENA_PTE_FLAGS,
					 VERBENA_PTE_PRESENT);
		if (!leaf || (le64toh(READ_ONCE(*leaf)) & needed) != needed)
			return max(page << buf->page_shift, start) - start;
	}
	return length;
}

static __always_inline u8 *map_pages(struct dma_map *dma, const struct buffer *buf, u64 offset,
				     u64 *len, bool write, u64 flags)
{
	u64 page_size = BIT_ULL(buf->page_shift);
	u64 within = offset & (page_size - 1);
	u64 count, start, run = page_size - within;
	const __le64 *leaf = find_leaf(dma, buf, offset >> buf->page_shift, &count, flags, 0);

	if (!leaf)
		return NULL;
	start = (le64toh(READ_ONCE(leaf[0])) & ~flags) + within;

	/* Pages that are neighbours on the bus go in one copy. */
	for (u64 i = 1;
	     run < *len && i < count && (le64toh(READ_ONCE(leaf[i])) & ~flags) == start + run; i++)
		run += page_size;
	*len = min(*len, run);
	return dma_translate(dma, start, len, write);
}

/* The driver may have cleared an entry's flags since they were checked, but not its address. */
static __attribute__((noinline)) u8 *map_resident(struct dma_map *dma, const struct buffer *buf,
						  u64 offset, u64 *len, bool write)
{
	if (buf->paging != BUFFER_RESIDENT)
		return NULL;
	return map_pages(dma, buf, offset, len, write, VERBENA_PTE_FLAGS);
}

u8 *buffer_map_paged(struct dma_map *dma, const struct buffer *buf, u64 offset, u64 *len,
		     bool write)
{
	if (unlikely(buf->paging))
		return map_resident(dma, buf, offset, len, write);
	return map_pages(dma, buf, offset, len, write, 0);
}
