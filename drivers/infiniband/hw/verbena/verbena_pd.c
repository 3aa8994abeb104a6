// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains and XRC domains. To the adapter both are only numbers. */

#include "verbena_workarounds.h"

static int verbena_alloc_domain(struct ib_device *ibdev, struct ib_udata *udata, u32 *id)
{
	int ret;

	ret = ib_no_udata_io(udata);
	if (ret)
		return ret;

	ret = verbena_charge(ibdev, VERBENA_RES_DOMAIN, udata);
	if (ret)
		return ret;

	/* To the adapter, 0 means no domain. */
	ret = ida_alloc_min(&to_vdev(ibdev)->domains, 1, GFP_KERNEL);
	if (ret < 0)
		goto err_uncharge;

	*id = ret;
	return 0;

err_uncharge:
	verbena_uncharge(ibdev, VERBENA_RES_DOMAIN, udata);
	return ret;
}

static void verbena_free_domain(struct ib_device *ibdev, bool user, u32 id)
{
	ida_free(&to_vdev(ibdev)->domains, id);
	verbena_uncharge(ibdev, VERBENA_RES_DOMAIN, user);
}

static int verbena_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct verbena_pd *pd = to_vpd(ibpd);
	int err;

	err = verbena_alloc_domain(ibpd->device, udata, &pd->id);
	if (err)
		return err;

	pd->user = udata;
	if (pd->user)
		return 0;

	err = verbena_track_pd(pd);
	if (err)
		verbena_free_domain(ibpd->device, false, pd->id);
	return err;
}

static int verbena_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct verbena_pd *pd = to_vpd(ibpd);

	verbena_free_domain(ibpd->device, pd->user, pd->id);
	if (!pd->user)
		verbena_untrack_pd(pd);
	return 0;
}

const struct ib_device_ops verbena_pd_ops = {
	.alloc_pd	= verbena_alloc_pd,
	.dealloc_pd	= verbena_dealloc_pd,

	INIT_RDMA_OBJ_SIZE(ib_pd, verbena_pd, ibpd),
};

static int verbena_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct verbena_xrcd *xrcd = to_vxrcd(ibxrcd);

	xrcd->user = udata;
	return verbena_alloc_domain(ibxrcd->device, udata, &xrcd->id);
}

static int verbena_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	verbena_free_domain(ibxrcd->device, to_vxrcd(ibxrcd)->user, to_vxrcd(ibxrcd)->id);
	return 0;
}

const struct ib_device_ops verbena_xrcd_ops = {
	.alloc_xrcd	= verbena_alloc_xrcd,
	.dealloc_xrcd	= verbena_dealloc_xrcd,

	INIT_RDMA_OBJ_SIZE(ib_xrcd, verbena_xrcd, ibxrcd),
};
