// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answers to "verbena fault". */
#include "config/fault_rule.h"
#include "engine/control.h"
#include "engine/engine.h"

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
