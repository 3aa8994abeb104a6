// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/common.h"

void harness_fail_at(const char *file, int line, const char *fmt, ...)
{
	char why[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(why, sizeof(why), fmt, args);
	va_end(args);
	harness_abort(file, line, why);
}

void *must_alloc(size_t size)
{
	void *memory = calloc(1, size);

	must(memory);
	return memory;
}

/* SplitMix64 */
u64 random_next(u64 *seed)
{
	u64 x = *seed += 0x9e3779b97f4a7c15ULL;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

void random_fill(u64 *seed, void *memory, size_t length)
{
	u64 word;
	u8 *to;

	for (to = memory; length >= sizeof(word); to += sizeof(word), length -= sizeof(word)) {
		word = random_next(seed);
		memcpy(to, &word, sizeof(word));
	}
	word = random_next(seed);
	memcpy(to, &word, length);
}
