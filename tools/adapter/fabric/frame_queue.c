// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <sys/socket.h>

#include "fabric/bytes.h"
#include "fabric/frame_queue.h"

bool frame_queue_init(struct frame_queue *queue, size_t size)
{
	*queue = (struct frame_queue){ .bytes = malloc(size), .size = size };
	return queue->bytes;
}

bool frame_queue_grow(struct frame_queue *queue, size_t at_least)
{
	size_t size = max(at_least, 2 * queue->size);
	u8 *bytes;

	if (queue->size >= at_least)
		return true;
	bytes = realloc(queue->bytes, size);
	if (!bytes)
		return false;
	queue->bytes = bytes;
	queue->size = size;
	return true;
}

void frame_queue_destroy(struct frame_queue *queue)
{
	free(queue->bytes);
}

static void move_to_front(struct frame_queue *queue)
{
	memmove(queue->bytes, queue->bytes + queue->head, frame_queue_used(queue));
	queue->tail -= queue->head;
	queue->head = 0;
}

static void consume(struct frame_queue *queue, size_t length)
{
	queue->head += length;
	if (queue->head == queue->tail)
		frame_queue_clear(queue);
}

u8 *frame_queue_reserve(struct frame_queue *queue, size_t length)
{
	length += FRAME_PREFIX;
	/* Never move more than is gained, or a slow reader would cost a large copy per frame. */
	if (queue->size - queue->tail < length && queue->head >= frame_queue_used(queue))
		move_to_front(queue);
	return queue->size - queue->tail < length ? NULL :
						    queue->bytes + queue->tail + FRAME_PREFIX;
}

void frame_queue_commit(struct frame_queue *queue, size_t length)
{
	put_be32(queue->bytes + queue->tail, length);
	queue->tail += FRAME_PREFIX + length;
}

const u8 *frame_queue_peek(const struct frame_queue *queue, size_t *length)
{
	const u8 *prefix = queue->bytes + queue->head;
	size_t used = frame_queue_used(queue);

	*length = 0;
	if (used < FRAME_PREFIX)
		return NULL;
	*length = get_be32(prefix);
	return used - FRAME_PREFIX < *length ? NULL : prefix + FRAME_PREFIX;
}

void frame_queue_pop(struct frame_queue *queue, size_t length)
{
	consume(queue, FRAME_PREFIX + length);
}

ssize_t frame_queue_send(struct frame_queue *queue, int fd)
{
	ssize_t sent = send(fd, queue->bytes + queue->head, frame_queue_used(queue),
			    MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent > 0)
		consume(queue, sent);
	return sent;
}

ssize_t frame_queue_receive(struct frame_queue *queue, int fd)
{
	ssize_t received;

	move_to_front(queue);
	received = recv(fd, queue->bytes + queue->tail, queue->size - queue->tail, 0);
	if (received > 0)
		queue->tail += received;
	return received;
}
