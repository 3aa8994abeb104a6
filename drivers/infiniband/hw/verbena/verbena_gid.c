// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's copy of a RoCE port's GID table, which the core manages. */

#include <rdma/ib_cache.h>

#include "verbena_verbs.h"

static int verbena_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct verbena_adapter *adapter = to_adapter(attr->device);
	struct verbena_cmd_gid cmd;
	u16 vlan;
	int err;

	if (!verbena_takes_gid(adapter, attr))
		return -EADDRNOTAVAIL;

	err = rdma_read_gid_l2_fields(attr, &vlan, cmd.mac);
	if (err)
		return err;

	memcpy(cmd.gid, attr->gid.raw, sizeof(cmd.gid));
	cmd.vlan = cpu_to_le16(vlan < VLAN_N_VID ? vlan : VERBENA_NO_VLAN);
	return verbena_cmd_set(adapter, VERBENA_CMD_SET_GID, attr->index, &cmd, sizeof(cmd));
}

static int verbena_del_gid(const struct ib_gid_attr *attr, void **context)
{
	return verbena_cmd_set(to_adapter(attr->device), VERBENA_CMD_CLEAR_GID, attr->index,
			       NULL, 0);
}

const struct ib_device_ops verbena_roce_gid_ops = {
	.add_gid	= verbena_add_gid,
	.del_gid	= verbena_del_gid,
};
