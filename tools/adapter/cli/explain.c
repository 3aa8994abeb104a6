// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena explain": what a reject reason, a completion status, a vendor_err or a counter means. */

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/verbena_reject_table.h>

#include "base/json.h"
#include "cli/cli.h"
#include "config/text.h"
#include "config/wc_status.h"
#include "device/reason.h"

/* The option that chooses a kind returns it. */
enum kind {
	KIND_ANY,
	KIND_REJECT,
	KIND_STATUS,
	KIND_VENDOR_ERR,
	KIND_COUNTER,
};

/* Codes of every kind become JSON objects of one form, which the search and the text read. */
static struct json_object *add_code(struct json_object *codes, const char *table, const char *name,
				    const char *cause)
{
	struct json_object *code = json_append_object(codes);

	json_set_string(code, "table", table);
	json_set_string(code, "name", name);
	json_set_string(code, "cause", cause);
	return code;
}

static void set_int(struct json_object *code, const char *key, int value)
{
	json_object_object_add(code, key, json_object_new_int(value));
}

static int get_int(struct json_object *code, const char *key)
{
	return json_object_get_int(json_get(code, key, json_type_int));
}

static void add_rejects(struct json_object *codes, const char *table,
			const struct verbena_reject_reason *row)
{
	for (; row->reason; row++) {
		struct json_object *code = add_code(codes, table, row->name, row->cause);

		set_int(code, "reason", row->reason);
		json_set_string(code, "check", row->check);
		set_int(code, "errno", row->error);
		json_set_string(code, "errno_name", strerrorname_np(-row->error));
		json_set_bool(code, "retry", row->retry);
	}
}

static void add_statuses(struct json_object *codes)
{
	for (const struct wc_status *row = wc_statuses; row->number; row++) {
		struct json_object *code = add_code(codes, "status", row->name, row->cause);

		set_int(code, "reason", row->number);
		json_set_string(code, "check", row->check);
		json_set_string(code, "printed", row->printed);
	}
}

static void add_vendor_errs(struct json_object *codes)
{
	for (int number = 0; number < REASON_LIMIT; number++) {
		struct json_object *code;
		struct reason_info info;

		if (!reason_exists(number))
			continue;
		info = reason_info(number);
		code = add_code(codes, "vendor_err", info.name, info.meaning);
		set_int(code, "reason", number);
		json_set_string(code, "check", info.advice);
		json_set_string(code, "counter", counter_name(info.counter));
	}
}

static struct json_object *codes_of(enum kind kind)
{
	struct json_object *codes = json_object_new_array();

	if (kind == KIND_ANY || kind == KIND_REJECT) {
		add_rejects(codes, "ib", verbena_ib_reasons);
		add_rejects(codes, "iwarp", verbena_errno_reasons);
	}
	if (kind == KIND_ANY || kind == KIND_STATUS)
		add_statuses(codes);
	if (kind == KIND_ANY || kind == KIND_VENDOR_ERR)
		add_vendor_errs(codes);
	if (kind == KIND_ANY || kind == KIND_COUNTER)
		for (enum verbena_counter i = 0; i < VERBENA_COUNTERS; i++)
			add_code(codes, "counter", counter_name(i), counter_meaning(i));
	return codes;
}

static bool same_name(const char *typed, const char *name)
{
	return name && spells(typed, strlen(typed), name);
}

static bool has_name(struct json_object *code, const char *text)
{
	int number = get_int(code, "reason");

	text = skip_minus(skip_wc_prefix(text));
	return same_name(text, json_get_string(code, "name")) ||
	       same_name(text, json_get_string(code, "printed")) ||
	       (number < 0 && same_name(text, strerrorname_np(-number)));
}

static __noreturn void unknown_number(const char *text, int number)
{
	if (number > 0 && verbena_reject_find(verbena_errno_reasons, -number)->reason)
		cli_die("%s is an unknown reason; did you mean -%s?", text, text);
	cli_die("%s is an unknown reason; \"verbena explain --help\" shows how to list them", text);
}

/* Returns those of @codes that @text is the number or the name of. */
static struct json_object *find(struct json_object *codes, const char *text)
{
	const char *digits = skip_minus(text);
	struct json_object *found = json_object_new_array();
	bool named = isalpha((unsigned char)*digits);
	int number = named ? 0 : (int)cli_number("the reason", digits, 1, INT_MAX);

	if (digits != text)
		number = -number;
	for (size_t i = 0; i < json_object_array_length(codes); i++) {
		struct json_object *code = json_object_array_get_idx(codes, i);

		if (named ? has_name(code, text) : get_int(code, "reason") == number)
			json_object_array_add(found, json_object_get(code));
	}
	if (json_object_array_length(found))
		return found;
	json_object_put(found);
	if (!named)
		unknown_number(text, number);
	cli_die("'%s' is not a reject reason, a completion status, a vendor_err or a counter", text);
}

static const char *title_of(struct json_object *code)
{
	const char *table = json_get_string(code, "table");

	if (!strcmp(table, "ib"))
		return "reject on InfiniBand and RoCE";
	if (!strcmp(table, "iwarp"))
		return "iWARP, or any failure that is not a reject";
	return !strcmp(table, "status") ? "completion status" : table;
}

static void print_code(struct json_object *code)
{
	if (get_int(code, "reason"))
		printf("%d: ", get_int(code, "reason"));
	printf("%s (%s)\n", json_get_string(code, "name"), title_of(code));
	printf("  %-7s %s\n", get_int(code, "reason") ? "cause:" : "counts:",
	       json_get_string(code, "cause"));
	if (json_get_string(code, "check"))
		printf("  check:  %s\n", json_get_string(code, "check"));
	if (!json_get_string(code, "errno_name"))
		return;
	printf("  errno:  -%s (%d)\n", json_get_string(code, "errno_name"), get_int(code, "errno"));
	printf("  retry:  %s\n", json_get_bool(code, "retry") ? "may help" : "will not help");
}

static void print_list(struct json_object *codes)
{
	for (size_t i = 0; i < json_object_array_length(codes); i++) {
		struct json_object *code = json_object_array_get_idx(codes, i);

		if (get_int(code, "reason"))
			printf("%5d  ", get_int(code, "reason"));
		puts(json_get_string(code, "name"));
	}
}

/* In JSON the first meaning is the object itself, and the others are its member "also". */
static void print_meanings(struct json_object *found)
{
	struct json_object *first = json_object_array_get_idx(found, 0);
	struct json_object *also = json_add_array(first, "also");

	for (size_t i = 1; i < json_object_array_length(found); i++)
		json_object_array_add(also, json_object_get(json_object_array_get_idx(found, i)));
	if (cli.json) {
		cli_print_json(first);
		return;
	}
	print_code(first);
	json_for_each(code, first, "also") {
		putchar('\n');
		print_code(code);
	}
}

static int explain_run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "reject", no_argument, NULL, KIND_REJECT },
		{ "status", no_argument, NULL, KIND_STATUS },
		{ "vendor-err", no_argument, NULL, KIND_VENDOR_ERR },
		{ "counter", no_argument, NULL, KIND_COUNTER },
		{}
	};
	struct json_object *codes, *found;
	enum kind kind = KIND_ANY;
	int option;

	while ((option = cli_getopt(argc, argv, NULL, options)) != -1) {
		if (kind != KIND_ANY)
			cli_usage_error("give one of --reject, --status, --vendor-err and --counter");
		kind = option;
	}
	if (argc - optind > 1)
		cli_usage_error("give one reason, or none to list them all");
	if (optind == argc && kind == KIND_ANY)
		kind = KIND_REJECT;

	codes = codes_of(kind);
	if (optind < argc) {
		found = find(codes, argv[optind]);
		print_meanings(found);
		json_object_put(found);
	} else if (cli.json) {
		cli_print_json(codes);
	} else {
		print_list(codes);
	}
	json_object_put(codes);
	return EXIT_SUCCESS;
}

const struct command explain_command = {
	.name = "explain",
	.summary = "say what a reject reason, a completion status or a vendor_err means",
	.usage =
		"Usage: verbena explain [--reject|--status|--vendor-err|--counter] [CODE]\n"
		"\n"
		"Prints each meaning of CODE, a number or a name, with its usual cause and what\n"
		"to check. An option chooses one kind of code. Without CODE, lists the codes of\n"
		"that kind, or the reject reasons.\n"
		"\n"
		"  --reject            the status of a rejected connection: a positive number on\n"
		"                      InfiniBand and RoCE, or an errno such as -111 on iWARP\n"
		"  --status            a completion's status, such as 12 or IBV_WC_RETRY_EXC_ERR\n"
		"  --vendor-err        a failed completion's vendor_err, such as 0x40\n"
		"  --counter           a counter's name, such as drop_no_qp\n",
	.flags = CLI_JSON,
	.run = explain_run,
};
