// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module, and the arrival and removal of an adapter on any bus. */

#include <linux/module.h>

#include "verbena_odp.h"

static int verbena_dma_init(struct device *dev)
{
	int err;

	err = dma_set_mask_and_coherent(dev, DMA_BIT_MASK(64));
	if (err)
		return err;

	dma_set_max_seg_size(dev, SZ_2G);
	/* A bounce buffer must keep the offset in the page, or fast registration sees gaps. */
	dma_set_min_align_mask(dev, PAGE_SIZE - 1);
	return 0;
}

void verbena_remove(struct verbena_adapter *adapter)
{
	verbena_take_down(adapter);
	verbena_netdev_destroy(adapter);
	cancel_delayed_work_sync(&adapter->recovery_work);
	verbena_paging_destroy(adapter);
	destroy_workqueue(adapter->wq);
	verbena_put_namespace(adapter);
}
EXPORT_SYMBOL_GPL(verbena_remove);

/* The command ring and the pools are managed resources of @adapter->bus_dev. */
int verbena_probe(struct verbena_adapter *adapter)
{
	int err;

	if (!verbena_is_soft(adapter))
		strscpy(adapter->ib_name, VERBENA_NAME_PATTERN);
	xa_init_flags(&adapter->cqs, XA_FLAGS_LOCK_IRQ);
	xa_init_flags(&adapter->srqs, XA_FLAGS_LOCK_IRQ);
	xa_init_flags(&adapter->qps, XA_FLAGS_LOCK_IRQ);
	verbena_lifecycle_init(adapter);
	verbena_health_init(adapter);
	verbena_port_init(adapter);

	err = verbena_dma_init(adapter->bus_dev);
	if (err)
		return err;

	err = verbena_cmdq_init(adapter);
	if (err)
		return err;

	err = verbena_pools_init(adapter);
	if (err)
		return err;

	adapter->wq = alloc_workqueue("verbena-%s", WQ_UNBOUND, 0, dev_name(adapter->bus_dev));
	if (!adapter->wq)
		return -ENOMEM;

	err = verbena_paging_init(adapter);
	if (err) {
		destroy_workqueue(adapter->wq);
		return err;
	}

	err = verbena_bring_up(adapter);
	if (err)
		goto err_remove;
	return 0;

err_remove:
	verbena_remove(adapter);
	return err;
}
EXPORT_SYMBOL_GPL(verbena_probe);

static int __init verbena_init(void)
{
	return verbena_pci_register();
}

static void __exit verbena_exit(void)
{
	verbena_pci_unregister();
}

module_init(verbena_init);
module_exit(verbena_exit);
MODULE_DESCRIPTION("Verbena virtual RDMA adapter");
MODULE_LICENSE("Dual BSD/GPL");
