/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One PCI Express function, served to one vfio-user client at a time. Its owner
 * supplies the identity and what lies behind the BARs. The callbacks run from
 * the event loop, and the client is answered only after they return.
 */
#ifndef VERBENA_VFIO_SERVER_H
#define VERBENA_VFIO_SERVER_H

#include "base/socket.h"
#include "vfio/dma.h"

#define VFIO_MAX_VECTORS	32
/* BARs are 64 bits wide, so the owner's are 0 and 2. MSI-X lives in BAR 4. */
#define VFIO_OWNER_BARS		4

struct vfio_dev;
struct vfio_state;

struct vfio_desc {
	u16 vendor_id;
	u16 device_id;
	u16 subsystem_vendor_id;
	u16 subsystem_id;
	u32 class_code;		/* class, subclass and programming interface */
	u8 revision;
	struct {
		u64 size;	/* a power of two of at least 4 KiB, or 0 */
		bool prefetchable;
	} bars[VFIO_OWNER_BARS];
	unsigned int vectors;	/* a power of two, up to VFIO_MAX_VECTORS */
	bool msix;		/* offer MSI-X in place of MSI */
};

/* Every callback is required. */
struct vfio_ops {
	/* @size is 1, 2, 4 or 8, and the access is aligned and inside the BAR. */
	u64 (*bar_read)(struct vfio_dev *dev, unsigned int bar, u64 offset, unsigned int size);
	void (*bar_write)(struct vfio_dev *dev, unsigned int bar, u64 offset, unsigned int size,
			  u64 value);
	/* A function-level reset, or the client's. All DMA must have stopped on return. */
	void (*reset)(struct vfio_dev *dev);
	/* Bus Master changed. While it is off there must be no DMA. */
	void (*bus_master)(struct vfio_dev *dev, bool enabled);
	void (*attach)(struct vfio_dev *dev);
	/* The client has gone, and its memory goes on return. reset() has just run. */
	void (*detach)(struct vfio_dev *dev);
	/* The client or its memory misbehaved. Stop until the next reset, and report @reason. */
	void (*fail)(struct vfio_dev *dev, const char *reason);
};

/* Embed it in the owner, and use container_of() in the callbacks. */
struct vfio_dev {
	struct dma_map dma;
	const char *failure;	/* the latest reason given to fail(), for this client */

	/* The rest is private to vfio/. */
	const char *name;
	struct loop *loop;
	const struct vfio_ops *ops;
	struct vfio_desc desc;
	struct vfio_state *state;
	struct listener listener;
	struct watch client;
	struct watch dma_event;
	struct timer deferred;
	const char *breakage;	/* which the owner has yet to hear of */
	bool replaying;		/* the last engine may have run the next request */
};

/*
 * Starts serving from @state (see vfio/state.h), and makes no callback. If an
 * earlier engine left a client there, vfio_attached() is true at once: the owner
 * has lost its own state and must ask the guest for a reset. @name, for log
 * lines, is not copied. Returns 0 or a negative errno.
 */
int vfio_dev_init(struct vfio_dev *dev, struct loop *loop, struct vfio_state *state,
		  const char *name, const struct vfio_desc *desc, const struct vfio_ops *ops);
/* Stops serving, with no callback. The state and its descriptors stay as they are. */
void vfio_dev_destroy(struct vfio_dev *dev);

/* Serves @fd, a connected stream socket, as if it had come through the listener. */
int vfio_dev_connect(struct vfio_dev *dev, int fd);
/* Closes the connection, if there is one, as if the client had. */
void vfio_dev_disconnect(struct vfio_dev *dev);

/* The process at the other end, while one is attached. */
pid_t vfio_client_pid(const struct vfio_dev *dev);
bool vfio_attached(const struct vfio_dev *dev);
bool vfio_bus_master(const struct vfio_dev *dev);

/* Raises an interrupt, for one system call. A vector that is not set up is ignored. */
void vfio_signal(struct vfio_dev *dev, unsigned int vector);

#endif
