// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of subcommands, and the handling of options that they share. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/version.h"
#include "cli/cli.h"
#include "config/text.h"

#define MAX_OPTIONS 48

enum {
	OPTION_HELP = 0x10000,
	OPTION_CONTROL,
	OPTION_JSON,
};

struct cli_context cli;

static const struct command *const commands[] = {
	&serve_command,
	&attach_args_command,
	&status_command,
	&reports_command,
	&port_command,
	&fault_command,
	&partition_command,
	&heal_command,
	&capture_command,
	&restart_command,
	&explain_command,
};

static __printf(1, 0) void print_error(const char *fmt, va_list args)
{
	fflush(stdout);
	fputs("verbena: ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
}

void cli_die(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_error(fmt, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void cli_usage_error(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_error(fmt, args);
	va_end(args);
	fprintf(stderr, "Try \"verbena %s%s--help\".\n", cli.command ? cli.command->name : "",
		cli.command ? " " : "");
	exit(EXIT_USAGE);
}

u64 cli_number(const char *what, const char *text, u64 low, u64 high)
{
	struct error err;
	u64 value;

	if (parse_number(text, low, high, &value, &err))
		cli_usage_error("%s: %s", what, err.text);
	return value;
}

void cli_print_json(struct json_object *object)
{
	int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;

	puts(json_object_to_json_string_ext(object, style));
}

static void print_command_help(const struct command *command)
{
	printf("%s\nCommon options:\n", command->usage);
	if (command->flags & CLI_CONTROL)
		puts("  --control PATH      the control socket; by default $VERBENA_CONTROL, or\n"
		     "                      verbena/control.sock in /run (root) or $XDG_RUNTIME_DIR");
	if (command->flags & CLI_JSON)
		puts("  --json              print JSON");
	puts("  -h, --help          print this text");
}

static void merge_options(struct option *all, const struct option *own)
{
	size_t n = 0;

	for (; own && own[n].name; n++) {
		assert(n < MAX_OPTIONS - 4);
		all[n] = own[n];
	}
	all[n++] = (struct option){ "help", no_argument, NULL, OPTION_HELP };
	if (cli.command->flags & CLI_CONTROL)
		all[n++] = (struct option){ "control", required_argument, NULL, OPTION_CONTROL };
	if (cli.command->flags & CLI_JSON)
		all[n++] = (struct option){ "json", no_argument, NULL, OPTION_JSON };
	all[n] = (struct option){};
}

int cli_getopt(int argc, char **argv, const char *shorts, const struct option *longs)
{
	/* Operands are collected at the front of argv, in the places of words already parsed. */
	static int operands;
	struct option options[MAX_OPTIONS];
	char letters[MAX_OPTIONS];

	merge_options(options, longs);
	snprintf(letters, sizeof(letters), "+:h%s", shorts ?: "");

	while (optind < argc) {
		char *word = argv[optind];
		int option;

		if (word[0] != '-' || !word[1] || isdigit((unsigned char)word[1])) {
			argv[++operands] = argv[optind++];
			continue;
		}
		option = getopt_long(argc, argv, letters, options, NULL);
		if (option == -1)
			break;
		switch (option) {
		case 'h':
		case OPTION_HELP:
			print_command_help(cli.command);
			exit(EXIT_SUCCESS);
		case OPTION_CONTROL:
			cli.control = optarg;
			break;
		case OPTION_JSON:
			cli.json = true;
			break;
		case ':':
			cli_usage_error("option \"%s\" needs a value", word);
		case '?':
			cli_usage_error("unknown option \"%s\"", word);
		default:
			return option;
		}
	}

	optind -= operands;
	memmove(&argv[optind], &argv[1], operands * sizeof(*argv));
	operands = 0;
	return -1;
}

static void print_help(FILE *to)
{
	fputs("Usage: verbena COMMAND [ARGUMENT...]\n\n"
	      "A PCIe RDMA adapter for QEMU guests, in software.\n\n"
	      "Commands:\n", to);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-13s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n\"verbena COMMAND --help\" describes a command, and \"verbena --version\" prints the version.\n",
	      to);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	cli_usage_error("unknown command \"%s\"", name);
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("verbena " VERBENA_VERSION);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		if (argc > 2)
			print_command_help(find_command(argv[2]));
		else
			print_help(stdout);
		return EXIT_SUCCESS;
	}

	cli.argv = argv;
	cli.command = find_command(argv[1]);
	cli.words = calloc(argc, sizeof(*argv));
	if (!cli.words)
		cli_die("out of memory");
	memcpy(cli.words, argv + 1, (argc - 1) * sizeof(*argv));
	return cli.command->run(argc - 1, cli.words);
}

int cli_main(int argc, char **argv)
{
	int status = run(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		cli_die("cannot write the output: %m");
	return status;
}
