// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "verbena serve": reads the configuration, makes the sockets, and becomes the keeper. */
#include <fcntl.h>
#include <stdlib.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/config_file.h"
#include "cli/handover.h"
#include "cli/keeper.h"

/* QEMU gives up on a request after 5 s, and the next engine must have answered by then. */
#define DEFAULT_STALL_SECONDS	3
#define MAX_STALL_SECONDS	3600

struct plan {
	struct settings settings;
	unsigned int port_count;
	struct port_config ports[MAX_PORTS];
};

/* Each is also a key of the configuration file, except "config". */
static const struct option options[] = {
	{ "port", required_argument, NULL, 1 },
	{ "uplink", required_argument, NULL, 2 },
	{ "stall-limit", required_argument, NULL, 3 },
	{ "no-seccomp", no_argument, NULL, 4 },
	{ "verbose", no_argument, NULL, 5 },
	{ "quiet", no_argument, NULL, 6 },
	{ "config", required_argument, NULL, 7 },
	{}
};

static int set_control(struct settings *settings, const char *path, struct error *err)
{
	if (!*path || strlen(path) >= SOCKET_PATH_SIZE)
		return error_set(err, "the control socket needs a path of 1 to %d characters",
				 SOCKET_PATH_SIZE - 1);
	snprintf(settings->control.path, sizeof(settings->control.path), "%s", path);
	return 0;
}

static int apply_setting(void *data, const char *key, const char *value, struct error *err)
{
	struct plan *plan = data;
	struct settings *settings = &plan->settings;

	if (!strcmp(key, "port")) {
		if (plan->port_count == MAX_PORTS)
			return error_set(err, "an adapter can have at most %d ports", MAX_PORTS);
		return port_config_parse(&plan->ports[plan->port_count++], value, err);
	}
	if (!strcmp(key, "uplink")) {
		if (settings->uplink_count == MAX_UPLINKS)
			return error_set(err, "an adapter can have at most %d uplinks",
					 MAX_UPLINKS);
		return uplink_config_parse(&settings->uplinks[settings->uplink_count++], value,
					   err);
	}
	if (!strcmp(key, "control"))
		return set_control(settings, value, err);
	if (!strcmp(key, "stall-limit"))
		return parse_setting(&settings->stall_seconds, key, value, 0, MAX_STALL_SECONDS,
				     err);

	if (!strcmp(key, "no-seccomp"))
		settings->sandbox = false;
	else if (!strcmp(key, "verbose"))
		settings->log_level = LOG_LEVEL_DEBUG;
	else if (!strcmp(key, "quiet"))
		settings->log_level = LOG_LEVEL_WARN;
	else
		return error_set(err, "unknown setting \"%s\"; \"verbena serve --help\" lists them",
				 key);
	return *value ? error_set(err, "%s takes no value", key) : 0;
}

static void read_plan(struct plan *plan, int argc, char **argv)
{
	struct settings *settings = &plan->settings;
	struct error err;
	int option;

	settings->sandbox = true;
	settings->stall_seconds = DEFAULT_STALL_SECONDS;
	settings->log_level = LOG_LEVEL_INFO;
	while ((option = cli_getopt(argc, argv, NULL, options)) != -1) {
		const struct option *given = &options[option - 1];

		if (!strcmp(given->name, "config")) {
			if (config_file_read(optarg, apply_setting, plan, &err))
				cli_die("%s", err.text);
		} else if (apply_setting(plan, given->name, given->has_arg ? optarg : "", &err)) {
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
	if (set_control(settings, cli_control_path(), &err))
		cli_usage_error("%s", err.text);
}

static int add_port(struct kept *kept, struct port_config *config, struct error *err)
{
	int fd = port_config_listen(config, err);

	if (fd < 0)
		return -1;
	if (kept_add_port(kept, config, fd, err) >= 0)
		return 0;
	socket_file_remove(&config->socket);
	close(fd);
	return -1;
}

/* The control socket comes last, so that a script which sees it may use the ports. */
static int make_sockets(struct plan *plan, struct kept *kept, struct error *err)
{
	struct settings *settings = &plan->settings;

	for (unsigned int i = 0; i < plan->port_count; i++)
		if (add_port(kept, &plan->ports[i], err))
			return -1;
	settings->control_fd = socket_file_create(&settings->control, SOCKET_NO_GROUP, err);
	if (settings->control_fd < 0)
		return error_set(err, "%s (the control socket; see --control)", err->text);
	settings->started = clock_now();
	return 0;
}

static void remove_sockets(const struct settings *settings, const struct kept *kept)
{
	struct error ignored;

	socket_file_remove(&settings->control);
	for (unsigned int i = 0; i < MAX_PORTS; i++)
		if (kept->ports[i].used)
			socket_file_remove(&kept->ports[i].config.socket);
	/* Each engine makes these anew, and they are closed by now. */
	for (unsigned int i = 0; i < settings->uplink_count; i++)
		if (settings->uplinks[i].server)
			socket_remove_stale(settings->uplinks[i].target, &ignored);
}

static void prepare_process(void)
{
	struct rlimit files;
	sigset_t signals;

	keeper_block_signals(&signals);
	/* If standard error were closed, a guest's socket could take its number. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			exit(EXIT_FAILURE);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int run_serve(int argc, char **argv)
{
	static struct plan plan;
	struct settings *settings = &plan.settings;
	bool upgraded = handover_receive(settings);
	int status = EXIT_FAILURE;
	struct kept *kept;
	struct error err;

	if (!upgraded) {
		read_plan(&plan, argc, argv);
		settings->kept_fd = -1;
	}
	log_level = settings->log_level;
	prepare_process();
	kept = kept_map(&settings->kept_fd, &err);
	if (!kept)
		cli_die("%s", err.text);

	if (!upgraded && make_sockets(&plan, kept, &err))
		log_error("%s", err.text);
	else
		status = keeper_run(settings, kept);
	remove_sockets(settings, kept);
	return status;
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
		 "  --config FILE       read these options from FILE, one a line, without the dashes\n"
		 "  --stall-limit N     replace an engine that is stuck for N seconds (3; 0 is never)\n"
		 "  --no-seccomp        run the engine without its sandbox\n"
		 "  --quiet, --verbose  log only warnings and errors, or changes of QP state too\n\n"
		 "A port's options:\n"
		 PORT_OPTIONS_HELP,
	.flags = CLI_CONTROL,
	.run = run_serve,
};
