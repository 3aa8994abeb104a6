// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "verbena port". The command makes and removes the socket's file and passes the
 * descriptor, so the engine needs no access to the file system.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/control.h"
#include "cli/engine.h"
#include "cli/status.h"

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
	snprintf(config.socket.path, sizeof(config.socket.path), "%s", path);
	config.socket.inode = json_get_u64(request->args, "inode");

	port = engine_add_port(request->engine, &config, request->fd, &request->error);
	if (!port)
		return -1;
	status_describe_port(port, request->reply);
	return 0;
}

static int handle_del(struct control_request *request)
{
	struct engine_port *port = control_port(request);
	struct vfio_dev *vfio;

	if (!port)
		return -1;
	vfio = &engine_port_device(port)->vfio;
	if (vfio_attached(vfio) && !json_get_bool(request->args, "force"))
		return error_set(&request->error,
				 "port \"%s\" is attached to process %d: unplug the device or stop the guest first, or use --force",
				 port->kept->config.name, vfio_client_pid(vfio));
	status_describe_port(port, request->reply);
	json_set_u64(request->reply, "inode", port->kept->config.socket.inode);
	engine_remove_port(request->engine, port);
	return 0;
}

static int set_link(struct control_request *request, bool up)
{
	struct engine_port *port = control_port(request);

	if (!port)
		return -1;
	engine_set_port_up(port, up);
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

const struct control_handler port_handlers[] = {
	{ "port-add", handle_add },
	{ "port-del", handle_del },
	{ "port-up", handle_up },
	{ "port-down", handle_down },
	{}
};

/* Removed on exit, unless the adapter has taken it. */
static struct socket_file unwanted_socket;

static void remove_unwanted_socket(void)
{
	socket_file_remove(&unwanted_socket);
}

/* A port that root adds belongs to the adapter's user, like those that it started with. */
static void give_to_adapter(const char *path)
{
	struct stat control;

	if (!stat(cli_control_path(), &control) && control.st_uid != geteuid() &&
	    lchown(path, control.st_uid, -1))
		cli_die("cannot give %s to the adapter's user: %m", path);
}

static struct json_object *add_port(const char *spec)
{
	struct json_object *request, *reply;
	struct port_config config;
	char mac[MAC_TEXT_SIZE];
	struct error err;
	int fd;

	if (port_config_parse(&config, spec, &err))
		cli_usage_error("%s", err.text);
	fd = port_config_listen(&config, &err);
	if (fd < 0)
		cli_die("%s", err.text);
	unwanted_socket = config.socket;
	give_to_adapter(config.socket.path);

	format_mac(mac, config.mac);
	request = cli_request("port-add");
	json_set_string(request, "spec", spec);
	json_set_string(request, "socket", config.socket.path);
	json_set_u64(request, "inode", config.socket.inode);
	json_set_string(request, "mac", mac);
	reply = cli_call(request, fd);
	unwanted_socket.path[0] = '\0';
	close(fd);
	return reply;
}

static struct json_object *change_port(const char *action, const char *name, bool force)
{
	struct json_object *request, *reply;
	char request_name[16];

	snprintf(request_name, sizeof(request_name), "port-%s", action);
	request = cli_request(request_name);
	cli_set_port(request, name);
	json_set_bool(request, "force", force);
	reply = cli_call(request, -1);

	if (!strcmp(action, "del")) {
		snprintf(unwanted_socket.path, sizeof(unwanted_socket.path), "%s",
			 json_get_string(reply, "socket") ?: "");
		unwanted_socket.inode = json_get_u64(reply, "inode");
		json_object_object_del(reply, "inode");
	}
	return reply;
}

static int run_port(int argc, char **argv)
{
	static const struct option options[] = { { "force", no_argument, NULL, 'f' }, {} };
	struct json_object *reply;
	const char *action;
	bool force = false;

	while (cli_getopt(argc, argv, "f", options) != -1)
		force = true;
	if (argc - optind != 2)
		cli_usage_error("expected add, del, up or down, and one port");
	action = argv[optind];
	if (force && strcmp(action, "del") != 0)
		cli_usage_error("--force goes only with del");

	atexit(remove_unwanted_socket);
	if (!strcmp(action, "add"))
		reply = add_port(argv[optind + 1]);
	else if (!strcmp(action, "del") || !strcmp(action, "up") || !strcmp(action, "down"))
		reply = change_port(action, argv[optind + 1], force);
	else
		cli_usage_error("expected add, del, up or down, not \"%s\"", action);

	if (cli.json)
		cli_print_json(reply);
	else if (!strcmp(action, "add"))
		puts(json_get_string(reply, "name"));
	json_object_put(reply);
	return EXIT_SUCCESS;
}

const struct command port_command = {
	.name = "port",
	.summary = "Add or remove a port, or take its link down or up",
	.usage = "Usage: verbena port add PATH[,OPTION...]\n"
		 "       verbena port del [--force] PORT\n"
		 "       verbena port up|down PORT\n\n"
		 "\"add\" prints the new port's name. \"down\" is like pulling the port's cable. \"del\"\n"
		 "refuses a port that has a guest; with --force the guest loses the device, and\n"
		 "QEMU aborts if the guest reboots before the device is unplugged.\n\n"
		 "A port's options:\n"
		 PORT_OPTIONS_HELP,
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_port,
};
