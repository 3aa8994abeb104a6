// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains and XRC domains. To the adapter both are only numbers. */

#include "verbena_verbs.h"

#define VERBENA_STRAGGLER_PATIENCE	(30 * HZ)

static int verbena_alloc_domain(struct ib_device *ibdev, u32 *id)
{
	int ret = ida_alloc_range(&to_vdev(ibdev)->domains, 1, VERBENA_MAX_DOMAINS, GFP_KERNEL);

	if (ret < 0)
		return -ENOMEM;

	*id = ret;
	return 0;
}

static void verbena_free_domain(struct verbena_dev *dev, u32 id)
{
	if (current != READ_ONCE(dev->remover))
		WRITE_ONCE(dev->had_other_tasks, true);
	/* Whoever sees the last domain gone also sees the flag. */
	smp_wmb();
	ida_free(&dev->domains, id);
	wake_up(&dev->consumers_wait);
}

/*
 * Unregistering does not wait for a consumer that is already letting go: nvme-rdma's
 * remove callback passes over a device whose PD is about to be freed.
 */
void verbena_await_domains(struct verbena_dev *dev)
{
	if (!wait_event_timeout(dev->consumers_wait, ida_is_empty(&dev->domains),
				VERBENA_STRAGGLER_PATIENCE))
		dev_err(dev->adapter->bus_dev, "a consumer has not freed its PD\n");

	/* Pairs with verbena_free_domain(). */
	smp_rmb();
	/* That task uses the device once more, in the core, before it next sleeps. */
	if (READ_ONCE(dev->had_other_tasks))
		synchronize_rcu_tasks();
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
	if (to_vpd(ibpd)->counted)
		verbena_consumer_del(ibpd->device);
	verbena_free_domain(to_vdev(ibpd->device), to_vpd(ibpd)->id);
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
	verbena_free_domain(to_vdev(ibxrcd->device), to_vxrcd(ibxrcd)->id);
	return 0;
}

const struct ib_device_ops verbena_xrcd_ops = {
	.alloc_xrcd	= verbena_alloc_xrcd,
	.dealloc_xrcd	= verbena_dealloc_xrcd,

	INIT_RDMA_OBJ_SIZE(ib_xrcd, verbena_xrcd, ibxrcd),
};
