// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The configuration file, however an editor has saved it. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "config/config_file.h"

#define MAX_LINES	10000
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

static int parse_line(char *line, setting_fn *apply, void *data, struct error *err)
{
	char *key, *key_end, *value;

	for (char *c = line; *c; c++)
		if (*c == '#' && (c == line || isspace((unsigned char)c[-1])))
			*c = '\0';
	key = trim(line);
	if (!*key)
		return 0;

	key += strspn(key, "-");
	key_end = key + strcspn(key, BLANKS "=");
	value = key_end + strspn(key_end, BLANKS);
	if (*value == '=')
		value++;
	value = unquote(trim(value));
	*key_end = '\0';
	return apply(data, lower_case(key), value, err);
}

/*
 * Reads up to LF, CR or CRLF; *@ending is what ended the line before. Returns 1,
 * 0 at the end of the file, or -1.
 */
static int read_line(FILE *file, char *line, int *ending, struct error *err)
{
	int c = *ending == EOF ? EOF : getc(file);
	size_t len = 0;

	if (*ending == '\r' && c == '\n')
		c = getc(file);
	for (; c != EOF && c != '\n' && c != '\r'; c = getc(file)) {
		if (!c)
			return error_set(err, "this is not a text file in UTF-8");
		if (len == MAX_LINE - 1)
			return error_set(err, "the line is longer than %d characters",
					 MAX_LINE - 1);
		line[len++] = (char)c;
	}
	line[len] = '\0';
	if (ferror(file)) {
		error_set_errno(err, "cannot read it");
		return -1;
	}
	*ending = c;
	return len || c != EOF ? 1 : 0;
}

int config_file_read(const char *path, setting_fn *apply, void *data, struct error *err)
{
	const size_t mark = strlen(BYTE_ORDER_MARK);
	FILE *file = fopen(path, "re");
	char line[MAX_LINE] = "";
	int number = 0, ending = 0, result;

	if (!file)
		return error_set_errno(err, "cannot read %s", path);
	do {
		if (++number > MAX_LINES)
			result = error_set(err, "the file has more than %d lines", MAX_LINES);
		else
			result = read_line(file, line, &ending, err);
		if (result > 0 &&
		    parse_line(strncmp(line, BYTE_ORDER_MARK, mark) ? line : line + mark, apply,
			       data, err))
			result = -1;
	} while (result > 0);
	fclose(file);
	return result ? error_set(err, "%s:%d: %s", path, number, err->text) : 0;
}
