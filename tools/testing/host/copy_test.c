// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's own ways of copying, against memmove(). */
#include "device/copy.h"
#include "harness/test.h"

#define LONGEST		(4 * MIN_BULK_COPY)
#define LINE		64

static u8 actual[4 * LONGEST], expected[sizeof(actual)];

static void expect_as_memmove(void (*copy)(u8 *to, const u8 *from, size_t length), size_t to,
			      size_t from, size_t length, u64 *seed)
{
	random_fill(seed, actual, sizeof(actual));
	memcpy(expected, actual, sizeof(actual));
	memmove(expected + to, expected + from, length);
	copy(actual + to, actual + from, length);
	assert_false(memcmp(actual, expected, sizeof(actual)));
}

static void bulk_copies_in_step_out_of_step_and_overlapping(void **state)
{
	u64 seed = 1;

	for (int round = 0; round < 2000; round++) {
		size_t from = random_below(&seed, 2 * LONGEST), to = random_below(&seed, 2 * LONGEST);

		if (round % 2)
			to += (from - to) % LINE;
		expect_as_memmove(copy_bulk, to, from, random_below(&seed, LONGEST), &seed);
	}
}

static void uncached_copies_of_any_length_and_alignment(void **state)
{
	u64 seed = 2;

	for (int round = 0; round < 2000; round++)
		expect_as_memmove(copy_uncached, 2 * LONGEST + random_below(&seed, LONGEST),
				  random_below(&seed, LONGEST),
				  random_below(&seed, round % 2 ? LONGEST : 3 * LINE), &seed);
}

RUN_TESTS(cmocka_unit_test(bulk_copies_in_step_out_of_step_and_overlapping),
	  cmocka_unit_test(uncached_copies_of_any_length_and_alignment))
