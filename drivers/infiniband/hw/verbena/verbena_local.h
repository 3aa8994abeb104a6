/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The local bus: links that "rdma link add" makes, whose adapter is a process on this machine.
 * That process is not trusted, and nothing here waits for it without a time limit.
 *
 * Lock order: verbena_lifecycle_mutex, the driver's lifecycle_lock, RTNL, verbena_links_mutex,
 * a session's reset_lock, a window's map_lock; then the spinlocks.
 */
#ifndef VERBENA_LOCAL_H
#define VERBENA_LOCAL_H

#include <linux/fs.h>
#include <linux/kfifo.h>
#include <linux/platform_device.h>
#include <rdma/verbena_local.h>

#include "verbena.h"

#define VERBENA_LOCAL_QUEUE	16384

/* The software IOMMU of one link. */
struct verbena_window {
	struct address_space mapping;	/* of the adapter's views of the window */
	unsigned long num_pages;
	struct xarray chunks;		/* its lock protects the chunks and @stale */
	struct list_head stale;		/* chunks with pages to take from the adapter */
	struct delayed_work flush_work;
	struct mutex map_lock;		/* protects @open and the adapter's page tables */
	bool open;
};

/* A link's attachment to the IP stack. */
struct verbena_wire {
	struct verbena_udp_port *port;	/* NULL while the link receives nothing */
	struct list_head node;
	struct sk_buff_head received;
	size_t received_bytes;		/* protected by the lock of @received */
};

/* The route of the last frame, which the next frame of the same write() is likely to share. */
struct verbena_route {
	struct dst_entry *dst;
	struct verbena_flow {
		struct in6_addr source;	/* an IPv4 address is mapped into IPv6 */
		struct in6_addr destination;
		__be16 source_port;
		u16 vlan;
	} flow;
};

/* What passes between the driver and the adapter that has the link at present, if one has. */
struct verbena_session {
	bool taken;			/* protected by verbena_links_mutex */
	bool ready;			/* the registers have values */
	unsigned int num_vectors;	/* read under RCU */
	wait_queue_head_t readable;
	wait_queue_head_t room;

	struct mutex reset_lock;	/* protects @resets, and whether the window is open */
	u32 resets;

	spinlock_t lock;		/* protects the rest */
	u32 registers[VERBENA_LOCAL_REGISTERS];
	DECLARE_KFIFO(queue, struct verbena_local_msg, VERBENA_LOCAL_QUEUE);
};

/* Lives as long as @pdev, to which a session holds a reference. */
struct verbena_local {
	struct platform_device pdev;
	struct verbena_adapter adapter;
	struct net_device *netdev;	/* a reference, while the link is on the list */

	/* Protected by verbena_links_mutex. */
	struct list_head node;
	bool probed;
	bool deleted;			/* it only waits to be removed */
	bool refused;			/* the service closed a session without serving it */

	bool removed;
	struct verbena_window window;
	struct verbena_wire wire;
	struct verbena_session session;
};

static inline struct verbena_local *to_local(struct verbena_adapter *adapter)
{
	return container_of(adapter, struct verbena_local, adapter);
}

static inline struct verbena_local *dev_to_local(struct device *dev)
{
	return container_of(dev, struct verbena_local, pdev.dev);
}

/* verbena_local_link.c */
extern struct mutex verbena_links_mutex;
void verbena_local_delete(struct verbena_adapter *adapter);
void verbena_local_session_ready(struct verbena_local *link);
void verbena_local_session_closed(struct verbena_local *link, bool served);

/* verbena_local_session.c */
extern const struct verbena_bus_ops verbena_local_ops;
void verbena_session_init(struct verbena_session *session);
int verbena_session_open(struct verbena_local *link);

/* verbena_local_window.c */
extern const struct dma_map_ops verbena_window_dma_ops;
void verbena_window_init(struct verbena_window *window);
void verbena_window_destroy(struct verbena_window *window);
int verbena_window_mmap(struct verbena_window *window, struct vm_area_struct *vma);
int verbena_window_allocate_tables(struct verbena_window *window, unsigned long address);
void verbena_window_open(struct verbena_window *window);
void verbena_window_shut(struct verbena_window *window);
void verbena_window_flush(struct verbena_window *window);

/* verbena_local_wire.c */
int verbena_wire_start(struct verbena_local *link);
void verbena_wire_stop(struct verbena_local *link);
ssize_t verbena_wire_read(struct verbena_local *link, char __user *buf, size_t size);
int verbena_wire_send(struct verbena_local *link, struct verbena_route *route,
		      const char __user *frame, size_t length);

#endif /* VERBENA_LOCAL_H */
