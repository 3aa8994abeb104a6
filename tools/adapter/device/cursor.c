// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "device/copy.h"
#include "device/cursor.h"

/* One side of a copy: the contiguous run in hand, and where the next begins. */
struct walk {
	u8 *run;
	u64 run_length;
	const struct extent *extent;
	u64 position;
};

static inline struct walk walk_start(const struct cursor *cursor, u32 length)
{
	if (!cursor->dma && likely(!cursor->stride))
		return (struct walk){
			.run = cursor->bytes + cursor->position,
			.run_length = length,
		};
	return (struct walk){ .extent = cursor->extents, .position = cursor->position };
}

static inline void walk_to_next_packet(struct walk *walk, const struct cursor *cursor, u32 wanted)
{
	unsigned int shift = 31 - __builtin_clz(cursor->stride);
	u32 within = walk->position % BIT(shift);

	walk->run = cursor->bytes + (walk->position >> shift) * cursor->stride + within;
	walk->run_length = min(wanted, BIT(shift) - within);
	walk->position += walk->run_length;
}

static inline bool walk_refill(struct walk *walk, struct cursor *cursor, u32 wanted, bool write)
{
	u64 offset;

	if (walk->run_length)
		return true;
	if (unlikely(!cursor->dma)) {
		walk_to_next_packet(walk, cursor, wanted);
		return true;
	}
	while (walk->position >= walk->extent->length)
		walk->position -= walk->extent++->length;

	walk->run_length = min_t(u64, wanted, walk->extent->length - walk->position);
	offset = walk->extent->offset + walk->position;
	if (likely(walk->extent->buf))
		walk->run = buffer_map(cursor->dma, walk->extent->buf, offset, &walk->run_length,
				       write);
	else
		walk->run = (u8 *)(uintptr_t)offset;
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

/* Memory that QEMU has taken away reads as zeros, which must not pass for data. */
static inline bool survived(struct cursor *cursor)
{
	if (cursor->dma && dma_faulted(cursor->dma))
		cursor->faulted = true;
	return !cursor->faulted;
}

static inline enum copy_method method_for(const struct cursor *to, const struct cursor *from)
{
	if (unlikely(to->uncached))
		return COPY_UNCACHED;
	return to->dma && from->dma ? COPY_BETWEEN_GUESTS : COPY_PLAIN;
}

/* Fills the rest of a word of the sink from two or more pieces of the source. Returns its size. */
static u32 join_word(struct walk *sink, struct walk *source, struct cursor *from, u32 length,
		     enum copy_method method)
{
	unsigned int phase = (uintptr_t)sink->run % WORD_SIZE;
	u32 size = min_t(u64, WORD_SIZE - phase, sink->run_length);
	u8 word[WORD_SIZE];

	for (u32 got = 0, piece; got < size; got += piece) {
		if (!walk_refill(source, from, length - got, false))
			return 0;
		piece = min_t(u64, size - got, source->run_length);
		copy_in_order(word + got, source->run, piece, (uintptr_t)source->run % WORD_SIZE);
		walk_advance(source, piece);
	}
	if (!survived(from))
		return 0;
	if (length - size < WORD_SIZE)
		copy_fence(method);
	copy_in_order(sink->run, word, size, phase);
	walk_advance(sink, size);
	return size;
}

__attribute__((flatten, noinline)) bool cursor_copy(struct cursor *to, struct cursor *from,
						    u32 length)
{
	struct walk source = walk_start(from, length), sink = walk_start(to, length);
	enum copy_method method = method_for(to, from);

	while (length && walk_refill(&source, from, length, false) &&
	       walk_refill(&sink, to, length, true)) {
		u64 run = min(source.run_length, sink.run_length);
		/* The words that must stay whole are a guest's, and the sink's if both are. */
		unsigned int phase = (uintptr_t)(to->dma ? sink.run : source.run) % WORD_SIZE;

		/* If this piece of the source ends inside a word of the sink, stop before it. */
		if (unlikely(run < sink.run_length) && to->dma)
			run -= min_t(u64, (phase + run) % WORD_SIZE, run);
		if (unlikely(!run)) {
			run = join_word(&sink, &source, from, length, method);
			if (!run)
				return false;
			length -= run;
			continue;
		}

		if (length - run >= WORD_SIZE)
			copy_unordered(sink.run, source.run, run, phase, method);
		else if (!copy_last_run(sink.run, source.run, run, phase, method, from->dma))
			return survived(from);
		walk_advance(&source, run);
		walk_advance(&sink, run);
		length -= run;
	}
	return !length && survived(from) && survived(to);
}

/* The offset within its word of the byte that is @ahead of a cursor over guest memory. */
static unsigned int phase_at(const struct cursor *cursor, u64 ahead)
{
	const struct extent *extent = cursor->extents;

	for (ahead += cursor->position; ahead >= extent->length; extent++)
		ahead -= extent->length;
	return buffer_page_offset(extent->buf, extent->offset + ahead) % WORD_SIZE;
}

__attribute__((noinline)) bool cursor_place_part(struct cursor *to, struct cursor *from, u32 length,
						 struct split_word *split, bool last)
{
	u32 held = split->length, head = 0, tail = 0;
	struct cursor rest = *from;
	struct split_word next = {};
	u8 word[2 * WORD_SIZE];
	bool copied;

	if (length && held)
		head = min(-phase_at(to, held) % WORD_SIZE, length);
	if (length && !last)
		tail = min((phase_at(to, held + length - 1) + 1) % WORD_SIZE, length - head);

	/* Join the held bytes to the rest of their word, and store that in one piece. */
	memcpy(word, split->bytes, held);
	copied = cursor_read(&rest, word + held, head) && cursor_write(to, word, held + head);
	to->position += held + head;
	rest.position += head;
	copied = copied && cursor_copy(to, &rest, length - head - tail);
	rest.position += length - head - tail;
	next.length = tail;
	copied = copied && cursor_read(&rest, next.bytes, tail);

	from->faulted = rest.faulted;
	/* After a fault the sender may repeat this part, which then needs the same held bytes. */
	if (copied)
		*split = next;
	return copied;
}
