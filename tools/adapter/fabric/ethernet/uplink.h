/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A network's way out of the adapter: Ethernet frames over a TAP interface or a socket. */
#ifndef VERBENA_FABRIC_ETHERNET_UPLINK_H
#define VERBENA_FABRIC_ETHERNET_UPLINK_H

#include "base/socket.h"
#include "fabric/fabric.h"
#include "fabric/frame_queue.h"

/* The longest frame that is read; QEMU sends none longer. */
#define UPLINK_MAX_FRAME	(68U << 10)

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
	u32 mtu;		/* of a stream, or 0 for the largest */
};

struct uplink {
	struct uplink_config config;
	struct network *network;
	struct list node;
	struct list network_node;
	unsigned int number;	/* unique in the fabric */
	u8 group;		/* in a partition, or NO_GROUP */
	bool connected;
	u32 mtu;
	/* Only the counters of frames, of bytes and of drops are used. */
	struct stats stats;

	const struct uplink_medium *medium;
	int fd;
	struct error failure;	/* why it is not connected */
	struct watch watch;
	struct listener listener;
	int listen_fd;		/* a stream server's */
	int query_fd;		/* a socket for asking about a TAP interface */
	struct timer check_timer;
	struct timer flush_timer;
	struct timer stall_timer;
	bool congested;		/* a sender has found the queue above its high-water mark */
	bool stalled;		/* and the peer has since stopped reading */
	struct frame_queue in;
	struct frame_queue out;
};

/*
 * Opens files, so call it before entering the sandbox. A peer that is absent is no error:
 * the uplink keeps trying. Returns NULL with @err set.
 */
struct uplink *uplink_add(struct fabric *fabric, const struct uplink_config *config,
			  struct error *err);
/* Leaves a listening socket's file behind, since the sandbox cannot remove it. */
void uplink_remove(struct uplink *uplink);
void uplink_remove_all(struct fabric *fabric);
/* Says what keeps @uplink from carrying all of its network's traffic, if anything does. */
bool uplink_problem(struct uplink *uplink, struct error *problem);

/* The group, in a partition, of the machine behind @uplink that has @mac. */
u8 uplink_group_of(const struct uplink *uplink, const u8 *mac);
/* Whether @from should hold back @length bytes. If so, the network's ports are resumed later. */
bool uplink_must_wait(struct uplink *uplink, struct fabric_port *from, size_t length);
/* These return why the frame, or any packet, was dropped; or REASON_NONE. */
enum reason uplink_send_frame(struct uplink *uplink, const u8 *frame, size_t length);
enum reason uplink_send_segment(struct uplink *uplink, struct segment *seg);

/* What differs between a TAP interface and a socket. */
struct uplink_medium {
	/* Fails only if trying again later would not help. */
	int (*open)(struct uplink *uplink, struct error *err);
	/* Called now and then: connects if need be, and brings @mtu up to date. */
	void (*check)(struct uplink *uplink);
	/* These two do a bounded amount, and return -1 with @failure set if the link is lost. */
	int (*receive)(struct uplink *uplink);
	int (*send)(struct uplink *uplink);
	bool keeps_fd;		/* the descriptor outlasts a connection */
};

extern const struct uplink_medium tap_medium;
extern const struct uplink_medium stream_medium;

/* A medium calls this once @fd can carry frames. */
void uplink_connected(struct uplink *uplink);
/* A medium calls this, after setting @failure, when the connection is lost. */
void uplink_lost(struct uplink *uplink);

#endif
