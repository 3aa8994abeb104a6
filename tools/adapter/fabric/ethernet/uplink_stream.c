// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An uplink over a UNIX stream socket, to QEMU's stream netdev or to another adapter. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/uplink.h"

static void adopt(struct uplink *uplink, int fd)
{
	int size = 1 << 20;

	/* For fewer and larger writes. It does no harm if the kernel grants less. */
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	uplink->fd = fd;
	uplink_connected(uplink);
}

static int stream_receive(struct uplink *uplink)
{
	ssize_t received = frame_queue_receive(&uplink->in, uplink->fd);
	const u8 *frame;
	size_t length;

	if (!received)
		return error_set(&uplink->failure, "the peer closed the connection");
	if (received < 0)
		return errno == EAGAIN ? 0 : error_set_errno(&uplink->failure, "cannot read");

	while ((frame = frame_queue_peek(&uplink->in, &length)) && length <= UPLINK_MAX_FRAME) {
		u32 taken = ethernet_receive(uplink, frame, length, frame_queue_end(&uplink->in));

		while (taken--)
			frame_queue_pop(&uplink->in, length);
	}
	if (length <= UPLINK_MAX_FRAME)
		return 0;
	/* Nothing tells where the next frame begins, so only a new connection can help. */
	stats_failure(&uplink->stats, "frame", OUTCOME_DROPPED, REASON_DROP_MALFORMED, NO_QPN);
	return error_set(&uplink->failure, "the peer announced a frame of %zu bytes: it does not use the framing of QEMU's stream netdev",
			 length);
}

static int stream_send(struct uplink *uplink)
{
	if (frame_queue_send(&uplink->out, uplink->fd) < 0 && errno != EAGAIN)
		return error_set_errno(&uplink->failure, "cannot write");
	return 0;
}

static void peer_arrived(struct listener *listener, int fd)
{
	struct uplink *uplink = container_of(listener, struct uplink, listener);

	/* The previous peer may have closed its end without our noticing yet. */
	if (uplink->connected && stream_receive(uplink))
		uplink_lost(uplink);
	if (!uplink->connected) {
		adopt(uplink, fd);
		return;
	}
	log_warn("uplink %s refused a second peer: give each one an uplink of its own",
		 uplink->config.name);
	close(fd);
}

static int stream_open(struct uplink *uplink, struct error *err)
{
	int ret;

	if (!uplink->config.server)
		return 0;
	error_set(&uplink->failure, "no peer has connected");
	uplink->listen_fd = socket_listen(uplink->config.target, SOCKET_NO_GROUP, err);
	if (uplink->listen_fd < 0)
		return -1;
	ret = listener_start(&uplink->listener, uplink->network->fabric->loop, uplink->listen_fd,
			     peer_arrived);
	if (ret)
		return error_set(err, "cannot listen on %s: %s", uplink->config.target,
				 strerror(-ret));
	return 0;
}

static void stream_check(struct uplink *uplink)
{
	int fd;

	if (uplink->connected || uplink->config.server)
		return;
	fd = socket_connect(uplink->config.target);
	if (fd >= 0)
		adopt(uplink, fd);
	else
		error_set(&uplink->failure, "cannot connect (%s): one of the two ends must listen, with \",server\"",
			  strerror(errno));
}

const struct uplink_medium stream_medium = {
	.open = stream_open,
	.check = stream_check,
	.receive = stream_receive,
	.send = stream_send,
};
