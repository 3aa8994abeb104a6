// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <fnmatch.h>
#include <rdma/verbena_report.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "device/report.h"

void clean_guest_text(char *text, size_t size)
{
	size_t length = strnlen(text, size - 1);

	memset(text + length, 0, size - length);
	for (size_t i = 0; i < length; i++)
		if (iscntrl((unsigned char)text[i]))
			text[i] = '?';
}

static void clean_site(struct verbena_site *site)
{
	clean_guest_text(site->function, sizeof(site->function));
	clean_guest_text(site->file, sizeof(site->file));
}

char *report_text(const struct verbena_report *report)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	verbena_report_print(out, report);
	fclose(out);
	return text;
}

/* A kernel consumer's report has no function, so the name of its module stands for one. */
static bool matches(const struct suppression *suppression, const struct verbena_report *report)
{
	const char *pattern = suppression->function;

	return (suppression->rules & BIT(report->rule)) &&
	       (!fnmatch(pattern, report->posted.function, 0) ||
		!fnmatch(pattern, report->call.function, 0) ||
		(!report->owner.pid && !fnmatch(pattern, report->owner.name, 0)));
}

static bool is_suppressed(const struct device *dev, const struct verbena_report *report)
{
	const struct strict_config *config = dev->config.strict;

	for (unsigned int i = 0; i < config->num_suppressions; i++)
		if (matches(&config->suppressions[i], report))
			return true;
	return false;
}

static struct report *find_same(struct reports *reports, const struct verbena_report *body)
{
	for (struct report *old = reports->list; old < reports->list + reports->count; old++)
		if (old->state == REPORT_COMPLETE && old->body.rule == body->rule &&
		    !memcmp(&old->body.owner, &body->owner, sizeof(body->owner)) &&
		    !memcmp(&old->body.posted, &body->posted, sizeof(body->posted)) &&
		    !memcmp(&old->body.call, &body->call, sizeof(body->call)))
			return old;
	return NULL;
}

static void log_report(const struct device *dev, const struct verbena_report *body)
{
	char *text = report_text(body), *rest = text;

	while (rest && *rest)
		log_warn("port %s: strict: %s", dev->config.name, strsep(&rest, "\n"));
	free(text);
}

/* Returns VERBENA_REPORT_SUPPRESSED, VERBENA_REPORT_REPEAT or 0. */
static u8 record(struct device *dev, const struct verbena_report *body, enum report_state state)
{
	struct reports *reports = dev->reports;
	struct report *report = state == REPORT_COMPLETE ? find_same(reports, body) : NULL;

	if (is_suppressed(dev, body)) {
		reports->suppressed++;
		return VERBENA_REPORT_SUPPRESSED;
	}
	if (report) {
		report->count++;
		return VERBENA_REPORT_REPEAT;
	}
	if (reports->count == MAX_REPORTS) {
		reports->unlisted++;
		return 0;
	}

	report = &reports->list[reports->count++];
	*report = (struct report){ .body = *body, .state = state, .time = time(NULL), .count = 1 };
	report->body.serial = htole32(++reports->last_serial);
	if (state == REPORT_COMPLETE)
		log_report(dev, body);
	return 0;
}

static void forget(struct reports *reports, struct report *report)
{
	reports->count--;
	memmove(report, report + 1, (reports->list + reports->count - report) * sizeof(*report));
}

void reports_clear(struct reports *reports)
{
	reports->count = 0;
	reports->unlisted = 0;
	reports->suppressed = 0;
}

void report_finding(struct qp *qp, enum verbena_rule rule, struct culprit culprit,
		    const char *format, ...)
{
	struct verbena_report body;
	__le32 *counter = NULL;
	va_list args;

	if (qp->reported_rules & BIT(rule))
		return;
	qp->reported_rules |= BIT(rule);

	body = (struct verbena_report){
		.rule = rule,
		.flags = culprit.queue,
		.qpn = htole32(qp_number(qp)),
		.index = htole32(culprit.index),
		.owner = qp->owner,
	};
	va_start(args, format);
	vsnprintf(body.detail, sizeof(body.detail), format, args);
	va_end(args);

	if (qp->context != VERBENA_KERNEL_CONTEXT && qp->sq.dma && qp->dev->running)
		counter = ring_ctrl(&qp->sq, reports);
	if (!record(qp->dev, &body, counter ? REPORT_UNFETCHED : REPORT_COMPLETE) && counter)
		WRITE_ONCE(*counter, htole32(qp->dev->reports->last_serial));
}

static struct report *find_for_qp(struct reports *reports, __le32 qpn, enum report_state state)
{
	for (struct report *old = reports->list; old < reports->list + reports->count; old++)
		if (old->state == state && old->body.qpn == qpn)
			return old;
	return NULL;
}

enum verbena_cmd_status report_fetch_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct verbena_report *body = (struct verbena_report *)cmd->body;
	struct report *report;

	if (!dev->reports)
		return VERBENA_CMD_UNKNOWN;
	report = find_for_qp(dev->reports, body->qpn, REPORT_UNFETCHED);
	*body = report ? report->body : (struct verbena_report){};
	if (report)
		report->state = REPORT_FETCHED;
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status report_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct verbena_report *body = (struct verbena_report *)cmd->body;
	struct qp *qp = qp_find(dev, le32toh(body->qpn));
	struct report *fetched;

	if (!dev->reports)
		return VERBENA_CMD_UNKNOWN;
	if (body->rule == VERBENA_RULE_NONE || body->rule >= VERBENA_RULES)
		return VERBENA_CMD_INVALID;
	clean_guest_text(body->owner.name, sizeof(body->owner.name));
	clean_guest_text(body->detail, sizeof(body->detail));
	clean_site(&body->posted);
	clean_site(&body->call);

	fetched = find_for_qp(dev->reports, body->qpn, REPORT_FETCHED);
	if (fetched && fetched->body.serial == body->serial && fetched->body.rule == body->rule)
		forget(dev->reports, fetched);
	body->flags = record(dev, body, REPORT_COMPLETE);

	/* A suppression for one function must not hide the same fault in another one. */
	if (qp && body->flags == VERBENA_REPORT_SUPPRESSED)
		qp->reported_rules &= ~BIT(body->rule);
	else if (qp)
		qp->reported_rules |= BIT(body->rule);
	return VERBENA_CMD_OK;
}
