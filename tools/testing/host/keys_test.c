// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keys that change: windows, fast registration, invalidation and re-registration. */
#include "harness/test.h"

#define WINDOW_START	5000
#define WINDOW_LENGTH	9000
#define FAST_IOVA	0x123400000ULL

/* @owner's QP is the kernel's, and changes its keys; @peer uses them. */
static void connect_ends(struct sim *sim, struct end *owner, struct end *peer)
{
	ends_create(sim, VERBENA_QP_RC, owner, peer);
	owner->qp = guest_create_qp(owner->guest, VERBENA_QP_RC,
				    &(struct qp_spec){ owner->cq, .kernel = true });
	qp_connect(owner->qp, peer->qp);
	mr_fill(peer->mr, 0, END_MEMORY, 1);
}

static u32 create_key(struct end *owner, enum verbena_mr_type type)
{
	return guest_create_mr(owner->guest, &(struct mr_spec){ .type = type })->key;
}

/* Runs a request and returns its status. After a failure, both are connected again. */
static int run_work(struct end *from, struct end *other, const struct work *work)
{
	int status;

	assert_int_equal(post_work(from->qp, work), 0);
	status = cq_wait(from->cq).cqe.status;
	if (status)
		ends_reconnect(from, other);
	return status;
}

#define expect_run(status, from, other, ...) \
	assert_int_equal(run_work(from, other, &(struct work){ __VA_ARGS__ }), VERBENA_WC_##status)

#define expect_write(status, peer, owner, addr, key, length) \
	expect_run(status, peer, owner, .op = VERBENA_OP_WRITE, \
		   .local = mr_sge((peer)->mr, 0, length), .remote = { addr, key })

static struct work bind_work(struct end *owner, enum verbena_op op, u32 key)
{
	return (struct work){
		.op = op,
		.remote = { owner->mr->iova + WINDOW_START, key },
		.length = WINDOW_LENGTH,
		.key = owner->mr->key,
		.access = VERBENA_ACCESS_REMOTE_WRITE,
	};
}

static struct work register_work(const struct region *pages, u32 key)
{
	return (struct work){
		.op = VERBENA_OP_REG_MR,
		.remote = { FAST_IOVA, key },
		.pages = pages,
		.length = pages->length,
		.access = ACCESS_ALL,
	};
}

static void a_window_opens_its_range_and_rights_only(void **state)
{
	for (unsigned int type = 0; type < 2; type++) {
		struct end owner, peer;
		struct work bind;
		u64 start;
		u32 key;

		connect_ends(*state, &owner, &peer);
		key = create_key(&owner, VERBENA_MR_WINDOW1 + type) + 1;
		start = owner.mr->iova + WINDOW_START;
		expect_write(REM_ACCESS_ERR, &peer, &owner, start, key - 1, 8);
		bind = bind_work(&owner, VERBENA_OP_BIND_MW1 + type, key);
		assert_int_equal(run_work(&owner, &peer, &bind), VERBENA_WC_SUCCESS);

		expect_write(SUCCESS, &peer, &owner, start, key, WINDOW_LENGTH);
		assert_memory_equal(owner.mr->data + WINDOW_START, peer.mr->data, WINDOW_LENGTH);
		expect_write(REM_ACCESS_ERR, &peer, &owner, start + 1, key, WINDOW_LENGTH);
		expect_write(REM_ACCESS_ERR, &peer, &owner, start - 1, key, 8);
		expect_write(REM_ACCESS_ERR, &peer, &owner, start, key - 1, 8);
		expect_run(REM_ACCESS_ERR, &peer, &owner, .op = VERBENA_OP_READ,
			   .local = mr_sge(peer.mr, 0, 8), .remote = { start, key });
		/* It is no lkey. */
		expect_run(LOC_PROT_ERR, &owner, &peer, .op = VERBENA_OP_WRITE,
			   .local = { start, 8, key }, .remote = mr_at(peer.mr, 0));
		assert_int_equal(guest_try(owner.guest, VERBENA_CMD_DESTROY_MR, owner.mr->key,
					   NULL),
				 VERBENA_CMD_BUSY);
		guest_run(owner.guest, VERBENA_CMD_DESTROY_MR, key, NULL);
		guest_destroy_mr(owner.mr);
	}
}

static void type_1_is_rebound_and_never_invalidated(void **state)
{
	struct end owner, peer;
	struct work bind;

	connect_ends(*state, &owner, &peer);
	bind = bind_work(&owner, VERBENA_OP_BIND_MW1, create_key(&owner, VERBENA_MR_WINDOW1));
	for (unsigned int i = 0; i < 2; i++) {
		bind.remote.key++;
		assert_int_equal(run_work(&owner, &peer, &bind), VERBENA_WC_SUCCESS);
	}
	assert_int_not_equal(run_work(&owner, &peer, &(struct work){
		.op = VERBENA_OP_LOCAL_INV, .key = bind.remote.key }), VERBENA_WC_SUCCESS);
	expect_write(SUCCESS, &peer, &owner, bind.remote.addr, bind.remote.key, 8);

	bind.length = 0;
	assert_int_equal(run_work(&owner, &peer, &bind), VERBENA_WC_SUCCESS);
	expect_write(REM_ACCESS_ERR, &peer, &owner, bind.remote.addr, bind.remote.key, 8);
}

static void type_2_belongs_to_its_qp(void **state)
{
	struct end owner, peer, second, stranger;
	struct work bind;

	connect_ends(*state, &owner, &peer);
	second = end_create(owner.guest, VERBENA_QP_RC);
	stranger = end_create(peer.guest, VERBENA_QP_RC);
	qp_connect(second.qp, stranger.qp);

	bind = bind_work(&owner, VERBENA_OP_BIND_MW2, create_key(&owner, VERBENA_MR_WINDOW2));
	bind.access |= VERBENA_ACCESS_ZERO_BASED;
	assert_int_equal(run_work(&owner, &peer, &bind), VERBENA_WC_SUCCESS);
	expect_write(SUCCESS, &peer, &owner, 3, bind.remote.key, 8);
	assert_memory_equal(owner.mr->data + WINDOW_START + 3, peer.mr->data, 8);
	expect_write(REM_ACCESS_ERR, &stranger, &second, 3, bind.remote.key, 8);
	expect_counter(owner.guest, KEY_WRONG_QP, 1);
	assert_int_equal(run_work(&second, &stranger, &bind), VERBENA_WC_MW_BIND_ERR);
}

static void binds_that_must_fail(void **state)
{
	struct mr_spec specs[] = {
		{ .region.length = END_MEMORY, .deny = VERBENA_ACCESS_MW_BIND },
		{ .region.length = END_MEMORY, .deny = ACCESS_REMOTE | VERBENA_ACCESS_LOCAL_WRITE },
		{ .region.length = END_MEMORY, .pd = GUEST_PD + 1 },
		{ .region.length = WINDOW_START + WINDOW_LENGTH - 1 },
	};
	struct end owner, peer;
	struct work bind;

	connect_ends(*state, &owner, &peer);
	bind = bind_work(&owner, VERBENA_OP_BIND_MW1, create_key(&owner, VERBENA_MR_WINDOW2));
	assert_int_equal(run_work(&owner, &peer, &bind), VERBENA_WC_MW_BIND_ERR);
	bind.op = VERBENA_OP_BIND_MW2;
	for_each_in(spec, specs) {
		bind.key = guest_create_mr(owner.guest, spec)->key;
		assert_int_equal(run_work(&owner, &peer, &bind), VERBENA_WC_MW_BIND_ERR);
	}
}

static void fast_registration_at_two_page_sizes(void **state)
{
	struct end owner, peer;
	u32 key;

	connect_ends(*state, &owner, &peer);
	key = create_key(&owner, VERBENA_MR_FAST_REG);
	for (u8 shift = 12; shift <= 16; shift += 4) {
		struct region_spec spec = { .length = 200000, .offset = 1001, .page_shift = shift };
		struct region *pages = region_create(owner.guest, &spec);
		struct work reg = register_work(pages, ++key);

		assert_int_equal(run_work(&owner, &peer, &reg), VERBENA_WC_SUCCESS);
		/* The adapter has its own copy by now. */
		pages->leaves[1] = 0;
		expect_write(SUCCESS, &peer, &owner, FAST_IOVA, key, spec.length);
		assert_false(memcmp(pages->data, peer.mr->data, spec.length));
		assert_true(is_zero(pages->data - spec.offset, spec.offset));
		assert_true(region_gaps_untouched(pages));
		expect_write(REM_ACCESS_ERR, &peer, &owner, FAST_IOVA + 1, key, spec.length);

		assert_int_not_equal(run_work(&owner, &peer, &reg), VERBENA_WC_SUCCESS);
		expect_run(SUCCESS, &owner, &peer, .op = VERBENA_OP_LOCAL_INV, .key = key);
		expect_write(REM_ACCESS_ERR, &peer, &owner, FAST_IOVA, key, 8);
	}
}

/* As storage protocols post them: each step counts on the one before, with no waiting. */
static void register_use_and_invalidate_in_one_chain(void **state)
{
	struct region *pages;
	struct end owner, peer;
	u32 key;

	connect_ends(*state, &owner, &peer);
	key = create_key(&owner, VERBENA_MR_FAST_REG);
	pages = region_create(owner.guest, &(struct region_spec){ .length = 30000 });
	sim_fault(peer.guest, FAULT_DROP, .every = 7, .directions = DIRECTION_IN | DIRECTION_OUT);
	for (u32 round = 0; round < 300; round++) {
		struct verbena_cpu_sge sge = { FAST_IOVA, 10000, key | (round & 0xff) };
		struct work reg = register_work(pages, sge.lkey);

		reg.unsignaled = true;
		assert_int_equal(post_work(owner.qp, &reg), 0);
		post(owner.qp, .op = round % 2 ? VERBENA_OP_WRITE : VERBENA_OP_READ, .local = sge,
		     .remote = mr_at(peer.mr, round % 2 ? 20000 : round), .unsignaled = true);
		post(owner.qp, .id = round, .op = VERBENA_OP_LOCAL_INV, .key = sge.lkey,
		     .flags = VERBENA_SEND_FENCE);
		expect_wc(owner.cq, round, SUCCESS);
		if (round % 2)
			assert_memory_equal(peer.mr->data + 20000, peer.mr->data + round - 1,
					    10000);
	}
}

static void send_with_invalidate(void **state)
{
	struct end owner, peer;
	struct work works[2];

	connect_ends(*state, &owner, &peer);
	works[0] = bind_work(&owner, VERBENA_OP_BIND_MW2, create_key(&owner, VERBENA_MR_WINDOW2));
	works[1] = register_work(owner.mr->region, create_key(&owner, VERBENA_MR_FAST_REG));
	for_each_in(work, works) {
		struct verbena_cqe cqe;

		assert_int_equal(run_work(&owner, &peer, work), VERBENA_WC_SUCCESS);
		post_recv(owner.qp, 1, mr_sge(owner.mr, 0, 9000));
		expect_run(SUCCESS, &peer, &owner, .op = VERBENA_OP_SEND_INV,
			   .local = mr_sge(peer.mr, 0, 9000), .key = work->remote.key);
		cqe = expect_wc(owner.cq, 1, SUCCESS);
		assert_true(cqe.flags & VERBENA_CQE_INV);
		assert_int_equal(le32toh(cqe.invalidated_key), work->remote.key);
		expect_write(REM_ACCESS_ERR, &peer, &owner, work->remote.addr, work->remote.key, 8);
	}

	post_recv(owner.qp, 1, mr_sge(owner.mr, 0, 8));
	assert_int_not_equal(run_work(&peer, &owner, &(struct work){
		.op = VERBENA_OP_SEND_INV, .key = owner.mr->key }), VERBENA_WC_SUCCESS);
	expect_write(SUCCESS, &peer, &owner, owner.mr->iova, owner.mr->key, 8);
}

static void only_the_kernel_reaches_bus_addresses(void **state)
{
	struct end owner, peer;
	struct work reg;
	u8 *memory;

	connect_ends(*state, &owner, &peer);
	memory = guest_alloc(owner.guest, 9000, 1);
	expect_run(SUCCESS, &owner, &peer, .op = VERBENA_OP_READ, .remote = mr_at(peer.mr, 0),
		   .local = { guest_bus(owner.guest, memory), 9000, VERBENA_RESERVED_LKEY });
	assert_memory_equal(memory, peer.mr->data, 9000);

	reg = register_work(peer.mr->region, create_key(&peer, VERBENA_MR_FAST_REG));
	assert_int_not_equal(run_work(&peer, &owner, &reg), VERBENA_WC_SUCCESS);
	expect_counter(peer.guest, KEY_PRIVILEGED, 1);
	expect_write(REM_ACCESS_ERR, &owner, &peer, FAST_IOVA, reg.remote.key, 8);
}

static void reregistration_moves_the_key(void **state)
{
	struct verbena_cmd cmd = {};
	struct end owner, peer;
	struct region *moved;

	connect_ends(*state, &owner, &peer);
	moved = region_create(owner.guest, &(struct region_spec){ .length = 9000 });
	expect_write(SUCCESS, &peer, &owner, owner.mr->iova, owner.mr->key, 8);
	cmd.mr = (struct verbena_cmd_mr){
		.buf = moved->buf,
		.iova = htole64(FAST_IOVA),
		.length = htole64(9000),
		.pd = htole32(GUEST_PD),
		.access = htole32(ACCESS_ALL),
	};
	guest_run(owner.guest, VERBENA_CMD_MODIFY_MR, owner.mr->key, &cmd);
	expect_write(REM_ACCESS_ERR, &peer, &owner, owner.mr->iova, owner.mr->key, 8);
	expect_write(SUCCESS, &peer, &owner, FAST_IOVA, owner.mr->key, 9000);
	assert_memory_equal(moved->data, peer.mr->data, 9000);
}

RUN_TESTS(SIM_TEST(a_window_opens_its_range_and_rights_only),
	  SIM_TEST(type_1_is_rebound_and_never_invalidated),
	  SIM_TEST(type_2_belongs_to_its_qp),
	  SIM_TEST(binds_that_must_fail),
	  SIM_TEST(fast_registration_at_two_page_sizes),
	  SIM_TEST(register_use_and_invalidate_in_one_chain),
	  SIM_TEST(send_with_invalidate),
	  SIM_TEST(only_the_kernel_reaches_bus_addresses),
	  SIM_TEST(reregistration_moves_the_key))
