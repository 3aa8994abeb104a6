// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An unprivileged context, however faulty, harms only its own QPs. */
#include <endian.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <rdma/verbena-abi.h>
#include <rdma/verbena_hw.h>

#include "fixture.h"

#define NOBODY		65534
#define MAX_RINGS	8

/* A context opened without privileges. Its allocator shows where its rings are. */
static struct {
	struct ibv_pd *pd;
	volatile __le32 *doorbell;
	struct iovec rings[MAX_RINGS];
	int ring_count;
} user;

static void *alloc_ring(struct ibv_pd *domain, void *unused, size_t size, size_t alignment,
			uint64_t type)
{
	struct iovec *ring = &user.rings[user.ring_count++ % MAX_RINGS];

	*ring = (struct iovec){ new_buffer(size), size };
	return ring->iov_base;
}

static void keep_ring(struct ibv_pd *domain, void *unused, void *ring, uint64_t type)
{
}

static void *map_page(struct ibv_context *from, enum verbena_ib_mmap_page page, int protection)
{
	return mmap(NULL, getpagesize(), protection, MAP_SHARED, from->cmd_fd,
		    (off_t)page * getpagesize());
}

static void become_a_user(void)
{
	struct ibv_parent_domain_init_attr attr = {
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
		.alloc = alloc_ring,
		.free = keep_ring,
	};
	struct ibv_context *own;

	assert_ok(seteuid(NOBODY));
	own = open_device();
	attr.pd = ibv_alloc_pd(own);
	user.pd = ibv_alloc_parent_domain(own, &attr);
	assert_non_null(user.pd);
	user.doorbell = map_page(own, VERBENA_IB_MMAP_DOORBELL, PROT_WRITE);
	assert_ptr_not_equal(user.doorbell, MAP_FAILED);
	user.ring_count = 0;
}

static void stop_being_a_user(void)
{
	assert_ok(munmap((void *)user.doorbell, getpagesize()));
	assert_ok(ibv_close_device(user.pd->context));
	assert_ok(seteuid(0));
}

static void a_user_has_no_keys_but_its_own(void **state)
{
	struct ibv_mr *others = new_mr(pd, KiB, FULL_ACCESS);
	const struct ibv_sge sges[] = {
		{ 1 * MiB, 8, VERBENA_RESERVED_LKEY },
		sge_of(others, 0, 8),
	};

	fill(others->addr, 8, 0);
	become_a_user();
	for (size_t i = 0; i < ARRAY_SIZE(sges); i++) {
		struct end *sender = new_pair(OPTIONS(.pd = user.pd));
		struct end *reader = new_pair(OPTIONS(.pd = user.pd));
		struct ibv_sge sge = sges[i], own = sge_of(reader->mr, 0, 8);
		struct ibv_send_wr read = request(reader, IBV_WR_RDMA_READ, &own, 1);

		run(sender, request(sender, IBV_WR_RDMA_WRITE, &sge, 1), IBV_WC_LOC_PROT_ERR);
		assert_untouched(sender->peer->buffer, 8);
		read.wr.rdma.remote_addr = sge.addr;
		read.wr.rdma.rkey = sge.lkey;
		run(reader, read, IBV_WC_REM_ACCESS_ERR);
		assert_untouched(reader->buffer, 8);
	}
	stop_being_a_user();
}

static struct ibv_srq *new_users_srq(void)
{
	/* With entries of 128 bytes, as scribble() assumes. */
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 32, .max_sge = 4 } };
	struct ibv_srq *srq = ibv_create_srq(user.pd, &attr);

	assert_non_null(srq);
	return srq;
}

static void a_user_receives_into_no_memory_but_its_own(void **state)
{
	struct ibv_mr *others = new_mr(pd, KiB, FULL_ACCESS);
	struct ibv_sge sges[] = { { 1 * MiB, 8, VERBENA_RESERVED_LKEY }, sge_of(others, 0, 8) };

	become_a_user();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sges); i++) {
		struct ibv_recv_wr wr = { .sg_list = &sges[i / 2], .num_sge = 1 }, *bad;
		struct ibv_srq *srq = i % 2 ? new_users_srq() : NULL;
		struct end *end = new_pair(OPTIONS(.pd = user.pd, .srq = srq));

		assert_ok(srq ? ibv_post_srq_recv(srq, &wr, &bad) :
				ibv_post_recv(end->qp, &wr, &bad));
		fill(end->peer->buffer, 8, 0);
		post(end->peer, IBV_WR_SEND, 8, 0);
		expect(end->cq, IBV_WC_LOC_PROT_ERR, 0);
	}
	stop_being_a_user();
	assert_untouched(others->addr, KiB);
}

static struct ibv_send_wr bind_request(struct end *end, struct ibv_mw *mw, struct ibv_mr *mr)
{
	struct ibv_send_wr wr = request(end, IBV_WR_BIND_MW, NULL, 0);

	assert_non_null(mw);
	wr.bind_mw.mw = mw;
	wr.bind_mw.rkey = mw->rkey;
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){
		mr, (uintptr_t)mr->addr, KiB, IBV_ACCESS_REMOTE_WRITE,
	};
	return wr;
}

static void a_user_has_no_windows_but_its_own(void **state)
{
	struct ibv_mw *bound = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
	struct ibv_mw *unbound = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
	struct end *owner = new_pair(OPTIONS()), *end;
	struct ibv_sge sge = sge_of(owner->peer->mr, 0, 8);
	struct ibv_send_wr wr;

	run(owner, bind_request(owner, bound, owner->mr), IBV_WC_SUCCESS);
	become_a_user();
	end = new_pair(OPTIONS(.pd = user.pd));
	run(end, bind_request(end, ibv_alloc_mw(user.pd, IBV_MW_TYPE_2), owner->mr),
	    IBV_WC_MW_BIND_ERR);
	end = new_pair(OPTIONS(.pd = user.pd));
	run(end, bind_request(end, unbound, end->mr), IBV_WC_MW_BIND_ERR);
	end = new_pair(OPTIONS(.pd = user.pd));
	wr = request(end, IBV_WR_LOCAL_INV, NULL, 0);
	wr.invalidate_rkey = bound->rkey;
	run(end, wr, IBV_WC_MW_BIND_ERR);
	end = new_pair(OPTIONS(.pd = user.pd));
	receive(end->peer, 8, 0);
	wr.opcode = IBV_WR_SEND_WITH_INV;
	run(end, wr, IBV_WC_REM_ACCESS_ERR);
	stop_being_a_user();

	wr = request(owner->peer, IBV_WR_RDMA_WRITE, &sge, 1);
	wr.wr.rdma.rkey = bound->rkey;
	run(owner->peer, wr, IBV_WC_SUCCESS);
}

/* Every context and the kernel read the one status page, and flush if it says so. */
static void a_user_maps_no_pages_but_its_own(void **state)
{
	struct ibv_dm *others = ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 8 });
	struct ibv_context *own;
	void *page;

	assert_non_null(others);
	page = map_page(context, VERBENA_IB_MMAP_FIRST_DYNAMIC, PROT_READ);
	assert_ok(munmap(page, getpagesize()));

	become_a_user();
	own = user.pd->context;
	assert_ptr_equal(map_page(own, VERBENA_IB_MMAP_FIRST_DYNAMIC, PROT_READ), MAP_FAILED);
	assert_null(ibv_import_dm(own, others->handle));
	assert_ptr_equal(mmap(NULL, 2UL * getpagesize(), PROT_WRITE, MAP_SHARED, own->cmd_fd,
			      VERBENA_IB_MMAP_DOORBELL), MAP_FAILED);
	assert_ptr_equal(map_page(own, VERBENA_IB_MMAP_STATUS, PROT_WRITE), MAP_FAILED);
	page = map_page(own, VERBENA_IB_MMAP_STATUS, PROT_READ);
	assert_int_equal(mprotect(page, getpagesize(), PROT_WRITE), -1);
	assert_ok(munmap(page, getpagesize()));
	stop_being_a_user();
	assert_ok(ibv_free_dm(others));
}

static void a_user_cannot_register_memory_fast(void **state)
{
	uint64_t refusals = read_counter("key_privileged"), deadline = now_ms() + TIMEOUT_MS;
	struct verbena_send_wqe *wqe;
	struct end *end;

	become_a_user();
	end = new_pair(OPTIONS(.pd = user.pd));
	/* The first ring made is the send queue, and its first index is its first entry. */
	wqe = user.rings[0].iov_base;
	wqe->op = VERBENA_OP_REG_MR;
	wqe->remote.key = htole32(end->mr->rkey);
	__atomic_store_n(&wqe->stamp, htole32(verbena_stamp(VERBENA_RING_START)), __ATOMIC_RELEASE);
	*user.doorbell = htole32(end->qp->qp_num);
	while (state_of(end) != IBV_QPS_ERR)
		assert_true(now_ms() < deadline);
	stop_being_a_user();
	assert_int_equal(read_counter("key_privileged"), refusals + 1);
}

static void a_user_has_no_privileged_qkey_and_no_raw_qp(void **state)
{
	struct end *service = new_pair(OPTIONS(.type = IBV_QPT_UD, .qkey = 0x80010000));
	struct ibv_qp_attr privileged = { .qkey = service->options.qkey };
	struct ibv_qp_init_attr raw = { .qp_type = IBV_QPT_RAW_PACKET };
	struct end *end;

	receive(service, GRH, 0);
	become_a_user();
	end = new_pair(OPTIONS(.type = IBV_QPT_UD, .pd = user.pd));
	assert_int_equal(ibv_modify_qp(end->qp, &privileged, IBV_QP_QKEY), EPERM);
	end->peer = service;
	run(end, request(end, IBV_WR_SEND, NULL, 0), IBV_WC_SUCCESS);
	expect_nothing(service->cq);
	raw.send_cq = end->cq;
	raw.recv_cq = end->cq;
	assert_refused(ibv_create_qp(user.pd, &raw), EPERM);
	stop_being_a_user();
}

/* Garbage with valid stamps and, often, small numbers, so that it gets past the first checks. */
static void scribble(const struct iovec *ring, unsigned int *seed)
{
	uint32_t *words = ring->iov_base;
	int zeros = rand_r(seed) % 8;

	for (size_t i = 0; i < ring->iov_len / sizeof(*words); i++) {
		uint32_t word = (uint32_t)rand_r(seed) * 2654435761U;

		if (i % 32 == 0)
			word = htole32(verbena_stamp(VERBENA_RING_START + i / 32));
		else if (i % 32 == 1 && zeros)
			word &= htole32(0x00030f0f);
		else if (rand_r(seed) % 8 < zeros)
			word = 0;
		__atomic_store_n(&words[i], word, __ATOMIC_RELEASE);
	}
}

static void garbage_in_rings_and_doorbells_harms_no_one_else(void **state)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct ibv_cq_init_attr_ex attr = { .cqe = 64, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD };
	struct end *bystander = new_pair(OPTIONS());
	uint64_t bad_doorbells = read_counter("bad_doorbell");
	unsigned int seed = 1, failed = 0;

	for (int round = 0; round < 45; round++) {
		struct ibv_cq *cq;
		struct end *end;

		become_a_user();
		attr.parent_domain = user.pd;
		cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(user.pd->context, &attr));
		/* With entries of 128 bytes, as scribble() assumes. */
		end = new_pair(OPTIONS(.type = types[round % 3], .pd = user.pd, .cq = cq,
				       .srq = round % 2 ? new_users_srq() : NULL));
		for (int i = 0; i < user.ring_count; i++)
			scribble(&user.rings[i], &seed);
		for (int i = 0; i < 16; i++)
			user.doorbell[rand_r(&seed) % 1024 * (i % 2)] = rand_r(&seed);
		*user.doorbell = htole32(bystander->qp->qp_num);
		*user.doorbell = htole32(end->qp->qp_num);
		*user.doorbell = htole32(end->peer->qp->qp_num);
		exchange(bystander);
		failed += state_of(end) != IBV_QPS_RTS;
		stop_being_a_user();
		exchange(bystander->peer);
	}
	assert_true(failed > 0);
	assert_true(read_counter("bad_doorbell") >= bad_doorbells + 45);
	assert_untouched(bystander->buffer + 1000, BUFFER_SIZE - 1000);
	expect_nothing(bystander->cq);
	expect_no_event(IBV_EVENT_DEVICE_FATAL);
}

GROUP(isolation,
      TEST(a_user_has_no_keys_but_its_own),
      TEST(a_user_receives_into_no_memory_but_its_own),
      TEST(a_user_has_no_windows_but_its_own),
      TEST(a_user_maps_no_pages_but_its_own),
      TEST(a_user_cannot_register_memory_fast),
      TEST(a_user_has_no_privileged_qkey_and_no_raw_qp),
      TEST(garbage_in_rings_and_doorbells_harms_no_one_else))
