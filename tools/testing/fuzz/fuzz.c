// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "fuzz.h"

#define TABLE_LIMIT 16

int fuzz_one(const u8 *bytes, size_t size) __asm__("LLVMFuzzerTestOneInput");

/* Small tables are quick to make, and an input can fill them. The linker sends the call here. */
int wrap_table_init(struct table *table, u32 limit, u32 first_id) __asm__("__wrap_table_init");
int real_table_init(struct table *table, u32 limit, u32 first_id) __asm__("__real_table_init");

int wrap_table_init(struct table *table, u32 limit, u32 first_id)
{
	return real_table_init(table, TABLE_LIMIT, first_id);
}

void harness_abort(const char *file, int line, const char *why)
{
	fprintf(stderr, "%s:%d: %s\n", file, line, why);
	abort();
}

void take_bytes(struct input *input, void *to, size_t length)
{
	size_t there = min(length, input->left);

	memcpy(to, input->bytes, there);
	memset(to + there, 0, length - there);
	input->bytes += there;
	input->left -= there;
}

u64 take(struct input *input, unsigned int bytes)
{
	__le64 value = 0;

	take_bytes(input, &value, bytes);
	return le64toh(value);
}

void take_changes(struct input *input, void *memory, size_t length)
{
	for (unsigned int count = take(input, 1) % 4; count; count--) {
		size_t at = take(input, length > 256 ? 2 : 1) % length;

		take_bytes(input, memory + at, min_t(size_t, BIT(take(input, 1) % 4), length - at));
	}
}

int fuzz_one(const u8 *bytes, size_t size)
{
	unsigned int descriptors = count_fds(getpid());

	log_level = getenv("VERBENA_LOG") ? LOG_LEVEL_DEBUG : LOG_LEVEL_QUIET;
	signal(SIGPIPE, SIG_IGN);
	fuzz(&(struct input){ bytes, size });
	must(count_fds(getpid()) == descriptors);
	return 0;
}
