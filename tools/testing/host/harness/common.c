// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <dirent.h>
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

unsigned int count_fds(pid_t pid)
{
	unsigned int count = 0;
	char path[32];
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	dir = opendir(path);
	must(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}
