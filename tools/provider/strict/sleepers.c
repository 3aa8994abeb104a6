// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finding the thread that sleeps on a descriptor. libibverbs reads a channel without calling the
 * provider, and programs also poll it, so the answer comes from /proc.
 */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "strict.h"

#define MAX_POLL_FDS		4096

/* Not strtoul(), which would tie the provider to a recent glibc. Moves *@text past the number. */
static unsigned long take_number(const char **text, unsigned int base)
{
	static const char digits[] = "0123456789abcdef";
	unsigned long value = 0;
	const char *digit;

	*text += strspn(*text, " \t");
	if (!strncmp(*text, "0x", 2)) {
		*text += 2;
		base = 16;
	}
	for (; (digit = memchr(digits, **text, base)); ++*text)
		value = value * base + (digit - digits);
	return value;
}

/* The thread may wake, and its stack may go, at any time. */
static bool peek(void *to, unsigned long address, size_t length)
{
	struct iovec local = { to, length }, remote = { (void *)address, length };

	return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)length;
}

static bool poll_has(unsigned long array, unsigned long count, int fd)
{
	struct pollfd entry;

	for (size_t i = 0; i < count && i < MAX_POLL_FDS; i++)
		if (peek(&entry, array + i * sizeof(entry), sizeof(entry)) && entry.fd == fd &&
		    (entry.events & POLLIN))
			return true;
	return false;
}

static bool select_has(unsigned long count, unsigned long set, int fd)
{
	uint8_t bits;

	return (unsigned long)fd < count && peek(&bits, set + fd / 8, 1) && (bits & 1 << fd % 8);
}

static bool epoll_has(unsigned long epoll_fd, int fd)
{
	bool found = false;
	char line[256];
	FILE *info;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%lu", epoll_fd);
	info = fopen(line, "re");
	if (!info)
		return false;
	while (!found && fgets(line, sizeof(line), info)) {
		const char *number = line + strlen("tfd:"), *events = strstr(line, "events:");

		/* An event loop may keep a descriptor that it is not listening to at present. */
		found = !strncmp(line, "tfd:", strlen("tfd:")) && events &&
			take_number(&number, 10) == (unsigned long)fd &&
			(take_number(&(const char *){ events + strlen("events:") }, 16) & EPOLLIN);
	}
	fclose(info);
	return found;
}

/* @line has the number of a blocked thread's system call, and then its arguments. */
static enum sleep parse_sleep(const char *line, int fd)
{
	unsigned long call, first, second;

	if (*line < '0' || *line > '9')
		return SLEEP_NONE;
	call = take_number(&line, 10);
	first = take_number(&line, 10);
	second = take_number(&line, 10);
	switch (call) {
	case SYS_read:
		return first == (unsigned long)fd ? SLEEP_IN_READ : SLEEP_NONE;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return poll_has(first, second, fd) ? SLEEP_IN_POLL : SLEEP_NONE;
#ifdef SYS_select
	case SYS_select:
#endif
	case SYS_pselect6:
		return select_has(first, second, fd) ? SLEEP_IN_POLL : SLEEP_NONE;
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
		return epoll_has(first, fd) ? SLEEP_IN_POLL : SLEEP_NONE;
	default:
		return SLEEP_NONE;
	}
}

static enum sleep sleep_of(const char *thread, int fd)
{
	char path[64 + NAME_MAX], line[256] = "";
	ssize_t length;
	int file;

	snprintf(path, sizeof(path), "/proc/self/task/%s/syscall", thread);
	file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return SLEEP_NONE;
	length = read(file, line, sizeof(line) - 1);
	close(file);
	return length > 0 ? parse_sleep(line, fd) : SLEEP_NONE;
}

enum sleep thread_sleeping_on(int fd, pid_t *thread)
{
	DIR *threads = opendir("/proc/self/task");
	enum sleep sleep = SLEEP_NONE;
	const struct dirent *entry;

	if (!threads)
		return SLEEP_NONE;
	while (sleep == SLEEP_NONE && (entry = readdir(threads))) {
		const char *name = entry->d_name;

		if (*name == '.')
			continue;
		sleep = sleep_of(name, fd);
		*thread = (pid_t)take_number(&name, 10);
	}
	closedir(threads);
	return sleep;
}
