// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <rdma/verbena_local.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "keeper/local_node.h"

#define NODE_PATH	"/dev/" VERBENA_LOCAL_NODE
/* A new node belongs to root until udev has seen it, so the first failures are not reported. */
#define QUIET_TRIES	20

int local_node_open(void)
{
	static unsigned int failures;
	int fd = open(NODE_PATH, O_RDWR | O_CLOEXEC);

	failures = fd >= 0 || errno == ENOENT || errno == ENODATA ? 0 : failures + 1;
	if (failures == QUIET_TRIES)
		log_warn("cannot serve links: " NODE_PATH ": %s",
			 errno == EBUSY ? "another adapter has it open" : strerror(errno));
	/* The keeper must be able to replace an engine on which swap depends; see engine/resident.h. */
	if (fd >= 0)
		mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
	return fd;
}
