// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/socket.h"
#include "harness/server.h"

#define MAX_ARGS 64

const char *server_program(void)
{
	static const char beside[] = "/adapter/verbena";
	static char path[PATH_MAX + sizeof(beside)];
	const char *chosen = getenv("VERBENA_PROGRAM");

	if (chosen)
		return chosen;
	must(realpath("/proc/self/exe", path));
	memcpy(strrchr(path, '/'), beside, sizeof(beside));
	return path;
}

/* Appends @args to the @count in @argv and runs them, with output to @output unless -1. */
static pid_t spawn(struct server *server, const char **argv, size_t count, const char *const *args,
		   int output)
{
	pid_t pid;

	argv[0] = server_program();
	for (; args && *args; args++) {
		must(count < MAX_ARGS - 1);
		argv[count++] = *args;
	}
	argv[count] = NULL;

	pid = fork();
	must(pid >= 0);
	if (pid)
		return pid;
	/* A test that crashes leaves no server behind. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("VERBENA_CONTROL", server->control, 1);
	if (output >= 0) {
		dup2(output, STDOUT_FILENO);
		dup2(output, STDERR_FILENO);
	}
	execv(argv[0], (char **)argv);
	perror(argv[0]);
	_exit(127);
}

static int connect_when_ready(struct server *server, const char *path)
{
	u64 deadline = clock_now() + HARNESS_TIMEOUT;
	int fd;

	while ((fd = socket_connect(path)) < 0) {
		if (waitpid(server->pid, NULL, WNOHANG)) {
			server->pid = 0;
			harness_fail("the server has exited");
		}
		must(clock_now() < deadline);
		usleep(1000);
	}
	return fd;
}

struct server *server_start(unsigned int ports, const char *port_options, const char *const *args)
{
	struct server *server = must_alloc(sizeof(*server));
	const char *argv[MAX_ARGS] = { NULL, "serve", "--control", server->control };
	char specs[SERVER_MAX_PORTS][256];
	size_t count = 4;

	must(ports <= SERVER_MAX_PORTS);
	snprintf(server->dir, sizeof(server->dir), "/tmp/verbena-XXXXXX");
	must(mkdtemp(server->dir));
	snprintf(server->control, sizeof(server->control), "%s/control.sock", server->dir);
	for (unsigned int i = 0; i < ports; i++) {
		snprintf(specs[i], sizeof(specs[i]), "%s/p%u.sock,name=p%u%s", server->dir, i, i,
			 port_options ?: "");
		argv[count++] = "--port";
		argv[count++] = specs[i];
	}
	server->pid = spawn(server, argv, count, args, -1);
	close(connect_when_ready(server, server->control));
	return server;
}

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *walk)
{
	return remove(path);
}

int server_stop(struct server *server)
{
	int status = 0;

	for (unsigned int i = 0; i < SERVER_MAX_PORTS; i++)
		if (server->guests[i])
			server_kill_guest(server, i);
	if (server->pid) {
		kill(server->pid, SIGTERM);
		waitpid(server->pid, &status, 0);
	}
	nftw(server->dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(server);
	return status;
}

int server_connect(struct server *server, unsigned int port)
{
	char path[64];

	snprintf(path, sizeof(path), "%s/p%u.sock", server->dir, port);
	return connect_when_ready(server, path);
}

struct guest *server_boot(struct server *server, unsigned int port)
{
	struct guest *guest = guest_create(server_connect(server, port), port);

	server->guests[port] = guest;
	guest_attach(guest);
	guest_probe(guest);
	return guest;
}

void server_kill_guest(struct server *server, unsigned int port)
{
	guest_destroy(server->guests[port]);
	server->guests[port] = NULL;
}

pid_t server_spawn(struct server *server, const char *const *args, int output)
{
	const char *argv[MAX_ARGS];

	return spawn(server, argv, 1, args, output);
}

int server_control(struct server *server, const char *const *args, char *output, size_t size)
{
	size_t length = 0;
	int ends[2], status;
	ssize_t got;
	pid_t pid;

	must(!pipe2(ends, O_CLOEXEC));
	pid = server_spawn(server, args, ends[1]);
	close(ends[1]);
	while ((got = read(ends[0], output + length, size - 1 - length)) > 0)
		length += got;
	output[length] = '\0';
	close(ends[0]);
	must(waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
