// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A session: the process that runs one command and carries its streams over a channel. It adopts
 * the command's orphans, so that it can find and kill them when the host says CLEAN_UP.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "agent.h"

#define OUTPUT_CHUNK	16384
#define FINAL_CHUNKS	16	/* more than a pipe holds */
#define LINK_ENV	"/run/lab/env"
#define NEVER_OOM_KILL	(-1000)

/* What a session polls. The first three are the command's standard streams. */
enum { INPUT, OUTPUT, ERRORS, CHANNEL, CHILDREN, NUM_POLLED };

struct session {
	int channel;
	int stdio[3];		/* our ends; -1 once closed */
	pid_t command;		/* 0 once it has ended */
	int window;		/* how many more frames of output the host will take */
	/* The host sends at most PIPE_BUF bytes of input, and no more until they are TAKEN. */
	char input[4096];
	size_t input_length;
};

static char *next_string(char *s)
{
	return s + strlen(s) + 1;
}

static void set_oom_score(int adjustment)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY);

	dprintf(fd, "%d", adjustment);
	close(fd);
}

/* lab-link keeps the variables that describe the device in a file. */
static void load_link_env(void)
{
	FILE *file = fopen(LINK_ENV, "re");
	char name[64], value[64];

	if (!file)
		return;
	while (fscanf(file, " %63[^=]=%63s", name, value) == 2)
		setenv(name, value, 1);
	fclose(file);
}

/* START holds the terminal's size, a directory, variables, an empty string and the arguments. */
static void exec_command(void)
{
	static char *argv[MAX_PAYLOAD];
	char *directory = next_string(frame.payload);
	sigset_t no_signals;
	int argc = 0;
	char *s;

	sigemptyset(&no_signals);
	sigprocmask(SIG_SETMASK, &no_signals, NULL);
	signal(SIGPIPE, SIG_DFL);
	clearenv();
	load_link_env();
	for (s = next_string(directory); *s; s = next_string(s))
		putenv(s);
	for (s++; s < frame.payload + frame.length; s = next_string(s))
		argv[argc++] = s;
	if (argc && !strcmp(argv[0], "lab-agent"))
		exit(inspect(argv + 1));
	set_oom_score(0);
	if (chdir(directory))
		err(126, "%s", directory);
	if (argc)
		execvp(argv[0], argv);
	err(errno == ENOENT ? 127 : 126, "%s", argv[0]);
}

/* Start the command of a START frame. Returns our ends of its standard streams in stdio. */
static pid_t spawn(int stdio[3])
{
	int theirs[3] = { -1, -1, -1 };
	struct winsize size = {};
	bool terminal;
	pid_t pid;

	terminal = sscanf(frame.payload, "%hu %hu", &size.ws_row, &size.ws_col) == 2;
	if (terminal) {
		if (openpty(&stdio[0], &theirs[0], NULL, NULL, &size))
			err(1, "openpty");
		stdio[1] = dup(stdio[0]);
		stdio[2] = -1;
	}
	for (int i = 0; i < 3 && !terminal; i++) {
		int ends[2];

		if (pipe(ends))
			err(1, "pipe");
		stdio[i] = i == STDIN_FILENO ? ends[1] : ends[0];
		theirs[i] = i == STDIN_FILENO ? ends[0] : ends[1];
	}

	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		setsid();
		if (terminal)
			login_tty(theirs[0]);
		for (int i = 0; i < 3 && !terminal; i++)
			dup2(theirs[i], i);
		closefrom(3);
		exec_command();
	}
	for (int i = 0; i < 3; i++) {
		close(theirs[i]);
		fcntl(stdio[i], F_SETFL, O_NONBLOCK);
	}
	return pid;
}

/* Pass on one chunk of output, or drop it if the command has ended. False if there was none. */
static bool forward_output(struct session *session, int stream)
{
	ssize_t n = read(session->stdio[stream], frame.payload, OUTPUT_CHUNK);

	if (n > 0 && session->command) {
		transmit(session->channel, stream == OUTPUT ? STDOUT : STDERR, n);
		session->window--;
	} else if (!n || (n < 0 && errno != EAGAIN)) {
		session->stdio[stream] = -1;
	}
	return n > 0;
}

static void report_exit(struct session *session, int status)
{
	/* More than a pipe's worth can only come from a process in the background. */
	for (int stream = OUTPUT; stream <= ERRORS; stream++)
		for (int n = 0; n < FINAL_CHUNKS && forward_output(session, stream); n++)
			;
	status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	transmit(session->channel, EXIT,
		 sprintf(frame.payload, has_children() ? "%d +" : "%d", status));
	session->command = 0;
}

static void reap_children(struct session *session, int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		return;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == session->command)
			report_exit(session, status);
}

/* Returns false once the host is done with the session. */
static bool serve_host(struct session *session)
{
	if (!receive(session->channel))
		return false;
	if (frame.kind == TAKEN) {
		session->window += OUTPUT_CREDIT;
		return true;
	}
	if (frame.kind != STDIN || frame.length > sizeof(session->input))
		return false;
	session->input_length = frame.length;
	memcpy(session->input, frame.payload, frame.length);
	if (!frame.length)
		close(session->stdio[INPUT]);
	return true;
}

/* Carry the streams, and after the command's end wait, until the host is done. */
static void relay(struct session *session, int signals)
{
	for (;;) {
		/* With the window closed the pipes fill, and the command waits for its reader. */
		bool readable = session->window > 0 || !session->command;
		struct pollfd fds[NUM_POLLED] = {
			[INPUT] = { session->input_length ? session->stdio[INPUT] : -1, POLLOUT, 0 },
			[OUTPUT] = { readable ? session->stdio[OUTPUT] : -1, POLLIN, 0 },
			[ERRORS] = { readable ? session->stdio[ERRORS] : -1, POLLIN, 0 },
			[CHANNEL] = { session->channel, POLLIN, 0 },
			[CHILDREN] = { signals, POLLIN, 0 },
		};

		if (poll(fds, NUM_POLLED, -1) < 0)
			continue;
		if (fds[INPUT].revents) {
			write_all(session->stdio[INPUT], session->input, session->input_length);
			session->input_length = 0;
			transmit(session->channel, TAKEN, 0);
		}
		for (int stream = OUTPUT; stream <= ERRORS; stream++)
			if (fds[stream].revents)
				forward_output(session, stream);
		if (fds[CHILDREN].revents)
			reap_children(session, signals);
		if (fds[CHANNEL].revents && !serve_host(session))
			return;
	}
}

/* Keep reading, so that a daemon which still has our pipes does not die of SIGPIPE. */
static void discard_output(struct session *session)
{
	while (session->stdio[OUTPUT] >= 0 || session->stdio[ERRORS] >= 0) {
		struct pollfd fds[] = {
			{ session->stdio[OUTPUT], POLLIN, 0 }, { session->stdio[ERRORS], POLLIN, 0 },
		};

		poll(fds, 2, -1);
		forward_output(session, OUTPUT);
		forward_output(session, ERRORS);
	}
}

static void run_session(int channel)
{
	struct session session = { .channel = channel, .window = OUTPUT_WINDOW };
	sigset_t child_ended;

	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_ended, NULL);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	set_oom_score(NEVER_OOM_KILL);

	session.command = spawn(session.stdio);
	relay(&session, signalfd(-1, &child_ended, 0));
	if (session.command) {
		kill(-session.command, SIGKILL);
		kill(session.command, SIGKILL);
		session.command = 0;
	}
	kill_leftovers(channel);
	close(channel);

	signal(SIGCHLD, SIG_IGN);
	discard_output(&session);
	exit(0);
}

/* Run the command of the START frame. Returns our end of its channel, or -1. */
int start_session(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return -1;
	if (!fork()) {
		dup2(ends[1], 3);
		closefrom(4);
		run_session(3);
	}
	close(ends[1]);
	return ends[0];
}
