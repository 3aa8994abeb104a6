/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A bounded queue of frames on their way to or from a descriptor. Each follows its
 * length, as 32 bits in network order, which is the framing of QEMU's stream netdev.
 */
#ifndef VERBENA_FABRIC_FRAME_QUEUE_H
#define VERBENA_FABRIC_FRAME_QUEUE_H

#include <sys/types.h>

#include "base/util.h"

#define FRAME_PREFIX		4

struct frame_queue {
	u8 *bytes;
	size_t size;
	size_t head;
	size_t tail;
};

/* These two return false if memory is short. */
bool frame_queue_init(struct frame_queue *queue, size_t size);
bool frame_queue_grow(struct frame_queue *queue, size_t at_least);
void frame_queue_destroy(struct frame_queue *queue);

static inline size_t frame_queue_used(const struct frame_queue *queue)
{
	return queue->tail - queue->head;
}

static inline const u8 *frame_queue_end(const struct frame_queue *queue)
{
	return queue->bytes + queue->tail;
}

static inline void frame_queue_clear(struct frame_queue *queue)
{
	queue->head = 0;
	queue->tail = 0;
}

/* Returns where to write a frame of up to @length bytes, or NULL if there is no room. */
u8 *frame_queue_reserve(struct frame_queue *queue, size_t length);
void frame_queue_commit(struct frame_queue *queue, size_t length);

/*
 * Returns the first frame, or NULL if not all of it has come. @length is set in
 * either case, to 0 while it is unknown.
 */
const u8 *frame_queue_peek(const struct frame_queue *queue, size_t *length);
void frame_queue_pop(struct frame_queue *queue, size_t length);

/* One send() or recv() on a stream socket, with that call's result. Sending never blocks. */
ssize_t frame_queue_send(struct frame_queue *queue, int fd);
ssize_t frame_queue_receive(struct frame_queue *queue, int fd);

#endif
