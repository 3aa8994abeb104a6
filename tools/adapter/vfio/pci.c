// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Configuration space: a type 0 header, and the PM, Express and MSI or MSI-X capabilities. */
#include <string.h>

#include "vfio/internal.h"

#define CLASS_ETHERNET		0x020000
#define CLASS_INFINIBAND	0x020700

#define CAP_PM		0x40
#define CAP_IRQ		0x50
#define CAP_EXPRESS	0x70

#define PM_VERSION		3
#define PM_STATE_D0		0
#define PM_STATE_D3HOT		3
#define EXPRESS_VERSION		2
#define LINK_WIDTH		16
#define MSIX_PBA_OFFSET		(VFIO_MSIX_BAR_SIZE / 2)

struct config_layout {
	u8 initial[PCI_CFG_SPACE_SIZE];
	u8 writable[PCI_CFG_SPACE_SIZE];
};

static void define(struct config_layout *layout, unsigned int offset, unsigned int size,
		   u64 initial, u64 writable)
{
	for (unsigned int i = 0; i < size; i++) {
		layout->initial[offset + i] = initial >> (8 * i);
		layout->writable[offset + i] = writable >> (8 * i);
	}
}

static void define_capability(struct config_layout *layout, unsigned int offset, u8 id, u8 next)
{
	layout->initial[offset + PCI_CAP_LIST_ID] = id;
	layout->initial[offset + PCI_CAP_LIST_NEXT] = next;
}

u64 vfio_bar_size(const struct vfio_dev *dev, unsigned int bar)
{
	if (bar == VERBENA_BAR_REGS)
		return VERBENA_BAR_REGS_SIZE;
	if (bar == VERBENA_BAR_DOORBELL)
		return (u64)VERBENA_BAR_DOORBELL_SIZE;
	return bar == VFIO_MSIX_BAR && dev->msix ? VFIO_MSIX_BAR_SIZE : 0;
}

static void define_header(struct config_layout *layout, const struct vfio_dev *dev)
{
	define(layout, PCI_VENDOR_ID, 2, VERBENA_PCI_VENDOR, 0);
	define(layout, PCI_DEVICE_ID, 2, VERBENA_PCI_DEVICE, 0);
	define(layout, PCI_COMMAND, 2, 0,
	       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
	       PCI_COMMAND_INTX_DISABLE);
	define(layout, PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
	define(layout, PCI_REVISION_ID, 1, VERBENA_HW_VERSION, 0);
	define(layout, PCI_CLASS_PROG, 3, dev->bus->ethernet ? CLASS_ETHERNET : CLASS_INFINIBAND, 0);
	define(layout, PCI_CACHE_LINE_SIZE, 1, 0, UINT8_MAX);
	define(layout, PCI_SUBSYSTEM_VENDOR_ID, 2, VERBENA_PCI_VENDOR, 0);
	define(layout, PCI_SUBSYSTEM_ID, 2, VERBENA_PCI_DEVICE, 0);
	define(layout, PCI_CAPABILITY_LIST, 1, CAP_PM, 0);
	define(layout, PCI_INTERRUPT_LINE, 1, 0, UINT8_MAX);

	for (unsigned int bar = 0; bar < PCI_STD_NUM_BARS; bar += 2) {
		u64 size = vfio_bar_size(dev, bar);

		if (size)
			define(layout, PCI_BASE_ADDRESS_0 + 4 * bar, 8, PCI_BASE_ADDRESS_MEM_TYPE_64,
			       ~(size - 1));
	}
}

static void define_interrupts(struct config_layout *layout, bool msix)
{
	if (msix) {
		define_capability(layout, CAP_IRQ, PCI_CAP_ID_MSIX, CAP_EXPRESS);
		define(layout, CAP_IRQ + PCI_MSIX_FLAGS, 2, VERBENA_MAX_VECTORS - 1,
		       PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
		define(layout, CAP_IRQ + PCI_MSIX_TABLE, 4, VFIO_MSIX_BAR, 0);
		define(layout, CAP_IRQ + PCI_MSIX_PBA, 4, MSIX_PBA_OFFSET | VFIO_MSIX_BAR, 0);
		return;
	}
	define_capability(layout, CAP_IRQ, PCI_CAP_ID_MSI, CAP_EXPRESS);
	define(layout, CAP_IRQ + PCI_MSI_FLAGS, 2,
	       PCI_MSI_FLAGS_64BIT | __builtin_ctz(VERBENA_MAX_VECTORS) << 1,
	       PCI_MSI_FLAGS_ENABLE | PCI_MSI_FLAGS_QSIZE);
	define(layout, CAP_IRQ + PCI_MSI_ADDRESS_LO, 8, 0, ~3ULL);
	define(layout, CAP_IRQ + PCI_MSI_DATA_64, 2, 0, UINT16_MAX);
}

static void define_express(struct config_layout *layout)
{
	u32 link = PCI_EXP_LNKSTA_CLS_16_0GB | LINK_WIDTH << PCI_EXP_LNKSTA_NLW_SHIFT;
	u32 speeds = PCI_EXP_LNKCAP2_SLS_2_5GB | PCI_EXP_LNKCAP2_SLS_5_0GB |
		     PCI_EXP_LNKCAP2_SLS_8_0GB | PCI_EXP_LNKCAP2_SLS_16_0GB;

	define_capability(layout, CAP_EXPRESS, PCI_CAP_ID_EXP, 0);
	define(layout, CAP_EXPRESS + PCI_EXP_FLAGS, 2, EXPRESS_VERSION, 0);
	define(layout, CAP_EXPRESS + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_RBER | PCI_EXP_DEVCAP_FLR,
	       0);
	define(layout, CAP_EXPRESS + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_READRQ_512B,
	       (u16)~PCI_EXP_DEVCTL_BCR_FLR);
	define(layout, CAP_EXPRESS + PCI_EXP_LNKCAP, 4, link, 0);
	define(layout, CAP_EXPRESS + PCI_EXP_LNKCTL, 2, 0, PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
	define(layout, CAP_EXPRESS + PCI_EXP_LNKSTA, 2, link, 0);
	define(layout, CAP_EXPRESS + PCI_EXP_LNKCAP2, 4, speeds, 0);
}

static void get_layout(struct config_layout *layout, const struct vfio_dev *dev)
{
	memset(layout, 0, sizeof(*layout));
	define_header(layout, dev);
	define_capability(layout, CAP_PM, PCI_CAP_ID_PM, CAP_IRQ);
	define(layout, CAP_PM + PCI_PM_PMC, 2, PM_VERSION, 0);
	define(layout, CAP_PM + PCI_PM_CTRL, 2, PCI_PM_CTRL_NO_SOFT_RESET, PCI_PM_CTRL_STATE_MASK);
	define_interrupts(layout, dev->msix);
	define_express(layout);
}

void vfio_config_init(struct vfio_dev *dev)
{
	struct config_layout layout;

	get_layout(&layout, dev);
	memcpy(dev->state->config, layout.initial, sizeof(layout.initial));
}

static unsigned int power_state(const u8 *config)
{
	return config[CAP_PM + PCI_PM_CTRL] & PCI_PM_CTRL_STATE_MASK;
}

bool vfio_bus_master(const struct vfio_dev *dev)
{
	const u8 *config = dev->state->config;

	return (config[PCI_COMMAND] & PCI_COMMAND_MASTER) && power_state(config) == PM_STATE_D0;
}

/*
 * The interrupt descriptors stay. QEMU emulates the MSI registers itself, does
 * not notice a function-level reset, and so would not send them again.
 */
void vfio_reset(struct vfio_dev *dev)
{
	bool was_master = vfio_bus_master(dev);

	vfio_config_init(dev);
	if (was_master)
		dev->bus->device_ops->dma_changed(dev->bus);
	dev->bus->device_ops->reset(dev->bus);
}

/* The extended space reads as zero, which means no extended capabilities. */
void vfio_config_read(struct vfio_dev *dev, u32 offset, u8 *data, u32 count)
{
	for (u32 i = 0; i < count; i++)
		data[i] = offset + i < PCI_CFG_SPACE_SIZE ? dev->state->config[offset + i] : 0;
}

void vfio_config_write(struct vfio_dev *dev, u32 offset, const u8 *data, u32 count)
{
	bool was_master = vfio_bus_master(dev);
	u8 *config = dev->state->config;
	struct config_layout layout;

	get_layout(&layout, dev);
	for (u32 at = offset; at < min(offset + count, (u32)PCI_CFG_SPACE_SIZE); at++) {
		u8 value = data[at - offset], mask = layout.writable[at];
		u8 state = value & PCI_PM_CTRL_STATE_MASK;

		if (at == CAP_EXPRESS + PCI_EXP_DEVCTL + 1 &&
		    (value << 8 & PCI_EXP_DEVCTL_BCR_FLR)) {
			if (was_master && !vfio_bus_master(dev))
				dev->bus->device_ops->dma_changed(dev->bus);
			vfio_reset(dev);
			return;
		}
		if (at == CAP_PM + PCI_PM_CTRL && state != PM_STATE_D0 && state != PM_STATE_D3HOT)
			continue;
		config[at] = (config[at] & ~mask) | (value & mask);
	}
	if (vfio_bus_master(dev) != was_master)
		dev->bus->device_ops->dma_changed(dev->bus);
}
