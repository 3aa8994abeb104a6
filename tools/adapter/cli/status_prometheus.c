// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The status report in Prometheus's text format. */
#include <stdio.h>
#include <string.h>

#include "cli/status.h"
#include "device/stats.h"

/* A kind of thing that has metrics: its list in the report, its label and its metrics' prefix. */
struct kind {
	const char *list;
	const char *label;
	const char *prefix;
};

static const struct kind ports = { "ports", "port", "verbena" };
static const struct kind uplinks = { "uplinks", "uplink", "verbena_uplink" };

static void print_label_value(const char *text)
{
	for (; *text; text++) {
		if (*text == '"' || *text == '\\' || *text == '\n')
			putchar('\\');
		putchar(*text == '\n' ? 'n' : *text);
	}
}

static void print_heading(const char *name, const char *type, const char *help)
{
	printf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* The values are member @key of each item, or of the item's member @group. */
static void print_metric(struct json_object *status, const struct kind *kind, const char *group,
			 const char *key, const char *suffix, const char *help)
{
	char name[96];

	if (!json_element(status, kind->list, 0))
		return;
	snprintf(name, sizeof(name), "%s_%s%s", kind->prefix, key, suffix);
	print_heading(name, strcmp(suffix, "_total") ? "gauge" : "counter", help);
	json_for_each(item, status, kind->list) {
		struct json_object *owner = group ? json_get(item, group, json_type_object) : item;

		printf("%s{%s=\"", name, kind->label);
		print_label_value(json_get_string(item, "name"));
		/* A flag is 0 or 1, and reads as 0 when it is taken for a number. */
		printf("\"} %llu\n", json_get_bool(owner, key) ? 1 : json_get_u64(owner, key));
	}
}

static void print_counters(struct json_object *status, const struct kind *kind)
{
	for (enum verbena_counter i = 0; i < VERBENA_COUNTERS; i++)
		print_metric(status, kind, "counters", counter_name(i), "_total",
			     counter_meaning(i));
}

void status_print_prometheus(struct json_object *status)
{
	print_heading("verbena_restarts_total", "counter", "engines started after the first");
	printf("verbena_restarts_total %llu\n", json_get_u64(status, "restarts"));

	print_metric(status, &ports, NULL, "attached", "", "whether the port has a guest");
	print_metric(status, &ports, NULL, "up", "", "0 after \"verbena port down\"");
	print_metric(status, &ports, NULL, "memory_used", "_bytes",
		     "adapter memory that the guest's objects take");
	print_metric(status, &ports, "objects", "qps", "", "queue pairs");
	print_metric(status, &ports, "objects", "cqs", "", "completion queues");
	print_metric(status, &ports, "objects", "srqs", "", "shared receive queues");
	print_metric(status, &ports, "objects", "mrs", "", "memory regions and windows");
	print_metric(status, &ports, "objects", "dma_mappings", "", "ranges mapped for DMA");
	print_counters(status, &ports);

	print_metric(status, &uplinks, NULL, "connected", "", "whether the uplink has a peer");
	print_counters(status, &uplinks);
}
