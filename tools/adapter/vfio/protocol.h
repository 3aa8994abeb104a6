/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The messages of vfio-user 0.0 that this server knows. Fields are in host byte order.
 *
 * It departs from the specification in three ways. Memory that comes with no descriptor
 * is out of reach, since the engine cannot wait for a client to read or write it. An
 * unmap may cover several mappings or none, as QEMU's do behind an IOMMU. And a client
 * that goes resets the device, so that the next guest finds nothing of the last.
 */
#ifndef VERBENA_VFIO_PROTOCOL_H
#define VERBENA_VFIO_PROTOCOL_H

#include "base/util.h"

/* Our limits, which the version exchange announces. */
#define VFU_MAX_FDS		16
#define VFU_MAX_DATA		4096
/* Room for the 200 writes that QEMU coalesces. */
#define VFU_MAX_MESSAGE		8192

enum vfu_command {
	VFU_VERSION = 1,
	VFU_DMA_MAP = 2,
	VFU_DMA_UNMAP = 3,
	VFU_GET_INFO = 4,
	VFU_GET_REGION_INFO = 5,
	VFU_GET_IRQ_INFO = 7,
	VFU_SET_IRQS = 8,
	VFU_REGION_READ = 9,
	VFU_REGION_WRITE = 10,
	VFU_RESET = 13,
	VFU_REGION_WRITE_MULTI = 15,
};

#define VFU_TYPE_MASK		0xf
#define VFU_TYPE_COMMAND	0
#define VFU_TYPE_REPLY		1
#define VFU_NO_REPLY		BIT(4)
#define VFU_ERROR		BIT(5)

struct vfu_header {
	u16 id;
	u16 command;
	u32 size;		/* with the header */
	u32 flags;
	u32 error;
};

/* Followed by JSON text and a NUL, or by nothing. */
struct vfu_version {
	u16 major;
	u16 minor;
};

#define VFU_MAP_READ		BIT(0)
#define VFU_MAP_WRITE		BIT(1)
#define VFU_MAP_BY_MMAP		BIT(2)
#define VFU_MAP_BY_FILE_IO	BIT(3)

struct vfu_dma_map {
	u32 argsz;
	u32 flags;
	u64 offset;
	u64 iova;
	u64 size;
};

#define VFU_UNMAP_ALL		BIT(1)

struct vfu_dma_unmap {
	u32 argsz;
	u32 flags;
	u64 iova;
	u64 size;
};

struct vfu_device_info {
	u32 argsz;
	u32 flags;
	u32 regions;
	u32 irqs;
};

struct vfu_region_info {
	u32 argsz;
	u32 flags;
	u32 index;
	u32 cap_offset;
	u64 size;
	u64 offset;
};

struct vfu_irq_info {
	u32 argsz;
	u32 flags;
	u32 index;
	u32 count;
};

/* Followed by @count bytes if the data type is "bool". */
struct vfu_set_irqs {
	u32 argsz;
	u32 flags;
	u32 index;
	u32 start;
	u32 count;
};

/* Followed by @count bytes in a write request and in a read reply. */
struct vfu_access {
	u64 offset;
	u32 region;
	u32 count;
};

/* VFU_REGION_WRITE_MULTI carries a u64 count and that many of these. */
struct vfu_short_write {
	struct vfu_access access;
	u8 data[8];
};

struct vfu_message {
	struct vfu_header header;
	u8 payload[VFU_MAX_MESSAGE - sizeof(struct vfu_header)];
} __aligned(8);

#endif
