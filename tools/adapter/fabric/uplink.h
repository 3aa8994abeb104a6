/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A network's way out of the adapter: Ethernet frames over a TAP interface or a socket. */
#ifndef VERBENA_FABRIC_UPLINK_H
#define VERBENA_FABRIC_UPLINK_H

#include "base/socket.h"
#include "fabric/fabric.h"
#include "fabric/frame_queue.h"

enum uplink_kind {
	UPLINK_TAP,
	UPLINK_STREAM,
};

struct uplink_config {
	enum uplink_kind kind;
	char name[sizeof("stream:") + SOCKET_PATH_SIZE];	/* "tap:NAME" or "stream:PATH" */
	char target[SOCKET_PATH_SIZE];				/* NAME or PATH */
	char network[NETWORK_NAME_SIZE];
	bool server;		/* a stream that listens */
	u32 mtu;		/* of a stream */
};

struct uplink {
	struct uplink_config config;
	struct network *network;
	struct list node;
	struct list network_node;
	bool connected;
	u32 mtu;
	/* Only the counters of frames, of bytes and of drops are used. */
	struct stats stats;

	const struct uplink_medium *medium;
	int fd;
	struct error failure;	/* why it is not connected */
	struct watch watch;
	struct listener listener;
	int listen_fd;
	struct timer check_timer;
	struct timer flush_timer;
	struct timer stall_timer;
	bool has_waiters;
	bool stalled;
	struct frame_queue in;
	struct frame_queue out;
};

/*
 * Parses "tap:NAME" or "stream:PATH[,server][,mtu=N]", either with
 * [,network=NAME]. Returns 0 or -1.
 */
int uplink_parse(struct uplink_config *config, const char *text, struct error *err);
/*
 * Opens files, so it comes before the sandbox. A peer that is absent is no error:
 * the uplink keeps trying. Returns NULL with @err set.
 */
struct uplink *uplink_add(struct fabric *fabric, const struct uplink_config *config,
			  struct error *err);
/* Leaves a listening socket's file behind, since the sandbox cannot remove it. */
void uplink_remove(struct uplink *uplink);
/* Says what keeps @uplink from carrying all of its network's traffic, if anything does. */
bool uplink_problem(struct uplink *uplink, struct error *problem);

/* Whether a sender should hold back. If so, the network's ports are resumed later. */
bool uplink_must_wait(struct uplink *uplink);
/* These return why the frame, or any packet, was dropped; or REASON_NONE. */
enum verbena_counter uplink_send_frame(struct uplink *uplink, const u8 *frame, size_t length);
enum verbena_counter uplink_send_segment(struct uplink *uplink, struct segment *seg);

#endif
