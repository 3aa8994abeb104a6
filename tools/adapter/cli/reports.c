// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena reports": what strict mode has found. */
#include <rdma/verbena_report.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/status.h"

#define EXIT_REPORTS	3

void status_print_reports(struct json_object *port)
{
	struct json_object *strict = json_get(port, "strict", json_type_object);
	size_t count;

	if (!strict)
		return;
	count = json_object_array_length(json_get(strict, "reports", json_type_array));
	printf("port %s is strict, with seed %llu: %zu report%s", json_get_string(port, "name"),
	       json_get_u64(strict, "seed"), count, count == 1 ? "" : "s");
	if (json_get_u64(strict, "unlisted"))
		printf(", and %llu more for which there was no room",
		       json_get_u64(strict, "unlisted"));
	if (json_get_u64(strict, "suppressed"))
		printf(", %llu suppressed", json_get_u64(strict, "suppressed"));
	putchar('\n');
	json_for_each(report, strict, "reports") {
		printf("\n%s", json_get_string(report, "text"));
		if (json_get_u64(report, "count") > 1)
			printf("  seen       %llu times\n", json_get_u64(report, "count"));
	}
}

static int list_rules(void)
{
	for (enum verbena_rule rule = VERBENA_RULE_NONE + 1; rule < VERBENA_RULES; rule++)
		printf("%-22s%s\n", verbena_rule_text(rule)->name,
		       verbena_rule_text(rule)->summary);
	return EXIT_SUCCESS;
}

static int show(const char *only, bool clear)
{
	struct json_object *request = cli_request("reports"), *reply;
	int status = EXIT_SUCCESS;

	if (only)
		cli_set_port(request, only);
	json_set_bool(request, "clear", clear);
	reply = cli_call(request, -1);
	/* An empty list would pass for a clean run. */
	if (!json_element(reply, "ports", 0))
		cli_die("%s strict; the port option is strict=on",
			only ? "that port is not" : "no port is");

	if (cli.json)
		cli_print_json(reply);
	json_for_each(port, reply, "ports") {
		if (!cli.json)
			status_print_reports(port);
		if (json_element(json_get(port, "strict", json_type_object), "reports", 0))
			status = EXIT_REPORTS;
	}
	json_object_put(reply);
	return status;
}

static int run_reports(int argc, char **argv)
{
	static const struct option options[] = {
		{ "clear", no_argument, NULL, 'c' },
		{ "rules", no_argument, NULL, 'r' },
		{}
	};
	bool clear = false, rules = false;
	int option;

	while ((option = cli_getopt(argc, argv, NULL, options)) != -1) {
		if (option == 'c')
			clear = true;
		else
			rules = true;
	}
	if (rules && (clear || cli.json || optind < argc))
		cli_usage_error("--rules goes with nothing else");
	if (argc - optind > 1)
		cli_usage_error("expected at most one port");
	return rules ? list_rules() : show(argv[optind], clear);
}

const struct command reports_command = {
	.name = "reports",
	.summary = "Show the bugs that strict mode has found in verbs programs",
	.usage = "Usage: verbena reports [OPTION...] [PORT]\n\n"
		 "Shows the reports of the ports that have strict=on. The exit status is 3 if\n"
		 "there are any. They last until --clear, or a restart of the engine.\n\n"
		 "Options:\n"
		 "  --clear             forget the reports that are shown\n"
		 "  --rules             list the rules, by the names that suppress= takes\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_reports,
};
