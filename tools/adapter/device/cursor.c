// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "device/copy.h"
#include "device/cursor.h"
#include "device/ring.h"

/* One side of a copy: the contiguous run in hand, and where the next begins. */
struct walk {
	u8 *run;
	u64 run_length;
	const struct extent *extent;
	u64 position;
};

static inline struct walk walk_start(const struct cursor *cursor, u32 length)
{
	if (!cursor->dma)
		return (struct walk){
			.run = cursor->bytes + cursor->position,
			.run_length = length,
		};
	return (struct walk){ .extent = cursor->extents, .position = cursor->position };
}

static inline bool walk_refill(struct walk *walk, struct cursor *cursor, u32 wanted, bool write)
{
	if (walk->run_length)
		return true;
	while (walk->position >= walk->extent->length)
		walk->position -= walk->extent++->length;

	walk->run_length = min_t(u64, wanted, walk->extent->length - walk->position);
	walk->run = buffer_map(cursor->dma, walk->extent->buf,
			       walk->extent->offset + walk->position, &walk->run_length, write);
	walk->position += walk->run_length;
	if (unlikely(!walk->run))
		cursor->faulted = true;
	return walk->run;
}

static inline void walk_advance(struct walk *walk, u64 length)
{
	walk->run += length;
	walk->run_length -= length;
}

/* Memory that its owner took away reads as zeros, which must not pass for data. */
static inline bool survived(struct cursor *cursor)
{
	if (cursor->dma && dma_faulted(cursor->dma))
		cursor->faulted = true;
	return !cursor->faulted;
}

bool cursor_copy(struct cursor *to, struct cursor *from, u32 length)
{
	struct walk source = walk_start(from, length), sink = walk_start(to, length);
	bool complete = !length;
	u64 chunk;

	/* Both sides can be one guest's memory, so they may overlap. */
	while (!complete && walk_refill(&source, from, length, false) &&
	       walk_refill(&sink, to, length, true)) {
		chunk = min(source.run_length, sink.run_length);
		complete = chunk == length;
		chunk -= complete;
		if (unlikely(to->uncached))
			copy_uncached(sink.run, source.run, chunk);
		else if (chunk >= MIN_BULK_COPY && to->dma && from->dma)
			copy_bulk(sink.run, source.run, chunk);
		else
			memmove(sink.run, source.run, chunk);
		walk_advance(&source, chunk);
		walk_advance(&sink, chunk);
		length -= chunk;
	}
	/* Stores that bypass the cache are not ordered by a release. */
	if (unlikely(to->uncached))
		full_fence();
	if (complete && length) {
		u8 last = READ_ONCE(*source.run);

		if (survived(from))
			__atomic_store_n(sink.run, last, __ATOMIC_RELEASE);
	}
	return complete && survived(from) && survived(to);
}
