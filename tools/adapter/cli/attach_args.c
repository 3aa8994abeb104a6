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

static void add_device(struct json_object *args, struct json_object *device)
{
	add_argument(args, "-device",
		     json_object_to_json_string_ext(device, JSON_C_TO_STRING_NOSLASHESCAPE));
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

/* @port is what "status" says of it. With a @slot, which counts from 1, it gets a root port. */
static void add_port(struct json_object *args, struct json_object *port, unsigned int slot)
{
	struct json_object *device = json_object_new_object(), *socket;
	const char *name = json_get_string(port, "name");
	char id[NAME_SIZE + 16];

	snprintf(id, sizeof(id), "verbena-%s", name);
	json_set_string(device, "driver", "vfio-user-pci");
	json_set_string(device, "id", id);
	socket = json_add_object(device, "socket");
	json_set_string(socket, "type", "unix");
	json_set_string(socket, "path", json_get_string(port, "socket"));

	if (slot) {
		struct json_object *root = json_object_new_object();

		if (strcmp(json_get_string(port, "irq"), "msi") != 0)
			cli_die("port \"%s\" has irq=msix, and QEMU aborts when it unplugs such a device: leave out one or the other",
				name);
		snprintf(id, sizeof(id), "slot-verbena-%s", name);
		json_set_string(root, "driver", "pcie-root-port");
		json_set_string(root, "id", id);
		json_set_u64(root, "chassis", CHASSIS);
		json_set_u64(root, "slot", slot);
		add_device(args, root);
		json_set_string(device, "bus", id);
	}
	add_device(args, device);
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

static int run_attach_args(int argc, char **argv)
{
	static const struct option options[] = {
		{ "memory", required_argument, NULL, 'm' },
		{ "hotplug", no_argument, NULL, 'p' },
		{ "libvirt", no_argument, NULL, 'l' },
		{ "qemu", required_argument, NULL, 'q' },
		{}
	};
	const char *memory = NULL, *qemu = NULL;
	bool hotplug = false, libvirt = false;
	struct json_object *result, *args;
	int option;

	while ((option = cli_getopt(argc, argv, "m:", options)) != -1) {
		memory = option == 'm' ? optarg : memory;
		qemu = option == 'q' ? optarg : qemu;
		hotplug |= option == 'p';
		libvirt |= option == 'l';
	}
	if (optind == argc)
		cli_usage_error("expected a port; \"verbena status\" lists them");
	if (libvirt && (memory || cli.json))
		cli_usage_error("--libvirt goes with neither --memory nor --json");
	if (memory)
		check_memory_size(memory);
	check_qemu(qemu);

	result = json_object_new_object();
	args = json_add_array(result, "args");
	if (!libvirt)
		add_memory(args, memory ?: "2G");
	for (int i = optind; i < argc; i++) {
		struct json_object *request = cli_request("status");
		struct json_object *status;

		cli_set_port(request, argv[i]);
		status = cli_call(request, -1);
		if (json_get_string(json_element(status, "ports", 0), "netdev"))
			cli_die("port \"%s\" is a link of this machine, and no guest can attach to it",
				argv[i]);
		add_port(args, json_element(status, "ports", 0), hotplug ? i - optind + 1 : 0);
		json_object_put(status);
	}

	if (cli.json)
		cli_print_json(result);
	else if (libvirt)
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
		 "Options:\n"
		 "  -m, --memory SIZE   the guest's RAM (2G); QEMU's -m must agree or be left out\n"
		 "  --hotplug           put each device in a slot from which it can be unplugged;\n"
		 "                      for PCI Express machines, such as q35 and virt\n"
		 "  --libvirt           print XML for a libvirt domain\n"
		 "  --qemu PROGRAM      fail if this QEMU is too old\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_attach_args,
};
