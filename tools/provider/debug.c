// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Printing the reason for a refusal. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "provider.h"

bool verbena_debug;

/* Called whenever a device is opened, since a program may set the variable itself. */
void verbena_debug_init(bool strict)
{
	const char *value = secure_getenv("VERBENA_DEBUG");

	verbena_debug = strict || (value && *value && strcmp(value, "0") != 0);
}

int verbena_refuse(int err, const char *verb, const char *format, ...)
{
	char reason[320];
	va_list args;

	if (!verbena_debug)
		return err;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	fprintf(stderr, "verbena: %s: %s (%s)\n", verb, reason, strerrorname_np(err) ?: "?");
	return err;
}

int verbena_explain_size(const char *verb, const char *prefix, const struct verbena_wq_caps *caps,
			 uint32_t max_wr, uint32_t max_sge)
{
	if (caps->max_wr > max_wr)
		return verbena_refuse(EINVAL, verb, "%s_wr is %u, but the device allows at most %u",
				      prefix, caps->max_wr, max_wr);
	return verbena_refuse(EINVAL, verb, "%s_sge is %u, but the device allows at most %u",
			      prefix, caps->max_sge, max_sge);
}

int verbena_check_mask(const char *verb, const char *argument, uint64_t mask, uint64_t supported)
{
	if (!(mask & ~supported))
		return 0;
	return verbena_refuse(EOPNOTSUPP, verb,
			      "%s has the bits %#" PRIx64 ", which the device does not support",
			      argument, mask & ~supported);
}
