/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A vfio-user client: the part that QEMU plays. */
#ifndef VERBENA_HARNESS_CLIENT_H
#define VERBENA_HARNESS_CLIENT_H

#include <linux/vfio.h>

#include "harness/common.h"
#include "vfio/protocol.h"

struct client {
	int fd;
	u16 next_id;
	/* Runs a server in this process for a moment. NULL for one that runs by itself. */
	void (*pump)(void *data, u64 deadline);
	void *pump_data;
	struct vfu_message reply;	/* the latest */
};

/* Lets the server get on. Returns false once @deadline, by clock_now(), has passed. */
bool client_wait(struct client *client, u64 deadline);

/* Any bytes at all. Returns how many the socket took without waiting, or a negative errno. */
ssize_t client_try_send(struct client *client, const void *bytes, size_t size, const int *fds,
			unsigned int fd_count);

/*
 * The rest return a negative errno: the server's, -ETIMEDOUT, or -EPIPE if it has
 * closed the connection.
 */

int client_send(struct client *client, u16 command, u32 flags, const void *payload, size_t size,
		const int *fds, unsigned int fd_count);
/* Waits for client->reply, and returns the size of its payload. */
int client_receive(struct client *client);
/* Both of the above. */
int client_call(struct client *client, u16 command, const void *payload, size_t size,
		const int *fds, unsigned int fd_count);

int client_negotiate(struct client *client);
/* @flags are VFU_MAP_READ and VFU_MAP_WRITE. @fd may be -1. */
int client_map(struct client *client, u64 iova, u64 size, u32 flags, int fd, u64 offset);
int client_unmap(struct client *client, u64 iova, u64 size);
/* Binds vectors from 0 up, of whichever of MSI and MSI-X the device has. */
int client_set_irqs(struct client *client, const int *fds, unsigned int count);
int client_reset(struct client *client);

/* @region is a BAR or VFIO_PCI_CONFIG_REGION_INDEX, and @size at most 8. */
int client_read(struct client *client, u32 region, u64 offset, u32 size, u64 *value);
int client_write(struct client *client, u32 region, u64 offset, u32 size, u64 value);
/* A posted write, which has no reply. */
int client_post(struct client *client, u32 region, u64 offset, u32 size, u64 value);

#endif
