// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * recvmmsg() and sendmmsg() move one message each here. They are used because
 * they store their byte count in memory, which the next engine can read, and not
 * only in a register. Each barrier() separates two stores whose order that
 * engine relies on.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/release.h"
#include "vfio/stream.h"

/* Adds the last call's bytes to @end. An engine may die anywhere in it, and the next repeat it. */
static void commit_transfer(struct vfio_transfer *transfer)
{
	transfer->end = max(transfer->end, transfer->start + transfer->call.msg_len);
	barrier();
	transfer->call.msg_len = 0;
	barrier();
	transfer->start = transfer->end;
}

unsigned int vfio_stream_fds(const struct vfio_stream *stream, const int **fds)
{
	const struct cmsghdr *rights = (const void *)stream->rights;

	*fds = (const void *)CMSG_DATA(rights);
	if (rights->cmsg_len <= CMSG_LEN(0) || rights->cmsg_type != SCM_RIGHTS)
		return 0;
	return min_t(size_t, (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int), VFU_MAX_FDS);
}

/*
 * The descriptors leave the kept state before they are closed. If the engine dies in
 * between, the keeper closes them. In the other order, the next engine would close
 * numbers that may have been given out again.
 */
static void close_fds(struct vfio_stream *stream, bool held)
{
	struct cmsghdr *rights = (void *)stream->rights;
	const int *fds;
	unsigned int count = vfio_stream_fds(stream, &fds);

	rights->cmsg_len = 0;
	barrier();
	for (unsigned int i = 0; i < count; i++) {
		if (held)
			close(fds[i]);
		else
			release_fd(fds[i]);
	}
}

void vfio_stream_open(struct vfio_stream *stream, int fd)
{
	stream->consumed = 0;
	stream->reply_size = 0;
	stream->rx = (struct vfio_transfer){};
	barrier();
	stream->fd = fd;
}

void vfio_stream_recover(struct vfio_stream *stream)
{
	commit_transfer(&stream->rx);
	if (stream->reply_size) {
		commit_transfer(&stream->tx);
		stream->consumed = stream->reply_consumes;
	}
	if (stream->consumed == stream->rx.end)
		close_fds(stream, false);
}

static size_t buffered(const struct vfio_stream *stream)
{
	return stream->rx.end - stream->consumed;
}

static void copy_out(const struct vfio_stream *stream, void *to, size_t len)
{
	size_t offset = stream->consumed % VFIO_RING_SIZE;
	size_t first = min(len, VFIO_RING_SIZE - offset);

	memcpy(to, stream->ring + offset, first);
	if (unlikely(first < len))
		memcpy((u8 *)to + first, stream->ring, len - first);
}

/* The size of the current request, or of a header if even that has not all arrived. */
static size_t bytes_needed(const struct vfio_stream *stream)
{
	struct vfu_header header;

	if (buffered(stream) < sizeof(header))
		return sizeof(header);
	copy_out(stream, &header, sizeof(header));
	return header.size;
}

int vfio_stream_receive(struct vfio_stream *stream)
{
	size_t offset = stream->rx.end % VFIO_RING_SIZE;
	struct iovec parts[2];
	struct msghdr call = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	const int *fds;
	size_t room;

	if (vfio_stream_fds(stream, &fds)) {
		/* Descriptors are waiting, so read no further than the end of their message. */
		room = bytes_needed(stream) - buffered(stream);
	} else {
		room = VFIO_RING_SIZE - buffered(stream);
		call.msg_control = stream->rights;
		call.msg_controllen = sizeof(stream->rights);
	}
	parts[0] = (struct iovec){ stream->ring + offset, min(room, VFIO_RING_SIZE - offset) };
	parts[1] = (struct iovec){ stream->ring, room - parts[0].iov_len };

	stream->rx.call.msg_hdr = call;
	if (recvmmsg(stream->fd, &stream->rx.call, 1, MSG_DONTWAIT | MSG_CMSG_CLOEXEC, NULL) < 0)
		return -errno;
	if (!stream->rx.call.msg_len)
		return -ECONNRESET;
	commit_transfer(&stream->rx);
	return 0;
}

int vfio_stream_peek(struct vfio_stream *stream, struct vfio_request *request)
{
	size_t size = bytes_needed(stream);
	bool last = size == buffered(stream);

	if (size < sizeof(struct vfu_header) || size > VFU_MAX_MESSAGE)
		return -EPROTO;
	if (size > buffered(stream))
		return -EAGAIN;
	copy_out(stream, &request->message, size);
	request->fd_count = last ? vfio_stream_fds(stream, &request->fds) : 0;
	request->fds_lost = last && (stream->rx.call.msg_hdr.msg_flags & MSG_CTRUNC);
	request->fds_held = false;
	return 0;
}

void vfio_stream_finish(struct vfio_stream *stream, const struct vfio_request *request, int result)
{
	const struct vfu_header *header = &request->message.header;
	u64 next = stream->consumed + header->size;

	if (!(header->flags & VFU_NO_REPLY)) {
		stream->reply.header = (struct vfu_header){
			.id = header->id,
			.command = header->command,
			.size = sizeof(*header) + max(result, 0),
			.flags = VFU_TYPE_REPLY | (result < 0 ? VFU_ERROR : 0),
			.error = max(-result, 0),
		};
		stream->tx = (struct vfio_transfer){};
		stream->reply_consumes = next;
		barrier();
		stream->reply_size = stream->reply.header.size;
	}
	barrier();
	stream->consumed = next;
	barrier();
	if (request->fd_count)
		close_fds(stream, request->fds_held);
}

void vfio_stream_discard(struct vfio_stream *stream)
{
	stream->consumed = stream->rx.end;
	close_fds(stream, false);
}

int vfio_stream_flush(struct vfio_stream *stream)
{
	struct vfio_transfer *tx = &stream->tx;

	if (tx->end < stream->reply_size) {
		struct iovec rest = {
			.iov_base = (u8 *)&stream->reply + tx->end,
			.iov_len = stream->reply_size - tx->end,
		};

		tx->call.msg_hdr = (struct msghdr){ .msg_iov = &rest, .msg_iovlen = 1 };
		if (sendmmsg(stream->fd, &tx->call, 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			return -errno;
		commit_transfer(tx);
		if (tx->end < stream->reply_size)
			return -EAGAIN;
	}
	stream->reply_size = 0;
	barrier();
	return 0;
}

/* QEMU does not wake a caller when the socket closes: it would wait out its timeout. */
static void refuse_remaining_requests(struct vfio_stream *stream)
{
	struct vfio_request request;
	int err;

	/* Nothing more can arrive after this, so the loop ends. */
	err = shutdown(stream->fd, SHUT_RD);
	vfio_stream_recover(stream);
	while (!err && !vfio_stream_flush(stream)) {
		err = vfio_stream_peek(stream, &request);
		if (!err)
			vfio_stream_finish(stream, &request, -ENODEV);
		else if (err == -EAGAIN)
			err = vfio_stream_receive(stream);
	}
}

void vfio_stream_close(struct vfio_stream *stream)
{
	int fd = stream->fd;

	if (fd >= 0)
		refuse_remaining_requests(stream);
	stream->fd = -1;
	close_fds(stream, false);
	if (fd >= 0)
		release_connection(fd);
}
