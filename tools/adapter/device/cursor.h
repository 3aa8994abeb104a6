/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Payload where it already lies. A cursor is made from keys and an offset for
 * each segment, and is good only until the call that carries it returns:
 * whatever holds a packet for later copies it.
 */
#ifndef VERBENA_DEVICE_CURSOR_H
#define VERBENA_DEVICE_CURSOR_H

#include "device/buffer.h"
#include "device/copy.h"

/* A range that has passed its key's checks. */
struct extent {
	const struct buffer *buf;
	u64 offset;
	u32 length;
};

/* Lets some of the adapter's own bytes stand among the extents of a source. */
static inline struct extent extent_of_bytes(const u8 *bytes, u32 length)
{
	return (struct extent){ NULL, (uintptr_t)bytes, length };
}

struct cursor {
	struct dma_map *dma;	/* NULL for the adapter's own memory */
	union {
		const struct extent *extents;
		u8 *bytes;
	};
	u32 position;
	/*
	 * If not 0, @bytes are the payloads of packets that lie this far apart. The length of each
	 * is the largest power of two below this.
	 */
	u16 stride;
	bool faulted;		/* a copy found memory unmapped on this side */
	bool uncached;		/* a sink too large to be worth keeping in the cache */
};

/* As functions, these would build the cursor on the stack and stall the load that copies it. */
#define cursor_of_bytes(memory)		((struct cursor){ .bytes = (u8 *)(memory) })
#define cursor_of_extents(map, list)	((struct cursor){ .dma = (map), .extents = (list) })

/*
 * Copies the contiguous end of a message, and stores its last 8 bytes after the others. If the
 * memory of @source, which may be NULL, has gone, it returns false and leaves those bytes alone,
 * since they tell a program that the message is there.
 */
static __always_inline bool copy_last_run(u8 *to, const u8 *from, u64 length, unsigned int phase,
					  enum copy_method method, const struct dma_map *source)
{
	u64 body = 0;

	if (length + phase >= 2 * WORD_SIZE)
		body = ALIGN_DOWN(length + phase - WORD_SIZE, WORD_SIZE) - phase;
	copy_unordered(to, from, body, phase, method);
	READ_ONCE(from[length - 1]);
	if (source && dma_faulted(source))
		return false;
	copy_fence(method);
	copy_in_order(to + body, from + body, length - body, phase + body);
	return true;
}

/*
 * Copies @length bytes, which both sides have, and moves neither cursor. No aligned
 * word of guest memory is split, and the last 8 bytes are stored after all others,
 * because programs poll them. Returns false after marking the side that faulted.
 */
bool cursor_copy(struct cursor *to, struct cursor *from, u32 length);

static inline bool cursor_read(struct cursor *from, void *to, u32 length)
{
	struct cursor sink = cursor_of_bytes(to);

	return cursor_copy(&sink, from, length);
}

static inline bool cursor_write(struct cursor *to, const void *from, u32 length)
{
	struct cursor source = cursor_of_bytes(from);

	return cursor_copy(to, &source, length);
}

/* The first bytes of a word whose other bytes will come in the message's next packet. */
struct split_word {
	u8 length;
	u8 bytes[WORD_SIZE - 1];
};

bool cursor_place_part(struct cursor *to, struct cursor *from, u32 length, struct split_word *split,
		       bool last);

/*
 * Like cursor_copy(), for the next part of a message that arrives in several. A word that two
 * parts share is held back in @split until it is whole, so @to must begin split->length bytes
 * before this part does. Set that to 0 when a message begins. This moves @to.
 */
static __always_inline bool cursor_place(struct cursor *to, struct cursor *from, u32 length,
					 struct split_word *split, bool last)
{
	if (likely(last && !split->length))
		return cursor_copy(to, from, length);
	return cursor_place_part(to, from, length, split, last);
}

#endif
