// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Process 1 of a lab guest. It carries channels over one virtio serial port:
 * the host opens one to run a command here, and lab-sync, lab-ctl and lab-ssh,
 * which are other names of this program, open one to call the host.
 *
 * scripts/labkit/frames.py is the other end.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#define MAX_CHANNELS	256
#define MAX_PAYLOAD	(256 * 1024)
#define OUTPUT_CHUNK	16384
#define GUEST_CHANNEL	0x80000000u	/* set in the channels that the guest opens */
#define PORT_TRIES	6000
#define LINK_ENV	"/run/lab/env"

enum kind { HELLO, START, STDIN, TAKEN, STDOUT, STDERR, EXIT, CLOSE };

#define HEADER_SIZE	12

static struct {
	uint32_t channel;
	uint32_t kind;
	uint32_t length;
	char payload[MAX_PAYLOAD + 1];
} frame;

static const struct sockaddr_un agent_address = { AF_UNIX, "/run/lab/agent" };

static bool read_all(int fd, void *buf, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t n = read(fd, (char *)buf + done, length - done);

		if (n <= 0)
			return false;
		done += n;
	}
	return true;
}

static void write_all(int fd, const void *buf, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t n = write(fd, (const char *)buf + done, length - done);

		if (n <= 0)
			return;
		done += n;
	}
}

static bool receive(int fd)
{
	if (!read_all(fd, &frame, HEADER_SIZE) || frame.length > MAX_PAYLOAD)
		return false;
	frame.payload[frame.length] = 0;
	return read_all(fd, frame.payload, frame.length);
}

static void transmit(int fd, enum kind kind, size_t length)
{
	frame.kind = kind;
	frame.length = length;
	write_all(fd, &frame, HEADER_SIZE + length);
}

static char *next_string(char *s)
{
	return s + strlen(s) + 1;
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
	int argc = 0;
	char *s;

	signal(SIGPIPE, SIG_DFL);
	clearenv();
	load_link_env();
	for (s = next_string(directory); *s; s = next_string(s))
		putenv(s);
	for (s++; s < frame.payload + frame.length; s = next_string(s))
		argv[argc++] = s;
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
		stdio[i] = ends[!i];
		theirs[i] = ends[!!i];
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

/* Pass on one chunk of a command's output. Returns false if there was none. */
static bool forward_output(struct pollfd *from, int channel, enum kind kind)
{
	ssize_t n = read(from->fd, frame.payload, OUTPUT_CHUNK);

	if (n > 0)
		transmit(channel, kind, n);
	else if (!n || errno != EAGAIN)
		from->fd = -1;
	return n > 0;
}

/* Run one command, in a process of its own, and speak for it on its channel. */
static void run_session(int channel)
{
	/* The host sends at most PIPE_BUF bytes of input, and no more until they are TAKEN. */
	char input[4096];
	size_t pending = 0;
	int stdio[3], status;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	pid = spawn(stdio);

	struct pollfd fds[] = {
		{ -1, POLLOUT, 0 }, { stdio[1], POLLIN, 0 }, { stdio[2], POLLIN, 0 },
		{ channel, POLLIN, 0 }, { pidfd_open(pid, 0), POLLIN, 0 },
	};

	while (poll(fds, 5, -1) > 0 && !fds[4].revents) {
		if (fds[0].revents) {
			write_all(stdio[0], input, pending);
			fds[0].fd = -1;
			transmit(channel, TAKEN, 0);
		}
		for (int i = 1; i < 3; i++)
			if (fds[i].revents)
				forward_output(&fds[i], channel, TAKEN + i);
		if (!fds[3].revents)
			continue;
		if (!receive(channel) || frame.length > sizeof(input)) {
			kill(-pid, SIGKILL);
			kill(pid, SIGKILL);
			exit(1);
		}
		pending = frame.length;
		memcpy(input, frame.payload, pending);
		if (pending)
			fds[0].fd = stdio[0];
		else
			close(stdio[0]);
	}

	/* A pipe holds 64 KiB. Anything beyond that is from a process in the background. */
	for (int i = 1; i < 3; i++)
		for (int n = 0; n < 16 && forward_output(&fds[i], channel, TAKEN + i); n++)
			;
	waitpid(pid, &status, 0);
	status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	transmit(channel, EXIT, sprintf(frame.payload, "%d", status));
	close(channel);

	/* Keep reading, so that what was left in the background does not die of SIGPIPE. */
	while ((fds[1].fd >= 0 || fds[2].fd >= 0) && poll(fds + 1, 2, -1) > 0)
		for (int i = 1; i < 3; i++)
			forward_output(&fds[i], -1, STDOUT);
	exit(0);
}

static int start_session(void)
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

enum { PORT, LISTENER, FIRST_CHANNEL };

static struct pollfd polled[FIRST_CHANNEL + MAX_CHANNELS];
static uint32_t channel_ids[FIRST_CHANNEL + MAX_CHANNELS];
static int num_polled = FIRST_CHANNEL;

static void report_closed(uint32_t id)
{
	frame.channel = id;
	transmit(polled[PORT].fd, CLOSE, 0);
}

static void add_channel(uint32_t id, int fd)
{
	if (fd < 0 || num_polled == FIRST_CHANNEL + MAX_CHANNELS) {
		close(fd);
		report_closed(id);
		return;
	}
	channel_ids[num_polled] = id;
	polled[num_polled++] = (struct pollfd){ fd, POLLIN, 0 };
}

static void remove_channel(int i)
{
	close(polled[i].fd);
	polled[i] = polled[--num_polled];
	channel_ids[i] = channel_ids[num_polled];
}

/* After a suspend, the port is disconnected until the host has answered its driver. */
static void await_host(void)
{
	struct pollfd port = { polled[PORT].fd, 0, 0 };

	for (int tries = 0; poll(&port, 1, 0); tries++, usleep(10000))
		if (tries == PORT_TRIES)
			errx(1, "lost the host");
}

static void from_host(void)
{
	if (!receive(polled[PORT].fd)) {
		await_host();
		return;
	}
	if (frame.kind == START) {
		add_channel(frame.channel, start_session());
		return;
	}
	for (int i = FIRST_CHANNEL; i < num_polled; i++) {
		if (channel_ids[i] != frame.channel)
			continue;
		if (frame.kind == CLOSE)
			remove_channel(i);
		else
			transmit(polled[i].fd, frame.kind, frame.length);
		return;
	}
}

static void from_channel(int i)
{
	if (receive(polled[i].fd)) {
		frame.channel = channel_ids[i];
		transmit(polled[PORT].fd, frame.kind, frame.length);
	} else {
		report_closed(channel_ids[i]);
		remove_channel(i);
	}
}

/* The port appears, and is connected, a moment after its driver has loaded. */
static int open_port(void)
{
	for (int tries = 0; tries < PORT_TRIES; tries++, usleep(10000)) {
		struct pollfd port = { -1, POLLOUT, 0 };
		glob_t found;

		if (glob("/dev/vport*p1", 0, NULL, &found))
			continue;
		port.fd = open(found.gl_pathv[0], O_RDWR);
		globfree(&found);
		if (poll(&port, 1, 0) == 1 && port.revents == POLLOUT)
			return port.fd;
		close(port.fd);
	}
	errx(1, "no virtio serial port");
}

static void serve(void)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	uint32_t calls = 0;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);	/* reaps orphans */
	if (listener < 0 || bind(listener, (const void *)&agent_address, sizeof(agent_address)) ||
	    listen(listener, MAX_CHANNELS))
		err(1, "%s", agent_address.sun_path);
	polled[LISTENER] = (struct pollfd){ listener, POLLIN, 0 };
	polled[PORT] = (struct pollfd){ open_port(), POLLIN, 0 };
	transmit(polled[PORT].fd, HELLO, 0);

	for (;;) {
		if (poll(polled, num_polled, -1) < 0)
			continue;
		for (int i = num_polled - 1; i >= FIRST_CHANNEL; i--)
			if (polled[i].revents)
				from_channel(i);
		if (polled[LISTENER].revents)
			add_channel(GUEST_CHANNEL | calls++, accept(listener, NULL, NULL));
		if (polled[PORT].revents)
			from_host();
	}
}

static int call_host(char **argv)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	size_t length = 0;

	if (fd < 0 || connect(fd, (const void *)&agent_address, sizeof(agent_address)))
		err(255, "%s", agent_address.sun_path);
	for (argv[0] = program_invocation_short_name; *argv; argv++) {
		size_t size = strlen(*argv) + 1;

		if (size > MAX_PAYLOAD - length)
			errx(255, "the arguments are too long");
		memcpy(frame.payload + length, *argv, size);
		length += size;
	}
	transmit(fd, START, length);

	while (receive(fd)) {
		if (frame.kind == EXIT)
			return (int)strtol(frame.payload, NULL, 10);
		write_all(frame.kind == STDOUT ? 1 : 2, frame.payload, frame.length);
	}
	errx(255, "the host hung up");
}

int main(int argc, char **argv)
{
	if (getpid() == 1 && argc == 1)
		serve();
	return call_host(argv);
}
