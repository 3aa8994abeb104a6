/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* For the tests of the adapter's processes, sockets and memory files. */
#ifndef VERBENA_TESTS_PLUMBING_H
#define VERBENA_TESTS_PLUMBING_H

#include "base/json.h"
#include "harness/test.h"

#define PAGE		4096ULL
#define MAP_RW		(VFU_MAP_READ | VFU_MAP_WRITE)

/* Polls until @condition holds. */
#define eventually(condition) do { \
	u64 give_up = clock_now() + HARNESS_TIMEOUT; \
	\
	while (!(condition)) { \
		if (clock_now() > give_up) \
			harness_fail("%s never came to hold", #condition); \
		usleep(2000); \
	} \
} while (0)

#define assert_contains(text, part) do { \
	if (!strstr(text, part)) \
		harness_fail("\"%s\" is not in \"%.600s\"", part, text); \
} while (0)

int memory_file(u64 size);
void write_file(const char *path, const char *text, mode_t mode);

/* A member of "verbena status --json", by a JSON pointer, as text. It lasts until the next call. */
const char *status_text(struct server *server, const char *pointer);
u64 status_number(struct server *server, const char *pointer);

/* In a SERVER_TEST, *state is a server with the ports p0 and p1, which must exit with 0. */
int server_setup(void **state);
int server_teardown(void **state);

#define SERVER_TEST(test) cmocka_unit_test_setup_teardown(test, server_setup, server_teardown)

/* Probes two guests afresh, and sends a message from one to the other. */
void expect_guests_talk(struct guest *a, struct guest *b);

#endif
