// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Interrupts: one eventfd from the client for each vector. */
#include <errno.h>
#include <fcntl.h>
#include <linux/vfio.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "vfio/internal.h"

unsigned int vfio_irq_count(const struct vfio_dev *dev, u32 index)
{
	u32 offered = dev->msix ? VFIO_PCI_MSIX_IRQ_INDEX : VFIO_PCI_MSI_IRQ_INDEX;

	return index == offered ? VERBENA_MAX_VECTORS : 0;
}

static bool is_eventfd(int fd)
{
	char path[32], target[32] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target) - 1) > 0 &&
	       !strcmp(target, "anon_inode:[eventfd]");
}

/* Takes a copy of @fd, or unbinds the vector if it is -1. */
int vfio_irq_bind(struct vfio_dev *dev, unsigned int vector, int fd)
{
	int old = dev->state->irq_fds[vector];

	if (fd >= 0) {
		if (!is_eventfd(fd))
			return -EINVAL;
		if (fcntl(fd, F_SETFL, O_NONBLOCK))
			return -errno;
		fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (fd < 0)
			return -errno;
	}
	dev->state->irq_fds[vector] = fd;
	barrier();
	if (old >= 0)
		close(old);
	return 0;
}

void vfio_irq_unbind_all(struct vfio_dev *dev)
{
	for (unsigned int vector = 0; vector < VFIO_MAX_VECTORS; vector++)
		vfio_irq_bind(dev, vector, -1);
}

void vfio_signal(struct vfio_dev *dev, unsigned int vector)
{
	int fd = vector < VFIO_MAX_VECTORS ? dev->state->irq_fds[vector] : -1;

	if (fd < 0 || !vfio_bus_master(dev))
		return;
	/*
	 * The client shares this eventfd's O_NONBLOCK flag. It could clear the flag and
	 * fill the counter, so that the write blocks. The keeper signals an engine whose
	 * heartbeat is late, which ends the write with EINTR, and the port then fails.
	 */
	if (unlikely(eventfd_write(fd, 1)) && errno == EINTR) {
		vfio_irq_unbind_all(dev);
		vfio_break(dev, "the client made an interrupt's eventfd block");
	}
}
