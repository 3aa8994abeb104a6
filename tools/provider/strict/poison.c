// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Poison, which makes a destination look wrong until its data is due. */
#include "strict.h"

static const uint64_t poison = VERBENA_POISON;

void range_poison(struct range range)
{
	uint8_t *next = range.start;

	for (; next + sizeof(poison) <= range.end; next += sizeof(poison))
		memcpy(next, &poison, sizeof(poison));
	memcpy(next, &poison, range.end - next);
}

/* Restores the bytes from @first up to @end, which lie in one word of the pattern. */
static void restore_part(uint8_t *buffer, const uint8_t *saved, size_t first, size_t end)
{
	const uint8_t *pattern = (const uint8_t *)&poison + first % sizeof(poison);

	if (first < end && !memcmp(buffer + first, pattern, end - first))
		memcpy(buffer + first, saved + first, end - first);
}

/* A word that is no longer poison has been written since, by the program or by its peer. */
void range_restore(struct range range, const uint8_t *saved, size_t first)
{
	size_t length = range_length(range), next = first + -first % sizeof(poison);

	restore_part(range.start, saved, first, next < length ? next : length);
	for (; next + sizeof(poison) <= length; next += sizeof(poison))
		if (!memcmp(range.start + next, &poison, sizeof(poison)))
			memcpy(range.start + next, saved + next, sizeof(poison));
	restore_part(range.start, saved, next, length);
}
