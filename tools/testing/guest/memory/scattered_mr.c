// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * scattered-mr MIB: moves data between the halves of an MR whose pages are not
 * neighbours in RAM, so that an IOMMU needs a mapping for each.
 */
#include <err.h>
#include <sys/mman.h>

#include "transfer.h"

static size_t size;

static uint8_t *scattered_memory(void)
{
	uint8_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			       0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	assert_ok(madvise(memory, size, MADV_NOHUGEPAGE));
	for (size_t first = 0; first <= PAGE; first += PAGE)
		for (size_t at = first; at < size; at += 2 * PAGE)
			memory[at] = 0;
	return memory;
}

static void each_page_is_reached(void **state)
{
	struct end *end = new_pair(OPTIONS());
	uint8_t *memory = scattered_memory();
	uint64_t start = now_ms(), registering;
	struct ibv_mr *mr, low, high;

	mr = ibv_reg_mr(pd, memory, size, FULL_ACCESS);
	assert_non_null(mr);
	registering = now_ms() - start;

	low = *mr;
	low.length = size / 2;
	high = low;
	high.addr = memory + size / 2;
	transfer(end, IBV_WR_RDMA_WRITE, &low, &high);
	transfer(end, IBV_WR_RDMA_READ, &low, &high);

	start = now_ms();
	assert_ok(ibv_dereg_mr(mr));
	printf("registered in %lu ms and released in %lu ms\n", registering, now_ms() - start);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { TEST(each_page_is_reached) };

	if (argc != 2)
		errx(2, "usage: scattered-mr MIB");
	size = strtoul(argv[1], NULL, 10) * MiB;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
