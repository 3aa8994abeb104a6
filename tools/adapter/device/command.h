/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The command ring. */
#ifndef VERBENA_DEVICE_COMMAND_H
#define VERBENA_DEVICE_COMMAND_H

#include "device/device.h"

/* Runs the commands that the guest has stamped, at most one ring's worth. */
void commands_run(struct device *dev);

#endif
