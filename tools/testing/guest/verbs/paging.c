// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On-demand paging. churn.c changes the pages during traffic. */
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "paging.h"

#define LONG	(300 * KiB + 1)
#define NOBODY	65534

uint8_t *reserve(size_t size)
{
	uint8_t *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_ptr_not_equal(start, MAP_FAILED);
	assert_ok(madvise(start, size + HUGE_PAGE, MADV_NOHUGEPAGE));
	return start + -(uintptr_t)start % HUGE_PAGE;
}

struct ibv_mr *on_demand_mr(void *addr, size_t size, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, addr, size, access | IBV_ACCESS_ON_DEMAND);

	assert_non_null(mr);
	return mr;
}

void use_memory(struct end *end, const struct ibv_mr *mr, void *addr)
{
	end->mr = malloc(sizeof(*mr));
	assert_non_null(end->mr);
	*end->mr = *mr;
	end->mr->addr = addr;
	end->buffer = addr;
}

void transfer(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	bool received = opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	if (received)
		receive(end->peer, length + (end->ah ? GRH : 0), 0);
	post(end, opcode, length, 0);
	expect(end->cq, IBV_WC_SUCCESS, 0);
	if (received)
		expect(end->peer->cq, IBV_WC_SUCCESS, 0);
}

/* One of the counters that `rdma statistic show mr` has for the only on-demand MR. */
static uint64_t mr_counter(const char *name)
{
	/* NOLINTNEXTLINE(cert-env33-c): the stock tool is what is tested */
	FILE *output = popen("rdma statistic show mr", "r");
	char text[1024] = "";
	const char *found;

	assert_non_null(output);
	assert_true(fread(text, 1, sizeof(text) - 1, output));
	assert_ok(pclose(output));
	found = strstr(text, name);
	assert_non_null(found);
	return strtoull(found + strlen(name), NULL, 10);
}

/* Two ends whose buffers are the halves of one on-demand region, at odd places. */
static struct end *paging_pair(struct options options)
{
	uint8_t *memory = reserve(8 * MiB);
	struct ibv_mr *mr = on_demand_mr(memory + 100, 8 * MiB - 100, FULL_ACCESS);
	struct end *end = new_pair(options);

	use_memory(end, mr, memory + HUGE_PAGE - 1000);
	use_memory(end->peer, mr, memory + 3 * HUGE_PAGE - 8 * KiB - 8);
	return end;
}

static void discard(uint8_t *addr, size_t length)
{
	size_t before = (uintptr_t)addr % getpagesize();

	assert_ok(madvise(addr - before, before + length, MADV_DONTNEED));
}

static void every_operation(struct end *end)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
	};
	struct ibv_sge sge = sge_of(end->mr, 0, sizeof(uint64_t));
	struct ibv_send_wr add = request(end, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge, 1);

	for (unsigned int i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct end *from = opcodes[i] == IBV_WR_RDMA_READ ? end->peer : end;

		discard(from->buffer, LONG);
		discard(from->peer->buffer, LONG);
		fill(from->buffer, LONG, i);
		transfer(end, opcodes[i], LONG);
		assert_filled(from->peer->buffer, LONG, i);
	}

	discard(end->buffer, LONG);
	discard(end->peer->buffer, LONG);
	add.wr.atomic.compare_add = 5;
	run(end, add, IBV_WC_SUCCESS);
	run(end, add, IBV_WC_SUCCESS);
	assert_int_equal(*(uint64_t *)end->buffer, 5);
	assert_int_equal(*(uint64_t *)end->peer->buffer, 10);
}

static void it_is_advertised(void **state)
{
	uint32_t messages = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
	uint32_t all = messages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
		       IBV_ODP_SUPPORT_ATOMIC;

	assert_int_equal(device.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
	assert_int_equal(device.odp_caps.per_transport_caps.rc_odp_caps & all, all);
	assert_int_equal(device.xrc_odp_caps & all, all);
	assert_int_equal(device.odp_caps.per_transport_caps.ud_odp_caps, messages);
	assert_int_equal(device.odp_caps.per_transport_caps.uc_odp_caps, 0);
}

static void an_explicit_region_serves_every_operation(void **state)
{
	uint64_t faults = read_counter("page_faults");

	every_operation(paging_pair(OPTIONS()));
	assert_true(read_counter("page_faults") >= faults + 10);
}

static void so_does_an_implicit_one_with_an_srq(void **state)
{
	struct ibv_mr *mr = on_demand_mr(NULL, SIZE_MAX, FULL_ACCESS);
	struct end *end = new_pair(OPTIONS(.srq = new_srq(4)));

	use_memory(end, mr, reserve(MiB));
	use_memory(end->peer, mr, reserve(MiB));
	every_operation(end);
}

static void no_datagram_is_lost_to_a_fault(void **state)
{
	struct end *end = paging_pair(OPTIONS(.type = IBV_QPT_UD));
	uint8_t *first = end->peer->buffer;

	fill(end->buffer, 1000, 1);
	for (int i = 0; i < 32; i++) {
		use_memory(end->peer, end->mr, first + 8 * KiB * i);
		receive(end->peer, GRH + 1000, i);
	}
	for (int i = 0; i < 32; i++)
		post(end, IBV_WR_SEND, 1000, i);
	for (int i = 0; i < 32; i++) {
		expect(end->peer->cq, IBV_WC_SUCCESS, i);
		assert_filled(first + 8 * KiB * i + GRH, 1000, 1);
	}
}

static void a_terabyte_needs_no_locked_memory(void **state)
{
	uint8_t *memory = reserve(1024 * GiB);
	struct end *end = new_pair(OPTIONS());
	struct rlimit old;
	struct ibv_mr *mr;

	assert_ok(getrlimit(RLIMIT_MEMLOCK, &old));
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, old.rlim_max }));
	assert_ok(seteuid(NOBODY));
	assert_null(ibv_reg_mr(pd, memory, KiB, FULL_ACCESS));
	mr = ibv_reg_mr(pd, memory, 1024 * GiB, ON_DEMAND);
	assert_ok(seteuid(0));
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &old));
	assert_non_null(mr);

	use_memory(end, mr, memory);
	use_memory(end->peer, mr, memory + 1024 * GiB - 4 * KiB);
	exchange(end);
	assert_ok(munmap(memory, 1024 * GiB));
}

static void a_huge_page_faults_once(void **state)
{
	uint8_t *memory = mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	struct end *end = new_pair(OPTIONS());
	uint64_t faults = read_counter("page_faults");
	struct ibv_mr *mr;

	assert_ptr_not_equal(memory, MAP_FAILED);
	mr = on_demand_mr(memory, HUGE_PAGE, FULL_ACCESS | IBV_ACCESS_HUGETLB);
	for (int i = 3; i >= 0; i--) {
		use_memory(end->peer, mr, memory + i * HUGE_PAGE / 4);
		exchange(end);
	}
	assert_int_equal(read_counter("page_faults"), faults + 1);
	assert_ok(munmap(memory, HUGE_PAGE));
}

static void expect_refusal(enum ibv_wr_opcode opcode, bool remote, int protection,
			   enum ibv_wc_status status)
{
	struct end *end = paging_pair(OPTIONS()), *holed = remote ? end->peer : end;
	uint8_t *page = holed->buffer + 64 * KiB - (uintptr_t)holed->buffer % getpagesize();

	/* The adapter has had the page, and must not go on using it. */
	transfer(end, opcode, LONG);
	if (protection == PROT_NONE)
		assert_ok(munmap(page, getpagesize()));
	else
		assert_ok(mprotect(page, getpagesize(), protection));
	if (opcode == IBV_WR_SEND)
		receive(end->peer, LONG, 0);
	post(end, opcode, LONG, 0);
	expect(end->cq, status, 0);
	if (opcode == IBV_WR_SEND && remote)
		expect(end->peer->cq, IBV_WC_LOC_PROT_ERR, 0);
}

static void an_unmapped_or_protected_page_is_an_error(void **state)
{
	expect_refusal(IBV_WR_RDMA_WRITE, false, PROT_NONE, IBV_WC_LOC_PROT_ERR);
	expect_refusal(IBV_WR_RDMA_WRITE, true, PROT_NONE, IBV_WC_REM_ACCESS_ERR);
	expect_refusal(IBV_WR_RDMA_READ, true, PROT_NONE, IBV_WC_REM_ACCESS_ERR);
	expect_refusal(IBV_WR_SEND, true, PROT_NONE, IBV_WC_REM_OP_ERR);
	expect_refusal(IBV_WR_RDMA_READ, false, PROT_READ, IBV_WC_LOC_PROT_ERR);
	expect_refusal(IBV_WR_RDMA_WRITE, true, PROT_READ, IBV_WC_REM_ACCESS_ERR);
}

/* Reading an untouched page gives the adapter the zero page, which it must never write. */
static void a_page_that_was_read_can_be_written(void **state)
{
	struct end *end = paging_pair(OPTIONS());
	uint8_t *untouched = reserve(KiB);

	transfer(end, IBV_WR_RDMA_READ, LONG);
	fill(end->buffer, LONG, 1);
	transfer(end, IBV_WR_RDMA_WRITE, LONG);
	assert_filled(end->peer->buffer, LONG, 1);
	assert_int_equal(untouched[1], 0);
}

static int advise(struct ibv_pd *domain, enum ibv_advise_mr_advice advice, struct ibv_sge sge)
{
	return ibv_advise_mr(domain, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

static void advice_spares_the_faults(void **state)
{
	struct end *end = paging_pair(OPTIONS());
	uint64_t faults = read_counter("page_faults");

	fill(end->buffer, LONG, 1);
	assert_ok(advise(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, sge_of(end->mr, 0, LONG)));
	assert_ok(advise(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, sge_of(end->peer->mr, 0, LONG)));
	transfer(end, IBV_WR_RDMA_WRITE, LONG);
	assert_filled(end->peer->buffer, LONG, 1);
	assert_int_equal(read_counter("page_faults"), faults);
}

static void rdma_statistic_counts_the_pages(void **state)
{
	struct end *end = paging_pair(OPTIONS());
	struct ibv_sge later = sge_of(end->mr, MiB, 1);
	uint64_t pages = LONG / getpagesize(), deadline;

	assert_ok(advise(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, sge_of(end->mr, 0, LONG)));
	assert_int_equal(mr_counter("page_prefetch"), 0);
	transfer(end, IBV_WR_RDMA_WRITE, LONG);
	discard(end->buffer, LONG);
	assert_in_range(mr_counter("page_faults"), 2 * pages, 2 * pages + 4);
	assert_in_range(mr_counter("page_invalidations"), pages, pages + 2);

	/* Without the flag for a flush, the page comes later. */
	assert_ok(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &later, 1));
	for (deadline = now_ms() + TIMEOUT_MS; mr_counter("page_prefetch") != 1;)
		assert_true(now_ms() < deadline);
}

static void bad_advice_is_refused(void **state)
{
	uint8_t *memory = reserve(MiB);
	struct ibv_mr *mr = on_demand_mr(memory, MiB, 0);
	enum ibv_advise_mr_advice read = IBV_ADVISE_MR_ADVICE_PREFETCH;

	assert_int_equal(advise(pd, read, sge_of(new_mr(pd, KiB, 0), 0, 1)), ENOENT);
	assert_int_equal(advise(ibv_alloc_pd(context), read, sge_of(mr, 0, 1)), EPERM);
	assert_int_equal(advise(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, sge_of(mr, 0, 1)), EPERM);
	assert_int_equal(advise(pd, read, sge_of(mr, 1, MiB)), EFAULT);
	assert_ok(munmap(memory, MiB));
	assert_int_equal(advise(pd, read, sge_of(mr, 0, 1)), EFAULT);
	assert_refused(ibv_reg_mr(pd, (void *)(-4 * MiB), MiB, ON_DEMAND), EFAULT);
}

static void a_region_can_change_kind(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_mr *mr = end->peer->mr;
	uint64_t faults = read_counter("page_faults");

	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ON_DEMAND));
	exchange(end);
	end->peer->buffer = reserve(BUFFER_SIZE);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, end->peer->buffer,
			       BUFFER_SIZE, 0));
	mr->addr = end->peer->buffer;
	exchange(end);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	exchange(end);
	assert_int_equal(read_counter("page_faults"), faults + 2);
}

static void a_window_pages_through_its_region(void **state)
{
	struct end *end = paging_pair(OPTIONS()), *peer = end->peer;
	struct ibv_mw *window = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { peer->mr, (uintptr_t)peer->buffer, LONG, IBV_ACCESS_REMOTE_WRITE },
	};

	assert_non_null(window);
	assert_ok(ibv_bind_mw(peer->qp, window, &bind));
	expect(peer->cq, IBV_WC_SUCCESS, 0);
	peer->mr->rkey = window->rkey;
	fill(end->buffer, LONG, 1);
	transfer(end, IBV_WR_RDMA_WRITE, LONG);
	assert_filled(peer->buffer, LONG, 1);
}

static bool completes(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (uint64_t deadline = now_ms() + TIMEOUT_MS; now_ms() < deadline; usleep(1000))
		if (ibv_poll_cq(cq, 1, &wc))
			return wc.status == IBV_WC_SUCCESS;
	return false;
}

/* A page of a frozen file system cannot be written until the thaw. Its neighbours can. */
static void a_slow_page_holds_up_only_its_own_qp(void **state)
{
	struct end *slow = new_pair(OPTIONS()), *quick = new_pair(OPTIONS());
	int file = open(getenv("FREEZABLE_FILE") ?: "", O_RDWR | O_CREAT, 0600), early;
	uint8_t *memory = reserve(HUGE_PAGE);
	struct ibv_mr *mr = on_demand_mr(memory, HUGE_PAGE, FULL_ACCESS);
	size_t page = getpagesize();
	struct ibv_wc wc;
	bool overtook;

	assert_ok(ftruncate(file, (off_t)page));
	assert_ptr_equal(mmap(memory, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
			 memory);
	use_memory(slow->peer, mr, memory);
	use_memory(quick->peer, mr, memory + page);
	fill(slow->buffer, page, 1);
	fill(quick->buffer, page, 2);

	assert_ok(ioctl(file, FIFREEZE, 0));
	post(slow, IBV_WR_RDMA_WRITE, page, 0);
	usleep(200000);
	post(quick, IBV_WR_RDMA_WRITE, page, 0);
	overtook = completes(quick->cq);
	early = ibv_poll_cq(slow->cq, 1, &wc);
	assert_ok(ioctl(file, FITHAW, 0));

	assert_true(overtook);
	assert_int_equal(early, 0);
	expect(slow->cq, IBV_WC_SUCCESS, 0);
	assert_filled(slow->peer->buffer, page, 1);
	assert_filled(quick->peer->buffer, page, 2);
}

GROUP(paging,
      TEST(it_is_advertised),
      TEST(an_explicit_region_serves_every_operation),
      TEST(so_does_an_implicit_one_with_an_srq),
      TEST(no_datagram_is_lost_to_a_fault),
      TEST(a_terabyte_needs_no_locked_memory),
      TEST(a_huge_page_faults_once),
      TEST(an_unmapped_or_protected_page_is_an_error),
      TEST(a_page_that_was_read_can_be_written),
      TEST(advice_spares_the_faults),
      TEST(bad_advice_is_refused),
      TEST(a_region_can_change_kind),
      TEST(a_window_pages_through_its_region))

GROUP(paging_statistics, TEST(rdma_statistic_counts_the_pages))

GROUP(paging_slowly, TEST(a_slow_page_holds_up_only_its_own_qp))
