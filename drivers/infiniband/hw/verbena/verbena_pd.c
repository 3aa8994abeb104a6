// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains and XRC domains. To the adapter both are only numbers. */

#include "verbena_verbs.h"

static int verbena_alloc_domain(struct ib_device *ibdev, u32 *id)
{
	int ret = ida_alloc_range(&to_vdev(ibdev)->domains, 1, VERBENA_MAX_DOMAINS, GFP_KERNEL);

	if (ret < 0)
		return -ENOMEM;

	*id = ret;
	return 0;
}

/*
 * Counts a kernel consumer's connected QP, for verbena_await_consumers(). Its PD counts
 * too, because freeing that is the last thing a consumer does with a device.
 */
void verbena_consumer_add(struct ib_pd *ibpd)
{
	atomic_add(xchg(&to_vpd(ibpd)->counted, 1) ? 1 : 2, &to_vdev(ibpd->device)->consumers);
}

void verbena_consumer_del(struct ib_device *ibdev)
{
	atomic_dec(&to_vdev(ibdev)->consumers);
	wake_up(&to_vdev(ibdev)->consumers_wait);
}

static int verbena_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	return verbena_no_udata(udata) ?: verbena_alloc_domain(ibpd->device, &to_vpd(ibpd)->id);
}

static int verbena_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ida_free(&to_vdev(ibpd->device)->domains, to_vpd(ibpd)->id);
	if (to_vpd(ibpd)->counted)
		verbena_consumer_del(ibpd->device);
	return 0;
}

const struct ib_device_ops verbena_pd_ops = {
	.alloc_pd	= verbena_alloc_pd,
	.dealloc_pd	= verbena_dealloc_pd,

	INIT_RDMA_OBJ_SIZE(ib_pd, verbena_pd, ibpd),
};

static int verbena_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	return verbena_no_udata(udata) ?:
	       verbena_alloc_domain(ibxrcd->device, &to_vxrcd(ibxrcd)->id);
}

static int verbena_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	ida_free(&to_vdev(ibxrcd->device)->domains, to_vxrcd(ibxrcd)->id);
	return 0;
}

const struct ib_device_ops verbena_xrcd_ops = {
	.alloc_xrcd	= verbena_alloc_xrcd,
	.dealloc_xrcd	= verbena_dealloc_xrcd,

	INIT_RDMA_OBJ_SIZE(ib_xrcd, verbena_xrcd, ibxrcd),
};
