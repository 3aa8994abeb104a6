// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's answers to "verbena port". */
#include <stdio.h>

#include "engine/control.h"
#include "engine/engine.h"
#include "engine/status.h"

static bool is_listening(int fd)
{
	int listening = 0;
	socklen_t size = sizeof(listening);

	return !getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) && listening;
}

static int handle_add(struct control_request *request)
{
	const char *spec = json_get_string(request->args, "spec");
	const char *path = json_get_string(request->args, "socket");
	struct engine_port *port;
	struct port_config config;

	if (!spec || !path || !is_listening(request->fd))
		return error_set(&request->error,
				 "a new port needs a description and a listening socket");
	if (port_config_parse(&config, spec, &request->error) ||
	    parse_mac(config.mac, json_get_string(request->args, "mac") ?: "", &request->error))
		return -1;
	if (config.card_spec[0] &&
	    card_from_json(&config.card, json_object_object_get(request->args, "card"),
			   &request->error))
		return -1;
	snprintf(config.socket.path, sizeof(config.socket.path), "%s", path);

	port = engine_add_port(request->engine, &config, request->fd, &request->error);
	if (!port)
		return -1;
	status_describe_port(port, request->reply);
	return 0;
}

static int handle_del(struct control_request *request)
{
	struct engine_port *port = control_port(request);

	if (!port)
		return -1;
	if (engine_port_is_local(port))
		return error_set(&request->error,
				 "port \"%s\" is a link of this machine: remove it with \"rdma link delete\"",
				 port->kept->config.name);
	if (bus_attached(&engine_port_device(port)->bus) && !json_get_bool(request->args, "force"))
		return error_set(&request->error,
				 "port \"%s\" is attached to process %d: unplug the device or stop the guest first, or use --force",
				 port->kept->config.name, vfio_client_pid(&port->vfio));
	/* To free all that a large guest leaves in one go would hold up the other ports. */
	if (!vfio_dev_evict(&port->vfio)) {
		json_set_bool(request->reply, "again", true);
		return 0;
	}
	status_describe_port(port, request->reply);
	engine_remove_port(request->engine, port);
	return 0;
}

static int set_link(struct control_request *request, bool up)
{
	struct engine_port *port = control_port(request);
	bool silent = json_get_bool(request->args, "silent");

	if (!port)
		return -1;
	port->kept->down = !up && !silent;
	port->kept->silent = !up && silent;
	engine_update_link(port);
	status_describe_port(port, request->reply);
	return 0;
}

static int handle_up(struct control_request *request)
{
	return set_link(request, true);
}

static int handle_down(struct control_request *request)
{
	return set_link(request, false);
}

static int handle_speed(struct control_request *request)
{
	struct engine_port *port = control_port(request);

	if (!port || parse_speed(&port->kept->config.gbps,
				 json_get_string(request->args, "speed") ?: "", &request->error))
		return -1;
	engine_update_link(port);
	status_describe_port(port, request->reply);
	return 0;
}

const struct control_handler port_handlers[] = {
	{ "port-add", handle_add },
	{ "port-del", handle_del },
	{ "port-up", handle_up },
	{ "port-down", handle_down },
	{ "port-speed", handle_speed },
	{}
};
