/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fault rule as the user writes it. */
#ifndef VERBENA_CONFIG_FAULT_RULE_H
#define VERBENA_CONFIG_FAULT_RULE_H

#include <getopt.h>

#include "base/json.h"
#include "fabric/inspect/fault.h"

#define FAULT_OPTIONS 16

/* Fills in FAULT_OPTIONS entries for getopt_long(), whose values are @first and up. */
void fault_rule_options(struct option *options, int first);

/*
 * @options maps each option's name to its text, which is empty for a flag. It may
 * be NULL. Returns 0 or -1.
 */
int fault_rule_parse(struct fault_spec *spec, enum verbena_transport transport,
		     const char *action, struct json_object *options, struct error *err);
const char *fault_action_name(enum fault_action action);

#endif
