/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The local front end: it serves one link that "rdma link add" made on this machine, through
 * the descriptor that rdma/verbena_local.h describes. The link's packets use it too.
 */
#ifndef VERBENA_LOCAL_SESSION_H
#define VERBENA_LOCAL_SESSION_H

#include <rdma/verbena_local.h>

#include "bus/bus.h"

#define LOCAL_BUFFER_SIZE	(128U << 10)

struct local_session;

struct local_session_ops {
	/* A frame has come from the host's IP stack. */
	void (*receive)(struct local_session *session, const u8 *frame, size_t length);
	/* The link has been deleted. This may free the session. */
	void (*closed)(struct local_session *session);
};

struct local_session {
	struct bus_frontend frontend;

	/* The rest is private to local/. */
	const struct local_session_ops *ops;
	struct bus *bus;
	int fd;
	u64 window_size;
	struct dma_table *table;
	bool serving;
	bool has_page_tables;
	struct watch watch;
	struct watch dma_event;
	struct timer resume_timer;
	struct timer flush_timer;
	size_t in_start;
	size_t in_end;
	size_t out_end;
	u8 in[LOCAL_BUFFER_SIZE] __aligned(8);
	u8 out[LOCAL_BUFFER_SIZE] __aligned(8);
};

/* Makes session->frontend ready to be given to a device. @fd stays the caller's. */
void local_session_init(struct local_session *session, int fd, u64 window_size,
			const struct local_session_ops *ops);
/* Tells the kernel that the device is there, after which the driver starts it. */
void local_session_announce(struct local_session *session);
/* Handles what the kernel has sent, as the event loop does. It may call ops->closed(). */
void local_session_poll(struct local_session *session);

/* Returns room for VERBENA_LOCAL_MAX_FRAME bytes. Commit a frame there, or leave it unused. */
u8 *local_session_reserve(struct local_session *session);
void local_session_commit(struct local_session *session, size_t length);

#endif
