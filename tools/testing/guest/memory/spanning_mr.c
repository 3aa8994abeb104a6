// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * spanning-mr ADDRESS...: moves data through one MR that has pages all over the
 * guest's RAM. The addresses cut physical memory into ranges, and the MR must have
 * a page in each.
 *
 * Touching gigabytes would take minutes under emulation. So the pool of huge pages,
 * which need no touching, is grown step by step, and the MR takes one at each step.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "transfer.h"

#define HUGE_PAGE	(2 * MiB)
#define POOL_STEP	(128 * MiB)
#define LEFT_FREE	(768 * MiB)
#define MAX_STEPS	128
#define PFN_MASK	((1ULL << 55) - 1)

static char **bounds;

static void set_pool(size_t bytes)
{
	int pool = open("/proc/sys/vm/nr_hugepages", O_WRONLY);

	assert_true(dprintf(pool, "%zu\n", bytes / HUGE_PAGE) > 0);
	close(pool);
}

static size_t gather_pages(uint8_t *memory)
{
	struct sysinfo info;
	size_t steps = 0;

	while (!sysinfo(&info) && info.freeram * info.mem_unit > LEFT_FREE && steps < MAX_STEPS) {
		set_pool((steps + 1) * POOL_STEP);
		memory[steps++ * HUGE_PAGE] = 0;
	}
	set_pool(0);
	return steps * HUGE_PAGE;
}

static size_t pages_between(const uint8_t *memory, size_t size, uint64_t low, uint64_t high)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	size_t count = 0;

	for (size_t at = 0; at < size; at += HUGE_PAGE) {
		off_t offset = (off_t)((uintptr_t)(memory + at) / PAGE * sizeof(uint64_t));
		uint64_t entry, address;

		assert_int_equal(pread(pagemap, &entry, sizeof(entry), offset), sizeof(entry));
		address = (entry & PFN_MASK) * PAGE;
		count += address >= low && address < high;
	}
	close(pagemap);
	printf("%zu pages from %#lx\n", count, low);
	return count;
}

static void mr_spans_the_ranges(void **state)
{
	uint8_t *memory = mmap(NULL, MAX_STEPS * HUGE_PAGE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0);
	struct ibv_mr *spanning, *plain;
	uint64_t low = 0;
	struct end *end;
	size_t size;

	assert_ptr_not_equal(memory, MAP_FAILED);
	size = gather_pages(memory);
	for (char **bound = bounds; low != UINT64_MAX; bound++) {
		uint64_t high = *bound ? strtoull(*bound, NULL, 0) : UINT64_MAX;

		assert_true(pages_between(memory, size, low, high));
		low = high;
	}

	end = new_pair(OPTIONS());
	spanning = ibv_reg_mr(pd, memory, size, FULL_ACCESS);
	plain = ibv_reg_mr(pd, malloc(size), size, FULL_ACCESS);
	assert_true(spanning && plain);
	transfer(end, IBV_WR_RDMA_WRITE, spanning, plain);
	transfer(end, IBV_WR_RDMA_READ, spanning, plain);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { TEST(mr_spans_the_ranges) };

	bounds = argv + 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
