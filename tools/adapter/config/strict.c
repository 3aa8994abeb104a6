// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/verbena_report.h>
#include <string.h>

#include "base/random.h"
#include "config/strict.h"
#include "config/text.h"

static int parse_rule(u32 *rules, char *name, struct error *err)
{
	for (char *c = name; (c = strchr(c, '_'));)
		*c = '-';
	*rules = 0;
	for (enum verbena_rule rule = VERBENA_RULE_NONE + 1; rule < VERBENA_RULES; rule++)
		if (!strcmp(name, "*") || !strcasecmp(name, verbena_rule_text(rule)->name))
			*rules |= BIT(rule);
	if (!*rules)
		return error_set(err, "there is no rule \"%s\"; \"verbena reports --rules\" lists them",
				 name);
	return 0;
}

static int parse_suppression(struct strict_config *config, const char *value, struct error *err)
{
	struct suppression *suppression = &config->suppressions[config->num_suppressions];
	char copy[MAX_LINE], *function = copy;
	size_t length;

	if (config->num_suppressions == MAX_SUPPRESSIONS)
		return error_set(err, "a port can have at most %d suppressions", MAX_SUPPRESSIONS);
	snprintf(copy, sizeof(copy), "%s", value);
	if (parse_rule(&suppression->rules, trim(strsep(&function, ":")), err))
		return -1;

	function = function ? trim(function) : "*";
	length = strlen(function);
	/* A report shows "name()", and users paste that. */
	if (length >= 2 && !strcmp(function + length - 2, "()"))
		length -= 2;
	if (!length || length >= sizeof(suppression->function))
		return error_set(err, "a suppression's function has 1 to %zu characters; end a longer one early with '*'",
				 sizeof(suppression->function) - 1);
	memcpy(suppression->function, function, length);
	config->num_suppressions++;
	return 0;
}

bool is_strict_option(const char *key)
{
	return !strcmp(key, "strict") || !strcmp(key, "seed") || !strcmp(key, "suppress");
}

int strict_option_parse(struct strict_config *config, const char *key, const char *value,
			struct error *err)
{
	if (!strcmp(key, "suppress"))
		return parse_suppression(config, value, err);
	if (!strcmp(key, "seed")) {
		config->has_seed = true;
		return parse_setting(&config->seed, key, value, 0, UINT32_MAX, err);
	}
	config->on = !*value || !strcasecmp(value, "on");
	if (!config->on && strcasecmp(value, "off") != 0)
		return error_set(err, "strict must be on or off, not \"%s\"", value);
	return 0;
}

int strict_config_finish(struct strict_config *config, struct error *err)
{
	u64 state = device_clock();

	if (!config->on && (config->has_seed || config->num_suppressions))
		return error_set(err, "seed and suppress go only with strict=on");
	if (config->on && !config->has_seed)
		config->seed = random_next(&state);
	return 0;
}
