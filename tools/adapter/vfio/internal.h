/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of the vfio-user server call in one another. */
#ifndef VERBENA_VFIO_INTERNAL_H
#define VERBENA_VFIO_INTERNAL_H

#include <rdma/verbena_hw.h>

#include "vfio/state.h"

static_assert(VERBENA_MAX_VECTORS <= VFIO_MAX_VECTORS);

/* BARs are 64 bits wide, so this follows those of the registers and the doorbells. */
#define VFIO_MSIX_BAR		4
#define VFIO_MSIX_BAR_SIZE	4096

/* server.c */
void vfio_break(struct vfio_dev *dev, const char *reason);

/*
 * requests.c: fills in the payload of the stream's reply, and returns its size or an
 * error. -EINPROGRESS means that the same request must be run again in a while.
 */
int vfio_handle_request(struct vfio_dev *dev, struct vfio_request *request);

/* pci.c */
u64 vfio_bar_size(const struct vfio_dev *dev, unsigned int bar);
void vfio_config_init(struct vfio_dev *dev);
void vfio_config_read(struct vfio_dev *dev, u32 offset, u8 *data, u32 count);
void vfio_config_write(struct vfio_dev *dev, u32 offset, const u8 *data, u32 count);
bool vfio_bus_master(const struct vfio_dev *dev);
void vfio_reset(struct vfio_dev *dev);

/* irq.c */
unsigned int vfio_irq_count(const struct vfio_dev *dev, u32 index);
int vfio_irq_bind(struct vfio_dev *dev, unsigned int vector, int fd);
void vfio_irq_unbind_all(struct vfio_dev *dev);
void vfio_signal(struct vfio_dev *dev, unsigned int vector);

#endif
