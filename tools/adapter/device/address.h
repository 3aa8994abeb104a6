/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The commands that read and set a port's addresses. */
#ifndef VERBENA_DEVICE_ADDRESS_H
#define VERBENA_DEVICE_ADDRESS_H

#include "device/device.h"

/* The features of verbena_hw_link.h that a port has. */
#define LINK_FEATURES	(VERBENA_FEATURE_PORT_SPEED | VERBENA_FEATURE_PORT_COUNTERS | \
			 VERBENA_FEATURE_DSCP_MAP | VERBENA_FEATURE_STEERING)

/* Forgets what the guest has set. */
void addresses_reset(struct device *dev);

enum verbena_cmd_status port_query_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status ethernet_set_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status dscp_map_set_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status gid_set_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status gid_clear_cmd(struct device *dev, struct verbena_cmd *cmd);

#endif
