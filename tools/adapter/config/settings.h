/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the options of "verbena serve" and its configuration file come to. */
#ifndef VERBENA_CONFIG_SETTINGS_H
#define VERBENA_CONFIG_SETTINGS_H

#include "config/config.h"
#include "config/text.h"
#include "wait/waiter.h"

/* Fixed at the start, and private to the keeper, so no engine can loosen the next one's sandbox. */
struct settings {
	struct socket_file control;
	int control_fd;
	int kept_fd;
	int maps_reader_fd;	/* an eventfd; see vfio/sharing.h */
	u64 started;
	bool sandbox;
	bool local;		/* it serves the links of "rdma link add" */
	struct strict_config link_strict;	/* of those links */
	enum log_level log_level;
	enum poll_mode poll_mode;
	unsigned int stall_seconds;	/* 0 for no limit */
	unsigned int uplink_count;
	struct uplink_config uplinks[MAX_UPLINKS];
	unsigned int guard_count;
	struct guard_setting guards[MAX_GUARD_SETTINGS];
};

struct serve_config {
	struct settings settings;
	unsigned int port_count;
	struct port_config ports[MAX_PORTS];
};

/* Sets the defaults. */
void serve_config_init(struct serve_config *config);
/* Applies one option, or one line of the file, to the struct serve_config at @data. */
setting_fn serve_config_apply;
int settings_set_control(struct settings *settings, const char *path, struct error *err);

#endif
