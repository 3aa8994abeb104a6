/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the subcommands of "verbena" share. */
#ifndef VERBENA_CLI_CLI_H
#define VERBENA_CLI_CLI_H

#include <getopt.h>

#include "base/json.h"
#include "base/log.h"

#define EXIT_USAGE	2

/* The common options that a subcommand takes, besides --help. */
enum cli_flags {
	CLI_CONTROL = BIT(0),	/* --control PATH */
	CLI_JSON = BIT(1),	/* --json */
};

struct command {
	const char *name;
	const char *summary;	/* one line for "verbena --help" */
	const char *usage;	/* the --help text; the common options are appended */
	unsigned int flags;
	/* argv[0] is the subcommand's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

extern const struct command serve_command;
extern const struct command status_command;
extern const struct command reports_command;
extern const struct command port_command;
extern const struct command fault_command;
extern const struct command partition_command;
extern const struct command heal_command;
extern const struct command capture_command;
extern const struct command restart_command;
extern const struct command attach_args_command;
extern const struct command explain_command;

struct cli_context {
	const struct command *command;
	char **argv;		/* the program's own, as main() got it */
	char **words;		/* the subcommand's copy, which parsing reorders */
	const char *control;	/* from --control, or NULL */
	bool json;
};

extern struct cli_context cli;

int cli_main(int argc, char **argv);

/*
 * getopt_long() for a subcommand's own options; either list may be NULL. It
 * deals with the common options itself, and exits on --help or a bad option.
 * After it returns -1, the operands start at argv[optind]. A word such as "-111"
 * is an operand.
 */
int cli_getopt(int argc, char **argv, const char *shorts, const struct option *longs);

/* Both print the message and exit: with 1, or with a pointer to --help and EXIT_USAGE. */
void cli_die(const char *fmt, ...) __printf(1, 2) __noreturn;
void cli_usage_error(const char *fmt, ...) __printf(1, 2) __noreturn;

/* Parses a decimal or 0x number in [low, high], or makes a usage error that names @what. */
u64 cli_number(const char *what, const char *text, u64 low, u64 high);

/* The control socket, what the user chose for it (or NULL), and where it lies otherwise. */
const char *cli_control_path(void);
const char *cli_chosen_control(void);
const char *cli_default_directory(void);

/* Starts a control request; add its arguments with the helpers in base/json.h. */
struct json_object *cli_request(const char *name);
/* Names a port in it as the user did: by its name, or by any path to its socket. */
void cli_set_port(struct json_object *request, const char *port);
/*
 * Sends @request, which it consumes, with a copy of @fd unless that is -1.
 * Returns the reply for the caller to put, or prints the error and exits.
 */
struct json_object *cli_call(struct json_object *request, int fd);
/* The same, but returns NULL if the engine went away without answering. */
struct json_object *cli_try_call(struct json_object *request, int fd);

void cli_print_json(struct json_object *object);

#endif
