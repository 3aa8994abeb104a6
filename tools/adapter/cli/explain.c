// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena explain": the kernel helpers' reject tables, on the host. */

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/verbena_reject_table.h>

#include "base/json.h"
#include "cli/cli.h"

static const char *transports_of(const struct verbena_reject_reason *row)
{
	return row->reason < 0 ? "iWARP, or any failure that is not a reject" :
				 "InfiniBand and RoCE";
}

static struct json_object *row_to_json(const struct verbena_reject_reason *row)
{
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "reason", json_object_new_int(row->reason));
	json_set_string(object, "table", row->reason < 0 ? "iwarp" : "ib");
	json_set_string(object, "name", row->name);
	json_set_string(object, "cause", row->cause);
	json_set_string(object, "check", row->check);
	json_object_object_add(object, "errno", json_object_new_int(row->error));
	json_set_string(object, "errno_name", strerrorname_np(-row->error));
	json_set_bool(object, "retry", row->retry);
	return object;
}

static void print_row(const struct verbena_reject_reason *row)
{
	printf("%d: %s (%s)\n", row->reason, row->name, transports_of(row));
	printf("  cause:  %s\n", row->cause);
	printf("  check:  %s\n", row->check);
	printf("  errno:  -%s (%d)\n", strerrorname_np(-row->error), row->error);
	printf("  retry:  %s\n", row->retry ? "may help" : "will not help");
}

static void list_table(const struct verbena_reject_reason *row, struct json_object *array)
{
	for (; row->reason; row++) {
		if (cli.json)
			json_object_array_add(array, row_to_json(row));
		else
			printf("%5d  %s\n", row->reason, row->name);
	}
}

static void list_all(void)
{
	struct json_object *array = json_object_new_array();

	list_table(verbena_ib_reasons, array);
	list_table(verbena_errno_reasons, array);
	if (cli.json)
		cli_print_json(array);
	json_object_put(array);
}

static const struct verbena_reject_reason *find_by_errno_name(const char *name)
{
	for (const struct verbena_reject_reason *row = verbena_errno_reasons; row->reason; row++)
		if (!strcasecmp(name, strerrorname_np(-row->reason)))
			return row;
	cli_die("'%s' is not a reject reason; \"verbena explain\" lists them", name);
}

static const struct verbena_reject_reason *find(const char *text)
{
	bool negative = *text == '-';
	const char *digits = text + negative;
	const struct verbena_reject_reason *row;
	int reason;

	if (isalpha((unsigned char)*digits))
		return find_by_errno_name(digits);

	reason = (int)cli_number("the reason", digits, 0, INT_MAX);
	if (negative)
		row = verbena_reject_find(verbena_errno_reasons, -reason);
	else
		row = verbena_reject_find(verbena_ib_reasons, reason);
	if (row->reason)
		return row;

	if (!negative && verbena_reject_find(verbena_errno_reasons, -reason)->reason)
		cli_die("%s is not an InfiniBand reject reason; did you mean -%s?", text, text);
	cli_die("%s is an %s: %s", text, row->name, row->cause);
}

static int explain_run(int argc, char **argv)
{
	const struct verbena_reject_reason *row;
	struct json_object *object;

	cli_getopt(argc, argv, NULL, NULL);
	if (argc - optind > 1)
		cli_usage_error("give one reason, or none to list them all");
	if (optind == argc) {
		list_all();
		return EXIT_SUCCESS;
	}

	row = find(argv[optind]);
	if (!cli.json) {
		print_row(row);
		return EXIT_SUCCESS;
	}
	object = row_to_json(row);
	cli_print_json(object);
	json_object_put(object);
	return EXIT_SUCCESS;
}

const struct command explain_command = {
	.name = "explain",
	.summary = "say why a connection was rejected",
	.usage =
		"Usage: verbena explain [REASON]\n"
		"\n"
		"Prints a reject reason's name, its usual cause, what to check, the errno to\n"
		"return and whether trying again can help. REASON is the status in the kernel's\n"
		"log or in an rdma_cm event: a positive number on InfiniBand and RoCE, such as 8,\n"
		"or an errno on iWARP, such as -111 or ECONNREFUSED. Without one, lists them all.\n",
	.flags = CLI_JSON,
	.run = explain_run,
};
