// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device: its life, its registers and its doorbells. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "device/address.h"
#include "device/cq.h"
#include "device/qp.h"
#include "device/report.h"

/* How many objects a reset frees before the other ports get a turn. */
#define RESET_BATCH 1024

#define CHANNEL_QP_TYPES (BIT(VERBENA_QP_GSI) | BIT(VERBENA_QP_RC) | BIT(VERBENA_QP_UC) | \
			  BIT(VERBENA_QP_UD) | BIT(VERBENA_QP_XRC_INI) | BIT(VERBENA_QP_XRC_TGT))

static const struct transport_rules transport_rules[] = {
	[VERBENA_TRANSPORT_ROCE] = {
		.qp_types = CHANNEL_QP_TYPES | BIT(VERBENA_QP_RAW),
		.read_sink_access = VERBENA_ACCESS_LOCAL_WRITE,
		.max_read_sge = VERBENA_MAX_SGE,
		.rnr_retry = true,
		.ethernet = true,
	},
	[VERBENA_TRANSPORT_IWARP] = {
		.qp_types = BIT(VERBENA_QP_RC) | BIT(VERBENA_QP_RAW),
		/* On its wire, the answer to a READ is a write to the sink. */
		.read_sink_access = VERBENA_ACCESS_REMOTE_WRITE,
		.max_read_sge = 1,
		.ethernet = true,
	},
	[VERBENA_TRANSPORT_IB] = {
		.qp_types = CHANNEL_QP_TYPES | BIT(VERBENA_QP_SMI),
		.read_sink_access = VERBENA_ACCESS_LOCAL_WRITE,
		.max_read_sge = VERBENA_MAX_SGE,
		.rnr_retry = true,
	},
};

static struct device *to_device(struct bus *bus)
{
	return container_of(bus, struct device, bus);
}

u64 device_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void *device_alloc(struct device *dev, size_t size)
{
	void *memory = size <= DEVICE_MAX_MEMORY - dev->memory_used ? calloc(1, size) : NULL;

	if (!memory) {
		stats_failure(&dev->stats, "allocation", OUTCOME_REFUSED, REASON_MEMORY_LIMIT,
			      NO_QPN);
		return NULL;
	}
	dev->memory_used += size;
	if (dev->config.resident)
		explicit_bzero(memory, size);
	return memory;
}

void device_free(struct device *dev, void *memory, size_t size)
{
	if (memory)
		dev->memory_used -= size;
	free(memory);
}

void *device_new_object(struct device *dev, struct table *table, size_t size)
{
	struct object *object = device_alloc(dev, size);

	if (object && !table_add(table, object)) {
		device_free(dev, object, size);
		return NULL;
	}
	return object;
}

void device_delete_object(struct device *dev, struct table *table, struct object *object,
			  size_t size)
{
	table_remove(table, object);
	device_free(dev, object, size);
}

static void set_state(struct device *dev, enum verbena_hw_state state)
{
	bool was_running = dev->running;

	dev->state = state;
	dev->running = state == VERBENA_HW_READY && bus_dma_enabled(&dev->bus);
	if (dev->running != was_running)
		dev->link_ops->changed(dev);
}

void device_fail(struct device *dev, const char *why)
{
	if (dev->state == VERBENA_HW_FATAL)
		return;
	log_warn("port %s: fatal error: %s", dev->config.name, why);
	set_state(dev, VERBENA_HW_FATAL);
	bus_interrupt(&dev->bus, 0);
}

/* Objects go before those that they refer to. */
static bool destroy_any_object(struct device *dev)
{
	return dev->link_ops->destroy_any(dev) || qp_destroy_any(dev) || srq_destroy_any(dev) ||
	       cq_destroy_any(dev) || mr_destroy_any(dev);
}

static void continue_reset(struct timer *timer)
{
	struct device *dev = container_of(timer, struct device, reset_timer);

	for (unsigned int i = 0; i < RESET_BATCH; i++) {
		if (!destroy_any_object(dev)) {
			events_reset(dev);
			timer_cancel(dev->loop, timer);
			dev->bus.resetting = false;
			return;
		}
	}
	timer_arm(dev->loop, timer, 0);
}

static void finish_reset(struct device *dev)
{
	while (dev->bus.resetting)
		continue_reset(&dev->reset_timer);
}

static void device_reset(struct device *dev)
{
	set_state(dev, VERBENA_HW_DISABLED);
	dev->link_ops->reset(dev);
	dev->bus.resetting = true;
	continue_reset(&dev->reset_timer);
	addresses_reset(dev);
	dev->link_ops->changed(dev);
}

static void device_enable(struct device *dev)
{
	if (dev->state != VERBENA_HW_DISABLED)
		return;
	/* Only a driver that did not wait to read DISABLED leaves anything to do here. */
	finish_reset(dev);
	if (dev->cmd_ring % RING_PAGE_SIZE) {
		device_fail(dev, "the command ring is not aligned to 4 KiB");
		return;
	}
	dev->cmd_index = VERBENA_RING_START;
	dev->polling_commands = false;
	dev->command_event_due = false;
	dev->paging.in_section = false;
	set_state(dev, VERBENA_HW_READY);
}

static u32 read_register(struct bus *bus, u32 offset)
{
	const struct strict_config *strict = to_device(bus)->config.strict;

	switch (offset) {
	case VERBENA_REG_MAGIC:
		return VERBENA_MAGIC;
	case VERBENA_REG_VERSION:
		return VERBENA_HW_VERSION;
	case VERBENA_REG_FEATURES:
		return VERBENA_FEATURE_TSO | VERBENA_FEATURE_LIMITS | VERBENA_FEATURE_ECHO |
		       LINK_FEATURES | VERBENA_FEATURE_STATIC_RATE | VERBENA_FEATURE_PAGING |
		       VERBENA_FEATURE_QP_OWNER | (strict ? VERBENA_FEATURE_STRICT : 0);
	case VERBENA_REG_STRICT_SEED:
		return strict ? strict->seed : 0;
	case VERBENA_REG_STATE:
		return to_device(bus)->state;
	default:
		return 0;
	}
}

static void ring_doorbell(struct bus *bus, u32 context, u32 qpn)
{
	struct device *dev = to_device(bus);
	struct qp *qp = qp_find(dev, qpn);

	dev->stats.counters[VERBENA_CNT_DOORBELLS]++;
	if (!qp || qp->context != context) {
		dev->stats.counters[VERBENA_CNT_BAD_DOORBELL]++;
		return;
	}
	qp_note_doorbell(qp);
	dev->qp_ops->kick(qp);
}

/* If the word is not mapped, the driver sees no echo and reads the state instead. */
static void echo(struct device *dev, u32 value)
{
	__le32 *word;

	if (!dev->running)
		return;
	word = dma_translate_whole(&dev->bus.dma, dev->cmd_ring + VERBENA_ECHO_OFFSET,
				   sizeof(*word), true);
	if (word)
		WRITE_ONCE(*word, htole32(value));
}

static void write_register(struct bus *bus, u32 offset, u32 value)
{
	struct device *dev = to_device(bus);
	bool disabled = dev->state == VERBENA_HW_DISABLED;

	switch (offset) {
	case VERBENA_REG_CONTROL:
		if (value == VERBENA_CONTROL_RESET)
			device_reset(dev);
		else if (value == VERBENA_CONTROL_ENABLE)
			device_enable(dev);
		break;
	case VERBENA_REG_CMD_RING_LO:
		if (disabled)
			dev->cmd_ring = (dev->cmd_ring & ~(u64)UINT32_MAX) | value;
		break;
	case VERBENA_REG_CMD_RING_HI:
		if (disabled)
			dev->cmd_ring = (u64)value << 32 | (u32)dev->cmd_ring;
		break;
	case VERBENA_REG_ECHO:
		echo(dev, value);
		break;
	case VERBENA_REG_CMD_DOORBELL:
		dev->polling_commands = true;
		dev->command_event_due |= value == VERBENA_CMD_DOORBELL_NOTIFY;
		break;
	default:
		break;
	}
}

static void reset_from_bus(struct bus *bus)
{
	device_reset(to_device(bus));
}

static void dma_changed(struct bus *bus)
{
	struct device *dev = to_device(bus);

	set_state(dev, dev->state);
}

static void fail_from_bus(struct bus *bus)
{
	device_fail(to_device(bus), bus->failure);
}

static const struct bus_device_ops bus_device_ops = {
	.read_register = read_register,
	.write_register = write_register,
	.doorbell = ring_doorbell,
	.reset = reset_from_bus,
	.dma_changed = dma_changed,
	.fail = fail_from_bus,
};

static void destroy_tables(struct device *dev)
{
	table_destroy(&dev->qps);
	table_destroy(&dev->mrs);
	table_destroy(&dev->cqs);
	table_destroy(&dev->srqs);
	free(dev->reports);
}

static int init_tables(struct device *dev)
{
	/*
	 * Ports number their QPs and keys differently, as cards do. That shows up a
	 * program that uses its own number for its peer's, and keeps a packet meant for
	 * an earlier engine's QP away from this one's.
	 */
	u32 seed = (device_clock() ^ (uintptr_t)dev) * 0x9e3779b97f4a7c15ULL >> 32;

	if (dev->config.strict) {
		dev->reports = calloc(1, sizeof(*dev->reports));
		if (!dev->reports)
			return -ENOMEM;
	}
	return table_init(&dev->qps, WITH_RESERVE(DEVICE_MAX_QPS), seed & 0xfffff) ?:
	       table_init(&dev->mrs, WITH_RESERVE(DEVICE_MAX_MRS), seed >> 12) ?:
	       table_init(&dev->cqs, WITH_RESERVE(DEVICE_MAX_CQS), TABLE_FIRST_ID) ?:
	       table_init(&dev->srqs, WITH_RESERVE(DEVICE_MAX_SRQS), TABLE_FIRST_ID);
}

int device_init(struct device *dev, struct loop *loop, struct bus_frontend *frontend,
		const struct device_config *config, const struct link_ops *link_ops,
		const struct qp_ops *qp_ops)
{
	int err;

	*dev = (struct device){
		.state = VERBENA_HW_DISABLED,
		.rules = &transport_rules[config->transport],
		.link_ops = link_ops,
		.qp_ops = qp_ops,
		.loop = loop,
		.config = *config,
		.link = {
			.state = VERBENA_PORT_DOWN,
			.gid_prefix = { 0xfe, 0x80 },
			.pkeys = { DEFAULT_PKEY },
		},
		.bus = {
			.frontend = frontend,
			.device_ops = &bus_device_ops,
			.loop = loop,
			.name = config->name,
			.ethernet = transport_rules[config->transport].ethernet,
		},
	};
	if (!config->card)
		dev->config.card = &verbena_card;
	list_init(&dev->all_qps);
	list_init(&dev->raw_qps);
	list_init(&dev->mcast_groups);
	list_init(&dev->filled_cqs);
	list_init(&dev->paging.unfetched);
	timer_init(&dev->reset_timer, continue_reset);
	events_init(dev);
	addresses_reset(dev);

	err = init_tables(dev) ?: bus_start(&dev->bus);
	if (err) {
		destroy_tables(dev);
		return err;
	}
	if (bus_attached(&dev->bus))
		device_fail(dev, "the engine was restarted");
	return 0;
}

void device_destroy(struct device *dev)
{
	device_reset(dev);
	finish_reset(dev);
	bus_stop(&dev->bus);
	destroy_tables(dev);
}
