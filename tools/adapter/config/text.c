// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/text.h"

char *trim(char *text)
{
	size_t len;

	text += strspn(text, BLANKS);
	for (len = strlen(text); len && isspace((unsigned char)text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

char *lower_case(char *text)
{
	for (char *c = text; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return text;
}

char *unquote(char *text)
{
	char *end = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;

	if (!end || end[1])
		return text;
	*end = '\0';
	return text + 1;
}

const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

const char *skip_minus(const char *text)
{
	return *text == '-' ? text + 1 : text;
}

static int folded(char letter)
{
	return letter == '-' || letter == ' ' ? '_' : tolower((unsigned char)letter);
}

bool spells(const char *text, size_t length, const char *name)
{
	const char *end = text + length;

	for (text = skip_blanks(text); *name; text++, name++)
		if (text >= end || folded(*text) != folded(*name))
			return false;
	return skip_blanks(text) >= end;
}

int parse_number(const char *text, u64 low, u64 high, u64 *value, struct error *err)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *skip_blanks(end) || errno || *value < low ||
	    *value > high)
		return error_set(err, "\"%.40s\" is not a number from %llu to %llu", text, low,
				 high);
	return 0;
}

int parse_setting(unsigned int *setting, const char *key, const char *text, unsigned int low,
		  unsigned int high, struct error *err)
{
	u64 value;

	if (parse_number(text, low, high, &value, err))
		return error_set(err, "%s: %s", key, err->text);
	*setting = value;
	return 0;
}
