// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/device.h"

#define EQ_MAX_ENTRIES		65536
#define EQ_FULL_RETRY		(5 * NSEC_PER_MSEC)

static void retry_full_queues(struct timer *timer)
{
	struct events *events = container_of(timer, struct events, retry);

	events->waiting |= events->full;
	events->full = 0;
}

void events_init(struct device *dev)
{
	struct events *events = &dev->events;

	*events = (struct events){};
	timer_init(&events->retry, retry_full_queues);
	event_source_init(&events->port, 0);
	for (unsigned int i = 0; i < VERBENA_MAX_EQS; i++)
		list_init(&events->eqs[i].waiting);
}

/* Every other source has gone by now. */
void events_reset(struct device *dev)
{
	timer_cancel(dev->loop, &dev->events.retry);
	events_init(dev);
}

bool eq_exists(const struct device *dev, u32 eq)
{
	return eq < VERBENA_MAX_EQS && dev->events.eqs[eq].ring.dma;
}

enum verbena_cmd_status eq_create(struct device *dev, struct verbena_cmd *cmd)
{
	u32 id = le32toh(cmd->id), vector = le32toh(cmd->eq.vector);
	struct ring ring;
	struct eq *eq;

	if (id >= VERBENA_MAX_EQS || eq_exists(dev, id) || vector >= VERBENA_MAX_VECTORS ||
	    !ring_init(&ring, &dev->bus.dma, &cmd->eq.ring, EQ_MAX_ENTRIES) ||
	    ring_stride(&ring) != sizeof(struct verbena_eqe))
		return VERBENA_CMD_INVALID;

	eq = &dev->events.eqs[id];
	eq->ring = ring;
	eq->vector = vector;
	eq->producer = VERBENA_RING_START;
	eq->consumer = VERBENA_RING_START;
	return VERBENA_CMD_OK;
}

void event_raise(struct device *dev, u32 eq, struct event_source *source,
		 enum verbena_event event)
{
	if (!eq_exists(dev, eq))
		return;
	if (!source->pending)
		list_add_tail(&source->node, &dev->events.eqs[eq].waiting);
	source->pending |= BIT(event);
	dev->events.waiting |= BIT_ULL(eq);
}

void device_raise(struct device *dev, enum verbena_event event)
{
	event_raise(dev, 0, &dev->events.port, event);
}

/* Writes what fits. Returns false if the ring is not mapped. */
static bool eq_fill(struct eq *eq)
{
	struct event_source *source;

	if (!ring_read_consumer(&eq->ring, &eq->consumer))
		return false;
	while (eq->producer - eq->consumer < ring_size(&eq->ring) &&
	       (source = list_first(&eq->waiting, struct event_source, node))) {
		struct verbena_eqe eqe = {
			.event = htole32(__builtin_ctz(source->pending)),
			.id = htole32(source->id),
		};

		if (!ring_produce(&eq->ring, eq->producer++, &eqe))
			return false;
		source->pending &= source->pending - 1;
		if (!source->pending)
			list_del(&source->node);
	}
	return true;
}

static void eq_interrupt(struct device *dev, struct eq *eq)
{
	struct armings armings;

	/* Either this sees the arming, or the guest sees the entries after it has armed. */
	full_fence();
	armings = ring_read_armings(&eq->ring, &eq->answered);
	if (!armings_cover(&armings, VERBENA_ARM_NEXT, eq->producer - 1))
		return;
	armings_answer(&armings, &eq->answered, eq->producer - 1);
	dev->stats.counters[VERBENA_CNT_INTERRUPTS]++;
	bus_interrupt(&dev->bus, eq->vector);
}

void events_deliver(struct device *dev)
{
	struct events *events = &dev->events;

	for (; events->waiting; events->waiting &= events->waiting - 1) {
		unsigned int id = __builtin_ctzll(events->waiting);
		struct eq *eq = &events->eqs[id];

		if (!eq_fill(eq)) {
			stats_failure(&dev->stats, "event", OUTCOME_FAILED, REASON_BAD_RING,
				      NO_QPN);
			device_fail(dev, "an event queue is not mapped for DMA");
			return;
		}
		eq_interrupt(dev, eq);
		if (list_empty(&eq->waiting))
			continue;
		events->full |= BIT_ULL(id);
		if (!timer_armed(&events->retry))
			timer_arm(dev->loop, &events->retry, EQ_FULL_RETRY);
	}
}
