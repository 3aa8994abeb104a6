// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The adapter's DMA map on hugetlbfs. It runs in a guest, where a test may set the
 * size of the huge page pool, and expects that to be one page.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bus/dma.h"

#define PAGE		4096ULL
#define HUGE_PAGE	(2ULL << 20)

int main(void)
{
	static struct dma_table table;
	static struct dma_map map;
	int fd = memfd_create("ram", MFD_HUGETLB);
	u64 word = 0x1234, back = 0;
	bool ok;

	/* As behind an IOMMU, the first mapping is a small part of a huge page. */
	ok = !ftruncate(fd, 2 * HUGE_PAGE) && dma_can_share(fd) && !dma_map_init(&map, &table) &&
	     !dma_add(&map, 0, PAGE, DMA_READ | DMA_WRITE, fd, 3 * PAGE) &&
	     !dma_add(&map, PAGE, PAGE, DMA_READ | DMA_WRITE, fd, HUGE_PAGE);
	assert(ok);

	ok = !dma_write(&map, 8, &word, sizeof(word)) &&
	     pread(fd, &back, sizeof(back), 3 * PAGE + 8) == sizeof(back) && back == word;
	assert(ok);

	/* The pool has no second page. That must fail the map, and not the process. */
	ok = dma_write(&map, PAGE, &word, sizeof(word)) && dma_faulted(&map);
	assert(ok);
	return EXIT_SUCCESS;
}
