// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena partition" and "verbena heal". */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "config/text.h"

static int run_partition(int argc, char **argv)
{
	struct json_object *request, *members;

	cli_getopt(argc, argv, NULL, NULL);
	if (argc - optind < 2)
		cli_usage_error("expected at least two groups, as in \"partition a b,c\"");

	request = cli_request("partition");
	members = json_add_array(request, "members");
	for (int i = optind; i < argc; i++) {
		char *copy = strdup(argv[i]), *rest = copy;

		if (!copy)
			cli_die("out of memory");
		while (rest) {
			struct json_object *member = json_append_object(members);

			json_set_string(member, "name", trim(strsep(&rest, ",")));
			json_set_u64(member, "group", i - optind + 1);
		}
		free(copy);
	}
	json_object_put(cli_call(request, -1));
	return EXIT_SUCCESS;
}

static int run_heal(int argc, char **argv)
{
	cli_getopt(argc, argv, NULL, NULL);
	if (optind < argc)
		cli_usage_error("unexpected argument \"%s\"", argv[optind]);
	json_object_put(cli_call(cli_request("partition"), -1));
	return EXIT_SUCCESS;
}

const struct command partition_command = {
	.name = "partition",
	.summary = "Split the network into groups that cannot reach each other",
	.usage = "Usage: verbena partition GROUP GROUP...\n\n"
		 "Nothing passes from one group to another, neither RDMA nor IP, and every link\n"
		 "stays up. A group is a list, with commas, of ports, uplinks, and MAC addresses of\n"
		 "machines behind uplinks. What is in no group reaches every group. The partition\n"
		 "lasts until the next one, \"verbena heal\", or a restart of the engine.\n",
	.flags = CLI_CONTROL,
	.run = run_partition,
};

const struct command heal_command = {
	.name = "heal",
	.summary = "End a partition",
	.usage = "Usage: verbena heal\n\n"
		 "Undoes \"verbena partition\". Fault rules, and ports that are down, stay so.\n",
	.flags = CLI_CONTROL,
	.run = run_heal,
};
