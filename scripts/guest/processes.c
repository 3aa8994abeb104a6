// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding the guest's processes, and killing those that a command has left behind. */
#include <dirent.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

/*
 * A daemon needs a mark that its descendants inherit and cannot lose by accident. A variable will
 * not do, since servers overwrite their environment to set a title. The mark is therefore this
 * value of the limit on file locks, which Linux has not enforced since 2.4.
 */
#define DAEMON_MARK	0x7ffffffe

/* A killed process may be stuck in the kernel, so give up after about five seconds. */
#define KILL_ROUNDS	500
#define ROUND_USEC	10000

bool read_process(pid_t pid, struct process *process)
{
	char path[32], line[512], *name, *end;
	FILE *file;
	size_t length;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "re");
	if (!file)
		return false;
	length = fread(line, 1, sizeof(line) - 1, file);
	fclose(file);
	line[length] = 0;

	/* "PID (NAME) STATE PARENT ...", where NAME may itself hold parentheses. */
	name = strchr(line, '(');
	end = strrchr(line, ')');
	if (!name || !end || strlen(end) < strlen(") S 1"))
		return false;
	process->pid = pid;
	process->state = end[2];
	process->parent = (pid_t)strtol(end + 4, NULL, 10);
	snprintf(process->name, sizeof(process->name), "%.*s", (int)(end - name - 1), name + 1);
	return true;
}

void for_each_process(void (*visit)(const struct process *process, void *data), void *data)
{
	DIR *proc = opendir("/proc");
	struct process process;
	struct dirent *entry;

	if (!proc)
		return;
	while ((entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && read_process(pid, &process))
			visit(&process, data);
	}
	closedir(proc);
}

void mark_as_daemon(void)
{
	if (setrlimit(RLIMIT_LOCKS, &(struct rlimit){ DAEMON_MARK, DAEMON_MARK }))
		err(126, "setrlimit");
}

static bool is_daemon(pid_t pid)
{
	struct rlimit limit;

	return !prlimit(pid, RLIMIT_LOCKS, NULL, &limit) && limit.rlim_cur == DAEMON_MARK;
}

struct leftovers {
	unsigned int count;
	char example[16];
};

static void kill_child(const struct process *process, void *data)
{
	struct leftovers *found = data;

	if (process->parent != getpid() || is_daemon(process->pid))
		return;
	kill(process->pid, SIGKILL);
	found->count++;
	memcpy(found->example, process->name, sizeof(found->example));
}

/* Reaps the children that have ended, and returns whether any is left. */
bool has_children(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		;
	return !pid;
}

/*
 * Kill this process's descendants, except daemons, and say so on @channel. The children of each
 * one that dies become ours, so this goes a generation at a time.
 */
void kill_leftovers(int channel)
{
	struct leftovers first = {}, found = {};

	for (int round = 0; round < KILL_ROUNDS; round++, usleep(ROUND_USEC)) {
		found.count = 0;
		if (has_children())
			for_each_process(kill_child, &found);
		if (!found.count)
			break;
		if (!round)
			first = found;
	}
	if (found.count)
		transmit(channel, STDERR,
			 sprintf(frame.payload, "lab: %s is stuck in the kernel and cannot be killed\n",
				 found.example));
	else if (first.count)
		transmit(channel, CLEAN_UP, sprintf(frame.payload, "%s", first.example));
}
