// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and windows, and the checks on their keys. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fixture.h"

/* Writes the pattern of seed 1 from a new connection, since a failure ends one. */
static void write_to(uint32_t rkey, uint64_t addr, uint32_t length, enum ibv_wc_status status)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_sge sge = sge_of(end->mr, 0, length);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, &sge, 1);

	fill(end->buffer, length, 1);
	wr.wr.rdma.rkey = rkey;
	wr.wr.rdma.remote_addr = addr;
	run(end, wr, status);
	if (status)
		expect_event(IBV_EVENT_QP_ACCESS_ERR, end->peer->qp);
}

static void keys_of_another_pd_are_refused(void **state)
{
	struct ibv_mr *foreign = new_mr(ibv_alloc_pd(context), 4 * KiB, FULL_ACCESS);
	struct ibv_sge sge = sge_of(foreign, 0, 64);

	for (int i = 0; i < 2; i++) {
		struct end *end = new_pair(OPTIONS());

		fill(i ? end->peer->buffer : foreign->addr, 64, 0);
		run(end, request(end, i ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, &sge, 1),
		    IBV_WC_LOC_PROT_ERR);
		assert_untouched(i ? foreign->addr : end->peer->buffer, 64);
		memset(foreign->addr, GUARD, 64);
	}
	write_to(foreign->rkey, (uintptr_t)foreign->addr, 64, IBV_WC_REM_ACCESS_ERR);
	assert_untouched(foreign->addr, 4 * KiB);
}

static void bounds_and_rights_are_exact(void **state)
{
	uint8_t *buffer = new_buffer(12 * KiB);
	struct ibv_mr *mr = ibv_reg_mr(pd, buffer + 100, 8 * KiB, FULL_ACCESS);
	struct ibv_mr *read_only = ibv_reg_mr(pd, buffer, 12 * KiB, IBV_ACCESS_REMOTE_READ);
	uint64_t start = (uintptr_t)buffer + 100;
	uint32_t rkey = mr->rkey;

	write_to(rkey, start - 1, 2, IBV_WC_REM_ACCESS_ERR);
	write_to(rkey, start + 8 * KiB - 1, 2, IBV_WC_REM_ACCESS_ERR);
	write_to(rkey, start, 8 * KiB + 1, IBV_WC_REM_ACCESS_ERR);
	write_to(rkey, UINT64_MAX - 3, 8, IBV_WC_REM_ACCESS_ERR);
	write_to(read_only->rkey, start, 1, IBV_WC_REM_ACCESS_ERR);
	assert_untouched(buffer, 12 * KiB);
	write_to(rkey, start, 8 * KiB, IBV_WC_SUCCESS);
	assert_untouched(buffer, 100);
	assert_filled(buffer + 100, 8 * KiB, 1);
	assert_untouched(buffer + 100 + 8 * KiB, 100);
	assert_ok(ibv_dereg_mr(mr));
	write_to(rkey, start, 1, IBV_WC_REM_ACCESS_ERR);
}

static void a_region_may_have_any_iova(void **state)
{
	static const uint64_t iovas[] = { 0, 1, 0x123456789abcd, 0xffffffffffff0000 };

	for (size_t i = 0; i < ARRAY_SIZE(iovas); i++) {
		uint8_t *buffer = new_buffer(16 * KiB);
		struct ibv_mr *mr;

		/* The kernel demands the same offset within the page. */
		buffer += iovas[i] % (4 * KiB);
		mr = ibv_reg_mr_iova(pd, buffer, 10000, iovas[i], FULL_ACCESS);
		assert_non_null(mr);
		write_to(mr->rkey, iovas[i] + 3000, 6000, IBV_WC_SUCCESS);
		assert_untouched(buffer, 3000);
		assert_filled(buffer + 3000, 6000, 1);
		assert_untouched(buffer + 9000, 1000);
	}
}

static void a_region_may_be_on_huge_pages(void **state)
{
	uint8_t *buffer = mmap(NULL, 4 * MiB, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	uint8_t *seam = buffer + 2 * MiB;
	struct ibv_mr *mr;

	assert_ptr_not_equal(buffer, MAP_FAILED);
	memset(seam - 8 * KiB, GUARD, 16 * KiB);
	mr = ibv_reg_mr(pd, buffer + 12345, 3 * MiB, FULL_ACCESS);
	assert_non_null(mr);
	write_to(mr->rkey, (uintptr_t)seam - 5000, 10000, IBV_WC_SUCCESS);
	assert_untouched(seam - 6000, 1000);
	assert_filled(seam - 5000, 10000, 1);
	assert_untouched(seam + 5000, 1000);
	assert_ok(munmap(buffer, 4 * MiB));
}

static void a_region_may_come_from_a_dma_buf(void **state)
{
	int memfd = memfd_create("dma-buf", MFD_ALLOW_SEALING), fd;
	int udmabuf = open("/dev/udmabuf", O_RDWR);
	struct udmabuf_create create = { .memfd = memfd, .size = BUFFER_SIZE };
	const uint64_t iova = 0x7000000 + 100;
	struct ibv_mr *mr;
	uint8_t *bytes;

	assert_ok(ftruncate(memfd, BUFFER_SIZE));
	assert_ok(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	bytes = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
	assert_ptr_not_equal(bytes, MAP_FAILED);
	memset(bytes, GUARD, BUFFER_SIZE);
	fd = ioctl(udmabuf, UDMABUF_CREATE, &create);
	assert_true(fd >= 0);

	assert_null(ibv_reg_dmabuf_mr(pd, 0, BUFFER_SIZE + 1, 0, fd, IBV_ACCESS_LOCAL_WRITE));
	mr = ibv_reg_dmabuf_mr(pd, 4 * KiB + 100, 20000, iova, fd,
			       IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	assert_non_null(mr);
	write_to(mr->rkey, iova, 20000, IBV_WC_SUCCESS);
	assert_untouched(bytes, 4 * KiB + 100);
	assert_filled(bytes + 4 * KiB + 100, 20000, 1);
	assert_untouched(bytes + 4 * KiB + 20100, 8 * KiB);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(close(fd) | close(udmabuf) | close(memfd));
}

/* Binds a type 2 window over the second KiB of the buffer, and returns its key. */
static uint32_t bind_window(struct end *end, struct ibv_mw *mw, enum ibv_wc_status status)
{
	struct ibv_send_wr wr = request(end, IBV_WR_BIND_MW, NULL, 0);

	assert_non_null(mw);
	wr.bind_mw.mw = mw;
	wr.bind_mw.rkey = ibv_inc_rkey(mw->rkey);
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){
		end->mr, (uintptr_t)end->buffer + KiB, KiB, IBV_ACCESS_REMOTE_WRITE,
	};
	run(end, wr, status);
	return wr.bind_mw.rkey;
}

static void write_window(struct end *end, uint32_t rkey, enum ibv_wc_status status)
{
	struct ibv_sge sge = sge_of(end->mr, 0, KiB);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, &sge, 1);

	wr.wr.rdma.rkey = rkey;
	wr.wr.rdma.remote_addr += KiB;
	run(end, wr, status);
}

static void send_with_invalidate_closes_a_window(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_send_wr wr = request(end, IBV_WR_SEND_WITH_INV, NULL, 0);
	struct ibv_wc wc;

	wr.invalidate_rkey = bind_window(end->peer, ibv_alloc_mw(pd, IBV_MW_TYPE_2),
					 IBV_WC_SUCCESS);
	write_window(end, wr.invalidate_rkey, IBV_WC_SUCCESS);
	receive(end->peer, 8, 1);
	run(end, wr, IBV_WC_SUCCESS);
	wc = expect(end->peer->cq, IBV_WC_SUCCESS, 1);
	assert_int_equal(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
	assert_int_equal(wc.invalidated_rkey, wr.invalidate_rkey);
	write_window(end, wr.invalidate_rkey, IBV_WC_REM_ACCESS_ERR);
}

static void an_ordinary_region_cannot_be_invalidated(void **state)
{
	struct end *end = new_pair(OPTIONS()), *local = new_pair(OPTIONS());
	struct ibv_send_wr wr = request(end, IBV_WR_SEND_WITH_INV, NULL, 0);
	struct ibv_mr *mr = end->peer->mr;

	wr.invalidate_rkey = mr->rkey;
	receive(end->peer, 8, 1);
	assert_ok(try_post(end, wr));
	assert_int_not_equal(next_completion(end->cq).status, IBV_WC_SUCCESS);
	wr.opcode = IBV_WR_LOCAL_INV;
	assert_ok(try_post(local, wr));
	assert_int_not_equal(next_completion(local->cq).status, IBV_WC_SUCCESS);
	write_to(mr->rkey, (uintptr_t)mr->addr, 8, IBV_WC_SUCCESS);
}

static void a_type_2_window_belongs_to_its_qp(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
	uint32_t rkey = bind_window(end, mw, IBV_WC_SUCCESS);

	write_to(rkey, (uintptr_t)end->buffer + KiB, 8, IBV_WC_REM_ACCESS_ERR);
	write_window(end->peer, rkey, IBV_WC_SUCCESS);
	bind_window(end, mw, IBV_WC_MW_BIND_ERR);
}

static void a_type_1_window_has_exact_bounds_and_holds_its_region(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	uint64_t start = (uintptr_t)end->buffer + 10;
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { end->mr, start, 100, IBV_ACCESS_REMOTE_WRITE },
	};
	uint32_t old_key = 0;

	for (int i = 0; i < 2; i++) {
		old_key = mw->rkey;
		assert_ok(ibv_bind_mw(end->qp, mw, &bind));
		assert_int_equal(expect(end->cq, IBV_WC_SUCCESS, 0).opcode, IBV_WC_BIND_MW);
	}
	write_to(old_key, start, 100, IBV_WC_REM_ACCESS_ERR);
	write_to(mw->rkey, start, 101, IBV_WC_REM_ACCESS_ERR);
	write_to(mw->rkey, start, 100, IBV_WC_SUCCESS);
	assert_filled(end->buffer + 10, 100, 1);
	assert_int_equal(ibv_dereg_mr(end->mr), EBUSY);
	assert_ok(ibv_dealloc_mw(mw));
	assert_ok(ibv_dereg_mr(end->mr));
}

static void fork_leaves_the_parent_its_rings_and_regions(void **state)
{
	struct end *end = new_pair(OPTIONS());
	int hold[2], status;
	pid_t child;

	exchange(end);
	assert_ok(pipe(hold));
	child = fork();
	if (!child) {
		close(hold[1]);
		_exit((int)read(hold[0], &status, 1));
	}
	for (int i = 0; i < 10; i++)
		exchange(end);
	assert_ok(close(hold[0]) | close(hold[1]));
	assert_int_equal(waitpid(child, &status, 0), child);
	exchange(end->peer);
}

static void an_imported_pd_may_go_before_its_qps(void **state)
{
	struct ibv_context *imported = ibv_import_device(dup(context->cmd_fd));
	struct ibv_pd *shared = ibv_import_pd(imported, pd->handle);
	struct end *end = new_pair(OPTIONS(.pd = shared));
	struct ibv_mr *mr = ibv_import_mr(pd, end->mr->handle);
	struct ibv_pd *next;

	assert_non_null(mr);
	assert_int_equal(mr->rkey, end->mr->rkey);
	write_to(mr->rkey, (uintptr_t)end->buffer, 8, IBV_WC_SUCCESS);
	ibv_unimport_mr(mr);
	ibv_unimport_pd(shared);
	/* Likely to take the freed memory, and so to show a late write to it. */
	next = ibv_alloc_pd(context);
	exchange(end);
	assert_ok(ibv_destroy_qp(end->qp));
	assert_ok(ibv_dealloc_pd(next));
	assert_ok(ibv_close_device(imported));
}

GROUP(memory,
      TEST(an_imported_pd_may_go_before_its_qps),
      TEST(keys_of_another_pd_are_refused),
      TEST(bounds_and_rights_are_exact),
      TEST(a_region_may_have_any_iova),
      TEST(a_region_may_be_on_huge_pages),
      TEST(a_region_may_come_from_a_dma_buf),
      TEST(send_with_invalidate_closes_a_window),
      TEST(an_ordinary_region_cannot_be_invalidated),
      TEST(a_type_2_window_belongs_to_its_qp),
      TEST(a_type_1_window_has_exact_bounds_and_holds_its_region),
      TEST(fork_leaves_the_parent_its_rings_and_regions))
