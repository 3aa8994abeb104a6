// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The PCI driver. */

#include <linux/module.h>

#include "verbena.h"
#include "verbena_mem.h"

static int verbena_map_bars(struct verbena_adapter *adapter)
{
	struct pci_dev *pdev = adapter->pdev;
	int err;

	if (pci_resource_len(pdev, VERBENA_BAR_REGS) < VERBENA_BAR_REGS_SIZE ||
	    pci_resource_len(pdev, VERBENA_BAR_DOORBELL) < VERBENA_BAR_DOORBELL_SIZE)
		return dev_err_probe(&pdev->dev, -ENODEV, "not a Verbena adapter: wrong BARs\n");

	adapter->regs = pcim_iomap_region(pdev, VERBENA_BAR_REGS, KBUILD_MODNAME);
	if (IS_ERR(adapter->regs))
		return PTR_ERR(adapter->regs);

	/* Other parts of the doorbell BAR are mapped by user contexts. */
	if (!devm_request_mem_region(&pdev->dev, pci_resource_start(pdev, VERBENA_BAR_DOORBELL),
				     VERBENA_BAR_DOORBELL_SIZE, KBUILD_MODNAME))
		return -EBUSY;

	adapter->doorbell = pcim_iomap(pdev, VERBENA_BAR_DOORBELL, VERBENA_DOORBELL_STRIDE);
	if (!adapter->doorbell)
		return -ENOMEM;

	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;

	dma_set_max_seg_size(&pdev->dev, SZ_2G);
	/* A bounce buffer must keep the offset in the page, or fast registration sees gaps. */
	dma_set_min_align_mask(&pdev->dev, PAGE_SIZE - 1);
	return 0;
}

static void verbena_remove(struct pci_dev *pdev)
{
	struct verbena_adapter *adapter = pci_get_drvdata(pdev);

	verbena_take_down(adapter, true);
	verbena_netdev_destroy(adapter);
	cancel_delayed_work_sync(&adapter->recovery_work);
	destroy_workqueue(adapter->wq);
}

static int verbena_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct verbena_adapter *adapter;
	int err;

	adapter = devm_kzalloc(&pdev->dev, sizeof(*adapter), GFP_KERNEL);
	if (!adapter)
		return -ENOMEM;

	adapter->pdev = pdev;
	pci_set_drvdata(pdev, adapter);
	strscpy(adapter->ib_name, VERBENA_NAME_PATTERN);
	xa_init_flags(&adapter->cqs, XA_FLAGS_LOCK_IRQ);
	xa_init_flags(&adapter->srqs, XA_FLAGS_LOCK_IRQ);
	xa_init_flags(&adapter->qps, XA_FLAGS_LOCK_IRQ);
	verbena_health_init(adapter);
	verbena_port_init(adapter);

	err = pcim_enable_device(pdev);
	if (err)
		return err;

	err = verbena_map_bars(adapter);
	if (err)
		return err;

	err = verbena_cmdq_init(adapter);
	if (err)
		return err;

	err = verbena_pools_init(adapter);
	if (err)
		return err;

	adapter->wq = alloc_workqueue("verbena-%s", WQ_UNBOUND, 0, pci_name(pdev));
	if (!adapter->wq)
		return -ENOMEM;

	err = verbena_bring_up(adapter);
	if (err)
		verbena_remove(pdev);
	return err;
}

/* After a kexec, the memory that the adapter knows belongs to another kernel. */
static void verbena_shutdown(struct pci_dev *pdev)
{
	verbena_silence(pci_get_drvdata(pdev));
}

static int verbena_suspend(struct device *dev)
{
	verbena_take_down(dev_get_drvdata(dev), false);
	return 0;
}

static int verbena_resume(struct device *dev)
{
	return verbena_bring_up(dev_get_drvdata(dev));
}

static DEFINE_SIMPLE_DEV_PM_OPS(verbena_pm_ops, verbena_suspend, verbena_resume);

static void verbena_reset_prepare(struct pci_dev *pdev)
{
	verbena_take_down(pci_get_drvdata(pdev), false);
}

static void verbena_reset_done(struct pci_dev *pdev)
{
	int err = verbena_bring_up(pci_get_drvdata(pdev));

	if (err)
		dev_err(&pdev->dev, "cannot restart after a reset: %pe\n", ERR_PTR(err));
}

static pci_ers_result_t verbena_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	verbena_reset_prepare(pdev);

	if (state == pci_channel_io_perm_failure)
		return PCI_ERS_RESULT_DISCONNECT;
	return PCI_ERS_RESULT_NEED_RESET;
}

static pci_ers_result_t verbena_slot_reset(struct pci_dev *pdev)
{
	pci_restore_state(pdev);
	return PCI_ERS_RESULT_RECOVERED;
}

static const struct pci_error_handlers verbena_error_handlers = {
	.error_detected	= verbena_error_detected,
	.slot_reset	= verbena_slot_reset,
	.resume		= verbena_reset_done,
	.reset_prepare	= verbena_reset_prepare,
	.reset_done	= verbena_reset_done,
};

static const struct pci_device_id verbena_pci_ids[] = {
	{ PCI_DEVICE(VERBENA_PCI_VENDOR, VERBENA_PCI_DEVICE) },
	{ }
};
MODULE_DEVICE_TABLE(pci, verbena_pci_ids);

static struct pci_driver verbena_driver = {
	.name		= KBUILD_MODNAME,
	.id_table	= verbena_pci_ids,
	.probe		= verbena_probe,
	.remove		= verbena_remove,
	.shutdown	= verbena_shutdown,
	.driver.pm	= pm_sleep_ptr(&verbena_pm_ops),
	.err_handler	= &verbena_error_handlers,
};
module_pci_driver(verbena_driver);

MODULE_DESCRIPTION("Verbena virtual RDMA adapter");
MODULE_LICENSE("Dual BSD/GPL");
