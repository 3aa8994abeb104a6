/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the keeper holds for its engines, and passes to its successor in an upgrade. */
#ifndef VERBENA_ENGINE_KEPT_H
#define VERBENA_ENGINE_KEPT_H

#include "config/settings.h"
#include "vfio/state.h"

/*
 * One program takes over from another only if this and the sizes of the two
 * structures agree. Raise it with any change to them, to what they contain, or to
 * the PCI function's configuration space, of which QEMU keeps a copy.
 */
#define KEPT_VERSION		2

#define HEARTBEAT_PERIOD	(100 * NSEC_PER_MSEC)

struct kept_port {
	bool used;		/* true only while the rest is valid */
	bool down;
	bool silent;
	struct port_config config;
};

/*
 * "verbena restart": the engine increments @requested. The keeper stores @error, which is
 * empty on success, and then copies @requested to @answered.
 */
struct upgrade {
	u64 requested;
	u64 answered;
	struct error error;
};

/* Shared with the engine. It spans gigabytes, of which only what is used takes memory. */
struct kept {
	u64 heartbeat;		/* the engine's; 0 until the first one is ready */
	pid_t engine_pid;
	int local_fd;		/* the local bus's control node, for this engine only; or -1 */
	u64 restarts;
	char last_restart[64];	/* its cause */
	u64 crashes;		/* the restarts that nobody asked for */
	char last_crash[64];
	struct upgrade upgrade;
	struct kept_port ports[MAX_PORTS];
	struct vfio_state vfio[MAX_PORTS];
};

/* Returns the new port's index, or -1 if it clashes with another. Only success takes @listen_fd. */
int kept_add_port(struct kept *kept, const struct port_config *config, int listen_fd,
		  struct error *err);
/* The port must have no client. */
void kept_remove_port(struct kept *kept, unsigned int index);

/* Answers what each guest is waiting for with an error, and closes its connection. */
void kept_hang_up(struct kept *kept);

#endif
