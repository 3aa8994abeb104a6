/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A real `verbena serve` as a child process, with its sockets in a directory of its own. */
#ifndef VERBENA_HARNESS_SERVER_H
#define VERBENA_HARNESS_SERVER_H

#include <limits.h>
#include <sys/types.h>

#include "harness/verbs.h"

#define SERVER_MAX_PORTS	16

struct server {
	pid_t pid;			/* of the keeper; 0 once it has been waited for */
	char dir[32];			/* with control.sock, p0.sock, p1.sock and so on */
	char control[64];
	struct guest *guests[SERVER_MAX_PORTS];
};

/* $VERBENA_PROGRAM, or else the adapter/verbena that was built beside this program. */
const char *server_program(void);

/*
 * Starts it with @ports ports named p0, p1 and so on. @port_options, such as
 * ",irq=msix", and @args, which ends in NULL, may each be NULL.
 */
struct server *server_start(unsigned int ports, const char *port_options, const char *const *args);
/* Also destroys its guests and its directory. Returns the wait status. */
int server_stop(struct server *server);

/* Returns a socket connected to a port. */
int server_connect(struct server *server, unsigned int port);
/* A guest that is attached and probed. */
struct guest *server_boot(struct server *server, unsigned int port);
void server_kill_guest(struct server *server, unsigned int port);

/*
 * Runs the program with @args, which ends in NULL, against this server. Returns its
 * exit status, and what it printed on both streams in @output, as a string.
 */
int server_control(struct server *server, const char *const *args, char *output, size_t size);

/* The same, but leaves it running, with both streams to @output. */
pid_t server_spawn(struct server *server, const char *const *args, int output);

#define server_ctl(server, output, ...) \
	server_control(server, (const char *const []){ __VA_ARGS__, NULL }, output, sizeof(output))

#endif
