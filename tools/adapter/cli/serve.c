// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena serve": reads the configuration, and becomes the keeper. */
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "config/config_file.h"
#include "keeper/handover.h"
#include "keeper/keeper.h"

/* Each is also a key of the configuration file, except "config". */
static const struct option options[] = {
	{ "port", required_argument, NULL, 1 },
	{ "uplink", required_argument, NULL, 2 },
	{ "stall-limit", required_argument, NULL, 3 },
	{ "no-seccomp", no_argument, NULL, 4 },
	{ "verbose", no_argument, NULL, 5 },
	{ "quiet", no_argument, NULL, 6 },
	{ "config", required_argument, NULL, 7 },
	{ "address-guard", required_argument, NULL, 8 },
	{ "local", no_argument, NULL, 9 },
	{ "poll", required_argument, NULL, 10 },
	{ "link-options", required_argument, NULL, 11 },
	{}
};

static void read_config(struct serve_config *config, int argc, char **argv)
{
	struct settings *settings = &config->settings;
	struct error err;
	int option;

	serve_config_init(config);
	while ((option = cli_getopt(argc, argv, NULL, options)) != -1) {
		const struct option *given = &options[option - 1];

		if (!strcmp(given->name, "config")) {
			if (config_file_read(optarg, serve_config_apply, config, &err))
				cli_die("%s", err.text);
		} else if (serve_config_apply(config, given->name, optarg ?: "", &err)) {
			cli_usage_error("%s", err.text);
		}
	}
	if (optind < argc)
		cli_usage_error("unexpected argument \"%s\"; a port is given with --port",
				argv[optind]);

	if (settings->control.path[0] && !cli.control)
		return;
	if (!cli_chosen_control())
		mkdir(cli_default_directory(), 0755);
	if (settings_set_control(settings, cli_control_path(), &err))
		cli_usage_error("%s", err.text);
}

static int run_serve(int argc, char **argv)
{
	static struct serve_config config;

	if (handover_in_progress())
		return keeper_resume(cli.argv);
	read_config(&config, argc, argv);
	return keeper_start(&config, cli.argv);
}

const struct command serve_command = {
	.name = "serve",
	.summary = "Run the adapter",
	.usage = "Usage: verbena serve [--port PATH[,OPTION...]]... [--uplink UPLINK]... [OPTION...]\n\n"
		 "Runs the adapter in the foreground until SIGINT or SIGTERM. Each port is a socket\n"
		 "to which one QEMU attaches; \"verbena attach-args\" prints how.\n\n"
		 "Options:\n"
		 "  --port PATH[,OPTION...]\n"
		 "  --uplink tap:NAME[,network=NAME]\n"
		 "                      join a network to a TAP device\n"
		 "  --uplink stream:PATH[,server][,mtu=N][,network=NAME]\n"
		 "                      or to another adapter or a QEMU stream netdev\n"
		 "  --address-guard on|off[,network=NAME]\n"
		 "                      off lets a guest take an address that another is using\n"
		 "  --local             serve the links that \"rdma link add\" makes on this machine\n"
		 "  --link-options LIST the port options strict, seed and suppress, for those links\n"
		 "  --config FILE       read these options from FILE, one a line, without the dashes\n"
		 "  --poll MODE         adaptive (the default); always, which takes a core; or never\n"
		 "  --stall-limit N     replace an engine that is stuck for N seconds (3; 0 is never)\n"
		 "  --no-seccomp        run the engine without its sandbox\n"
		 "  --quiet, --verbose  log only warnings and errors, or changes of QP state too\n\n"
		 "A port's options:\n"
		 PORT_OPTIONS_HELP,
	.flags = CLI_CONTROL,
	.run = run_serve,
};
