/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A connection's byte streams, kept so that the engine can be killed at any
 * instruction and its successor loses no byte or descriptor, and answers no
 * request twice. It may run the last request twice.
 */
#ifndef VERBENA_VFIO_STREAM_H
#define VERBENA_VFIO_STREAM_H

#include <sys/socket.h>

#include "vfio/protocol.h"

#define VFIO_RING_SIZE 32768

/* Progress in one direction. */
struct vfio_transfer {
	struct mmsghdr call;	/* the kernel itself stores the byte count here */
	u64 start;		/* the position at which that call began */
	u64 end;
};

struct vfio_stream {
	int fd;			/* -1 with no client */

	u64 consumed;		/* where the current request starts */
	struct vfio_transfer rx;
	/* Descriptors, which belong to the message that holds the last byte received. */
	u8 rights[CMSG_SPACE(VFU_MAX_FDS * sizeof(int))] __aligned(8);
	u8 ring[VFIO_RING_SIZE];

	u32 reply_size;		/* not 0 from when a reply is complete until it has gone */
	u64 reply_consumes;	/* where the request that it answers ends */
	struct vfio_transfer tx;
	struct vfu_message reply;
};

struct vfio_request {
	unsigned int fd_count;
	const int *fds;		/* closed by vfio_stream_finish() */
	bool fds_lost;		/* the kernel dropped some */
	bool fds_held;		/* the port has other references, so closing these is quick */
	struct vfu_message message;
};

void vfio_stream_open(struct vfio_stream *stream, int fd);
/* Refuses each request that awaits an answer, and hangs up. */
void vfio_stream_close(struct vfio_stream *stream);
/* Completes whatever step the last engine was in. */
void vfio_stream_recover(struct vfio_stream *stream);

/*
 * One system call each. They return 0, -EAGAIN, or another negative errno if
 * the client has gone. Receive only when no whole request is buffered.
 */
int vfio_stream_receive(struct vfio_stream *stream);
int vfio_stream_flush(struct vfio_stream *stream);

/* Copies out the current request. Returns 0, -EAGAIN, or -EPROTO for an impossible size. */
int vfio_stream_peek(struct vfio_stream *stream, struct vfio_request *request);
/*
 * Consumes the request, and queues stream->reply if one is wanted. @result is the size
 * of that reply's payload, or a negative errno. The last reply must have been sent.
 */
void vfio_stream_finish(struct vfio_stream *stream, const struct vfio_request *request, int result);
void vfio_stream_discard(struct vfio_stream *stream);

/* The descriptors that have been received and not yet closed. */
unsigned int vfio_stream_fds(const struct vfio_stream *stream, const int **fds);

#endif
