/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Words, numbers and settings as users type them. Calls that can fail return 0 or -1. */
#ifndef VERBENA_CONFIG_TEXT_H
#define VERBENA_CONFIG_TEXT_H

#include "base/log.h"

#define MAX_LINE	1024
#define BLANKS		" \t\r\n\f\v"

/* These three work in place. */
char *trim(char *text);
char *lower_case(char *text);
/* Takes off a pair of quotes that encloses all of @text. */
char *unquote(char *text);

const char *skip_blanks(const char *text);
const char *skip_minus(const char *text);
/*
 * Whether the first @length characters of @text are @name. It ignores letter case and blanks
 * at the ends, and takes spaces, dashes and underscores for each other.
 */
bool spells(const char *text, size_t length, const char *name);

/* In decimal, or after "0x" in hexadecimal. */
int parse_number(const char *text, u64 low, u64 high, u64 *value, struct error *err);
/* The same, with an error that names @key. */
int parse_setting(unsigned int *setting, const char *key, const char *text, unsigned int low,
		  unsigned int high, struct error *err);

/* @key is in lower case; @value is empty if there is none. */
typedef int setting_fn(void *data, const char *key, const char *value, struct error *err);

#endif
