// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#ifdef __x86_64__
#include <emmintrin.h>
#include <sys/platform/x86.h>
#endif

#include "device/copy.h"

#define CACHE_LINE 64

/*
 * On AMD the C library shuns REP MOVSB, because some CPUs crawl if its two sides
 * are a few bytes out of step. With the sides in step it beats the vector loop.
 */
void copy_bulk(u8 *to, const u8 *from, size_t length)
{
#ifdef __x86_64__
	uintptr_t distance = (uintptr_t)to - (uintptr_t)from;

	/* It goes upwards, so it must not reach bytes that it has yet to read. */
	if (!(distance % CACHE_LINE) && distance >= length && CPU_FEATURE_ACTIVE(ERMS)) {
		__asm__ __volatile__("rep movsb" : "+D" (to), "+S" (from), "+c" (length) : : "memory");
		return;
	}
#endif
	memmove(to, from, length);
}

/*
 * The C library bypasses the cache only for a single huge call, and a message comes
 * in many small ones. Bypassing saves reading each line that is about to be replaced.
 */
void copy_uncached(u8 *to, const u8 *from, size_t length)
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
