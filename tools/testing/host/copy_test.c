// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each of the engine's ways of copying moves the same bytes as memcpy(). */
#include "device/copy.h"
#include "harness/test.h"

#define LONGEST		8192
#define LINE		64

static u8 source[2 * LONGEST], actual[2 * LONGEST], expected[2 * LONGEST];

static void expect_as_memcpy(enum copy_method method, u64 seed)
{
	random_fill(&seed, source, sizeof(source));
	for (int round = 0; round < 2000; round++) {
		size_t from = random_below(&seed, LONGEST - LINE);
		size_t to = random_below(&seed, LONGEST - LINE);
		size_t length = random_below(&seed, round % 3 ? LONGEST : 6 * LINE);

		if (round % 2)
			to += ((uintptr_t)(source + from) - (uintptr_t)(actual + to)) % LINE;
		memcpy(expected + to, source + from, length);
		copy_unordered(actual + to, source + from, length,
			       (uintptr_t)(actual + to) % WORD_SIZE, method);
		assert_false(memcmp(actual, expected, sizeof(actual)));
	}
}

static void copies_of_any_length_and_alignment(void **state)
{
	expect_as_memcpy(COPY_PLAIN, 1);
	expect_as_memcpy(COPY_BETWEEN_GUESTS, 2);
	expect_as_memcpy(COPY_UNCACHED, 3);
}

RUN_TESTS(cmocka_unit_test(copies_of_any_length_and_alignment))
