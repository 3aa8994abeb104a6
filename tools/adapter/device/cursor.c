// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "device/cursor.h"
#include "device/ring.h"

#define CACHE_LINE 64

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

/*
 * The C library bypasses the cache only for a single huge call, and a message comes
 * in many small ones. Bypassing saves reading each line that is about to be replaced.
 */
static void copy_uncached(u8 *to, const u8 *from, size_t length)
{
#ifdef __x86_64__
	size_t head = min_t(size_t, -(uintptr_t)to % CACHE_LINE, length);

	memmove(to, from, head);
	to += head;
	from += head;
	for (length -= head; length >= CACHE_LINE; length -= CACHE_LINE) {
		for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
			_mm_stream_si128((__m128i *)(to + i),
					 _mm_loadu_si128((const __m128i *)(from + i)));
		to += CACHE_LINE;
		from += CACHE_LINE;
	}
#endif
	memmove(to, from, length);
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
