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
#include "keeper/sockets.h"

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

	if (port_config_parse(&config, spec, &err) || port_config_load_card(&config, &err))
		cli_usage_error("%s", err.text);
	fd = port_config_listen(&config, &err);
	if (fd < 0)
		cli_die("%s", err.text);
	unwanted_socket = config.socket;
	atexit(remove_unwanted_socket);
	give_to_adapter(config.socket.path);

	format_mac(mac, config.mac);
	request = cli_request("port-add");
	json_set_string(request, "spec", spec);
	json_set_string(request, "socket", config.socket.path);
	json_set_string(request, "mac", mac);
	json_object_object_add(request, "card", card_to_json(&config.card));
	reply = cli_call(request, fd);
	unwanted_socket.path[0] = '\0';
	close(fd);
	return reply;
}

/* The engine frees what a guest has left in steps, and asks to be called again meanwhile. */
#define DELETE_TRIES	6000
#define DELETE_PAUSE_US	10000

struct change {
	bool force;
	bool silent;
	const char *speed;
};

static struct json_object *change_port(const char *action, const char *name,
				       const struct change *change)
{
	struct json_object *request;
	char request_name[16];

	snprintf(request_name, sizeof(request_name), "port-%s", action);
	request = cli_request(request_name);
	cli_set_port(request, name);
	json_set_bool(request, "force", change->force);
	json_set_bool(request, "silent", change->silent);
	if (change->speed)
		json_set_string(request, "speed", change->speed);
	return cli_call(request, -1);
}

static struct json_object *delete_port(const char *name, const struct change *change)
{
	struct json_object *request = cli_request("status"), *reply;
	struct pinned_socket pinned;

	cli_set_port(request, name);
	reply = cli_call(request, -1);
	socket_pin(&pinned, json_get_string(json_element(reply, "ports", 0), "socket") ?: "");
	json_object_put(reply);

	reply = change_port("del", name, change);
	for (unsigned int tries = 1; json_get_bool(reply, "again"); tries++) {
		if (tries == DELETE_TRIES)
			cli_die("port \"%s\" is still busy: does a guest keep attaching to it?",
				name);
		json_object_put(reply);
		usleep(DELETE_PAUSE_US);
		reply = change_port("del", name, change);
	}
	socket_remove_if_closed(&pinned);
	return reply;
}

static int run_port(int argc, char **argv)
{
	static const struct option options[] = {
		{ "force", no_argument, NULL, 'f' },
		{ "silent", no_argument, NULL, 's' },
		{}
	};
	struct change change = {};
	struct json_object *reply;
	const char *action;
	int option;

	while ((option = cli_getopt(argc, argv, "f", options)) != -1) {
		if (option == 'f')
			change.force = true;
		else
			change.silent = true;
	}
	action = optind < argc ? argv[optind] : "";
	if (!strcmp(action, "speed")) {
		if (argc - optind != 3)
			cli_usage_error("speed takes a port and a number of Gb/s");
		change.speed = argv[optind + 2];
	} else if (argc - optind != 2) {
		cli_usage_error("expected add, del, up, down or speed, and one port");
	}
	if (change.force && strcmp(action, "del") != 0)
		cli_usage_error("--force goes only with del");
	if (change.silent && strcmp(action, "down") != 0)
		cli_usage_error("--silent goes only with down");

	if (!strcmp(action, "add"))
		reply = add_port(argv[optind + 1]);
	else if (!strcmp(action, "del"))
		reply = delete_port(argv[optind + 1], &change);
	else if (!strcmp(action, "up") || !strcmp(action, "down") || change.speed)
		reply = change_port(action, argv[optind + 1], &change);
	else
		cli_usage_error("expected add, del, up, down or speed, not \"%s\"", action);

	if (cli.json)
		cli_print_json(reply);
	else if (!strcmp(action, "add"))
		puts(json_get_string(reply, "name"));
	json_object_put(reply);
	return EXIT_SUCCESS;
}

const struct command port_command = {
	.name = "port",
	.summary = "Add or remove a port, take its link down or up, or set its speed",
	.usage = "Usage: verbena port add PATH[,OPTION...]\n"
		 "       verbena port del [--force] PORT\n"
		 "       verbena port down [--silent] PORT\n"
		 "       verbena port up PORT\n"
		 "       verbena port speed PORT GBPS\n\n"
		 "\"add\" prints the new port's name. \"down\" is like pulling the port's cable; with\n"
		 "--silent the port loses all traffic, but its link stays up. \"del\" refuses a port\n"
		 "that has a guest; with --force the guest loses the device, and QEMU aborts if the\n"
		 "guest reboots before the device is unplugged.\n\n"
		 "A port's options:\n"
		 PORT_OPTIONS_HELP,
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_port,
};
