// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/control.h"
#include "engine/engine.h"

#define MAX_CLIENTS	64
#define CLIENT_TIMEOUT	(30 * NSEC_PER_SEC)

struct control_client {
	struct control_server *server;
	struct list node;
	struct watch watch;
	struct timer timeout;
	int passed_fd;
	size_t received;
	char request[CONTROL_MAX_REQUEST];
	struct json_object *reply;
	const char *unsent;	/* inside @reply */
	size_t unsent_size;
};

static const struct control_handler *const handler_lists[] = {
	status_handlers,
	port_handlers,
	fault_handlers,
	partition_handlers,
	report_handlers,
	capture_handlers,
	restart_handlers,
};

struct engine_port *control_port(struct control_request *request)
{
	const char *name = json_get_string(request->args, "port") ?: "";
	struct engine_port *port = engine_find_port(request->engine, name);

	if (!port)
		error_set(&request->error, "there is no port \"%s\"; \"verbena status\" lists them",
			  name);
	return port;
}

static int dispatch(struct control_request *request)
{
	const char *name = json_get_string(request->args, "request");

	if (!name)
		return error_set(&request->error,
				 "a request must be a JSON object with a \"request\" member");
	for (size_t i = 0; i < ARRAY_SIZE(handler_lists); i++)
		for (const struct control_handler *h = handler_lists[i]; h->name; h++)
			if (!strcmp(h->name, name))
				return h->run(request);
	return error_set(&request->error, "the adapter does not know the request \"%s\"", name);
}

static struct json_object *refusal(const char *text)
{
	struct json_object *reply = json_object_new_object();

	json_set_string(reply, "error", text);
	return reply;
}

struct json_object *control_execute(struct engine *engine, const char *text, size_t len, int fd)
{
	struct control_request request = {
		.engine = engine,
		.reply = json_object_new_object(),
		.fd = fd,
	};
	struct json_tokener *parser = json_tokener_new();

	request.args = json_tokener_parse_ex(parser, text, (int)len);
	json_tokener_free(parser);
	if (dispatch(&request)) {
		json_object_put(request.reply);
		request.reply = refusal(request.error.text);
	}
	json_object_put(request.args);
	if (request.fd >= 0)
		close(request.fd);
	return request.reply;
}

static void drop_client(struct control_client *client)
{
	struct loop *loop = client->server->listener.loop;

	timer_cancel(loop, &client->timeout);
	loop_unwatch(loop, &client->watch);
	close(client->watch.fd);
	if (client->passed_fd >= 0)
		close(client->passed_fd);
	json_object_put(client->reply);
	list_del(&client->node);
	client->server->client_count--;
	free(client);
}

static void take_passed_fds(struct control_client *client, struct msghdr *message)
{
	struct cmsghdr *rights = CMSG_FIRSTHDR(message);
	int fd;

	for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(fd)) {
		memcpy(&fd, CMSG_DATA(rights) + at, sizeof(fd));
		if (client->passed_fd < 0)
			client->passed_fd = fd;
		else
			close(fd);
	}
}

/* Sets client->reply once the request is whole. */
static void read_request(struct control_client *client)
{
	struct iovec room = {
		client->request + client->received, sizeof(client->request) - client->received
	};
	union control_rights rights;
	struct msghdr message = {
		.msg_iov = &room,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	ssize_t len = recvmsg(client->watch.fd, &message, MSG_CMSG_CLOEXEC);

	if (len < 0) {
		if (errno != EAGAIN)
			client->reply = refusal(strerror(errno));
		return;
	}
	take_passed_fds(client, &message);
	client->received += len;

	if (!len || memchr(room.iov_base, '\n', len)) {
		client->reply = control_execute(client->server->engine, client->request,
						client->received, client->passed_fd);
		client->passed_fd = -1;
	} else if (client->received == sizeof(client->request)) {
		client->reply = refusal("the request is too long");
	}
}

static void client_ready(struct watch *watch, u32 events)
{
	struct control_client *client = container_of(watch, struct control_client, watch);
	ssize_t len;

	if (!client->reply) {
		read_request(client);
		if (!client->reply)
			return;
		client->unsent = json_object_to_json_string_length(client->reply,
								   JSON_C_TO_STRING_PLAIN,
								   &client->unsent_size);
		loop_modify(client->server->listener.loop, watch, EPOLLOUT);
	}

	len = send(watch->fd, client->unsent, client->unsent_size, MSG_NOSIGNAL);
	if (len > 0) {
		client->unsent += len;
		client->unsent_size -= len;
	}
	if (!client->unsent_size || (len < 0 && errno != EAGAIN))
		drop_client(client);
}

static void client_timed_out(struct timer *timer)
{
	drop_client(container_of(timer, struct control_client, timeout));
}

static void client_accepted(struct listener *listener, int fd)
{
	struct control_server *server = container_of(listener, struct control_server, listener);
	struct control_client *client = calloc(1, sizeof(*client));

	if (!client || loop_watch(listener->loop, &client->watch, fd, EPOLLIN, client_ready)) {
		free(client);
		close(fd);
		return;
	}
	/* Idle clients must not lock out the operator. */
	if (server->client_count == MAX_CLIENTS)
		drop_client(list_first(&server->clients, struct control_client, node));
	client->server = server;
	client->passed_fd = -1;
	timer_init(&client->timeout, client_timed_out);
	timer_arm(listener->loop, &client->timeout, CLIENT_TIMEOUT);
	list_add_tail(&client->node, &server->clients);
	server->client_count++;
}

int control_start(struct control_server *server, struct engine *engine, int listen_fd)
{
	*server = (struct control_server){ .engine = engine };
	list_init(&server->clients);
	return listener_start(&server->listener, &engine->loop, listen_fd, client_accepted);
}

void control_stop(struct control_server *server)
{
	struct control_client *client, *next;

	list_for_each_entry_safe(client, next, &server->clients, node)
		drop_client(client);
	listener_stop(&server->listener);
}
