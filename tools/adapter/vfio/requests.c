// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One function for each vfio-user command. */
#include <errno.h>
#include <json.h>
#include <linux/vfio.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "vfio/internal.h"

/* The protocol's two ways of using a descriptor. For a file in memory, mmap() serves both. */
#define BY_DESCRIPTOR (VFU_MAP_BY_MMAP | VFU_MAP_BY_FILE_IO)

struct call {
	struct vfio_dev *dev;
	const void *in;		/* the command's fixed part, which is known to be there */
	const u8 *data;		/* and what follows it */
	size_t data_size;
	const int *fds;
	unsigned int fd_count;
	bool fds_held;		/* set by the handler; see struct vfio_request */
	void *out;
};

/* Each handler returns the size of its reply's payload, or a negative errno. */

static void answer_capability(struct json_object *ours, struct json_object *theirs,
			      const char *name, struct json_object *value)
{
	if (json_object_object_get(theirs, name))
		json_object_object_add(ours, name, value);
	else
		json_object_put(value);
}

static int negotiate(struct call *call)
{
	const struct vfu_version *proposed = call->in;
	struct json_object *proposal = NULL, *theirs, *ours;
	struct vfu_version *version = call->out;
	int len;

	if (proposed->major) {
		log_warn("port %s: the client speaks vfio-user %u.%u, and this program speaks 0.0",
			 call->dev->bus->name, proposed->major, proposed->minor);
		return -ENOTSUP;
	}
	if (call->data_size) {
		if (!call->data[call->data_size - 1])
			proposal = json_tokener_parse((const char *)call->data);
		if (!proposal)
			return -EINVAL;
	}

	/* The answer may name only capabilities that the proposal did. */
	theirs = json_object_object_get(proposal, "capabilities");
	ours = json_object_new_object();
	answer_capability(ours, theirs, "max_msg_fds", json_object_new_int(VFU_MAX_FDS));
	answer_capability(ours, theirs, "max_data_xfer_size", json_object_new_int(VFU_MAX_DATA));
	answer_capability(ours, theirs, "write_multiple", json_object_new_boolean(true));
	*version = (struct vfu_version){};
	len = snprintf((char *)(version + 1), VFU_MAX_DATA, "{\"capabilities\":%s}",
		       json_object_to_json_string_ext(ours, JSON_C_TO_STRING_PLAIN));
	json_object_put(ours);
	json_object_put(proposal);

	call->dev->state->negotiated = true;
	return (int)sizeof(*version) + len + 1;
}

/* Whether the guest and the adapter would see the same bytes through @fd. */
static enum sharing check_file(struct vfio_dev *dev, int fd)
{
	struct bus *bus = dev->bus;
	enum sharing sharing;
	struct stat file;

	if (!dma_can_share(fd) || fstat(fd, &file))
		return SHARING_PRIVATE;
	if (dma_has_file(&bus->dma, &file))
		return SHARING_SHARED;

	sharing = vfio_check_sharing(dev, &file);
	if (dev->warned_of_sharing)
		return sharing;
	if (sharing == SHARING_PRIVATE) {
		log_warn("port %s: a memory backend of %llu MiB has share=off, so DMA to it will fail",
			 bus->name, (u64)file.st_size >> 20);
		dev->warned_of_sharing = true;
	}
	/* A guest's only file needs no check: its driver could not start if that were private. */
	if (sharing == SHARING_UNKNOWN && bus->dma.file_bytes) {
		log_warn("port %s: cannot read the mappings of process %d to check that each memory backend has share=on; one that does not gives wrong data",
			 bus->name, dev->state->client_pid);
		dev->warned_of_sharing = true;
	}
	return sharing;
}

static int map_memory(struct call *call)
{
	const struct vfu_dma_map *map = call->in;
	int fd = call->fd_count ? call->fds[0] : -1;
	struct vfio_dev *dev = call->dev;
	unsigned int access = 0;
	enum sharing sharing;
	int err;

	if (call->fd_count > 1 || (map->flags & ~(VFU_MAP_READ | VFU_MAP_WRITE | BY_DESCRIPTOR)) ||
	    (fd < 0 && (map->flags & BY_DESCRIPTOR)))
		return -EINVAL;
	if (map->flags & VFU_MAP_READ)
		access |= DMA_READ;
	if (map->flags & VFU_MAP_WRITE)
		access |= DMA_WRITE;

	/*
	 * Memory that we cannot use is no error until the guest wants DMA to it:
	 * ROM and video memory are like that, and QEMU can abort on a refusal.
	 */
	sharing = fd >= 0 ? check_file(dev, fd) : SHARING_PRIVATE;
	if (sharing == SHARING_PENDING)
		return -EINPROGRESS;
	if (sharing == SHARING_PRIVATE)
		fd = -1;
	err = dma_add(&dev->bus->dma, map->iova, map->size, access, fd, map->offset);
	call->fds_held = !err && fd >= 0;
	if (err == -EEXIST && dev->replaying)
		return 0;
	if (err == -ENOSPC)
		log_warn("port %s: refused a DMA mapping: a port may have %u, in %u files of %llu GiB in all",
			 dev->bus->name, DMA_MAX_MAPPINGS, DMA_MAX_FILES, DMA_MAX_BYTES >> 30);
	else if (err)
		log_warn("port %s: refused a DMA mapping of %#llx bytes at %#llx: %s",
			 dev->bus->name, map->size, map->iova, strerror(-err));
	return err;
}

static int unmap_memory(struct call *call)
{
	const struct vfu_dma_unmap *unmap = call->in;
	int err = -EINVAL;

	if (unmap->argsz < sizeof(*unmap))
		return -EINVAL;
	if (!unmap->flags)
		err = dma_remove(&call->dev->bus->dma, unmap->iova, unmap->size);
	else if (unmap->flags == VFU_UNMAP_ALL && !unmap->iova && !unmap->size)
		err = dma_remove_all(&call->dev->bus->dma);
	memcpy(call->out, unmap, sizeof(*unmap));
	return err ?: (int)sizeof(*unmap);
}

static int get_device_info(struct call *call)
{
	const struct vfu_device_info *query = call->in;
	struct vfu_device_info *info = call->out;

	if (query->argsz < sizeof(*info))
		return -EINVAL;
	*info = (struct vfu_device_info){
		.argsz = sizeof(*info),
		.flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
		.regions = VFIO_PCI_NUM_REGIONS,
		.irqs = VFIO_PCI_NUM_IRQS,
	};
	return sizeof(*info);
}

static u64 region_size(const struct vfio_dev *dev, u32 index)
{
	return index == VFIO_PCI_CONFIG_REGION_INDEX ? PCI_CFG_SPACE_EXP_SIZE :
						       vfio_bar_size(dev, index);
}

/* No region is offered for mmap(): QEMU posts writes only to regions that are not. */
static int get_region_info(struct call *call)
{
	const struct vfu_region_info *query = call->in;
	u64 size = region_size(call->dev, query->index);
	struct vfu_region_info *info = call->out;

	if (query->argsz < sizeof(*info) || query->index >= VFIO_PCI_NUM_REGIONS)
		return -EINVAL;
	*info = (struct vfu_region_info){
		.argsz = sizeof(*info),
		.flags = size ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0,
		.index = query->index,
		.size = size,
	};
	return sizeof(*info);
}

static int get_irq_info(struct call *call)
{
	const struct vfu_irq_info *query = call->in;
	struct vfu_irq_info *info = call->out;

	/*
	 * There is no error interrupt, since QEMU would stop the VM for one. Refuse the
	 * question: an answer of 0 vectors makes QEMU print a warning.
	 */
	if (query->argsz < sizeof(*info) || query->index >= VFIO_PCI_NUM_IRQS ||
	    query->index == VFIO_PCI_ERR_IRQ_INDEX)
		return -EINVAL;
	*info = (struct vfu_irq_info){
		.argsz = sizeof(*info),
		.flags = VFIO_IRQ_INFO_EVENTFD,
		.index = query->index,
		.count = vfio_irq_count(call->dev, query->index),
	};
	return sizeof(*info);
}

static int set_irqs(struct call *call)
{
	const struct vfu_set_irqs *set = call->in;
	u32 data = set->flags & ~VFIO_IRQ_SET_ACTION_TRIGGER;
	unsigned int vectors = vfio_irq_count(call->dev, set->index);
	int err = 0;

	if (!(set->flags & VFIO_IRQ_SET_ACTION_TRIGGER) || set->index >= VFIO_PCI_NUM_IRQS ||
	    (u64)set->start + set->count > vectors)
		return -EINVAL;

	switch (data) {
	case VFIO_IRQ_SET_DATA_EVENTFD:
		if (call->fd_count && call->fd_count != set->count)
			return -EINVAL;
		for (u32 i = 0; i < set->count && !err; i++)
			err = vfio_irq_bind(call->dev, set->start + i,
					    call->fd_count ? call->fds[i] : -1);
		return err;
	case VFIO_IRQ_SET_DATA_NONE:
		if (vectors && !set->start && !set->count)
			vfio_irq_unbind_all(call->dev);
		break;
	case VFIO_IRQ_SET_DATA_BOOL:
		if (call->data_size < set->count)
			return -EINVAL;
		break;
	default:
		return -EINVAL;
	}
	for (u32 i = 0; i < set->count; i++)
		if (data == VFIO_IRQ_SET_DATA_NONE || call->data[i])
			vfio_signal(call->dev, set->start + i);
	return 0;
}

/*
 * A guest's process can make an access of any width and alignment to its doorbell page.
 * None of those gets an error, because an error reply is shorter than a good one, and
 * some clients wait for the rest of it for ever.
 */
static bool valid_access(const struct vfio_dev *dev, const struct vfu_access *access)
{
	return access->offset < region_size(dev, access->region) && access->count <= VFU_MAX_DATA;
}

/* Registers and doorbells take aligned 32-bit accesses. Others read as zero, and write nothing. */
static bool is_word(const struct vfu_access *access)
{
	return access->count == sizeof(u32) && access->offset % sizeof(u32) == 0;
}

/* The client emulates the MSI-X table, so that BAR only has to exist. */
static int read_region(struct call *call)
{
	const struct vfu_access *access = call->in;
	struct vfu_access *reply = call->out;
	struct vfio_dev *dev = call->dev;
	struct bus *bus = dev->bus;
	u8 *data = (u8 *)(reply + 1);

	if (!valid_access(dev, access))
		return -EINVAL;
	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX) {
		vfio_config_read(dev, access->offset, data, access->count);
	} else if (access->region == VERBENA_BAR_REGS && is_word(access)) {
		__le32 value = htole32(bus->device_ops->read_register(bus, access->offset));

		memcpy(data, &value, sizeof(value));
	} else {
		memset(data, 0, access->count);
	}
	*reply = *access;
	return (int)(sizeof(*reply) + access->count);
}

static void write_bar(struct bus *bus, const struct vfu_access *access, const u8 *data)
{
	__le32 value;

	if (!is_word(access))
		return;
	memcpy(&value, data, sizeof(value));
	if (access->region == VERBENA_BAR_DOORBELL)
		bus->device_ops->doorbell(bus, access->offset / VERBENA_DOORBELL_STRIDE,
					  le32toh(value));
	else if (access->region == VERBENA_BAR_REGS)
		bus->device_ops->write_register(bus, access->offset, le32toh(value));
}

static int apply_write(struct vfio_dev *dev, const struct vfu_access *access, const u8 *data)
{
	if (!valid_access(dev, access))
		return -EINVAL;
	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
		vfio_config_write(dev, access->offset, data, access->count);
	else
		write_bar(dev->bus, access, data);
	return 0;
}

static int write_region(struct call *call)
{
	const struct vfu_access *access = call->in;

	if (access->count != call->data_size)
		return -EINVAL;
	memcpy(call->out, access, sizeof(*access));
	return apply_write(call->dev, access, call->data) ?: (int)sizeof(*access);
}

/* One bad write must not take the others with it: they may be other processes' doorbells. */
static int write_regions(struct call *call)
{
	const struct vfu_short_write *writes = (const void *)call->data;
	const u64 *count = call->in;
	u64 *done = call->out;

	if (*count > call->data_size / sizeof(*writes))
		return -EINVAL;
	*done = 0;
	for (u64 i = 0; i < *count; i++)
		if (writes[i].access.count <= sizeof(writes[i].data) &&
		    !apply_write(call->dev, &writes[i].access, writes[i].data))
			++*done;
	return sizeof(*done);
}

static int reset_device(struct call *call)
{
	vfio_reset(call->dev);
	return 0;
}

static const struct handler {
	int (*run)(struct call *call);
	size_t fixed_size;
} handlers[] = {
	[VFU_VERSION] = { negotiate, sizeof(struct vfu_version) },
	[VFU_DMA_MAP] = { map_memory, sizeof(struct vfu_dma_map) },
	[VFU_DMA_UNMAP] = { unmap_memory, sizeof(struct vfu_dma_unmap) },
	[VFU_GET_INFO] = { get_device_info, sizeof(struct vfu_device_info) },
	[VFU_GET_REGION_INFO] = { get_region_info, sizeof(struct vfu_region_info) },
	[VFU_GET_IRQ_INFO] = { get_irq_info, sizeof(struct vfu_irq_info) },
	[VFU_SET_IRQS] = { set_irqs, sizeof(struct vfu_set_irqs) },
	[VFU_REGION_READ] = { read_region, sizeof(struct vfu_access) },
	[VFU_REGION_WRITE] = { write_region, sizeof(struct vfu_access) },
	[VFU_RESET] = { reset_device, 0 },
	[VFU_REGION_WRITE_MULTI] = { write_regions, sizeof(u64) },
};

static int dispatch(struct vfio_dev *dev, struct vfio_request *request)
{
	const struct vfu_message *message = &request->message;
	size_t size = message->header.size - sizeof(message->header);
	u16 command = message->header.command;
	const struct handler *handler;
	struct call call;
	int result;

	/* QEMU takes EINVAL, and nothing else, to mean that a feature is absent. */
	if (command >= ARRAY_SIZE(handlers) || !handlers[command].run)
		return -EINVAL;
	handler = &handlers[command];
	if (size < handler->fixed_size || (!dev->state->negotiated && command != VFU_VERSION))
		return -EINVAL;

	/* Without its descriptors, a request would unbind an interrupt or map unshared RAM. */
	if (request->fds_lost) {
		log_warn("port %s: refused a request with more descriptors than could be received; see \"ulimit -n\"",
			 dev->bus->name);
		return -EMFILE;
	}

	call = (struct call){
		.dev = dev,
		.in = message->payload,
		.data = message->payload + handler->fixed_size,
		.data_size = size - handler->fixed_size,
		.fds = request->fds,
		.fd_count = request->fd_count,
		.out = dev->state->stream.reply.payload,
	};
	result = handler->run(&call);
	request->fds_held = call.fds_held;
	return result;
}

int vfio_handle_request(struct vfio_dev *dev, struct vfio_request *request)
{
	int result = dispatch(dev, request);

	if (result < 0 && result != -EINPROGRESS)
		log_debug("port %s: refused vfio-user command %u: %s", dev->bus->name,
			  request->message.header.command, strerror(-result));
	return result;
}
