/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive queues, a QP's own and shared ones. */
#ifndef VERBENA_DEVICE_RECEIVE_H
#define VERBENA_DEVICE_RECEIVE_H

#include "device/key.h"

struct cq;

struct recv_queue {
	struct ring ring;
	u32 next;
};

struct srq {
	struct object object;
	struct recv_queue queue;
	struct key_user user;
	u32 limit;		/* 0 while not armed */
	u32 xrcd;
	u32 cookie;
	struct cq *cq;		/* XRC only */
	bool broken;
	struct list qps;
	struct event_source events;
};

/* The adapter's copy of a receive work request. */
struct receive {
	u32 index;		/* in its ring */
	u32 tag;
	u8 num_sge;
	bool malformed;
	u64 capacity;
	struct verbena_sge sges[VERBENA_MAX_SGE];
};

enum take_result {
	TAKE_DONE,
	TAKE_EMPTY,
	TAKE_BROKEN,		/* the ring is no longer mapped */
};

enum take_result recv_queue_take(struct recv_queue *queue, struct receive *recv);
/* Undoes that, unless a later request has been taken since. Returns whether it did. */
bool recv_queue_put_back(struct recv_queue *queue, const struct receive *recv);
/* Takes a request and raises the limit event. A broken ring fails the SRQ and its QPs. */
enum take_result srq_take(struct srq *srq, struct receive *recv);

static inline struct srq *srq_find(const struct device *dev, u32 srqn)
{
	return (struct srq *)table_find(&dev->srqs, srqn);
}

enum verbena_cmd_status srq_create_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status srq_arm_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status srq_resize_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status srq_query_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status srq_destroy_cmd(struct device *dev, struct verbena_cmd *cmd);
/* For a reset. Returns false if there is none. */
bool srq_destroy_any(struct device *dev);

#endif
