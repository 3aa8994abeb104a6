// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* verbs-test GROUP[.PATTERN]...: runs groups of tests on $RDMA_DEV, and prints TAP. */
#include "fixture.h"

static struct group *groups;

void add_group(struct group *group)
{
	group->next = groups;
	groups = group;
}

static int run_group(char *argument)
{
	const char *name = strsep(&argument, ".");

	cmocka_set_test_filter(argument);
	for (struct group *group = groups; group; group = group->next)
		if (!strcmp(group->name, name))
			return _cmocka_run_group_tests(name, group->tests, group->count, NULL,
						       NULL);
	printf("not ok - there is no group %s\n", name);
	return 1;
}

int main(int argc, char **argv)
{
	int failures = 0;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (struct group *group = groups; group; group = group->next)
			puts(group->name);
		return 0;
	}
	if (argc < 2 || !getenv("RDMA_DEV")) {
		fprintf(stderr, "usage, in the lab: verbs-test --list | GROUP[.PATTERN]...\n");
		return 2;
	}
	setlinebuf(stdout);
	cmocka_set_message_output(CM_OUTPUT_TAP);
	for (int i = 1; i < argc; i++)
		failures += run_group(argv[i]);
	return !!failures;
}
