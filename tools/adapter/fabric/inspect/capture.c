// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabric/frame_queue.h"
#include "fabric/inspect/capture.h"
#include "fabric/inspect/inspect.h"
#include "fabric/link.h"
#include "fabric/wire.h"

#define QUEUE_SIZE	(16U << 20)

struct capture {
	struct fabric_port *port;
	struct list node;
	struct watch watch;
	struct frame_queue queue;
	u32 snap_length;
	u64 missed;
	bool stopping;		/* the reader wants no more packets */
	bool ended;		/* the last record is in the queue */
};

static void capture_free(struct capture *capture)
{
	int fd = capture->watch.fd;

	list_del(&capture->node);
	inspect_update(capture->port);
	loop_unwatch(capture->port->fabric->loop, &capture->watch);
	close(fd);
	frame_queue_destroy(&capture->queue);
	free(capture);
}

static bool add_record(struct capture *capture, const u8 *packet, size_t length)
{
	struct capture_record record = { .missed = capture->missed, .length = length };
	size_t kept = min_t(size_t, length, capture->snap_length);
	u8 *room = frame_queue_reserve(&capture->queue, sizeof(record) + kept);

	if (!room)
		return false;
	record.time = device_clock();
	memcpy(room, &record, sizeof(record));
	if (kept)
		memcpy(room + sizeof(record), packet, kept);
	frame_queue_commit(&capture->queue, sizeof(record) + kept);
	return true;
}

static void watch_reader(struct capture *capture)
{
	u32 events = EPOLLOUT;

	if (!capture->stopping)
		events = EPOLLRDHUP | (frame_queue_used(&capture->queue) ? EPOLLOUT : 0);
	loop_modify(capture->port->fabric->loop, &capture->watch, events);
}

/* Returns false once there is nothing more to do for this reader. */
static bool serve_reader(struct capture *capture)
{
	if (capture->stopping && !capture->ended)
		capture->ended = add_record(capture, NULL, 0);
	if (frame_queue_send(&capture->queue, capture->watch.fd) < 0 && errno != EAGAIN)
		return false;
	return !capture->ended || frame_queue_used(&capture->queue);
}

static void reader_ready(struct watch *watch, u32 events)
{
	struct capture *capture = container_of(watch, struct capture, watch);

	if (events & EPOLLRDHUP)
		capture->stopping = true;
	if (!(events & (EPOLLHUP | EPOLLERR)) && serve_reader(capture))
		watch_reader(capture);
	else
		capture_free(capture);
}

int capture_start(struct fabric_port *port, int fd, u32 snap_length, struct error *err)
{
	unsigned int count = 0;
	struct capture *capture;
	int ret = -ENOMEM;

	list_for_each_entry(capture, &port->captures, node)
		count++;
	if (count >= CAPTURE_MAX_READERS)
		return error_set(err, "port %s already has %d captures: stop one",
				 fabric_port_name(port), CAPTURE_MAX_READERS);

	capture = calloc(1, sizeof(*capture));
	if (!capture)
		goto err;
	if (!frame_queue_init(&capture->queue, QUEUE_SIZE))
		goto err_free;
	ret = loop_watch(port->fabric->loop, &capture->watch, fd, EPOLLRDHUP, reader_ready);
	if (ret)
		goto err_queue;
	capture->port = port;
	capture->snap_length = snap_length;
	list_add_tail(&capture->node, &port->captures);
	inspect_update(port);
	return 0;

err_queue:
	frame_queue_destroy(&capture->queue);
err_free:
	free(capture);
err:
	errno = -ret;
	return error_set_errno(err, "cannot start a capture");
}

void capture_stop_all(struct fabric_port *port)
{
	struct capture *capture, *next;

	list_for_each_entry_safe(capture, next, &port->captures, node) {
		capture->stopping = true;
		serve_reader(capture);
		capture_free(capture);
	}
}

void capture_set_sniffed(struct fabric_port *port, bool sniffed)
{
	if (port->sniffed == sniffed)
		return;
	port->sniffed = sniffed;
	inspect_update(port);
}

void capture_frame(struct fabric_port *port, const u8 *frame, size_t length)
{
	struct capture *capture;

	if (port->sniffed)
		port->layer->sniff(port, frame, length);
	list_for_each_entry(capture, &port->captures, node) {
		if (capture->stopping)
			continue;
		if (!add_record(capture, frame, length))
			capture->missed++;
		watch_reader(capture);
	}
}

/* If no reader has room, counts @packets as missed without encoding them, and returns true. */
static bool all_readers_miss(struct fabric_port *port, u32 packets)
{
	struct capture *capture;

	if (port->sniffed)
		return false;
	list_for_each_entry(capture, &port->captures, node)
		if (!capture->stopping && frame_queue_reserve(&capture->queue, WIRE_MAX_FRAME))
			return false;
	list_for_each_entry(capture, &port->captures, node)
		if (!capture->stopping)
			capture->missed += packets;
	return true;
}

void capture_segment(struct fabric_port *port, struct segment *seg)
{
	u8 frame[WIRE_MAX_FRAME];
	struct segment packet;
	size_t length;

	if (!port->layer->encode || segment_packet_length(seg) > MAX_PATH_MTU)
		return;
	for (u32 i = 0; i < seg->packets && !all_readers_miss(port, seg->packets - i); i++) {
		wire_slice(seg, i, &packet);
		length = port->layer->encode(&packet, frame);
		if (!length)
			return;
		capture_frame(port, frame, length);
	}
}
