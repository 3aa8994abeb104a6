/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Event queues. An event waits as a bit in its source until there is room, so
 * none is lost and a guest that stops reading costs no memory.
 */
#ifndef VERBENA_DEVICE_EVENT_H
#define VERBENA_DEVICE_EVENT_H

#include "base/loop.h"
#include "device/ring.h"

struct device;

struct event_source {
	struct list node;
	u32 id;
	u32 pending;		/* bits of enum verbena_event */
};

struct eq {
	struct ring ring;
	struct list waiting;	/* event sources */
	struct arm_state answered;
	u32 producer;
	u32 consumer;
	u32 vector;
};

struct events {
	u64 waiting;		/* a bit for each EQ that has events to write */
	u64 full;		/* a bit for each EQ that had no room for them */
	struct timer retry;
	struct event_source port;
	struct eq eqs[VERBENA_MAX_EQS];
};

void events_init(struct device *dev);
void events_reset(struct device *dev);
enum verbena_cmd_status eq_create(struct device *dev, struct verbena_cmd *cmd);
bool eq_exists(const struct device *dev, u32 eq);

static inline void event_source_init(struct event_source *source, u32 id)
{
	list_init(&source->node);
	source->id = id;
	source->pending = 0;
}

static inline void event_source_cancel(struct event_source *source)
{
	list_del(&source->node);
	source->pending = 0;
}

/* A source always uses the same @eq. */
void event_raise(struct device *dev, u32 eq, struct event_source *source,
		 enum verbena_event event);
/* For the events that name no object: those up to VERBENA_EV_IW_CM, and page faults. */
void device_raise(struct device *dev, enum verbena_event event);
/* Writes out the raised events and interrupts the guest. The scheduler calls it. */
void events_deliver(struct device *dev);

#endif
