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

/* Returns the leaf entry for @page, and in *@count how many can be read from there. */
static const __le64 *find_leaf(struct dma_map *dma, const struct buffer *buf, u64 page, u64 *count)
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
		shift -= VERBENA_TABLE_SHIFT;
		index = (page >> shift) % VERBENA_TABLE_ENTRIES;
	}
	*count = len / sizeof(*entry);
	return entry;
}

u8 *buffer_map_paged(struct dma_map *dma, const struct buffer *buf, u64 offset, u64 *len,
		     bool write)
{
	u64 page_size = BIT_ULL(buf->page_shift);
	u64 within = offset & (page_size - 1);
	u64 count, start, run = page_size - within;
	const __le64 *leaf = find_leaf(dma, buf, offset >> buf->page_shift, &count);

	if (!leaf)
		return NULL;
	start = le64toh(READ_ONCE(leaf[0])) + within;

	/* Pages that are neighbours on the bus go in one copy. */
	for (u64 i = 1; run < *len && i < count && le64toh(READ_ONCE(leaf[i])) == start + run; i++)
		run += page_size;
	*len = min(*len, run);
	return dma_translate(dma, start, len, write);
}
