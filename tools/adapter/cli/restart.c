// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena restart". The engine passes the request to the keeper, and this polls for the result. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/loop.h"
#include "cli/cli.h"

#define POLL_MICROSECONDS	20000
#define TIMEOUT			(30 * NSEC_PER_SEC)

static struct json_object *wait_for_restart(u64 ticket)
{
	u64 deadline = clock_now() + TIMEOUT;

	while (clock_now() < deadline) {
		struct json_object *request = cli_request("restart-result");
		struct json_object *reply;

		json_set_u64(request, "ticket", ticket);
		/* No reply is no error: the old engine may exit before it answers. */
		reply = cli_try_call(request, -1);
		if (json_get_bool(reply, "done"))
			return reply;
		json_object_put(reply);
		usleep(POLL_MICROSECONDS);
	}
	cli_die("the adapter has not restarted after %llu s; see its log", TIMEOUT / NSEC_PER_SEC);
}

static int run_restart(int argc, char **argv)
{
	struct json_object *reply;
	u64 ticket;

	cli_getopt(argc, argv, NULL, NULL);
	if (optind < argc)
		cli_usage_error("unexpected argument \"%s\"", argv[optind]);

	reply = cli_call(cli_request("restart"), -1);
	ticket = json_get_u64(reply, "ticket");
	json_object_put(reply);

	reply = wait_for_restart(ticket);
	if (cli.json)
		cli_print_json(reply);
	else
		printf("restarted: verbena %s\n", json_get_string(reply, "version"));
	json_object_put(reply);
	return EXIT_SUCCESS;
}

const struct command restart_command = {
	.name = "restart",
	.summary = "Restart the adapter, for an upgrade, with its guests attached",
	.usage = "Usage: verbena restart\n\n"
		 "Replaces the running adapter with the program that is now at the path it was\n"
		 "started from. Guests stay attached: each sees a fatal error and resets its\n"
		 "device. Ports and uplinks stay as they are; fault rules and captures end. If the\n"
		 "new program cannot take over, the old one goes on.\n",
	.flags = CLI_CONTROL | CLI_JSON,
	.run = run_restart,
};
