/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Everything that a vfio-user connection needs to outlive its engine, in one
 * plain structure. It lies in memory shared with the keeper, and its descriptor
 * numbers are good in both processes, which share one descriptor table.
 */
#ifndef VERBENA_VFIO_STATE_H
#define VERBENA_VFIO_STATE_H

#include <linux/pci_regs.h>

#include "vfio/server.h"
#include "vfio/sharing.h"
#include "vfio/stream.h"

struct vfio_state {
	int listen_fd;		/* -1 if clients come through vfio_dev_connect() */
	pid_t client_pid;
	bool negotiated;
	bool broken;		/* the client is no longer listened to */
	bool stale_memory;	/* @dma still has mappings of a client that has gone */
	u8 replays;		/* engines that died in replaying the current request */
	int irq_fds[VFIO_MAX_VECTORS];
	u8 config[PCI_CFG_SPACE_SIZE];
	struct sharing_query sharing;
	struct vfio_stream stream;
	struct dma_table dma;	/* large, but sparse */
};

/* @state is new and zeroed, or was last used by a port that has been disconnected. */
void vfio_state_init(struct vfio_state *state, int listen_fd);

void vfio_state_for_each_fd(const struct vfio_state *state, void (*visit)(int fd, void *data),
			    void *data);

#endif
