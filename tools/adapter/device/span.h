/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Contiguous memory that has passed a key's checks. Small messages tend to follow one another
 * through one buffer, and a span lets them share one check and one walk of the page tree.
 *
 * A span is good only while no command, local work request or event loop has run.
 */
#ifndef VERBENA_DEVICE_SPAN_H
#define VERBENA_DEVICE_SPAN_H

#include "device/key.h"

struct span {
	const struct key_user *user;
	u32 access;		/* 0, LOCAL_WRITE or REMOTE_WRITE */
	u32 key;
	u64 addr;
	u64 allowed;		/* these two count bytes from @addr on */
	u64 mapped;
	u8 *host;
};

static inline void span_init(struct span *span, const struct key_user *user, u32 access)
{
	*span = (struct span){};
	span->user = user;
	span->access = access;
}

u8 *span_fill(struct span *span, u32 key, u64 addr, u32 size, u32 length);

/*
 * Checks @size bytes at @addr, and returns the memory of the first @length, which is not 0.
 * Returns NULL if the key refuses them or that memory is not contiguous.
 */
static __always_inline u8 *span_map(struct span *span, u32 key, u64 addr, u32 size, u32 length)
{
	u64 offset = addr - span->addr;

	if (likely(key == span->key && offset < span->mapped && length <= span->mapped - offset &&
		   size <= span->allowed - offset))
		return span->host + offset;
	return span_fill(span, key, addr, size, length);
}

#endif
