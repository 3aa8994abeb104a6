// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The PCI function: its life, its registers and its doorbells. */
#include <stdlib.h>

#include "base/log.h"
#include "device/address.h"
#include "device/cq.h"
#include "device/qp.h"

#define PCI_CLASS_ETHERNET	0x020000
#define PCI_CLASS_INFINIBAND	0x020700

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

static struct device *to_device(struct vfio_dev *vfio)
{
	return container_of(vfio, struct device, vfio);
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

	if (memory)
		dev->memory_used += size;
	else
		stats_failure(&dev->stats, "allocation", OUTCOME_REFUSED, REASON_MEMORY_LIMIT,
			      NO_QPN);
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
	dev->running = state == VERBENA_HW_READY && vfio_bus_master(&dev->vfio);
	if (dev->running != was_running)
		dev->link_ops->changed(dev);
}

void device_fail(struct device *dev, const char *why)
{
	if (dev->state == VERBENA_HW_FATAL)
		return;
	log_warn("port %s: fatal error: %s", dev->config.name, why);
	set_state(dev, VERBENA_HW_FATAL);
	vfio_signal(&dev->vfio, 0);
}

static void device_reset(struct device *dev)
{
	set_state(dev, VERBENA_HW_DISABLED);
	dev->link_ops->reset(dev);
	qp_destroy_all(dev);
	srq_destroy_all(dev);
	cq_destroy_all(dev);
	mr_destroy_all(dev);
	events_reset(dev);
	addresses_reset(dev);
	dev->link_ops->changed(dev);
}

static void device_enable(struct device *dev)
{
	if (dev->state != VERBENA_HW_DISABLED)
		return;
	if (dev->cmd_ring % RING_PAGE_SIZE) {
		device_fail(dev, "the command ring is not aligned to 4 KiB");
		return;
	}
	dev->cmd_index = VERBENA_RING_START;
	dev->polling_commands = false;
	dev->command_event_due = false;
	set_state(dev, VERBENA_HW_READY);
}

static u64 bar_read(struct vfio_dev *vfio, unsigned int bar, u64 offset, unsigned int size)
{
	if (bar != VERBENA_BAR_REGS || size != sizeof(u32))
		return 0;
	switch (offset) {
	case VERBENA_REG_MAGIC:
		return VERBENA_MAGIC;
	case VERBENA_REG_VERSION:
		return VERBENA_HW_VERSION;
	case VERBENA_REG_FEATURES:
		return VERBENA_FEATURE_TSO;
	case VERBENA_REG_STATE:
		return to_device(vfio)->state;
	default:
		return 0;
	}
}

static void ring_doorbell(struct device *dev, u64 context, u32 qpn)
{
	struct qp *qp = qp_find(dev, qpn);

	dev->stats.counters[VERBENA_CNT_DOORBELLS]++;
	if (qp && qp->context == context)
		dev->qp_ops->kick(qp);
	else
		dev->stats.counters[VERBENA_CNT_BAD_DOORBELL]++;
}

static void write_register(struct device *dev, u64 offset, u32 value)
{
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
	case VERBENA_REG_CMD_DOORBELL:
		dev->polling_commands = true;
		dev->command_event_due |= value == VERBENA_CMD_DOORBELL_NOTIFY;
		break;
	default:
		break;
	}
}

static void bar_write(struct vfio_dev *vfio, unsigned int bar, u64 offset, unsigned int size,
		      u64 value)
{
	if (size != sizeof(u32))
		return;
	if (bar == VERBENA_BAR_DOORBELL)
		ring_doorbell(to_device(vfio), offset / VERBENA_DOORBELL_STRIDE, value);
	else if (bar == VERBENA_BAR_REGS)
		write_register(to_device(vfio), offset, value);
}

static void function_reset(struct vfio_dev *vfio)
{
	device_reset(to_device(vfio));
}

static void bus_master_changed(struct vfio_dev *vfio, bool enabled)
{
	struct device *dev = to_device(vfio);

	set_state(dev, dev->state);
}

static void client_failed(struct vfio_dev *vfio, const char *reason)
{
	device_fail(to_device(vfio), reason);
}

static const struct vfio_ops vfio_ops = {
	.bar_read = bar_read,
	.bar_write = bar_write,
	.reset = function_reset,
	.bus_master = bus_master_changed,
	.attach = function_reset,
	.detach = function_reset,
	.fail = client_failed,
};

static void destroy_tables(struct device *dev)
{
	table_destroy(&dev->qps);
	table_destroy(&dev->mrs);
	table_destroy(&dev->cqs);
	table_destroy(&dev->srqs);
}

static int init_tables(struct device *dev)
{
	/*
	 * Ports number their QPs and keys differently, as cards do. That shows up a
	 * program that uses its own number for its peer's, and keeps a packet meant for
	 * an earlier engine's QP away from this one's.
	 */
	u32 seed = (device_clock() ^ (uintptr_t)dev) * 0x9e3779b97f4a7c15ULL >> 32;

	return table_init(&dev->qps, DEVICE_MAX_QPS, seed & 0xfffff) ?:
	       table_init(&dev->mrs, DEVICE_MAX_MRS, seed >> 12) ?:
	       table_init(&dev->cqs, DEVICE_MAX_CQS, TABLE_FIRST_ID) ?:
	       table_init(&dev->srqs, DEVICE_MAX_SRQS, TABLE_FIRST_ID);
}

static int serve(struct device *dev, struct vfio_state *state)
{
	const struct vfio_desc desc = {
		.vendor_id = VERBENA_PCI_VENDOR,
		.device_id = VERBENA_PCI_DEVICE,
		.subsystem_vendor_id = VERBENA_PCI_VENDOR,
		.subsystem_id = VERBENA_PCI_DEVICE,
		.class_code = dev->rules->ethernet ? PCI_CLASS_ETHERNET : PCI_CLASS_INFINIBAND,
		.revision = VERBENA_HW_VERSION,
		.bars[VERBENA_BAR_REGS].size = VERBENA_BAR_REGS_SIZE,
		.bars[VERBENA_BAR_DOORBELL].size = (u64)VERBENA_BAR_DOORBELL_SIZE,
		.vectors = VERBENA_MAX_VECTORS,
		.msix = dev->config.msix,
	};

	return vfio_dev_init(&dev->vfio, dev->loop, state, dev->config.name, &desc, &vfio_ops);
}

int device_init(struct device *dev, struct loop *loop, struct vfio_state *state,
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
	};
	list_init(&dev->all_qps);
	list_init(&dev->raw_qps);
	list_init(&dev->mcast_groups);
	list_init(&dev->filled_cqs);
	events_init(dev);
	addresses_reset(dev);

	err = init_tables(dev) ?: serve(dev, state);
	if (err) {
		destroy_tables(dev);
		return err;
	}
	if (vfio_attached(&dev->vfio))
		device_fail(dev, "the engine was restarted");
	return 0;
}

void device_destroy(struct device *dev)
{
	device_reset(dev);
	vfio_dev_destroy(&dev->vfio);
	destroy_tables(dev);
}
