// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answers about strict mode, to "verbena status" and "verbena reports". */
#include <rdma/verbena_report.h>
#include <stdlib.h>

#include "device/report.h"
#include "engine/control.h"
#include "engine/engine.h"
#include "engine/status.h"

static void describe_site(struct json_object *report, const char *key,
			  const struct verbena_site *site)
{
	struct json_object *object;

	if (!site->file[0])
		return;
	object = json_add_object(report, key);
	json_set_string(object, "file", site->file);
	if (site->line)
		json_set_u64(object, "line", le32toh(site->line));
	if (site->function[0])
		json_set_string(object, "function", site->function);
}

static void describe_report(const struct report *report, struct json_object *object)
{
	const struct verbena_report *body = &report->body;
	const struct verbena_rule_text *rule = verbena_rule_text(body->rule);
	char *text = report_text(body);

	json_set_string(object, "rule", rule->name);
	json_set_string(object, "summary", rule->summary);
	json_set_u64(object, "time", report->time);
	json_set_u64(object, "count", report->count);
	json_set_string(object, "process", body->owner.name);
	if (body->owner.pid)
		json_set_u64(object, "pid", le32toh(body->owner.pid));
	if (le32toh(body->qpn) != VERBENA_REPORT_NO_QPN)
		json_set_u64(object, "qpn", le32toh(body->qpn));
	if (body->flags & VERBENA_REPORT_WR_ID)
		json_set_u64(object, "wr_id", le64toh(body->wr_id));
	describe_site(object, "posted", &body->posted);
	describe_site(object, "call", &body->call);
	json_set_string(object, "detail", body->detail);
	json_set_string(object, "on_a_card", rule->on_a_card);
	json_set_string(object, "text", text ?: rule->name);
	free(text);
}

void status_describe_strict(const struct device *dev, struct json_object *port)
{
	const struct reports *reports = dev->reports;
	struct json_object *strict, *list;

	if (!reports)
		return;
	strict = json_add_object(port, "strict");
	json_set_u64(strict, "seed", dev->config.strict->seed);
	json_set_u64(strict, "suppressed", reports->suppressed);
	json_set_u64(strict, "unlisted", reports->unlisted);
	list = json_add_array(strict, "reports");
	for (u32 i = 0; i < reports->count; i++)
		describe_report(&reports->list[i], json_append_object(list));
}

static void describe_port(const struct device *dev, struct json_object *list)
{
	struct json_object *object = json_append_object(list);

	json_set_string(object, "name", dev->config.name);
	status_describe_strict(dev, object);
}

/* Scripts delete their links as they end, before anyone has asked for the reports. */
void status_keep_reports(struct engine *engine, const struct device *dev)
{
	struct json_object **kept = &engine->local.reports_of_deleted;

	if (!dev->reports || (!dev->reports->count && !dev->reports->suppressed))
		return;
	if (!*kept)
		*kept = json_object_new_array();
	if (*kept && json_object_array_length(*kept) < MAX_LOCAL_PORTS)
		describe_port(dev, *kept);
}

static void list_deleted_links(struct local_ports *local, struct json_object *ports, bool clear)
{
	struct json_object *kept = local->reports_of_deleted;

	if (!kept || !ports)
		return;
	for (size_t i = 0; i < json_object_array_length(kept); i++)
		json_object_array_add(ports, json_object_get(json_object_array_get_idx(kept, i)));
	if (clear) {
		json_object_put(kept);
		local->reports_of_deleted = NULL;
	}
}

/* Lists the strict ports, or the one that "port" names. With "clear" it also empties them. */
static int handle_reports(struct control_request *request)
{
	struct json_object *ports = json_add_array(request->reply, "ports");
	bool clear = json_get_bool(request->args, "clear");
	struct engine_port *only = NULL;

	if (json_get_string(request->args, "port")) {
		only = control_port(request);
		if (!only)
			return -1;
	}
	for (unsigned int i = 0; i < ARRAY_SIZE(request->engine->ports); i++) {
		struct engine_port *port = request->engine->ports[i];
		struct device *dev;

		if (!port || (only && port != only) || !engine_port_device(port)->reports)
			continue;
		dev = engine_port_device(port);
		describe_port(dev, ports);
		if (clear)
			reports_clear(dev->reports);
	}
	if (!only)
		list_deleted_links(&request->engine->local, ports, clear);
	return 0;
}

const struct control_handler report_handlers[] = {
	{ "reports", handle_reports },
	{}
};
