/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Found only if the kernel has no such header. */
#ifndef VERBENA_COMPAT_IOMMU_DMA_H
#define VERBENA_COMPAT_IOMMU_DMA_H

#include <linux/iommu.h>

static inline bool use_dma_iommu(struct device *dev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	return domain && iommu_is_dma_domain(domain);
}

#endif
