// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The DMA map by itself. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bus/dma.h"
#include "plumbing.h"

#define RW		(DMA_READ | DMA_WRITE)
#define FILE_PAGES	256

struct fixture {
	struct dma_map map;
	struct dma_table *table;
	int fd;			/* each 64-bit word of the file holds its own offset */
};

static int setup(void **state)
{
	struct fixture *f = must_alloc(sizeof(*f));
	u64 *words;

	f->table = mmap(NULL, sizeof(*f->table), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	f->fd = memory_file(FILE_PAGES * PAGE);
	words = mmap(NULL, FILE_PAGES * PAGE, PROT_WRITE, MAP_SHARED, f->fd, 0);
	for (u64 i = 0; i < FILE_PAGES * PAGE / sizeof(*words); i++)
		words[i] = i * sizeof(*words);
	munmap(words, FILE_PAGES * PAGE);
	*state = f;
	return dma_map_init(&f->map, f->table);
}

static int teardown(void **state)
{
	struct fixture *f = *state;

	while (dma_remove_all(&f->map))
		;
	dma_map_destroy(&f->map);
	munmap(f->table, sizeof(*f->table));
	close(f->fd);
	free(f);
	return 0;
}

/* As a new engine does. */
static void take_over(struct fixture *f)
{
	dma_map_destroy(&f->map);
	assert_int_equal(dma_map_init(&f->map, f->table), 0);
}

static u64 word_at(struct fixture *f, u64 iova)
{
	u64 word;

	return dma_read(&f->map, iova, &word, sizeof(word)) ? UINT64_MAX : word;
}

#define MODEL_PAGES 600

static struct model_page {
	unsigned int access;	/* 0 if it is not mapped */
	u64 first, end;		/* the pages of its mapping */
	u64 offset;
} model[MODEL_PAGES];

static void model_add(struct fixture *f, u64 first, u64 end, u64 *seed)
{
	u64 offset = random_below(seed, FILE_PAGES - (end - first)) * PAGE;
	unsigned int access = 1 + random_below(seed, RW);
	int expected = 0;

	for (u64 page = first; page < end; page++)
		if (model[page].access)
			expected = -EEXIST;
	assert_int_equal(dma_add(&f->map, first * PAGE, (end - first) * PAGE, access, f->fd,
				 offset),
			 expected);
	for (u64 page = first; page < end && !expected; page++)
		model[page] = (struct model_page){
			access, first, end, offset + (page - first) * PAGE
		};
}

static void model_remove(struct fixture *f, u64 first, u64 end)
{
	bool cuts = (model[first].access && model[first].first < first) ||
		    (model[end - 1].access && model[end - 1].end > end);
	u64 generation = f->map.generation;

	assert_int_equal(dma_remove(&f->map, first * PAGE, (end - first) * PAGE),
			 cuts ? -EINVAL : 0);
	for (u64 page = first; page < end && !cuts; page++) {
		if (model[page].access)
			assert_int_not_equal(f->map.generation, generation);
		model[page].access = 0;
	}
}

static void model_check(struct fixture *f, u64 *seed)
{
	u64 iova = random_below(seed, MODEL_PAGES * PAGE / 8) * 8, len = UINT64_MAX;
	const struct model_page *page = &model[iova / PAGE];
	bool write = random_below(seed, 2);
	const u64 *word = dma_translate(&f->map, iova, &len, write);

	assert_int_equal(!!word, !!(page->access & (write ? DMA_WRITE : DMA_READ)));
	if (!word)
		return;
	assert_int_equal(*word, page->offset + iova % PAGE);
	assert_int_equal(len, page->end * PAGE - iova);
}

static void agrees_with_a_page_table(void **state)
{
	struct fixture *f = *state;
	u64 seed = 7;

	for (unsigned int step = 0; step < 40000; step++) {
		u64 count = 1 + random_below(&seed, 8);
		u64 first = random_below(&seed, MODEL_PAGES - count);

		if (random_below(&seed, 3))
			model_add(f, first, first + count, &seed);
		else
			model_remove(f, first, first + count);
		if (!random_below(&seed, 500))
			take_over(f);
		for (int i = 0; i < 8; i++)
			model_check(f, &seed);
	}
	assert_in_range(f->table->used, 1, MODEL_PAGES);
}

static void refuses_bad_ranges(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(dma_add(&f->map, 0, 0, RW, f->fd, 0), -EINVAL);
	assert_int_equal(dma_add(&f->map, 8, PAGE, RW, f->fd, 0), -EINVAL);
	assert_int_equal(dma_add(&f->map, 0, PAGE, RW, f->fd, 8), -EINVAL);
	assert_int_equal(dma_add(&f->map, 0, PAGE, 0, f->fd, 0), -EINVAL);
	assert_int_equal(dma_add(&f->map, -PAGE, 2 * PAGE, RW, f->fd, 0), -EINVAL);
	assert_int_equal(dma_add(&f->map, 0, PAGE, RW, f->fd, -PAGE), -EINVAL);
	assert_int_equal(dma_add(&f->map, 0, 2 * PAGE, RW, f->fd, (FILE_PAGES - 1) * PAGE),
			 -EINVAL);
	assert_int_equal(f->map.count, 0);
}

static void copies_cross_mappings_but_do_not_wrap(void **state)
{
	struct fixture *f = *state;
	u64 words[2];

	assert_int_equal(dma_add(&f->map, 0, PAGE, RW, f->fd, 5 * PAGE), 0);
	assert_int_equal(dma_add(&f->map, PAGE, PAGE, DMA_READ, f->fd, 0), 0);
	assert_int_equal(dma_add(&f->map, -PAGE, PAGE, RW, f->fd, 0), 0);
	assert_int_equal(dma_read(&f->map, PAGE - 8, words, sizeof(words)), 0);
	assert_int_equal(words[0], 6 * PAGE - 8);
	assert_int_equal(words[1], 0);
	assert_int_equal(dma_write(&f->map, PAGE - 8, words, sizeof(words)), -EFAULT);
	assert_null(dma_translate_whole(&f->map, PAGE - 8, sizeof(words), false));
	assert_int_equal(word_at(f, -8ULL), PAGE - 8);
	assert_int_equal(dma_read(&f->map, -8ULL, words, sizeof(words)), -EFAULT);
}

static void read_only_file_maps_only_for_reading(void **state)
{
	struct fixture *f = *state;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", f->fd);
	fd = open(path, O_RDONLY);
	assert_int_equal(dma_add(&f->map, 0, PAGE, DMA_READ, fd, PAGE), 0);
	assert_int_equal(dma_add(&f->map, PAGE, PAGE, RW, fd, 0), -EACCES);
	close(fd);
	take_over(f);
	assert_int_equal(word_at(f, 0), PAGE);
}

static void a_gibibyte_of_single_pages_costs_one_descriptor(void **state)
{
	const u64 pages = 262144;
	unsigned int fds = count_fds(getpid());
	struct fixture *f = *state;

	for (u64 i = 0; i < pages; i++)
		assert_int_equal(dma_add(&f->map, i * PAGE, PAGE, RW, f->fd,
					 i * 7 % FILE_PAGES * PAGE),
				 0);
	assert_int_equal(count_fds(getpid()), fds + 1);
	for (u64 i = 0; i < pages; i += 61)
		assert_int_equal(word_at(f, i * PAGE), i * 7 % FILE_PAGES * PAGE);
	while (dma_remove(&f->map, 0, pages * PAGE) == -EINPROGRESS)
		;
	assert_int_equal(f->map.count, 0);
	assert_int_equal(count_fds(getpid()), fds);
}

static int add_new_file(struct fixture *f, u64 iova, u64 size)
{
	int fd = memory_file(size);
	int err = dma_add(&f->map, iova, PAGE, RW, fd, 0);

	close(fd);
	return err;
}

static void files_are_bounded(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(add_new_file(f, 0, DMA_MAX_BYTES + PAGE), -ENOSPC);
	for (u64 i = 0; i < DMA_MAX_FILES; i++)
		assert_int_equal(add_new_file(f, i * PAGE, PAGE), 0);
	assert_int_equal(add_new_file(f, -PAGE, PAGE), -ENOSPC);
	assert_int_equal(dma_remove(&f->map, 0, PAGE), 0);
	assert_int_equal(add_new_file(f, -PAGE, PAGE), 0);
}

static void file_may_grow(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(dma_add(&f->map, 0, PAGE, RW, f->fd, PAGE), 0);
	assert_int_equal(ftruncate(f->fd, (FILE_PAGES + 1) * PAGE), 0);
	assert_int_equal(dma_add(&f->map, PAGE, PAGE, RW, f->fd, FILE_PAGES * PAGE), 0);
	assert_int_equal(word_at(f, 0), PAGE);
	assert_int_equal(word_at(f, PAGE), 0);
}

static void shrunk_file_shuts_the_map_until_it_is_unmapped(void **state)
{
	struct fixture *f = *state;
	u64 generation;

	/* cmocka has put its own SIGBUS handler in since the set-up. */
	take_over(f);
	assert_int_equal(dma_add(&f->map, 0, 2 * PAGE, RW, f->fd, 0), 0);
	generation = f->map.generation;
	assert_int_equal(ftruncate(f->fd, PAGE), 0);
	assert_int_equal(word_at(f, 8), 8);
	assert_int_equal(word_at(f, PAGE), UINT64_MAX);
	assert_true(dma_faulted(&f->map));
	assert_int_not_equal(f->map.generation, generation);
	assert_null(dma_translate_whole(&f->map, 8, 8, false));

	assert_int_equal(dma_remove(&f->map, 0, 2 * PAGE), 0);
	assert_int_equal(dma_add(&f->map, 0, PAGE, RW, f->fd, 0), 0);
	assert_int_equal(word_at(f, 8), 8);
}

static void only_memory_files_can_be_shared(void **state)
{
	struct fixture *f = *state;
	int device = open("/dev/zero", O_RDWR), file = open("/proc/self/stat", O_RDONLY);

	assert_true(dma_can_share(f->fd));
	assert_false(dma_can_share(device));
	assert_false(dma_can_share(file));
	close(device);
	close(file);
}

#define DMA_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

RUN_TESTS(DMA_TEST(agrees_with_a_page_table),
	  DMA_TEST(refuses_bad_ranges),
	  DMA_TEST(copies_cross_mappings_but_do_not_wrap),
	  DMA_TEST(read_only_file_maps_only_for_reading),
	  DMA_TEST(a_gibibyte_of_single_pages_costs_one_descriptor),
	  DMA_TEST(files_are_bounded),
	  DMA_TEST(file_may_grow),
	  DMA_TEST(shrunk_file_shuts_the_map_until_it_is_unmapped),
	  DMA_TEST(only_memory_files_can_be_shared))
