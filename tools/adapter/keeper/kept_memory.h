/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The keeper's care of the kept state: its memory, and the descriptors that it names. */
#ifndef VERBENA_KEEPER_KEPT_MEMORY_H
#define VERBENA_KEEPER_KEPT_MEMORY_H

#include "engine/kept.h"

/* The most descriptors that the settings and the kept state can name. */
#define KEPT_MAX_FDS (MAX_PORTS * (DMA_MAX_FILES + VFIO_MAX_VECTORS + VFU_MAX_FDS + 2) + 3)

/* Maps the memfd *@fd, after making an empty one if that is -1. Returns NULL on failure. */
struct kept *kept_map(int *fd, struct error *err);
void kept_unmap(struct kept *kept);

/* Closes each descriptor that neither @settings nor @kept names. No engine may be running. */
void kept_close_other_fds(const struct settings *settings, const struct kept *kept);
void kept_set_close_on_exec(const struct settings *settings, const struct kept *kept, bool enable);

#endif
