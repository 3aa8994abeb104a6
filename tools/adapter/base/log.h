/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Messages for the operator, one line each, and error texts that callers pass upwards. */
#ifndef VERBENA_BASE_LOG_H
#define VERBENA_BASE_LOG_H

#include "base/util.h"

enum log_level {
	LOG_LEVEL_QUIET,
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARN,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

extern enum log_level log_level;

/*
 * Writes to standard error. @fmt has no newline. Guests can cause messages, so
 * all but debugging output is rate-limited, and a line is dropped rather than
 * waited for if nobody reads it.
 */
void log_line(enum log_level level, const char *fmt, ...) __printf(2, 3) __cold;

#define log_error(...)	log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...)	log_line(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...)	log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) do { \
	if (unlikely(log_level >= LOG_LEVEL_DEBUG)) \
		log_line(LOG_LEVEL_DEBUG, __VA_ARGS__); \
} while (0)

/* Why a call failed, in words for the user. */
struct error {
	char text[512];
};

/* Both return -1. The second appends ": " and the text of errno. */
int error_set(struct error *err, const char *fmt, ...) __printf(2, 3) __cold;
int error_set_errno(struct error *err, const char *fmt, ...) __printf(2, 3) __cold;

#endif
