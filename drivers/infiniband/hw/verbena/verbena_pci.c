// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The PCI bus: BARs, MSI, bus mastering, power management and error recovery. */

#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "verbena.h"

/*
 * QEMU answers a read with all ones in two cases: at once if the connection to the adapter
 * is closed, and after a timeout of seconds if the adapter is only stalled.
 */
#define VERBENA_PCI_STALL_MS	1000

struct verbena_pci_vector {
	struct verbena_adapter *adapter;
	unsigned int number;
	char name[32];
};

struct verbena_pci {
	struct verbena_adapter adapter;
	struct pci_dev *pdev;
	void __iomem *regs;
	void __iomem *doorbell;		/* the kernel's page */
	unsigned int num_vectors;
	struct verbena_pci_vector vectors[VERBENA_MAX_VECTORS];
};

static struct verbena_pci *to_vpci(struct verbena_adapter *adapter)
{
	return container_of(adapter, struct verbena_pci, adapter);
}

static u32 verbena_pci_read(struct verbena_adapter *adapter, enum verbena_reg reg)
{
	return readl(to_vpci(adapter)->regs + reg);
}

static void verbena_pci_write(struct verbena_adapter *adapter, enum verbena_reg reg, u32 value)
{
	writel(value, to_vpci(adapter)->regs + reg);
}

static void verbena_pci_ring_doorbell(struct verbena_adapter *adapter, u32 qpn)
{
	writel(qpn, to_vpci(adapter)->doorbell);
}

static int verbena_pci_mmap_doorbell(struct verbena_adapter *adapter, u32 context,
				     struct rdma_user_mmap_entry *entry, struct vm_area_struct *vma)
{
	resource_size_t addr = pci_resource_start(to_vpci(adapter)->pdev, VERBENA_BAR_DOORBELL) +
			       context * VERBENA_DOORBELL_STRIDE;

	return rdma_user_mmap_io(entry->ucontext, vma, PHYS_PFN(addr), PAGE_SIZE,
				 pgprot_noncached(vma->vm_page_prot), entry);
}

static irqreturn_t verbena_pci_interrupt(int irq, void *data)
{
	struct verbena_pci_vector *vector = data;

	verbena_interrupt(vector->adapter, vector->number);
	return IRQ_HANDLED;
}

static int verbena_pci_request_irq(struct verbena_pci *vpci, unsigned int number)
{
	struct verbena_pci_vector *vector = &vpci->vectors[number];
	int irq = pci_irq_vector(vpci->pdev, number);
	int err;

	vector->adapter = &vpci->adapter;
	vector->number = number;
	snprintf(vector->name, sizeof(vector->name), "verbena-%u@%s", number, pci_name(vpci->pdev));

	err = request_irq(irq, verbena_pci_interrupt, 0, vector->name, vector);
	if (err)
		return err;

	/* Vector 0 is for commands and asynchronous events, and may run on any CPU. */
	if (number)
		irq_set_affinity_and_hint(irq, cpumask_of(verbena_comp_vector_cpu(&vpci->adapter,
										  number - 1)));
	return 0;
}

static void verbena_pci_free_vectors(struct verbena_adapter *adapter)
{
	struct verbena_pci *vpci = to_vpci(adapter);
	int irq;

	while (vpci->num_vectors) {
		irq = pci_irq_vector(vpci->pdev, --vpci->num_vectors);
		irq_update_affinity_hint(irq, NULL);
		free_irq(irq, &vpci->vectors[vpci->num_vectors]);
	}
	pci_free_irq_vectors(vpci->pdev);
}

static int verbena_pci_request_vectors(struct verbena_adapter *adapter, unsigned int wanted)
{
	struct verbena_pci *vpci = to_vpci(adapter);
	int count, err;

	count = pci_alloc_irq_vectors(vpci->pdev, 1, min_t(int, wanted, VERBENA_MAX_VECTORS),
				      PCI_IRQ_MSIX | PCI_IRQ_MSI);
	if (count < 0)
		return count;

	for (; vpci->num_vectors < count; vpci->num_vectors++) {
		err = verbena_pci_request_irq(vpci, vpci->num_vectors);
		if (err)
			goto err_free_vectors;
	}
	return count;

err_free_vectors:
	verbena_pci_free_vectors(adapter);
	return err;
}

static void verbena_pci_enable_dma(struct verbena_adapter *adapter)
{
	pci_set_master(to_vpci(adapter)->pdev);
	/* For verbena_pci_slot_reset() to restore. */
	pci_save_state(to_vpci(adapter)->pdev);
}

/* For when the registers do not answer, though configuration space may. */
static bool verbena_pci_is_cut_off(struct pci_dev *pdev)
{
	ktime_t start = ktime_get();
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	if (PCI_POSSIBLE_ERROR(command))
		return ktime_ms_delta(ktime_get(), start) < VERBENA_PCI_STALL_MS;

	return !(command & PCI_COMMAND_MASTER);
}

static bool verbena_pci_try_fence(struct verbena_adapter *adapter)
{
	struct pci_dev *pdev = to_vpci(adapter)->pdev;

	if (pci_dev_is_disconnected(pdev))
		return true;

	verbena_pci_write(adapter, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	if (verbena_pci_read(adapter, VERBENA_REG_STATE) == VERBENA_HW_DISABLED)
		return true;

	pci_clear_master(pdev);
	return verbena_pci_is_cut_off(pdev);
}

/* The thread that copies also answers reads, and it does no DMA in any state but READY. */
static bool verbena_pci_dma_has_stopped(struct verbena_adapter *adapter)
{
	u32 state = verbena_pci_read(adapter, VERBENA_REG_STATE);

	if (state == VERBENA_NO_ANSWER)
		return verbena_pci_is_cut_off(to_vpci(adapter)->pdev);
	return state != VERBENA_HW_READY;
}

static const struct verbena_bus_ops verbena_pci_ops = {
	.read			= verbena_pci_read,
	.write			= verbena_pci_write,
	.ring_doorbell		= verbena_pci_ring_doorbell,
	.mmap_doorbell		= verbena_pci_mmap_doorbell,
	.request_vectors	= verbena_pci_request_vectors,
	.free_vectors		= verbena_pci_free_vectors,
	.enable_dma		= verbena_pci_enable_dma,
	.try_fence		= verbena_pci_try_fence,
	.dma_has_stopped	= verbena_pci_dma_has_stopped,
	.reads_can_time_out	= true,
};

static int verbena_pci_map_bars(struct verbena_pci *vpci)
{
	struct pci_dev *pdev = vpci->pdev;

	if (pci_resource_len(pdev, VERBENA_BAR_REGS) < VERBENA_BAR_REGS_SIZE ||
	    pci_resource_len(pdev, VERBENA_BAR_DOORBELL) < VERBENA_BAR_DOORBELL_SIZE)
		return dev_err_probe(&pdev->dev, -ENODEV, "not a Verbena adapter: wrong BARs\n");

	vpci->regs = pcim_iomap_region(pdev, VERBENA_BAR_REGS, KBUILD_MODNAME);
	if (IS_ERR(vpci->regs))
		return PTR_ERR(vpci->regs);

	/* The kernel maps only its own doorbell. Processes map the rest of this BAR. */
	if (!devm_request_mem_region(&pdev->dev, pci_resource_start(pdev, VERBENA_BAR_DOORBELL),
				     VERBENA_BAR_DOORBELL_SIZE, KBUILD_MODNAME))
		return -EBUSY;

	vpci->doorbell = pcim_iomap(pdev, VERBENA_BAR_DOORBELL, VERBENA_DOORBELL_STRIDE);
	return vpci->doorbell ? 0 : -ENOMEM;
}

static int verbena_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct verbena_pci *vpci;
	int err;

	vpci = devm_kzalloc(&pdev->dev, sizeof(*vpci), GFP_KERNEL);
	if (!vpci)
		return -ENOMEM;

	vpci->pdev = pdev;
	vpci->adapter.bus = &verbena_pci_ops;
	vpci->adapter.bus_dev = &pdev->dev;
	vpci->adapter.bus_id = (struct verbena_bus_id) {
		.vendor = pdev->vendor,
		.part = pdev->device,
		.revision = pdev->revision,
	};
	pci_set_drvdata(pdev, &vpci->adapter);

	err = pcim_enable_device(pdev);
	if (err)
		return err;

	err = verbena_pci_map_bars(vpci);
	if (err)
		return err;

	return verbena_probe(&vpci->adapter);
}

static void verbena_pci_remove(struct pci_dev *pdev)
{
	verbena_remove(pci_get_drvdata(pdev));
}

static void verbena_pci_shutdown(struct pci_dev *pdev)
{
	verbena_shutdown(pci_get_drvdata(pdev));
}

static int verbena_pci_suspend(struct device *dev)
{
	verbena_suspend(dev_get_drvdata(dev));
	return 0;
}

static int verbena_pci_resume(struct device *dev)
{
	verbena_resume(dev_get_drvdata(dev));
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(verbena_pci_pm_ops, verbena_pci_suspend, verbena_pci_resume);

static void verbena_pci_reset_prepare(struct pci_dev *pdev)
{
	verbena_suspend(pci_get_drvdata(pdev));
}

static void verbena_pci_reset_done(struct pci_dev *pdev)
{
	verbena_resume(pci_get_drvdata(pdev));
}

static pci_ers_result_t verbena_pci_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	verbena_pci_reset_prepare(pdev);

	if (state == pci_channel_io_perm_failure)
		return PCI_ERS_RESULT_DISCONNECT;
	return PCI_ERS_RESULT_NEED_RESET;
}

static pci_ers_result_t verbena_pci_slot_reset(struct pci_dev *pdev)
{
	pci_restore_state(pdev);
	return PCI_ERS_RESULT_RECOVERED;
}

static const struct pci_error_handlers verbena_pci_error_handlers = {
	.error_detected	= verbena_pci_error_detected,
	.slot_reset	= verbena_pci_slot_reset,
	.resume		= verbena_pci_reset_done,
	.reset_prepare	= verbena_pci_reset_prepare,
	.reset_done	= verbena_pci_reset_done,
};

static const struct pci_device_id verbena_pci_ids[] = {
	{ PCI_DEVICE(VERBENA_PCI_VENDOR, VERBENA_PCI_DEVICE) },
	{ }
};
MODULE_DEVICE_TABLE(pci, verbena_pci_ids);

static struct pci_driver verbena_pci_driver = {
	.name		= KBUILD_MODNAME,
	.id_table	= verbena_pci_ids,
	.probe		= verbena_pci_probe,
	.remove		= verbena_pci_remove,
	.shutdown	= verbena_pci_shutdown,
	.driver.pm	= pm_sleep_ptr(&verbena_pci_pm_ops),
	.err_handler	= &verbena_pci_error_handlers,
};

int verbena_pci_register(void)
{
	return pci_register_driver(&verbena_pci_driver);
}

void verbena_pci_unregister(void)
{
	pci_unregister_driver(&verbena_pci_driver);
}
