// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena fault". The engine parses a rule, because its defaults depend on the port. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "config/fault_rule.h"

#define OPTION_ALL	'a'
#define OPTION_RULE	0x100

static void print_rules(struct json_object *reply)
{
	if (!json_element(reply, "faults", 0)) {
		puts("No rules.");
		return;
	}
	printf("%-4s %-12s %10s %10s  %s\n", "ID", "PORT", "EVENTS", "STRIKES", "RULE");
	json_for_each(rule, reply, "faults")
		printf("%-4llu %-12s %10llu %10llu  %s\n", json_get_u64(rule, "id"),
		       json_get_string(rule, "port"), json_get_u64(rule, "events"),
		       json_get_u64(rule, "strikes"), json_get_string(rule, "rule"));
}

/* Returns the options of a rule. */
static struct json_object *read_options(int argc, char **argv, bool *all)
{
	struct option options[1 + FAULT_OPTIONS + 1] = { { "all", no_argument, NULL, OPTION_ALL } };
	struct json_object *given = json_object_new_object();
	const struct option *option;
	int code;

	fault_rule_options(options + 1, OPTION_RULE);
	while ((code = cli_getopt(argc, argv, NULL, options)) != -1) {
		if (code == OPTION_ALL) {
			*all = true;
			continue;
		}
		option = &options[1 + code - OPTION_RULE];
		if (json_get_string(given, option->name))
			cli_usage_error("--%s is given twice", option->name);
		json_set_string(given, option->name, option->has_arg ? optarg : "");
	}
	return given;
}

static struct json_object *make_request(int argc, char **argv)
{
	struct json_object *options, *request;
	const char *verb;
	bool all = false;

	options = read_options(argc, argv, &all);
	verb = optind < argc ? argv[optind] : "";
	argv += optind + 1;
	argc -= optind + 1;
	if (all && strcmp(verb, "del") != 0)
		cli_usage_error("--all goes only with del");

	if (!strcmp(verb, "add")) {
		if (argc != 2)
			cli_usage_error("add takes a port and an action");
		request = cli_request("fault-add");
		cli_set_port(request, argv[0]);
		json_set_string(request, "action", argv[1]);
		json_object_object_add(request, "options", options);
		return request;
	}
	if (strcmp(verb, "list") != 0 && strcmp(verb, "del") != 0)
		cli_usage_error("expected add, list or del");
	if (json_object_object_length(options))
		cli_usage_error("a rule's options go only with add");
	json_object_put(options);

	request = cli_request(strcmp(verb, "del") ? "fault-list" : "fault-del");
	if (!strcmp(verb, "del") && !all) {
		if (argc != 1)
			cli_usage_error("del takes a rule's number, or --all");
		json_set_u64(request, "id", cli_number("a rule", argv[0], 1, UINT32_MAX));
		return request;
	}
	if (argc > 1)
		cli_usage_error("%s takes at most one port", verb);
	if (argc)
		cli_set_port(request, argv[0]);
	json_set_bool(request, "all", all);
	return request;
}

static int run_fault(int argc, char **argv)
{
	struct json_object *request = make_request(argc, argv), *reply;
	bool list = !strcmp(json_get_string(request, "request"), "fault-list");

	reply = cli_call(request, -1);
	if (cli.json)
		cli_print_json(reply);
	else if (list)
		print_rules(reply);
	else if (json_get_u64(reply, "id"))
		printf("%llu\n", json_get_u64(reply, "id"));
	json_object_put(reply);
	return EXIT_SUCCESS;
}

const struct command fault_command = {
	.name = "fault",
	.summary = "Make a port lose packets, fail requests or reject connections",
	.usage = "Usage: verbena fault add PORT ACTION [OPTION...]\n"
		 "       verbena fault list [PORT]\n"
		 "       verbena fault del ID | --all [PORT]\n\n"
		 "\"add\" prints the new rule's ID.\n\n"
		 "Actions on RDMA packets:\n"
		 "  drop\n"
		 "  delay --time T      T is such as 50us, 10ms or 1.5s\n"
		 "  duplicate\n"
		 "  reorder [--time T]  let the next packet overtake, if it comes within T (5ms)\n"
		 "  corrupt [--undetected]\n"
		 "                      make the ICRC wrong; or flip a payload bit and fix the ICRC\n"
		 "  mark                set the ECN mark, as a congested switch does (RoCE)\n"
		 "  fatal               fail the device now or, given any option, at the chosen packet\n"
		 "Other actions:\n"
		 "  error [--status S]  fail a work request with a status, such as rem-access-err\n"
		 "  rnr                 act as if no receive were posted\n"
		 "  command [--errno E] fail a create or modify verb with an error, such as ENOMEM\n"
		 "  reject [--reason N] [--private-data HEX] [--at-listener]\n"
		 "                      reject a connection that the port asks for or is offered\n\n"
		 "Which events count:\n"
		 "  --qp N              only those of the port's QP with this number\n"
		 "  --peer PEER         only traffic with this port or IP address\n"
		 "  --op OP[,OP...]     packets: send, write, read, atomic, ack, atomic-ack, ...\n"
		 "                      error: send, write, read, atomic, recv, reg-mr, ...\n"
		 "                      command: create-qp, create-mr, modify-qp, ...\n"
		 "  --direction D       packets that go out (the default), in, or both\n"
		 "Which of those events the rule acts on; by default, all:\n"
		 "  --nth N             only the Nth\n"
		 "  --every N           every Nth\n"
		 "  --rate R [--seed S] a share such as 5% or 0.05; a seed repeats its choices\n"
		 "  --count N           at most N in all\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_fault,
};
