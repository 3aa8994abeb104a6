/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The engine's side of the control socket. */
#ifndef VERBENA_ENGINE_CONTROL_H
#define VERBENA_ENGINE_CONTROL_H

#include "base/json.h"
#include "base/list.h"
#include "base/socket.h"
#include "engine/protocol.h"

struct engine;
struct engine_port;

struct control_request {
	struct engine *engine;
	struct json_object *args;	/* an object, otherwise unchecked */
	struct json_object *reply;	/* an empty object, to be filled */
	int fd;				/* closed afterwards; set it to -1 to keep it */
	struct error error;
};

/* Handlers run in the engine's sandbox, so they cannot open files. They must not block. */
struct control_handler {
	const char *name;
	/* Returns 0, or -1 after error_set(&request->error, ...). */
	int (*run)(struct control_request *request);
};

/* Each list ends with an empty entry. */
extern const struct control_handler status_handlers[];
extern const struct control_handler port_handlers[];
extern const struct control_handler fault_handlers[];
extern const struct control_handler partition_handlers[];
extern const struct control_handler report_handlers[];
extern const struct control_handler capture_handlers[];
extern const struct control_handler restart_handlers[];

/* The port that the request's "port" member names, or NULL with the error set. */
struct engine_port *control_port(struct control_request *request);

/* Runs one request and returns its reply. Consumes @fd, which may be -1. */
struct json_object *control_execute(struct engine *engine, const char *text, size_t len, int fd);

struct control_server {
	struct engine *engine;
	struct listener listener;
	struct list clients;
	unsigned int client_count;
};

int control_start(struct control_server *server, struct engine *engine, int listen_fd);
void control_stop(struct control_server *server);

#endif
