/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Local ports: one for each link that "rdma link add" has made on this machine. */
#ifndef VERBENA_ENGINE_LOCAL_H
#define VERBENA_ENGINE_LOCAL_H

#include "base/loop.h"

#define MAX_LOCAL_PORTS	256

struct engine;
struct json_object;

struct local_ports {
	struct watch control;
	struct timer retry;
	bool resident;
	struct json_object *reports_of_deleted;	/* an array, or NULL */
};

/* Takes each link that the kernel offers, once the keeper has opened the control node. */
void local_ports_start(struct engine *engine);
void local_ports_stop(struct engine *engine);

#endif
