// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses fault rules. Their words may be in any letter case, and may have "_" for "-". */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/fault_rule.h"
#include "config/text.h"
#include "config/wc_status.h"
#include "fabric/inspect/cm_mad.h"

#define DEFAULT_OVERTAKE_TIME	(5 * NSEC_PER_MSEC)

#define ANY_ACTION		(BIT(FAULT_ACTIONS) - 1)
#define PACKET_ACTIONS		(BIT(FAULT_REJECT) - 1)

#define SENDS		(BIT(VERBENA_OP_SEND) | BIT(VERBENA_OP_SEND_IMM) | \
			 BIT(VERBENA_OP_SEND_INV))
#define RECEIVES	(BIT(VERBENA_OP_RECV) | BIT(VERBENA_OP_RECV_WRITE_IMM))
#define CREATES		(BIT(VERBENA_CMD_CREATE_CQ) | BIT(VERBENA_CMD_CREATE_MR) | \
			 BIT(VERBENA_CMD_CREATE_SRQ) | BIT(VERBENA_CMD_CREATE_QP))
#define CQ_CHANGES	(BIT(VERBENA_CMD_MODERATE_CQ) | BIT(VERBENA_CMD_RESIZE_CQ))
#define SRQ_CHANGES	(BIT(VERBENA_CMD_ARM_SRQ) | BIT(VERBENA_CMD_RESIZE_SRQ))
#define CHANGES		(BIT(VERBENA_CMD_MODIFY_QP) | BIT(VERBENA_CMD_MODIFY_MR) | \
			 CQ_CHANGES | SRQ_CHANGES)

/* Each list ends with an empty entry. */
struct word {
	const char *name;
	int value;
};

static const struct word actions[] = {
	[FAULT_DROP] = { "drop", FAULT_DROP },
	[FAULT_DELAY] = { "delay", FAULT_DELAY },
	[FAULT_DUPLICATE] = { "duplicate", FAULT_DUPLICATE },
	[FAULT_REORDER] = { "reorder", FAULT_REORDER },
	[FAULT_CORRUPT] = { "corrupt", FAULT_CORRUPT },
	[FAULT_MARK] = { "mark", FAULT_MARK },
	[FAULT_FATAL] = { "fatal", FAULT_FATAL },
	[FAULT_REJECT] = { "reject", FAULT_REJECT },
	[FAULT_ERROR] = { "error", FAULT_ERROR },
	[FAULT_RNR] = { "rnr", FAULT_RNR },
	[FAULT_COMMAND] = { "command", FAULT_COMMAND },
	{}
};

static const struct word packet_ops[] = {
	{ "send", BIT(SEG_SEND) },
	{ "write", BIT(SEG_WRITE) },
	{ "read", BIT(SEG_READ) },
	{ "atomic", BIT(SEG_CMP_SWAP) | BIT(SEG_FETCH_ADD) },
	{ "cmp-swap", BIT(SEG_CMP_SWAP) },
	{ "fetch-add", BIT(SEG_FETCH_ADD) },
	{ "atomic-write", BIT(SEG_ATOMIC_WRITE) },
	{ "flush", BIT(SEG_FLUSH) },
	{ "read-response", BIT(SEG_READ_RESPONSE) },
	{ "atomic-ack", BIT(SEG_ATOMIC_ACK) },
	{ "ack", BIT(SEG_ACK) },
	{ "cnp", BIT(SEG_CNP) },
	{}
};

static const struct word request_ops[] = {
	{ "send", SENDS },
	{ "write", BIT(VERBENA_OP_WRITE) | BIT(VERBENA_OP_WRITE_IMM) },
	{ "read", BIT(VERBENA_OP_READ) | BIT(VERBENA_OP_READ_INV) },
	{ "atomic", BIT(VERBENA_OP_CMP_SWAP) | BIT(VERBENA_OP_FETCH_ADD) },
	{ "cmp-swap", BIT(VERBENA_OP_CMP_SWAP) },
	{ "fetch-add", BIT(VERBENA_OP_FETCH_ADD) },
	{ "atomic-write", BIT(VERBENA_OP_ATOMIC_WRITE) },
	{ "flush", BIT(VERBENA_OP_FLUSH) },
	{ "local-inv", BIT(VERBENA_OP_LOCAL_INV) },
	{ "reg-mr", BIT(VERBENA_OP_REG_MR) },
	{ "bind-mw", BIT(VERBENA_OP_BIND_MW1) | BIT(VERBENA_OP_BIND_MW2) },
	{ "recv", RECEIVES },
	{}
};

static const struct word receive_ops[] = {
	{ "send", BIT(VERBENA_OP_RECV) },
	{ "write", BIT(VERBENA_OP_RECV_WRITE_IMM) },
	{}
};

static const struct word command_ops[] = {
	{ "create", CREATES },
	{ "create-qp", BIT(VERBENA_CMD_CREATE_QP) },
	{ "create-cq", BIT(VERBENA_CMD_CREATE_CQ) },
	{ "create-srq", BIT(VERBENA_CMD_CREATE_SRQ) },
	{ "create-mr", BIT(VERBENA_CMD_CREATE_MR) },
	{ "create-eq", BIT(VERBENA_CMD_CREATE_EQ) },
	{ "modify", CHANGES },
	{ "modify-qp", BIT(VERBENA_CMD_MODIFY_QP) },
	{ "modify-cq", CQ_CHANGES },
	{ "modify-srq", SRQ_CHANGES },
	{ "modify-mr", BIT(VERBENA_CMD_MODIFY_MR) },
	{ "attach-mcast", BIT(VERBENA_CMD_ATTACH_MCAST) },
	{ "set-gid", BIT(VERBENA_CMD_SET_GID) },
	{ "set-ethernet", BIT(VERBENA_CMD_SET_ETHERNET) },
	{ "query-device", BIT(VERBENA_CMD_QUERY_DEVICE) },
	{ "query-port", BIT(VERBENA_CMD_QUERY_PORT) },
	{ "query-qp", BIT(VERBENA_CMD_QUERY_QP) },
	{}
};

static const struct word command_errors[] = {
	{ "ENOMEM", VERBENA_CMD_NO_RESOURCES },
	{ "EINVAL", VERBENA_CMD_INVALID },
	{ "EBUSY", VERBENA_CMD_BUSY },
	{ "EOPNOTSUPP", VERBENA_CMD_UNKNOWN },
	{ "EREMOTEIO", VERBENA_CMD_FAILED },
	{}
};

static const struct word iwarp_reasons[] = {
	{ "ECONNREFUSED", -ECONNREFUSED },
	{ "ECONNRESET", -ECONNRESET },
	{ "ETIMEDOUT", -ETIMEDOUT },
	{}
};

static const struct word directions[] = {
	{ "out", DIRECTION_OUT },
	{ "in", DIRECTION_IN },
	{ "both", DIRECTION_OUT | DIRECTION_IN },
	{}
};

static const struct word time_units[] = {
	{ "us", NSEC_PER_USEC },
	{ "ms", NSEC_PER_MSEC },
	{ "s", NSEC_PER_SEC },
	{}
};

const char *fault_action_name(enum fault_action action)
{
	return actions[action].name;
}

static __printf(3, 4) void append(char *text, size_t size, const char *fmt, ...)
{
	size_t used = strlen(text);
	va_list args;

	va_start(args, fmt);
	vsnprintf(text + used, size - used, fmt, args);
	va_end(args);
}

static const struct word *find_word(const struct word *words, const char *text, size_t length,
				    struct error *err)
{
	for (const struct word *word = words; word->name; word++)
		if (spells(text, length, word->name))
			return word;
	error_set(err, "\"%.*s\" is not one of", (int)min_t(size_t, length, 40), text);
	for (const struct word *word = words; word->name; word++)
		append(err->text, sizeof(err->text), "%s %s", word == words ? "" : ",", word->name);
	return NULL;
}

static int parse_word(const struct word *words, const char *text, u32 *value, struct error *err)
{
	const struct word *word = find_word(words, text, strlen(text), err);

	if (!word)
		return -1;
	*value = word->value;
	return 0;
}

static int parse_nth(struct fault_spec *spec, const char *text, struct error *err)
{
	return parse_number(text, 1, UINT64_MAX, &spec->nth, err);
}

static int parse_every(struct fault_spec *spec, const char *text, struct error *err)
{
	return parse_number(text, 1, UINT64_MAX, &spec->every, err);
}

static int parse_seed(struct fault_spec *spec, const char *text, struct error *err)
{
	return parse_number(text, 0, UINT64_MAX, &spec->seed, err);
}

static int parse_count(struct fault_spec *spec, const char *text, struct error *err)
{
	return parse_number(text, 1, UINT64_MAX, &spec->limit, err);
}

static int parse_qp(struct fault_spec *spec, const char *text, struct error *err)
{
	u64 qpn;

	if (parse_number(text, 0, QPN_MASK, &qpn, err))
		return -1;
	spec->qpn = qpn;
	return 0;
}

/* An IP address, or else the name of a port, which fault_add() checks. */
static int parse_peer(struct fault_spec *spec, const char *text, struct error *err)
{
	char *name = spec->peer_port;
	u8 *gid = spec->peer_gid;

	if (!*text || snprintf(name, FAULT_PEER_SIZE, "%s", text) >= FAULT_PEER_SIZE)
		return error_set(err, "give the name of a port, or an IP address");
	trim(name);
	if (inet_pton(AF_INET, name, gid + IPV4_IN_GID) == 1)
		memset(gid + IPV4_IN_GID - 2, 0xff, 2);
	else if (inet_pton(AF_INET6, name, gid) != 1)
		return 0;
	spec->has_peer_gid = true;
	name[0] = '\0';
	return 0;
}

static int parse_rate(struct fault_spec *spec, const char *text, struct error *err)
{
	char *end;
	double rate = strtod(text, &end) * FAULT_RATE_ONE;
	const char *rest = skip_blanks(end);

	if (*rest == '%') {
		rate /= 100;
		rest = skip_blanks(rest + 1);
	}
	if (*rest || !(rate >= 1 && rate <= FAULT_RATE_ONE))
		return error_set(err, "\"%.40s\" is not a share above 0 and up to 1, such as 0.05 or 5%%",
				 text);
	spec->rate = rate;
	return 0;
}

static int parse_time(struct fault_spec *spec, const char *text, struct error *err)
{
	char *unit_text;
	double time = strtod(text, &unit_text);
	u32 unit;

	if (parse_word(time_units, unit_text, &unit, err) ||
	    !(time * unit >= 1 && time * unit <= FAULT_MAX_DELAY))
		return error_set(err, "\"%.40s\" is not a time of up to %llus, such as 50us, 10ms or 1.5s",
				 text, FAULT_MAX_DELAY / NSEC_PER_SEC);
	spec->delay = time * unit;
	return 0;
}

static int parse_ops(struct fault_spec *spec, const char *text, struct error *err)
{
	const struct word *words = spec->action == FAULT_ERROR ? request_ops :
				   spec->action == FAULT_RNR ? receive_ops :
				   spec->action == FAULT_COMMAND ? command_ops : packet_ops;

	spec->ops = 0;
	do {
		size_t length = strcspn(text, ",");
		const struct word *word = find_word(words, text, length, err);

		if (!word)
			return -1;
		spec->ops |= word->value;
		text += length;
	} while (*text++);
	return 0;
}

static int parse_direction(struct fault_spec *spec, const char *text, struct error *err)
{
	return parse_word(directions, text, &spec->directions, err);
}

static int parse_status(struct fault_spec *spec, const char *text, struct error *err)
{
	const char *name = skip_wc_prefix(text);
	u64 number;

	if (parse_number(text, 0, UINT8_MAX, &number, err))
		number = 0;
	for (const struct wc_status *status = wc_statuses; status->number; status++) {
		if (status->number == (int)number || spells(name, strlen(name), status->name)) {
			spec->status = status->number;
			return 0;
		}
	}
	return error_set(err, "\"%.40s\" is not a failure that \"verbena explain --status\" lists",
			 text);
}

static int parse_errno(struct fault_spec *spec, const char *text, struct error *err)
{
	return parse_word(command_errors, skip_minus(text), &spec->status, err);
}

static int parse_reason(struct fault_spec *spec, const char *text, struct error *err)
{
	const char *rest = skip_minus(text);
	const struct word *word = find_word(iwarp_reasons, rest, strlen(rest), err);
	u64 number;

	if (word)
		spec->rejection.reason = word->value;
	else if (!parse_number(rest, 0, INT32_MAX, &number, err))
		spec->rejection.reason = rest == text ? (int)number : -(int)number;
	else
		return error_set(err, "\"%.40s\" is neither a reason's number nor, for iWARP, ECONNREFUSED, ECONNRESET or ETIMEDOUT",
				 text);
	return 0;
}

static int parse_private_data(struct fault_spec *spec, const char *text, struct error *err)
{
	struct rejection *rejection = &spec->rejection;

	if (!strncasecmp(text, "0x", 2))
		text += 2;
	for (; *(text += strspn(text, " \t\r\n:")); text += 2) {
		if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
			return error_set(err, "write two hexadecimal digits for each byte, such as 00000600");
		if (rejection->length == sizeof(rejection->private_data))
			return error_set(err, "no transport carries more than %d bytes",
					 FAULT_MAX_PRIVATE_DATA);
		rejection->private_data[rejection->length++] =
			strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	}
	return 0;
}

static int set_undetected(struct fault_spec *spec, const char *text, struct error *err)
{
	spec->undetected = true;
	return 0;
}

static int set_at_listener(struct fault_spec *spec, const char *text, struct error *err)
{
	spec->rejection.at_listener = true;
	return 0;
}

static const struct rule_option {
	const char *name;
	int (*parse)(struct fault_spec *spec, const char *text, struct error *err);
	u32 actions;
	bool flag;
} rule_options[] = {
	{ "qp", parse_qp, ANY_ACTION & ~BIT(FAULT_REJECT), false },
	{ "peer", parse_peer, ANY_ACTION & ~BIT(FAULT_COMMAND), false },
	{ "op", parse_ops, ANY_ACTION & ~BIT(FAULT_REJECT), false },
	{ "direction", parse_direction, PACKET_ACTIONS, false },
	{ "nth", parse_nth, ANY_ACTION, false },
	{ "every", parse_every, ANY_ACTION, false },
	{ "rate", parse_rate, ANY_ACTION, false },
	{ "seed", parse_seed, ANY_ACTION, false },
	{ "count", parse_count, ANY_ACTION, false },
	{ "time", parse_time, BIT(FAULT_DELAY) | BIT(FAULT_REORDER), false },
	{ "undetected", set_undetected, BIT(FAULT_CORRUPT), true },
	{ "status", parse_status, BIT(FAULT_ERROR), false },
	{ "errno", parse_errno, BIT(FAULT_COMMAND), false },
	{ "reason", parse_reason, BIT(FAULT_REJECT), false },
	{ "private-data", parse_private_data, BIT(FAULT_REJECT), false },
	{ "at-listener", set_at_listener, BIT(FAULT_REJECT), true },
};

static_assert(ARRAY_SIZE(rule_options) == FAULT_OPTIONS);

void fault_rule_options(struct option *options, int first)
{
	for (int i = 0; i < FAULT_OPTIONS; i++)
		options[i] = (struct option){
			.name = rule_options[i].name,
			.has_arg = rule_options[i].flag ? no_argument : required_argument,
			.val = first + i,
		};
}

static void set_defaults(struct fault_spec *spec, enum fault_action action,
			 enum verbena_transport transport)
{
	*spec = (struct fault_spec){
		.action = action,
		.qpn = NO_QPN,
		.ops = UINT32_MAX,
		.directions = DIRECTION_OUT,
	};
	append(spec->text, sizeof(spec->text), "%s", fault_action_name(action));

	switch (action) {
	case FAULT_REORDER:
		spec->delay = DEFAULT_OVERTAKE_TIME;
		break;
	case FAULT_FATAL:
		/* Without a limit the device would fail again as soon as it recovered. */
		spec->limit = 1;
		break;
	case FAULT_REJECT:
		spec->rejection.reason = transport == VERBENA_TRANSPORT_IWARP ? -ECONNREFUSED :
										CM_REASON_CONSUMER;
		break;
	case FAULT_ERROR:
		spec->ops = ~RECEIVES;
		spec->status = VERBENA_WC_GENERAL_ERR;
		break;
	case FAULT_COMMAND:
		spec->ops = CREATES | CHANGES;
		spec->status = VERBENA_CMD_NO_RESOURCES;
		break;
	default:
		break;
	}
}

static int apply_option(struct fault_spec *spec, const struct rule_option *option,
			const char *text, struct error *err)
{
	struct error cause;

	if (!(option->actions & BIT(spec->action)))
		return error_set(err, "--%s does not go with %s", option->name,
				 fault_action_name(spec->action));
	text = skip_blanks(text);
	if (option->parse(spec, text, &cause))
		return error_set(err, "--%s: %s", option->name, cause.text);

	append(spec->text, sizeof(spec->text), " --%s%s", option->name, option->flag ? "" : " ");
	for (; !option->flag && *text; text++)
		if (isgraph((unsigned char)*text))
			append(spec->text, sizeof(spec->text), "%c", *text);
	return 0;
}

int fault_rule_parse(struct fault_spec *spec, enum verbena_transport transport,
		     const char *action, struct json_object *options, struct error *err)
{
	int known = 0;
	u32 number;

	if (parse_word(actions, action, &number, err))
		return -1;
	set_defaults(spec, number, transport);

	for (size_t i = 0; i < FAULT_OPTIONS; i++) {
		const char *text = json_get_string(options, rule_options[i].name);

		if (text && apply_option(spec, &rule_options[i], text, err))
			return -1;
		if (text)
			known++;
	}
	if (options && json_object_object_length(options) != known)
		return error_set(err, "the rule has an option that is unknown, or is not a string");
	if ((spec->nth && (spec->every || spec->rate)) || (spec->every && spec->rate))
		return error_set(err, "give only one of --nth, --every and --rate");
	if (json_get_string(options, "seed") && !spec->rate)
		return error_set(err, "--seed goes only with --rate");
	if (spec->action == FAULT_DELAY && !spec->delay)
		return error_set(err, "delay needs --time, such as --time 10ms");
	return 0;
}
