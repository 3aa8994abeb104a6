/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Found only if the kernel has no such header. */
#ifndef VERBENA_COMPAT_PAGE_POOL_HELPERS_H
#define VERBENA_COMPAT_PAGE_POOL_HELPERS_H

#include <net/page_pool.h>

#define page_pool_dma_sync_for_cpu(pool, page, offset, size) \
	dma_sync_single_range_for_cpu((pool)->p.dev, page_pool_get_dma_addr(page), offset, size, \
				      page_pool_get_dma_dir(pool))

#endif
