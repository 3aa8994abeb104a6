/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The multicast groups that a port's QPs are attached to. */
#ifndef VERBENA_DEVICE_MCAST_H
#define VERBENA_DEVICE_MCAST_H

#include "device/qp.h"

struct mcast_group {
	struct list node;
	u8 gid[16];
	u32 count;
	struct qp *qps[WITH_RESERVE(DEVICE_MAX_MCAST_QPS)];
};

struct mcast_group *mcast_find(const struct device *dev, const u8 *gid);
void mcast_detach_all(struct qp *qp);

enum verbena_cmd_status mcast_attach_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status mcast_detach_cmd(struct device *dev, struct verbena_cmd *cmd);

#endif
