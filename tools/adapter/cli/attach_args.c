// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena attach-args": what to tell QEMU or libvirt so that a guest gets a port. */
#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/cli.h"
#include "config/config.h"

#define QEMU_MAJOR	10
#define QEMU_MINOR	1
#define MEMORY_ID	"verbena-ram"
/* Chassis and slot together must be unique in a machine, and libvirt counts chassis up from 1. */
#define CHASSIS		240
/*
 * QEMU gives the device up for good if an answer is late by the wall clock, even if that is
 * because QEMU itself was stopped. A stalled engine is for the keeper to deal with.
 */
#define MESSAGE_TIMEOUT_MS	(24ULL * 60 * 60 * 1000)

/*
 * QEMU cannot see which pages the adapter writes, yet vfio-user-pci does not stop a
 * migration or a snapshot. An ivshmem device that is not the master does stop them.
 */
#define BLOCKER_ID		"verbena.migration-blocker"
#define BLOCKER_MEMORY_ID	BLOCKER_ID "-ram"
#define BLOCKER_MEMORY_SIZE	65536
#define BLOCKER_SLOT		0

/* Each NUMA node that has a port gets a PCI host bridge, with a range of bus numbers. */
#define MAX_NUMA_NODES		8
#define FIRST_NUMA_BUS		128
#define BUSES_PER_NODE		16
#define NO_NUMA_NODE		(-1)

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=,./"

/* Returns false if @program cannot be run or does not talk like QEMU. */
static bool qemu_version(const char *program, unsigned long *major, unsigned long *minor)
{
	char *argv[] = { (char *)program, "--version", NULL };
	posix_spawn_file_actions_t actions;
	char text[256] = "", *version;
	int output[2], err;
	pid_t pid;

	if (pipe2(output, O_CLOEXEC))
		return false;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
	err = posix_spawnp(&pid, program, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(output[1]);
	if (read(output[0], text, sizeof(text) - 1) < 0)
		text[0] = '\0';
	close(output[0]);
	if (!err)
		waitpid(pid, NULL, 0);

	version = strstr(text, "QEMU emulator version ");
	if (!version)
		return false;
	*major = strtoul(version + strlen("QEMU emulator version "), &version, 10);
	*minor = *version == '.' ? strtoul(version + 1, NULL, 10) : 0;
	return true;
}

/* The QEMU on the PATH may not be the one that will be used, so it earns only a warning. */
static void check_qemu(const char *chosen)
{
	unsigned long major, minor;
	struct utsname host;
	struct error problem;
	char usual[96];

	uname(&host);
	snprintf(usual, sizeof(usual), "qemu-system-%s", host.machine);
	if (!qemu_version(chosen ?: usual, &major, &minor)) {
		if (chosen)
			cli_die("\"%s --version\" does not run, or is not QEMU's", chosen);
		return;
	}
	if (major > QEMU_MAJOR || (major == QEMU_MAJOR && minor >= QEMU_MINOR))
		return;

	error_set(&problem, "%s is QEMU %lu.%lu, which is too old to have vfio-user-pci: install %d.%d or later (on Debian 13, from trixie-backports)",
		  chosen ?: usual, major, minor, QEMU_MAJOR, QEMU_MINOR);
	if (chosen)
		cli_die("%s", problem.text);
	log_warn("%s", problem.text);
}

static void check_memory_size(const char *size)
{
	size_t digits = strspn(size, "0123456789");

	if (!strtoull(size, NULL, 10) || !digits || !size[digits] ||
	    !strchr("MGT", toupper((unsigned char)size[digits])) || size[digits + 1])
		cli_usage_error("--memory must be a size such as 512M or 4G, not \"%s\"", size);
}

static void add_argument(struct json_object *args, const char *option, const char *value)
{
	json_object_array_add(args, json_object_new_string(option));
	json_object_array_add(args, json_object_new_string(value));
}

/* What the command line asks for. */
struct attachment {
	const char *memory;
	const char *qemu;
	bool hotplug;
	bool libvirt;
	bool unplugged;
	bool qmp;
	unsigned int numa_nodes;	/* 0 without --numa */
	u8 node_of_port[MAX_PORTS];
	unsigned int ports_on_node[MAX_NUMA_NODES];

	struct json_object *args;	/* the result: QEMU's arguments, or QMP commands */
};

static const char *one_line(struct json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* QEMU puts a device that names no bus on the newest host bridge, which may be a node's. */
static void set_host_bridge(const struct attachment *attachment, struct json_object *device,
			    int node)
{
	char bridge[32];

	if (!attachment->numa_nodes)
		return;
	snprintf(bridge, sizeof(bridge), "verbena.node%d", node);
	json_set_string(device, "bus", node == NO_NUMA_NODE ? "pcie.0" : bridge);
}

static void add_root_port(struct attachment *attachment, const char *id, unsigned int slot,
			  int node)
{
	struct json_object *root = json_object_new_object();

	json_set_string(root, "driver", "pcie-root-port");
	json_set_string(root, "id", id);
	json_set_u64(root, "chassis", CHASSIS);
	json_set_u64(root, "slot", slot);
	set_host_bridge(attachment, root, node);
	if (!attachment->hotplug)
		json_set_bool(root, "hotplug", false);
	add_argument(attachment->args, "-device", one_line(root));
	json_object_put(root);
}

/* Consumes @arguments. */
static void add_command(struct attachment *attachment, const char *name,
			struct json_object *arguments)
{
	struct json_object *command = json_append_object(attachment->args);

	json_set_string(command, "execute", name);
	json_object_object_add(command, "arguments", arguments);
}

/* Consumes @device. @slot is its root port's number, if it gets one. */
static void add_device(struct attachment *attachment, struct json_object *device,
		       unsigned int slot, int node)
{
	char bus[NAME_SIZE + 32];

	if (attachment->hotplug || node != NO_NUMA_NODE) {
		snprintf(bus, sizeof(bus), "slot-%s", json_get_string(device, "id"));
		json_set_string(device, "bus", bus);
		if (!attachment->qmp)
			add_root_port(attachment, bus, slot, node);
	} else {
		set_host_bridge(attachment, device, node);
	}
	if (attachment->qmp)
		add_command(attachment, "device_add", json_object_get(device));
	else if (!attachment->unplugged)
		add_argument(attachment->args, "-device", one_line(device));
	json_object_put(device);
}

static void add_memory(struct json_object *args, const char *size)
{
	char backend[128];

	snprintf(backend, sizeof(backend),
		 "memory-backend-memfd,id=" MEMORY_ID ",size=%.20s,share=on", size);
	add_argument(args, "-object", backend);
	add_argument(args, "-machine", "memory-backend=" MEMORY_ID);
}

static void add_blocker_memory(struct attachment *attachment)
{
	struct json_object *memory = json_object_new_object(), *old;

	json_set_string(memory, "qom-type", "memory-backend-ram");
	json_set_string(memory, "id", BLOCKER_MEMORY_ID);
	json_set_u64(memory, "size", BLOCKER_MEMORY_SIZE);
	if (!attachment->qmp) {
		add_argument(attachment->args, "-object", one_line(memory));
		json_object_put(memory);
		return;
	}
	/* QEMU 11.1 aborts if ivshmem is given a backend that an earlier device has used. */
	old = json_object_new_object();
	json_set_string(old, "id", BLOCKER_MEMORY_ID);
	add_command(attachment, "object-del", old);
	add_command(attachment, "object-add", memory);
}

/* @size has been checked. The first node also gets what does not divide evenly. */
static void add_numa_memory(struct attachment *attachment, const char *size)
{
	static const char units[] = "MGT";
	char *unit, text[128];
	u64 mib = strtoull(size, &unit, 10), share;

	mib <<= 10 * (strchr(units, toupper((unsigned char)*unit)) - units);
	share = mib / attachment->numa_nodes;
	add_argument(attachment->args, "-m", size);
	for (unsigned int node = 0; node < attachment->numa_nodes; node++) {
		snprintf(text, sizeof(text), "memory-backend-memfd,id=" MEMORY_ID "%u,size=%lluM,share=on",
			 node, node ? share : share + mib % attachment->numa_nodes);
		add_argument(attachment->args, "-object", text);
		snprintf(text, sizeof(text), "node,nodeid=%u,memdev=" MEMORY_ID "%u", node, node);
		add_argument(attachment->args, "-numa", text);
	}
}

/* As JSON, since QEMU makes those devices last: the user's own then stay on the main bus. */
static void add_host_bridges(struct attachment *attachment)
{
	char id[32];

	for (unsigned int node = 0; node < attachment->numa_nodes; node++) {
		struct json_object *bridge;

		if (!attachment->ports_on_node[node])
			continue;
		snprintf(id, sizeof(id), "verbena.node%u", node);
		bridge = json_object_new_object();
		json_set_string(bridge, "driver", "pxb-pcie");
		json_set_string(bridge, "id", id);
		json_set_string(bridge, "bus", "pcie.0");
		json_set_u64(bridge, "numa_node", node);
		json_set_u64(bridge, "bus_nr", FIRST_NUMA_BUS + BUSES_PER_NODE * node);
		add_argument(attachment->args, "-device", one_line(bridge));
		json_object_put(bridge);
	}
}

static void add_migration_blocker(struct attachment *attachment)
{
	struct json_object *device = json_object_new_object();

	add_blocker_memory(attachment);
	json_set_string(device, "driver", "ivshmem-plain");
	json_set_string(device, "id", BLOCKER_ID);
	json_set_string(device, "memdev", BLOCKER_MEMORY_ID);
	json_set_string(device, "master", "off");
	add_device(attachment, device, BLOCKER_SLOT, NO_NUMA_NODE);
}

static void add_port(struct attachment *attachment, const char *given_name, unsigned int slot)
{
	struct json_object *request = cli_request("status"), *status, *port;
	struct json_object *device = json_object_new_object(), *socket;
	char id[NAME_SIZE + 16];

	cli_set_port(request, given_name);
	status = cli_call(request, -1);
	port = json_element(status, "ports", 0);
	if (json_get_string(port, "netdev"))
		cli_die("port \"%s\" is a link of this machine, and no guest can attach to it",
			given_name);
	if (attachment->hotplug && strcmp(json_get_string(port, "irq"), "msi") != 0)
		cli_die("port \"%s\" has irq=msix, and QEMU aborts when it unplugs such a device: leave out one or the other",
			json_get_string(port, "name"));

	snprintf(id, sizeof(id), "verbena-%s", json_get_string(port, "name"));
	json_set_string(device, "driver", "vfio-user-pci");
	json_set_string(device, "id", id);
	json_set_u64(device, "x-msg-timeout", MESSAGE_TIMEOUT_MS);
	socket = json_add_object(device, "socket");
	json_set_string(socket, "type", "unix");
	json_set_string(socket, "path", json_get_string(port, "socket"));
	add_device(attachment, device, slot,
		   attachment->numa_nodes ? attachment->node_of_port[slot - 1] : NO_NUMA_NODE);
	json_object_put(status);
}

static void print_shell_word(const char *word)
{
	if (!word[strspn(word, SHELL_SAFE)]) {
		fputs(word, stdout);
		return;
	}
	putchar('\'');
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*word);
	}
	putchar('\'');
}

static void print_shell(struct json_object *result)
{
	const char *separator = "";

	json_for_each(arg, result, "args") {
		fputs(separator, stdout);
		print_shell_word(json_object_get_string(arg));
		separator = " ";
	}
	putchar('\n');
}

static void print_libvirt(struct json_object *result)
{
	puts("<!-- Add these two elements inside <domain>, with \"virsh edit\". -->\n"
	     "<memoryBacking>\n"
	     "  <source type='memfd'/>\n"
	     "  <access mode='shared'/>\n"
	     "</memoryBacking>\n"
	     "<qemu:commandline xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>");
	json_for_each(arg, result, "args") {
		fputs("  <qemu:arg value='", stdout);
		for (const char *c = json_object_get_string(arg); *c; c++) {
			if (strchr("&<>'", *c))
				printf("&#%d;", *c);
			else
				putchar(*c);
		}
		puts("'/>");
	}
	puts("</qemu:commandline>");
}

static void print_qmp(struct json_object *result)
{
	json_for_each(command, result, "commands")
		puts(one_line(command));
}

static void parse_numa(struct attachment *attachment, char *list, int ports)
{
	int port;

	attachment->numa_nodes = 2;
	for (port = 0; list && port < min(ports, MAX_PORTS); port++) {
		unsigned int node = cli_number("a NUMA node", strsep(&list, ","), 0,
					       MAX_NUMA_NODES - 1);

		/* The host bridge takes one bus number, and each port's slot another. */
		if (++attachment->ports_on_node[node] == BUSES_PER_NODE)
			cli_usage_error("a NUMA node takes at most %d ports", BUSES_PER_NODE - 1);
		attachment->node_of_port[port] = node;
		attachment->numa_nodes = max(attachment->numa_nodes, node + 1);
	}
	if (list || port != ports)
		cli_usage_error("--numa needs one node for each port, as in \"--numa 0,1 a b\"");
}

static void parse_arguments(struct attachment *attachment, int argc, char **argv)
{
	static const struct option options[] = {
		{ "memory", required_argument, NULL, 'm' },
		{ "hotplug", no_argument, NULL, 'p' },
		{ "unplugged", no_argument, NULL, 'u' },
		{ "qmp", no_argument, NULL, 'Q' },
		{ "libvirt", no_argument, NULL, 'l' },
		{ "numa", required_argument, NULL, 'n' },
		{ "qemu", required_argument, NULL, 'q' },
		{}
	};
	char *numa = NULL;
	int option;

	while ((option = cli_getopt(argc, argv, "m:", options)) != -1) {
		if (option == 'm')
			attachment->memory = optarg;
		else if (option == 'p')
			attachment->hotplug = true;
		else if (option == 'u')
			attachment->unplugged = true;
		else if (option == 'Q')
			attachment->qmp = true;
		else if (option == 'n')
			numa = optarg;
		else if (option == 'l')
			attachment->libvirt = true;
		else
			attachment->qemu = optarg;
	}
	if (optind == argc)
		cli_usage_error("expected a port; \"verbena status\" lists them");
	if (attachment->libvirt && (attachment->memory || cli.json))
		cli_usage_error("--libvirt goes with neither --memory nor --json");
	if (attachment->qmp && (attachment->memory || attachment->libvirt || attachment->unplugged))
		cli_usage_error("--qmp goes with none of --memory, --libvirt and --unplugged");
	if (numa)
		parse_numa(attachment, numa, argc - optind);
	if (attachment->memory)
		check_memory_size(attachment->memory);
	if (attachment->unplugged || attachment->qmp)
		attachment->hotplug = true;
}

static int run_attach_args(int argc, char **argv)
{
	struct attachment attachment = {};
	struct json_object *result;

	parse_arguments(&attachment, argc, argv);
	check_qemu(attachment.qemu);

	result = json_object_new_object();
	attachment.args = json_add_array(result, attachment.qmp ? "commands" : "args");
	if (!attachment.libvirt && !attachment.qmp) {
		if (attachment.numa_nodes)
			add_numa_memory(&attachment, attachment.memory ?: "2G");
		else
			add_memory(attachment.args, attachment.memory ?: "2G");
	}
	if (!attachment.qmp)
		add_host_bridges(&attachment);
	/*
	 * A running guest gets the blocker before the ports. On a command line it comes
	 * after them, so that it does not decide their PCI addresses and interface names.
	 */
	if (attachment.qmp)
		add_migration_blocker(&attachment);
	for (int i = optind; i < argc; i++)
		add_port(&attachment, argv[i], i - optind + 1);
	if (!attachment.qmp)
		add_migration_blocker(&attachment);

	if (cli.json)
		cli_print_json(result);
	else if (attachment.qmp)
		print_qmp(result);
	else if (attachment.libvirt)
		print_libvirt(result);
	else
		print_shell(result);
	json_object_put(result);
	return EXIT_SUCCESS;
}

const struct command attach_args_command = {
	.name = "attach-args",
	.summary = "Print the QEMU arguments or libvirt XML that attach a port",
	.usage = "Usage: verbena attach-args [OPTION...] PORT...\n\n"
		 "Prints the arguments that give one guest these ports and share its memory with\n"
		 "the adapter. They are quoted for a shell: paste them, or use\n\n"
		 "  eval qemu-system-x86_64 ... \"$(verbena attach-args --memory 4G vm1)\"\n\n"
		 "They also make QEMU refuse to migrate or save the guest, which would lose data,\n"
		 "until the device " BLOCKER_ID " is unplugged.\n\n"
		 "Options:\n"
		 "  -m, --memory SIZE   the guest's RAM (2G); QEMU's -m must agree or be left out\n"
		 "  --hotplug           put each device in a slot from which it can be unplugged;\n"
		 "                      for PCI Express machines, such as q35 and virt\n"
		 "  --unplugged         the slots alone, as the destination of a migration needs\n"
		 "  --qmp               print the QMP commands that plug the devices into the slots\n"
		 "  --numa NODE,...     put each port on that NUMA node, and share the RAM out;\n"
		 "                      for PCI Express machines\n"
		 "  --libvirt           print XML for a libvirt domain\n"
		 "  --qemu PROGRAM      fail if this QEMU is too old\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_attach_args,
};
