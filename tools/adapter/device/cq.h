/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues and their notifications. */
#ifndef VERBENA_DEVICE_CQ_H
#define VERBENA_DEVICE_CQ_H

#include "device/device.h"

struct cq {
	struct object object;
	u32 producer;
	u32 consumer;		/* as last read */
	u32 depth;		/* how many completions it holds */
	u32 flags;
	bool broken;
	struct device *dev;
	struct ring ring;

	/* Completions whose notification has not been considered yet. */
	struct list filled_node;
	u32 considered;		/* the index that they start at */
	u32 last_solicited;
	bool solicited;
	struct arm_state answered;

	/* Moderation holds back a notification that is due. */
	u16 max_count;
	u16 period_us;
	u32 held;		/* completions since it fell due */
	bool overdue;
	struct timer timer;

	u32 eq;
	struct event_source notification;
	struct event_source error;
	struct list send_qps;
	struct list recv_qps;
	u32 srqs;

	/* For strict mode. */
	u32 withheld;		/* completions that it has yet to push */
	u32 polls_at_message;	/* the count of empty polls when the last message came */
	u32 awaited;		/* messages that came while the program was polling for them */
};

static inline struct cq *cq_find(const struct device *dev, u32 cqn)
{
	return (struct cq *)table_find(&dev->cqs, cqn);
}

/* If there is no room, the CQ breaks and its QPs fail on their next turn. */
void cq_push(struct cq *cq, const struct verbena_cqe *cqe, bool solicited);
/*
 * The two halves of cq_push() for a successful completion, between which the caller may change the
 * entry where it lies. If cq_begin() returns NULL, the CQ has no room and nothing has happened.
 */
struct verbena_cqe *cq_begin(struct cq *cq, const struct verbena_cqe *cqe);
void cq_commit(struct cq *cq, struct verbena_cqe *entry, bool solicited);
/* Raises an event for each CQ that was filled while armed. The scheduler calls it. */
void cqs_notify(struct device *dev);

enum verbena_cmd_status cq_create_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status cq_moderate_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status cq_resize_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status cq_destroy_cmd(struct device *dev, struct verbena_cmd *cmd);
/* For a reset. Returns false if there is none. */
bool cq_destroy_any(struct device *dev);

#endif
