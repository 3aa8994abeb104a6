// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast groups. */

#include "verbena_verbs.h"

static int verbena_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	/* The kernel still may, or IPoIB could not run on such a port. */
	if (to_vqp(ibqp)->user && !ibqp->device->attrs.max_mcast_grp)
		return verbena_refuse(ibqp->device, -EOPNOTSUPP,
				      "attach_mcast: this card has no multicast");

	return verbena_cmd_set(to_adapter(ibqp->device), VERBENA_CMD_ATTACH_MCAST, ibqp->qp_num,
			       gid->raw, sizeof(struct verbena_cmd_mcast));
}

static int verbena_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	int err = verbena_cmd_set(to_adapter(ibqp->device), VERBENA_CMD_DETACH_MCAST, ibqp->qp_num,
				  gid->raw, sizeof(struct verbena_cmd_mcast));

	/* This must succeed on a dead adapter, or the core would not destroy the QP. */
	if (err == -EIO)
		return 0;
	if (err == -ENOENT || err == -EINVAL)
		return verbena_refuse(ibqp->device, -EINVAL, "detach_mcast: QP %u is not in %pI6c",
				      ibqp->qp_num, gid->raw);
	return err;
}

const struct ib_device_ops verbena_mcast_ops = {
	.attach_mcast	= verbena_attach_mcast,
	.detach_mcast	= verbena_detach_mcast,
};
