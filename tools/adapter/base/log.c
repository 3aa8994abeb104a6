// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/loop.h"

#define LINES_PER_SECOND	100
#define LINE_SIZE		1024

enum log_level log_level = LOG_LEVEL_INFO;

static bool within_rate(void)
{
	static unsigned int lines;
	static u64 second;
	u64 now = clock_now() / NSEC_PER_SEC;

	if (now != second) {
		second = now;
		lines = 0;
	}
	return ++lines <= LINES_PER_SECOND;
}

static bool write_line(const char *prefix, const char *text)
{
	struct pollfd out = { .fd = STDERR_FILENO, .events = POLLOUT };

	return poll(&out, 1, 0) == 1 && dprintf(out.fd, "verbena: %s%s\n", prefix, text) > 0;
}

void log_line(enum log_level level, const char *fmt, ...)
{
	static unsigned long dropped;
	int saved_errno = errno;
	char text[LINE_SIZE];
	va_list args;

	if (level > log_level)
		return;
	if (log_level < LOG_LEVEL_DEBUG && !within_rate()) {
		dropped++;
		return;
	}
	if (dropped) {
		snprintf(text, sizeof(text), "%lu messages were dropped", dropped);
		if (write_line("", text))
			dropped = 0;
	}

	errno = saved_errno;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	/* A path or a client's text must not forge a line or drive the terminal. */
	for (char *c = text; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	if (!write_line(level == LOG_LEVEL_WARN ? "warning: " : "", text))
		dropped++;
	errno = saved_errno;
}

int error_set(struct error *err, const char *fmt, ...)
{
	struct error fresh;	/* err->text may be among the arguments */
	va_list args;

	va_start(args, fmt);
	vsnprintf(fresh.text, sizeof(fresh.text), fmt, args);
	va_end(args);
	*err = fresh;
	return -1;
}

int error_set_errno(struct error *err, const char *fmt, ...)
{
	const char *cause = strerror(errno);
	va_list args;

	va_start(args, fmt);
	vsnprintf(err->text, sizeof(err->text), fmt, args);
	va_end(args);
	return error_set(err, "%s: %s", err->text, cause);
}
