// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The status report for people: in full, or as a table of rates. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cli/status.h"
#include "device/stats.h"

#define FAILURES_SHOWN	5
#define LINE_WIDTH	100
#define INDENT		"            "

static void print_label(const char *label)
{
	printf("  %-*s", (int)strlen(INDENT) - 2, label);
}

/* A path may hold anything, and must not drive the terminal. */
static void print_plain(const char *text)
{
	for (; *text; text++)
		putchar(iscntrl((unsigned char)*text) ? '?' : *text);
}

static void print_field(struct json_object *object, const char *key)
{
	const char *text = json_get_string(object, key);

	if (!text)
		return;
	print_label(key);
	print_plain(text);
	putchar('\n');
}

/* Prints the members of @key that are not zero, as "name value", on as many lines as it takes. */
static void print_numbers(struct json_object *owner, const char *key)
{
	struct json_object *numbers = json_get(owner, key, json_type_object);
	int column = 0;

	if (!numbers)
		return;
	json_object_object_foreach(numbers, name, value) {
		char item[96];
		int len = snprintf(item, sizeof(item), "%s %s", name,
				   json_object_get_string(value));

		if (!json_object_get_uint64(value))
			continue;
		if (!column) {
			print_label(key);
		} else if (column + len > LINE_WIDTH - (int)strlen(INDENT) - 2) {
			fputs(",\n" INDENT, stdout);
			column = 0;
		} else {
			column += printf(", ");
		}
		column += printf("%s", item);
	}
	if (column)
		putchar('\n');
}

static void print_failure(struct json_object *failure)
{
	time_t when = (time_t)json_get_u64(failure, "time");
	u64 repeats = json_get_u64(failure, "repeats");
	char clock[16] = "";
	struct tm local;

	if (localtime_r(&when, &local))
		strftime(clock, sizeof(clock), "%T", &local);
	printf("%s ", clock);
	if (json_get(failure, "qpn", json_type_int))
		printf("QP %llu: ", json_get_u64(failure, "qpn"));
	fputs(json_get_string(failure, "text"), stdout);
	if (repeats > 1)
		printf(" (%llu times)", repeats);
	putchar('\n');
}

static void print_failures(struct json_object *owner)
{
	for (size_t i = 0; i < FAILURES_SHOWN && json_element(owner, "failures", i); i++) {
		print_label(i ? "" : "failures");
		print_failure(json_element(owner, "failures", i));
	}
}

/* A second line about a QP. */
static void print_progress(struct json_object *qp)
{
	static const char *const queues[] = { "sends", "receives" };
	const char *separator = INDENT "         ";

	if (json_get_u64(qp, "mtu")) {
		printf("%sMTU %llu, sq_psn %#llx, rq_psn %#llx", separator, json_get_u64(qp, "mtu"),
		       json_get_u64(qp, "sq_psn"), json_get_u64(qp, "rq_psn"));
		separator = ", ";
	}
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		struct json_object *queue = json_get(qp, queues[i], json_type_object);

		if (!queue)
			continue;
		printf("%s%s %llu of %llu", separator, queues[i], json_get_u64(queue, "posted"),
		       json_get_u64(queue, "size"));
		separator = ", ";
	}
	if (*separator == ',')
		putchar('\n');
}

static void print_qps(struct json_object *port)
{
	u64 total = json_get_u64(json_get(port, "objects", json_type_object), "qps");
	u64 shown = 0;

	json_for_each(qp, port, "qps") {
		print_label(shown++ ? "" : "QPs");
		printf("%-8llu %-7s %-5s %s", json_get_u64(qp, "qpn"), json_get_string(qp, "type"),
		       json_get_string(qp, "state"),
		       json_get_bool(qp, "kernel") ? "kernel" : "user");
		if (json_get_string(qp, "process"))
			printf(" %s", json_get_string(qp, "process"));
		if (json_get_u64(qp, "pid"))
			printf(" (%llu)", json_get_u64(qp, "pid"));
		if (json_get_string(qp, "peer"))
			printf(", to QP %llu at %s", json_get_u64(qp, "peer_qpn"),
			       json_get_string(qp, "peer"));
		else if (json_get_u64(qp, "peer_qpn"))
			printf(", to QP %llu at LID %llu", json_get_u64(qp, "peer_qpn"),
			       json_get_u64(qp, "peer_lid"));
		if (json_get_string(qp, "waits_for"))
			printf(", waits for %s", json_get_string(qp, "waits_for"));
		putchar('\n');
		print_progress(qp);
	}
	if (shown < total)
		printf(INDENT "and %llu more, which --all lists\n", total - shown);
}

static void print_partition_group(struct json_object *member)
{
	if (!json_get_u64(member, "partition_group"))
		return;
	print_label("partition");
	printf("in group %llu, cut off from the other groups\n",
	       json_get_u64(member, "partition_group"));
}

static void print_waiting_claims(struct json_object *port)
{
	json_for_each(claim, port, "waiting") {
		print_label("waiting");
		printf("for %s", json_get_string(claim, "address"));
		if (json_get_u64(claim, "vlan"))
			printf(" on VLAN %llu", json_get_u64(claim, "vlan"));
		printf(", which port %s holds\n", json_get_string(claim, "held_by"));
	}
}

static void print_port(struct json_object *port)
{
	printf("\nport %s: %s, %s", json_get_string(port, "name"),
	       json_get_string(port, "transport"), json_get_string(port, "state"));
	if (json_get_string(port, "netdev"))
		printf(", link %s", json_get_string(port, "link"));
	else if (json_get_bool(port, "attached"))
		printf(", link %s, attached to process %llu", json_get_string(port, "link"),
		       json_get_u64(port, "client_pid"));
	if (!json_get_bool(port, "up"))
		fputs(json_get_bool(port, "silent") ? ", taken down silently" : ", taken down", stdout);
	putchar('\n');

	print_field(port, "problem");
	print_field(port, "netdev");
	print_field(port, "socket");
	print_field(port, "network");
	print_field(port, "card");
	print_partition_group(port);
	print_label("speed");
	printf("%llu Gb/s\n", json_get_u64(port, "gbps"));
	print_label("address");
	printf("MAC %s, GUID %s", json_get_string(port, "mac"), json_get_string(port, "guid"));
	if (json_get_u64(port, "lid"))
		printf(", LID %llu", json_get_u64(port, "lid"));
	putchar('\n');
	json_for_each(gid, port, "gids")
		printf(INDENT "%s\n", json_object_get_string(gid));
	print_waiting_claims(port);
	print_numbers(port, "objects");
	print_qps(port);
	print_numbers(port, "counters");
	print_failures(port);
	status_print_reports(port);
}

static void print_uplink(struct json_object *uplink)
{
	fputs("\nuplink ", stdout);
	print_plain(json_get_string(uplink, "name"));
	printf(": %s, MTU %llu\n",
	       json_get_bool(uplink, "connected") ? "connected" : "not connected",
	       json_get_u64(uplink, "mtu"));
	print_field(uplink, "problem");
	print_field(uplink, "network");
	print_partition_group(uplink);
	print_numbers(uplink, "counters");
	print_failures(uplink);
}

void status_print_text(struct json_object *status)
{
	u64 uptime = json_get_u64(status, "uptime");

	printf("verbena %s, up %llu:%02llu:%02llu, keeper %llu, engine %llu%s\n",
	       json_get_string(status, "version"), uptime / 3600, uptime / 60 % 60, uptime % 60,
	       json_get_u64(status, "keeper_pid"), json_get_u64(status, "engine_pid"),
	       json_get_bool(status, "seccomp") ? "" : " (no sandbox)");
	if (json_get_u64(status, "naps"))
		printf("naps: %llu\n", json_get_u64(status, "naps"));
	if (json_get_u64(status, "restarts"))
		printf("restarts: %llu, the last because %s\n", json_get_u64(status, "restarts"),
		       json_get_string(status, "last_restart"));
	if (!json_element(status, "ports", 0))
		puts("\nno ports; \"verbena port add\" makes one");
	json_for_each(port, status, "ports")
		print_port(port);
	json_for_each(uplink, status, "uplinks")
		print_uplink(uplink);
}

static struct json_object *find_named(struct json_object *status, const char *list,
				      const char *name)
{
	json_for_each(item, status, list)
		if (!strcmp(json_get_string(item, "name"), name))
			return item;
	return NULL;
}

/* How far the counters from @first to @last have risen together. A restart zeroes them. */
static double rise(struct json_object *now, struct json_object *earlier, enum verbena_counter first,
		   enum verbena_counter last)
{
	u64 sum = 0;

	for (enum verbena_counter i = first; i <= last; i++) {
		u64 new = json_get_u64(json_get(now, "counters", json_type_object),
				       counter_name(i));
		u64 old = json_get_u64(json_get(earlier, "counters", json_type_object),
				       counter_name(i));

		sum += new >= old ? new - old : new;
	}
	return (double)sum;
}

void status_print_rates(struct json_object *status, struct json_object *earlier, double seconds)
{
	static const struct column {
		const char *title;
		enum verbena_counter first, last;
		double unit;
	} columns[] = {
		{ "TX MB/s", VERBENA_CNT_TX_BYTES, VERBENA_CNT_TX_BYTES, 1e6 },
		{ "RX MB/s", VERBENA_CNT_RX_BYTES, VERBENA_CNT_RX_BYTES, 1e6 },
		{ "SENT/s", VERBENA_CNT_TX_SENDS, VERBENA_CNT_TX_ATOMICS, 1 },
		{ "SERVED/s", VERBENA_CNT_RX_SENDS, VERBENA_CNT_RX_ATOMICS, 1 },
		{ "FRAMES/s", VERBENA_CNT_TX_FRAMES, VERBENA_CNT_RX_FRAMES, 1 },
		{ "IRQS/s", VERBENA_CNT_INTERRUPTS, VERBENA_CNT_INTERRUPTS, 1 },
		{ "ERRORS/s", VERBENA_CNT_ACK_TIMEOUTS, VERBENA_COUNTERS - 1, 1 },
	};
	static const char *const lists[] = { "ports", "uplinks" };
	const struct column *end = columns + ARRAY_SIZE(columns);

	for (const struct column *c = columns; c < end; c++)
		printf("%9s ", c->title);
	puts(" NAME");
	for (size_t l = 0; l < ARRAY_SIZE(lists); l++) {
		json_for_each(item, status, lists[l]) {
			const char *name = json_get_string(item, "name");
			struct json_object *old = find_named(earlier, lists[l], name);

			for (const struct column *c = columns; c < end; c++)
				printf("%9.*f ", c->unit > 1 ? 1 : 0,
				       rise(item, old, c->first, c->last) / seconds / c->unit);
			putchar(' ');
			print_plain(name);
			putchar('\n');
		}
	}
}
