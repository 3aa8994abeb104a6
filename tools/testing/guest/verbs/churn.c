// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On-demand pages that change during traffic. paging.sh provides the swap and the resets. */
#include <fcntl.h>
#include <linux/mman.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "paging.h"

#define LENGTH		(128 * KiB)
/* Each end's buffer lies across the boundary between two leaf tables. */
#define SIZE		(4 * HUGE_PAGE)
#define MAX_PAUSE_US	2000000

static uint8_t *memory;
static int file;
static atomic_bool stop;
static atomic_uint changes;
static atomic_uint messages;

static unsigned int rounds(void)
{
	return strtoul(getenv("CHURN_ROUNDS") ?: "8", NULL, 10);
}

static void map_file(uint8_t *addr, size_t size, off_t offset)
{
	if (mmap(addr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset) != addr)
		abort();
}

static void use_file(void)
{
	file = memfd_create("churn", 0);
	assert_ok(ftruncate(file, SIZE));
	map_file(memory, SIZE, 0);
}

static void remap(void)
{
	map_file(memory, SIZE, 0);
}

static void discard(void)
{
	madvise(memory, SIZE, MADV_DONTNEED);
}

static void swap_out(void)
{
	madvise(memory, SIZE, MADV_PAGEOUT);
}

static void fork_and_wait(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

/* Collapsing copies small pages into a huge one, and the advice for a part of that splits it. */
static void migrate(void)
{
	int compact = open("/proc/sys/vm/compact_memory", O_WRONLY);

	madvise(memory, SIZE, MADV_HUGEPAGE);
	madvise(memory, HUGE_PAGE, MADV_COLLAPSE);
	madvise(memory, 4 * KiB, MADV_COLD);
	if (write(compact, "1", 1) != 1)
		abort();
	close(compact);
}

/* Pages that go faster than a busy host can fault them in would stop all traffic, so back off. */
static void *change_pages(void *change)
{
	unsigned int seen = messages, pause = 0;

	for (; !stop; changes++) {
		((void (*)(void))change)();
		pause = messages == seen && pause < MAX_PAUSE_US ? 2 * pause + 200 : 0;
		seen = messages;
		usleep(pause);
	}
	return NULL;
}

static struct end *set_up(void)
{
	struct ibv_mr *mr = on_demand_mr(NULL, SIZE_MAX, FULL_ACCESS);
	struct end *end = new_pair(OPTIONS());

	memory = reserve(SIZE);
	use_memory(end, mr, memory + HUGE_PAGE - LENGTH / 2);
	use_memory(end->peer, mr, memory + 3 * HUGE_PAGE - LENGTH / 2);
	return end;
}

static pthread_t start_changes(void (*change)(void))
{
	pthread_t thread;

	stop = false;
	changes = 0;
	assert_ok(pthread_create(&thread, NULL, change_pages, change));
	return thread;
}

static void stop_changes(pthread_t thread)
{
	stop = true;
	assert_ok(pthread_join(thread, NULL));
}

/* @change keeps the contents, so every message must still arrive intact. */
static void verify_during(struct end *end, void (*change)(void))
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND,
	};
	uint64_t faults;
	pthread_t thread;

	/* After this, only a page that was taken away can fault. */
	transfer(end, IBV_WR_RDMA_WRITE, LENGTH);
	transfer(end, IBV_WR_RDMA_READ, LENGTH);
	faults = read_counter("page_faults");

	thread = start_changes(change);
	for (unsigned int i = 0; i < 3 * rounds() || changes < rounds(); i++) {
		enum ibv_wr_opcode opcode = opcodes[i % ARRAY_SIZE(opcodes)];
		struct end *from = opcode == IBV_WR_RDMA_READ ? end->peer : end;

		fill(from->buffer, LENGTH, i);
		transfer(end, opcode, LENGTH);
		messages++;
		assert_filled(from->peer->buffer, LENGTH, i);
	}
	stop_changes(thread);
	assert_true(read_counter("page_faults") > faults);
	assert_ok(munmap(memory, SIZE));
}

static void data_survives_remapping(void **state)
{
	struct end *end = set_up();

	use_file();
	verify_during(end, remap);
}

static void data_survives_discarding(void **state)
{
	struct end *end = set_up();

	use_file();
	verify_during(end, discard);
}

static void data_survives_forking(void **state)
{
	verify_during(set_up(), fork_and_wait);
}

static void data_survives_migration(void **state)
{
	verify_during(set_up(), migrate);
}

static void data_survives_swapping(void **state)
{
	verify_during(set_up(), swap_out);
}

/* MADV_FREE leaves a page writable and clean, and lets reclaim drop it unless it is written. */
static void a_written_page_is_dirty(void **state)
{
	struct end *end = set_up();

	fill(end->buffer, LENGTH, 1);
	fill(end->peer->buffer, LENGTH, 2);
	assert_ok(madvise(end->peer->buffer, LENGTH, MADV_FREE));
	transfer(end, IBV_WR_RDMA_WRITE, LENGTH);
	swap_out();
	assert_filled(end->peer->buffer, LENGTH, 1);
}

static void post_writes(struct end *end, unsigned int count)
{
	while (count--)
		post(end, IBV_WR_RDMA_WRITE, HUGE_PAGE, 0);
}

/* WRITEs stream into an address whose pages are replaced. The old pages are watched. */
static void no_byte_reaches_an_unmapped_page(void **state)
{
	struct end *end = set_up();
	uint8_t *target = memory + 2 * HUGE_PAGE, *view = reserve(SIZE);

	use_file();
	map_file(view, SIZE, 0);
	use_memory(end, end->mr, memory);
	use_memory(end->peer, end->mr, target);
	fill(end->buffer, HUGE_PAGE, 1);
	for (unsigned int i = 0; i < rounds(); i++) {
		uint8_t *old = view + (2 + i % 2) * HUGE_PAGE;

		post_writes(end, end->options.depth);
		expect(end->cq, IBV_WC_SUCCESS, 0);
		map_file(target, HUGE_PAGE, (off_t)(2 + (i + 1) % 2) * (off_t)HUGE_PAGE);
		for (size_t at = 0; at < HUGE_PAGE; at += 4 * KiB)
			old[at] = GUARD;
		for (unsigned int done = 1; done < end->options.depth; done++)
			expect(end->cq, IBV_WC_SUCCESS, 0);
		for (size_t at = 0; at < HUGE_PAGE; at += 4 * KiB)
			assert_int_equal(old[at], GUARD);
	}
}

/* Ends when the script has killed the adapter, which is then probably in the middle of a copy. */
static void until_the_device_fails(void **state)
{
	struct end *end = set_up();
	pthread_t thread;
	struct ibv_wc wc;

	use_file();
	use_memory(end, end->mr, memory);
	use_memory(end->peer, end->mr, memory + 2 * HUGE_PAGE);
	fill(end->buffer, HUGE_PAGE, 1);
	thread = start_changes(discard);
	post_writes(end, end->options.depth - 1);
	do {
		post_writes(end, 1);
		wc = next_completion(end->cq);
		messages++;
	} while (wc.status == IBV_WC_SUCCESS);
	assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);

	/* Invalidations go on, and a dead adapter does not hold them up. */
	for (changes = 0; changes < 20; messages++)
		usleep(1000);
	stop_changes(thread);
	assert_filled(end->peer->buffer, HUGE_PAGE, 1);
}

GROUP(churn,
      TEST(data_survives_remapping),
      TEST(data_survives_discarding),
      TEST(data_survives_forking),
      TEST(data_survives_migration),
      TEST(data_survives_swapping),
      TEST(a_written_page_is_dirty),
      TEST(no_byte_reaches_an_unmapped_page))

GROUP(churn_reset, TEST(until_the_device_fails))
