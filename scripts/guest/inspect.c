// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the host asks about a guest, as the command "lab-agent QUESTION ...". The answers are built
 * in, because the guest's root file system may have no tool that could give them.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"

#define MAX_ANCESTORS 64

/* Prints the start of each file, and a NUL after it. A file that cannot be read looks empty. */
static void print_files(char **paths)
{
	char text[16384];

	for (; *paths; paths++) {
		FILE *file = fopen(*paths, "re");

		if (file) {
			fwrite(text, 1, fread(text, 1, sizeof(text), file), stdout);
			fclose(file);
		}
		putchar(0);
	}
}

static void print_missing(char **paths)
{
	for (; *paths; paths++)
		if (access(*paths, F_OK))
			printf("%s%c", *paths, 0);
}

/* Prints the kernel's log records that contain one of @words, with those that no console shows. */
static void search_kernel_log(char **words)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	char record[8192];
	ssize_t length;

	/* EPIPE means that records were overwritten before we got to them. */
	while ((length = read(fd, record, sizeof(record) - 1)) >= 0 || errno == EPIPE) {
		if (length < 0)
			continue;
		record[length] = 0;
		for (char **word = words; *word; word++)
			if (strstr(record, *word))
				fputs(record, stdout);
	}
	close(fd);
}

/* Every command descends from a session, which is a copy of the agent. */
static bool belongs_to_a_command(struct process process)
{
	if (!strcmp(process.name, "lab-agent"))
		return false;
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		if (process.parent <= 1 || !read_process(process.parent, &process))
			break;
		if (!strcmp(process.name, "lab-agent"))
			return true;
	}
	return false;
}

/* Prints "PID FUNCTION NAME" and a NUL. FUNCTION is where it sleeps in the kernel, or 0. */
static void print_command(const struct process *process, void *unused)
{
	char path[32], function[128] = "0";
	FILE *file;

	if (process->state == 'Z' || !belongs_to_a_command(*process))
		return;
	snprintf(path, sizeof(path), "/proc/%d/wchan", process->pid);
	file = fopen(path, "re");
	if (file) {
		if (fscanf(file, "%127s", function) != 1)
			strcpy(function, "0");
		fclose(file);
	}
	printf("%d %s %s%c", process->pid, function, process->name, 0);
}

int inspect(char **argv)
{
	const char *question = argv[0] ?: "";

	if (!strcmp(question, "read"))
		print_files(argv + 1);
	else if (!strcmp(question, "missing"))
		print_missing(argv + 1);
	else if (!strcmp(question, "kernel-log"))
		search_kernel_log(argv + 1);
	else if (!strcmp(question, "commands"))
		for_each_process(print_command, NULL);
	else
		return 2;
	return 0;
}
