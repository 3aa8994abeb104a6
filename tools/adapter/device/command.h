/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The command ring. */
#ifndef VERBENA_DEVICE_COMMAND_H
#define VERBENA_DEVICE_COMMAND_H

#include "device/device.h"

/*
 * Runs the next command, and returns whether there was one. Some take a while, so
 * the scheduler calls it once a turn, while dev->polling_commands. A doorbell sets
 * that, and a @last_check that finds nothing clears it.
 */
bool command_run(struct device *dev, bool last_check);

#endif
