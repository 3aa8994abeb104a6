/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The vfio-user front end: it presents a device as a PCI Express function, to one
 * client at a time.
 */
#ifndef VERBENA_VFIO_SERVER_H
#define VERBENA_VFIO_SERVER_H

#include "base/socket.h"
#include "bus/bus.h"

#define VFIO_MAX_VECTORS	32

struct vfio_state;

struct vfio_dev {
	struct bus_frontend frontend;
	int maps_reader_fd;	/* the eventfd that wakes it, or -1; see vfio/sharing.h */

	/* The rest is private to vfio/. */
	struct bus *bus;
	bool msix;
	struct vfio_state *state;
	struct listener listener;
	struct watch client;
	struct watch dma_event;
	struct timer deferred;	/* goes on with whatever could not be done at once */
	u64 sharing_deadline;	/* not 0 while the maps reader is being waited for */
	const char *breakage;	/* a reason for failing that the device has not yet been told */
	bool replaying;		/* the last engine may have run the next request */
	bool in_progress;	/* the next request has been begun by this engine */
	bool warned_of_sharing;
};

/*
 * Makes dev->frontend ready to be given to a device, which then serves from @state
 * (see vfio/state.h). With @msix the function offers MSI-X in place of MSI.
 */
void vfio_dev_init(struct vfio_dev *dev, struct vfio_state *state, bool msix);

/* Serves @fd, a connected stream socket, as if it had come through the listener. */
int vfio_dev_connect(struct vfio_dev *dev, int fd);
/* Closes any connection. Returns false while the event loop is still freeing what it left. */
bool vfio_dev_evict(struct vfio_dev *dev);
/* Closes the connection, if there is one, and empties the state at once. */
void vfio_dev_disconnect(struct vfio_dev *dev);

/* The process at the other end, while one is attached. */
pid_t vfio_client_pid(const struct vfio_dev *dev);

#endif
