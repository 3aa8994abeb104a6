/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the keeper holds for its engines, and passes to its successor in an upgrade. */
#ifndef VERBENA_CLI_KEPT_H
#define VERBENA_CLI_KEPT_H

#include "cli/config.h"
#include "vfio/state.h"

/*
 * One program takes over from another only if this and the sizes of the two
 * structures agree. Raise it with any change to them, to what they contain, or to
 * the PCI function's configuration space, of which QEMU keeps a copy.
 */
#define KEPT_VERSION		1

#define HEARTBEAT_PERIOD	(100 * NSEC_PER_MSEC)

/* Fixed at the start, and private to the keeper, so no engine can loosen the next one's sandbox. */
struct settings {
	struct socket_file control;
	int control_fd;
	int kept_fd;
	u64 started;
	bool sandbox;
	enum log_level log_level;
	unsigned int stall_seconds;	/* 0 for no limit */
	unsigned int uplink_count;
	struct uplink_config uplinks[MAX_UPLINKS];
};

struct kept_port {
	bool used;		/* set last and cleared first */
	bool down;
	struct port_config config;
};

/* The engine counts requests. The keeper answers with @error, empty on success, then @answered. */
struct upgrade {
	u64 requested;
	u64 answered;
	struct error error;
};

/* Shared with the engine. It spans gigabytes, of which only what is used takes memory. */
struct kept {
	u64 heartbeat;		/* the engine's; 0 until the first one is ready */
	pid_t engine_pid;
	u64 restarts;
	char last_restart[64];	/* its cause */
	struct upgrade upgrade;
	struct kept_port ports[MAX_PORTS];
	struct vfio_state vfio[MAX_PORTS];
};

/* Maps the memfd *@fd, after making an empty one if that is -1. Returns NULL on failure. */
struct kept *kept_map(int *fd, struct error *err);
void kept_unmap(struct kept *kept);

/* Returns the new port's index, or -1 if it clashes with another. Only success takes @listen_fd. */
int kept_add_port(struct kept *kept, const struct port_config *config, int listen_fd,
		  struct error *err);
/* The port must have no client. */
void kept_remove_port(struct kept *kept, unsigned int index);

/* Closes each descriptor that neither of the two names. No engine may be running. */
void kept_close_other_fds(const struct settings *settings, const struct kept *kept);
void kept_set_close_on_exec(const struct settings *settings, const struct kept *kept, bool enable);

#endif
