// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena status": fetches the adapter's report, once or again and again. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/loop.h"
#include "cli/cli.h"
#include "cli/status.h"

#define QPS_SHOWN	16
#define CLEAR_SCREEN	"\033[H\033[J"

static void fetch_qps(struct json_object *port, size_t limit)
{
	struct json_object *qps = json_add_array(port, "qps");
	u64 from = 0;

	do {
		struct json_object *request = cli_request("qps");
		struct json_object *page;

		json_set_string(request, "port", json_get_string(port, "name"));
		json_set_u64(request, "from", from);
		page = cli_call(request, -1);
		json_for_each(qp, page, "qps")
			if (json_object_array_length(qps) < limit)
				json_object_array_add(qps, json_object_get(qp));
		from = json_get_u64(page, "next");
		json_object_put(page);
	} while (from && json_object_array_length(qps) < limit);
}

static struct json_object *status_request(const char *port)
{
	struct json_object *request = cli_request("status");

	if (port)
		cli_set_port(request, port);
	return request;
}

/* Prints @count tables, a second apart, or goes on for ever if that is 0. */
static void watch(const char *port, u64 count)
{
	struct json_object *earlier = cli_call(status_request(port), -1);
	u64 then = clock_now();

	for (u64 shown = 0; !count || shown < count; shown++) {
		struct json_object *status;
		u64 now;

		sleep(1);
		/* An engine that restarts drops the request, so try twice. */
		status = cli_try_call(status_request(port), -1) ?:
			 cli_call(status_request(port), -1);
		now = clock_now();
		if (cli.json) {
			puts(json_object_to_json_string_ext(status,
							    JSON_C_TO_STRING_NOSLASHESCAPE));
		} else {
			fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : shown ? "\n" : "", stdout);
			status_print_rates(status, earlier, (double)(now - then) / NSEC_PER_SEC);
		}
		json_object_put(earlier);
		earlier = status;
		then = now;
		if (fflush(stdout))
			break;
	}
	json_object_put(earlier);
}

static void show(const char *port, bool prometheus, bool all)
{
	struct json_object *status = cli_call(status_request(port), -1);

	if (prometheus) {
		status_print_prometheus(status);
	} else {
		json_for_each(each, status, "ports")
			fetch_qps(each, all || cli.json ? SIZE_MAX : QPS_SHOWN);
		if (cli.json)
			cli_print_json(status);
		else
			status_print_text(status);
	}
	json_object_put(status);
}

static int run_status(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "watch", no_argument, NULL, 'w' },
		{ "count", required_argument, NULL, 'c' },
		{ "prometheus", no_argument, NULL, 'p' },
		{}
	};
	bool all = false, watching = false, prometheus = false;
	u64 count = 0;
	int option;

	while ((option = cli_getopt(argc, argv, "awc:", options)) != -1) {
		if (option == 'a')
			all = true;
		else if (option == 'w')
			watching = true;
		else if (option == 'p')
			prometheus = true;
		else
			count = cli_number("--count", optarg, 1, UINT_MAX);
	}
	if (argc - optind > 1)
		cli_usage_error("expected at most one port");
	if (prometheus && (watching || cli.json))
		cli_usage_error("--prometheus goes with neither --watch nor --json");
	if (count && !watching)
		cli_usage_error("--count goes only with --watch");

	if (watching)
		watch(argv[optind], count);
	else
		show(argv[optind], prometheus, all);
	return EXIT_SUCCESS;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show ports, guests, QPs, counters and the latest failures",
	.usage = "Usage: verbena status [OPTION...] [PORT]\n\n"
		 "Counters start from zero when the engine restarts. Those at zero are left out,\n"
		 "except with --json and --prometheus.\n\n"
		 "Options:\n"
		 "  -a, --all           list every QP, not only a port's first 16\n"
		 "  -w, --watch         show rates each second; with --json, one report a line\n"
		 "  -c, --count N       end --watch after N seconds\n"
		 "  --prometheus        print counters and gauges in Prometheus's text format\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_status,
};
