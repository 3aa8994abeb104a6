// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Process 1 of a lab guest. It carries channels over one virtio serial port.
 * The host opens one to run a command here. This program's other names, lab,
 * lab-sync, lab-ctl and lab-ssh, open one to call the host.
 *
 * scripts/labkit/frames.py is the other end.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent.h"

#define MAX_CHANNELS	256
#define GUEST_CHANNEL	0x80000000u	/* set in the channels that the guest opens */
#define PORT_TRIES	6000
#define LOGIN_CHECK_MS	100

static const struct sockaddr_un agent_address = { AF_UNIX, "/run/lab/agent" };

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

/* Returns the channel of a request that has this program's name and arguments. */
static int open_request(char **argv)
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
	return fd;
}

static int call_host(char **argv)
{
	int fd = open_request(argv);

	while (receive(fd)) {
		if (frame.kind == EXIT)
			return (int)strtol(frame.payload, NULL, 10);
		write_all(frame.kind == STDOUT ? STDOUT_FILENO : STDERR_FILENO, frame.payload,
			  frame.length);
	}
	errx(255, "the host hung up");
}

/* lab-daemon COMMAND...: what COMMAND leaves running is not killed when it ends. */
static void run_as_daemon(char **argv)
{
	if (!argv[0])
		errx(2, "usage: lab-daemon COMMAND [ARG...]");
	mark_as_daemon();
	execvp(argv[0], argv);
	err(errno == ENOENT ? 127 : 126, "%s", argv[0]);
}

/*
 * lab-login COMMAND...: runs the server of one ssh connection. What the login leaves behind may be
 * a server that the lab's command still needs, so it is killed only once that command has ended.
 */
static int run_login(char **argv)
{
	struct pollfd host = { .events = POLLIN };
	bool command_ended = false;
	pid_t server;

	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	server = fork();
	if (!server) {
		execvp(argv[0], argv);
		err(127, "%s", argv[0]);
	}
	/* The client must see the connection close when the server ends. */
	closefrom(STDIN_FILENO);
	host.fd = open_request((char *[]){ "", NULL });

	while (has_children() && !(command_ended && kill(server, 0))) {
		if (poll(&host, 1, LOGIN_CHECK_MS) < 1)
			continue;
		command_ended = receive(host.fd) && frame.kind == EXIT;
		host.fd = -1;
	}
	kill_leftovers(-1);
	return 0;
}

int main(int argc, char **argv)
{
	if (getpid() == 1 && argc == 1)
		serve();
	if (!strcmp(program_invocation_short_name, "lab-daemon"))
		run_as_daemon(argv + 1);
	if (!strcmp(program_invocation_short_name, "lab-login") && argc > 1)
		return run_login(argv + 1);
	return call_host(argv);
}
