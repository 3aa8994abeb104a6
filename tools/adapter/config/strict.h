/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The port options of strict mode. */
#ifndef VERBENA_CONFIG_STRICT_H
#define VERBENA_CONFIG_STRICT_H

#include "base/log.h"
#include "device/device.h"

#define STRICT_OPTIONS_HELP \
	"  strict=on           be the worst card that the rules allow, and report the\n" \
	"                      programs that break them; see \"verbena reports\"\n" \
	"  seed=N              repeat the choices of an earlier strict port\n" \
	"  suppress=RULE[:FN]  leave out a rule's reports, or those from the functions that\n" \
	"                      match FN; may be repeated\n"

bool is_strict_option(const char *key);
/* Returns 0, or -1 with @err set. */
int strict_option_parse(struct strict_config *config, const char *key, const char *value,
			struct error *err);
/* Checks the options against each other, and picks a seed if none was given. */
int strict_config_finish(struct strict_config *config, struct error *err);

#endif
