// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/paging.h"
#include "device/span.h"

/* A longer span would serve more messages, but each further page costs a look at the tree. */
#define MAX_SPAN	8192U

static enum reason check_key(const struct span *span, u32 key, u64 addr, u32 length,
			     struct extent *extent)
{
	struct verbena_sge sge = {
		.addr = htole64(addr),
		.length = htole32(length),
		.lkey = htole32(key),
	};

	if (span->access == VERBENA_ACCESS_REMOTE_WRITE)
		return key_check_remote(span->user, key, addr, length, span->access, extent);
	return key_check_list(span->user, &sge, 1, 0, length, span->access, extent);
}

__attribute__((flatten, noinline)) u8 *span_fill(struct span *span, u32 key, u64 addr, u32 size,
						 u32 length)
{
	const struct mr *mr = mr_find(span->user->dev, key);
	struct extent extent;
	u64 allowed, mapped;
	u8 *host;

	if (size < length || check_key(span, key, addr, size, &extent))
		return NULL;
	/* The reserved lkey has no region. */
	allowed = mr ? mr->length - (addr - mr->iova) : size;
	mapped = min_t(u64, allowed, MAX_SPAN);
	if (unlikely(extent.buf->paging)) {
		extent.length = mapped;
		mapped = pages_resident(span->user->dev, &extent, span->access);
		if (mapped < length)
			return NULL;
	}
	host = buffer_map(&span->user->dev->bus.dma, extent.buf, extent.offset, &mapped,
			  span->access);
	if (!host || mapped < length)
		return NULL;
	span->key = key;
	span->addr = addr;
	span->allowed = allowed;
	span->mapped = mapped;
	span->host = host;
	return host;
}
