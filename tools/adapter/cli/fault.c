// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena fault". The engine parses a rule, because its defaults depend on the port. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/control.h"
#include "cli/engine.h"
#include "cli/fault_rule.h"

#define OPTION_ALL	'a'
#define OPTION_RULE	0x100

static struct fabric_port *requested_port(struct control_request *request)
{
	struct engine_port *port = control_port(request);

	return port ? &port->link : NULL;
}

static void describe(struct json_object *object, const struct fabric_port *port,
		     const struct fault *fault)
{
	json_set_u64(object, "id", fault->id);
	json_set_string(object, "port", fabric_port_name(port));
	json_set_string(object, "action", fault_action_name(fault->spec.action));
	json_set_string(object, "rule", fault->spec.text);
	json_set_u64(object, "events", fault->events);
	json_set_u64(object, "strikes", fault->strikes);
}

static int fail_device(struct control_request *request, struct fabric_port *port)
{
	if (!port->port.dev.running)
		return error_set(&request->error, "port \"%s\" has no running guest to fail",
				 fabric_port_name(port));
	device_fail(&port->port.dev, FAULT_FATAL_CAUSE);
	json_set_string(request->reply, "port", fabric_port_name(port));
	json_set_string(request->reply, "action", fault_action_name(FAULT_FATAL));
	return 0;
}

static int handle_add(struct control_request *request)
{
	struct json_object *options = json_get(request->args, "options", json_type_object);
	struct fabric_port *port = requested_port(request);
	struct fault_spec spec;
	struct fault *fault;

	if (!port || fault_rule_parse(&spec, port->port.dev.config.transport,
				      json_get_string(request->args, "action") ?: "", options,
				      &request->error))
		return -1;
	if (spec.action == FAULT_FATAL && (!options || !json_object_object_length(options)))
		return fail_device(request, port);

	fault = fault_add(port, &spec, &request->error);
	if (!fault)
		return -1;
	describe(request->reply, port, fault);
	return 0;
}

/* Describes the rules of the request's port, or with its number, or all of them. */
static int visit_rules(struct control_request *request, bool remove)
{
	struct json_object *found = json_add_array(request->reply, "faults");
	u64 id = json_get_u64(request->args, "id");
	struct fabric_port *port, *only = NULL;
	struct fault *fault, *next;

	if (json_get_string(request->args, "port")) {
		only = requested_port(request);
		if (!only)
			return -1;
	}
	list_for_each_entry(port, &request->engine->fabric.ports, node) {
		list_for_each_entry_safe(fault, next, &port->faults, node) {
			if ((only && port != only) || (id && fault->id != id))
				continue;
			describe(json_append_object(found), port, fault);
			if (remove)
				fault_remove(port, fault);
		}
	}
	if (id && !json_object_array_length(found))
		return error_set(&request->error,
				 "there is no rule %llu; \"verbena fault list\" shows them", id);
	return 0;
}

static int handle_list(struct control_request *request)
{
	return visit_rules(request, false);
}

static int handle_del(struct control_request *request)
{
	if (!json_get_u64(request->args, "id") && !json_get_bool(request->args, "all"))
		return error_set(&request->error, "say which rule to delete, or all");
	return visit_rules(request, true);
}

const struct control_handler fault_handlers[] = {
	{ "fault-add", handle_add },
	{ "fault-list", handle_list },
	{ "fault-del", handle_del },
	{}
};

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
		 "                      spoil the ICRC; or flip a payload bit under a good one\n"
		 "  fatal               fail the device: now, or with any option at a packet\n"
		 "Other actions:\n"
		 "  error [--status S]  fail a work request, with such as rem-access-err\n"
		 "  rnr                 act as if no receive were posted\n"
		 "  command [--errno E] fail a create or modify command, with such as ENOMEM\n"
		 "  reject [--reason N] [--private-data HEX] [--at-listener]\n"
		 "                      reject a connection that the port asks for or is offered\n\n"
		 "Which events count:\n"
		 "  --qp N              only those of the port's QP with this number\n"
		 "  --op OP[,OP...]     packets: send, write, read, atomic, ack, atomic-ack, ...\n"
		 "                      error: send, write, read, atomic, recv, reg-mr, ...\n"
		 "                      command: create-qp, create-mr, modify-qp, ...\n"
		 "  --direction D       packets that go out (the default), in, or both\n"
		 "Which of them are struck; by default, all:\n"
		 "  --nth N             only the Nth\n"
		 "  --every N           every Nth\n"
		 "  --rate R [--seed S] a share such as 5% or 0.05; a seed repeats its choices\n"
		 "  --count N           at most N in all\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_fault,
};
