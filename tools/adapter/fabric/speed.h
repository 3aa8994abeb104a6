/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The speeds that a port can report. None of them limits how fast data moves. */
#ifndef VERBENA_FABRIC_SPEED_H
#define VERBENA_FABRIC_SPEED_H

#include <rdma/verbena_hw_link.h>

#include "base/log.h"
#include "device/device.h"

#define DEFAULT_GBPS	100

/* Returns NULL, with @err set, unless a card could run at @gbps. */
const struct link_speed *link_speed_find(u64 gbps, struct error *err);

#endif
