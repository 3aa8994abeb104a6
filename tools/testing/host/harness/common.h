/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What all users of the harness share. */
#ifndef VERBENA_HARNESS_COMMON_H
#define VERBENA_HARNESS_COMMON_H

#include <sys/types.h>

#include "base/loop.h"
#include "base/random.h"

/* Only a failure waits this long. */
#define HARNESS_TIMEOUT		(20 * NSEC_PER_SEC)

/* The program supplies it: a test fails, and a fuzzer or a benchmark stops. */
__noreturn void harness_abort(const char *file, int line, const char *why);

__noreturn void harness_fail_at(const char *file, int line, const char *fmt, ...) __printf(3, 4);

#define harness_fail(...)	harness_fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define must(condition) do { \
	if (unlikely(!(condition))) \
		harness_fail("%s does not hold (errno: %m)", #condition); \
} while (0)

#define for_each_in(item, array) \
	for (__auto_type item = &(array)[0]; item < (array) + ARRAY_SIZE(array); item++)

/* Zeroed, and never NULL. */
void *must_alloc(size_t size);

void random_fill(u64 *seed, void *memory, size_t length);
unsigned int count_fds(pid_t pid);

#endif
