// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <string.h>

#include "config/settings.h"

/* QEMU gives up on a request after 5 s, and the next engine must have answered by then. */
#define DEFAULT_STALL_SECONDS	3
#define MAX_STALL_SECONDS	3600

void serve_config_init(struct serve_config *config)
{
	config->port_count = 0;
	config->settings = (struct settings){
		.kept_fd = -1,
		.maps_reader_fd = -1,
		.sandbox = true,
		.log_level = LOG_LEVEL_INFO,
		.stall_seconds = DEFAULT_STALL_SECONDS,
	};
}

int settings_set_control(struct settings *settings, const char *path, struct error *err)
{
	if (!*path || strlen(path) >= SOCKET_PATH_SIZE)
		return error_set(err, "the control socket needs a path of 1 to %d characters",
				 SOCKET_PATH_SIZE - 1);
	snprintf(settings->control.path, sizeof(settings->control.path), "%s", path);
	return 0;
}

static int parse_poll_mode(enum poll_mode *mode, const char *text, struct error *err)
{
	static const char *const names[] = {
		[POLL_ADAPTIVE] = "adaptive",
		[POLL_ALWAYS] = "always",
		[POLL_NEVER] = "never",
	};

	for (*mode = 0; *mode < ARRAY_SIZE(names); ++*mode)
		if (!strcasecmp(text, names[*mode]))
			return 0;
	return error_set(err, "poll is adaptive, always or never, and not \"%s\"", text);
}

int serve_config_apply(void *data, const char *key, const char *value, struct error *err)
{
	struct serve_config *config = data;
	struct settings *settings = &config->settings;

	if (!strcmp(key, "port")) {
		if (config->port_count == MAX_PORTS)
			return error_set(err, "an adapter can have at most %d ports", MAX_PORTS);
		if (port_config_parse(&config->ports[config->port_count], value, err))
			return -1;
		return port_config_load_card(&config->ports[config->port_count++], err);
	}
	if (!strcmp(key, "uplink")) {
		if (settings->uplink_count == MAX_UPLINKS)
			return error_set(err, "an adapter can have at most %d uplinks",
					 MAX_UPLINKS);
		return uplink_config_parse(&settings->uplinks[settings->uplink_count++], value,
					   err);
	}
	if (!strcmp(key, "address-guard")) {
		if (settings->guard_count == MAX_GUARD_SETTINGS)
			return error_set(err, "address-guard can be given at most %d times",
					 MAX_GUARD_SETTINGS);
		return guard_setting_parse(&settings->guards[settings->guard_count++], value, err);
	}
	if (!strcmp(key, "control"))
		return check_path(value, err) ?: settings_set_control(settings, value, err);
	if (!strcmp(key, "link-options"))
		return link_options_parse(&settings->link_strict, value, err);
	if (!strcmp(key, "poll"))
		return parse_poll_mode(&settings->poll_mode, value, err);
	if (!strcmp(key, "stall-limit"))
		return parse_setting(&settings->stall_seconds, key, value, 0, MAX_STALL_SECONDS,
				     err);

	if (!strcmp(key, "no-seccomp"))
		settings->sandbox = false;
	else if (!strcmp(key, "local"))
		settings->local = true;
	else if (!strcmp(key, "verbose"))
		settings->log_level = LOG_LEVEL_DEBUG;
	else if (!strcmp(key, "quiet"))
		settings->log_level = LOG_LEVEL_WARN;
	else
		return error_set(err, "unknown setting \"%s\"; \"verbena serve --help\" lists them",
				 key);
	return *value ? error_set(err, "%s takes no value", key) : 0;
}
