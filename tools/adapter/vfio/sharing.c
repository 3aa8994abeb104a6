// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sys/eventfd.h>

#include "vfio/internal.h"

/* Well inside the 5 s for which QEMU waits by default. */
#define ANSWER_TIMEOUT (3 * NSEC_PER_SEC)

enum sharing vfio_check_sharing(struct vfio_dev *dev, const struct stat *file)
{
	struct sharing_query *query = &dev->state->sharing;
	u64 now = loop_now(dev->bus->loop);

	if (dev->maps_reader_fd < 0)
		return SHARING_UNKNOWN;
	if (!dev->sharing_deadline) {
		query->device = file->st_dev;
		query->inode = file->st_ino;
		__atomic_store_n(&query->asked, query->asked + 1, __ATOMIC_RELEASE);
		eventfd_write(dev->maps_reader_fd, 1);
		dev->sharing_deadline = now + ANSWER_TIMEOUT;
	}

	if (__atomic_load_n(&query->answered, __ATOMIC_ACQUIRE) == query->asked) {
		dev->sharing_deadline = 0;
		return query->answer;
	}
	if (now < dev->sharing_deadline)
		return SHARING_PENDING;
	dev->sharing_deadline = 0;
	return SHARING_UNKNOWN;
}
