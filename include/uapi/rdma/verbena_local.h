/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The local bus, between verbena_local.ko and an adapter that runs on the same machine.
 *
 * The adapter opens the control node, which only one process can have open. While there is no
 * link and none is being added, open() fails with ENODATA and poll() gives POLLHUP. The adapter
 * then leaves the node closed, so that the module can be unloaded, and tries again in 100 ms.
 *
 * The node is readable while a link has no adapter, and VERBENA_LOCAL_ACCEPT then returns a
 * descriptor for that link: a session. On a session,
 *
 * - read() and write() carry whole messages, and never block. A read of 0 bytes means that
 *   the link has been deleted.
 * - mmap() gives the DMA window, in which the file offset is the bus address. Touching a page
 *   that is not mapped for DMA to this device, in that direction, raises SIGBUS.
 */
#ifndef VERBENA_LOCAL_USER_H
#define VERBENA_LOCAL_USER_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define VERBENA_LOCAL_NODE	"verbena"	/* in /dev */
#define VERBENA_LOCAL_VERSION	1

struct verbena_local_accept {
	__u32 version;			/* in; the rest is out */
	__u32 reserved0;
	__aligned_u64 window_size;
	char name[64];			/* of the RDMA device */
	char netdev[16];
	__u8 mac[6];
	__u16 vlan;			/* 0 unless the interface is a VLAN */
};

/* Fails with EAGAIN if no link waits, and with EPROTO for another version. */
#define VERBENA_LOCAL_ACCEPT	_IOWR(0x1b, 0xf0, struct verbena_local_accept)

enum verbena_local_type {
	/*
	 * From the kernel, the driver has written @value to the register at offset @key.
	 * From the adapter, that register now reads as @value.
	 */
	VERBENA_LOCAL_REGISTER = 1,
	/*
	 * From the kernel, the window has been shut and the device must reset. The adapter
	 * returns the message once it has, and the window opens if no later reset is due.
	 */
	VERBENA_LOCAL_RESET,
	/* An Ethernet frame of @length bytes follows, with a RoCEv2 packet in it. */
	VERBENA_LOCAL_FRAME,
	/* From the kernel: context @key rings for QP @value. */
	VERBENA_LOCAL_DOORBELL,
	/* From the adapter: raise vector @key. */
	VERBENA_LOCAL_INTERRUPT,
	/* From the adapter, once: it has given every register its first value. */
	VERBENA_LOCAL_READY,
	/*
	 * From the adapter: no access to its view of the window shall need memory for a page
	 * table. The view's address has @key as its upper half and @value as its lower.
	 */
	VERBENA_LOCAL_PAGE_TABLES,
};

struct verbena_local_msg {
	__u32 type;
	__u32 length;			/* of what follows, before it is padded */
	__u32 key;
	__u32 value;
};

#define VERBENA_LOCAL_REGISTERS		64
#define VERBENA_LOCAL_MAX_FRAME		4352

/* From one message to the next. A read needs room for a message with the largest frame. */
static inline __u32 verbena_local_msg_size(__u32 length)
{
	return sizeof(struct verbena_local_msg) + ((length + 7) & ~7U);
}

#endif /* VERBENA_LOCAL_USER_H */
