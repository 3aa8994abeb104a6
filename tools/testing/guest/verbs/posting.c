// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What posting accepts and refuses, through both interfaces. */
#include <endian.h>

#include "fixture.h"

#define COMMON_BUILDERS	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | \
			 IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
			 IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
			 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

static void chain_longer_than_the_send_queue(void **state)
{
	struct end *end = new_pair(OPTIONS(.depth = 20));
	uint32_t granted = end->cap.max_send_wr;
	struct ibv_send_wr wrs[granted + 1], *bad;

	for (uint32_t i = 0; i <= granted; i++) {
		wrs[i] = request(end, IBV_WR_RDMA_WRITE, NULL, 0);
		wrs[i].wr_id = i;
		wrs[i].next = i < granted ? &wrs[i + 1] : NULL;
	}
	assert_int_equal(ibv_post_send(end->qp, wrs, &bad), ENOMEM);
	assert_ptr_equal(bad, &wrs[granted]);

	/* Slots are freed by polling, not by completing. */
	settle();
	assert_int_equal(try_post(end, wrs[granted]), ENOMEM);
	expect(end->cq, IBV_WC_SUCCESS, 0);
	assert_ok(try_post(end, wrs[granted]));
	for (uint32_t i = 1; i <= granted; i++)
		expect(end->cq, IBV_WC_SUCCESS, i);
}

static void chain_longer_than_the_receive_queue(void **state)
{
	struct end *end = new_pair(OPTIONS(.depth = 20));
	uint32_t granted = end->cap.max_recv_wr;
	struct ibv_recv_wr wrs[granted + 1], *bad;

	for (uint32_t i = 0; i <= granted; i++)
		wrs[i] = (struct ibv_recv_wr){ i, .next = i < granted ? &wrs[i + 1] : NULL };
	assert_int_equal(ibv_post_recv(end->qp, wrs, &bad), ENOMEM);
	assert_ptr_equal(bad, &wrs[granted]);
	move_to(end, IBV_QPS_ERR);
	for (uint32_t i = 0; i < granted; i++)
		expect(end->cq, IBV_WC_WR_FLUSH_ERR, i);
	expect_nothing(end->cq);
}

/* Between two good requests, of which only the first may run. */
static void assert_send_refused(struct end *end, struct ibv_send_wr wr, int error)
{
	struct ibv_send_wr before = request(end, IBV_WR_RDMA_WRITE, NULL, 0), after = before, *bad;

	before.wr_id = 1;
	before.next = &wr;
	wr.next = &after;
	assert_int_equal(ibv_post_send(end->qp, &before, &bad), error);
	assert_ptr_equal(bad, &wr);
	post(end, IBV_WR_RDMA_WRITE, 0, 2);
	expect(end->cq, IBV_WC_SUCCESS, 1);
	expect(end->cq, IBV_WC_SUCCESS, 2);
}

static void bad_requests_are_refused(void **state)
{
	static const int unknown[] = { IBV_WR_TSO, IBV_WR_DRIVER1, 16, 255, 256 + IBV_WR_SEND, -1 };
	struct end *end = new_pair(OPTIONS(.max_inline = 64));
	struct ibv_sge sges[64] = {};
	struct ibv_recv_wr recv = { .sg_list = sges, .num_sge = (int)end->cap.max_recv_sge + 1 };
	struct ibv_recv_wr *bad;
	struct ibv_send_wr wr;

	wr = request(end, IBV_WR_SEND, sges, (int)end->cap.max_send_sge + 1);
	assert_send_refused(end, wr, ENOMEM);
	assert_send_refused(end, request(end, IBV_WR_SEND, sges, -1), ENOMEM);
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		assert_send_refused(end, request(end, unknown[i], NULL, 0), EINVAL);

	sges[0] = sge_of(end->mr, 0, end->cap.max_inline_data);
	sges[1] = sge_of(end->mr, 0, 1);
	wr = request(end, IBV_WR_SEND, sges, 2);
	wr.send_flags |= IBV_SEND_INLINE;
	assert_send_refused(end, wr, ENOMEM);
	sges[1].length = UINT32_MAX;
	assert_send_refused(end, wr, ENOMEM);
	wr.opcode = IBV_WR_RDMA_READ;
	assert_send_refused(end, wr, EINVAL);

	assert_int_equal(ibv_post_recv(end->qp, &recv, &bad), EINVAL);
	assert_ptr_equal(bad, &recv);
}

static void each_qp_type_has_its_own_opcodes(void **state)
{
	struct end *uc = new_pair(OPTIONS(.type = IBV_QPT_UC));
	struct end *ud = new_pair(OPTIONS(.type = IBV_QPT_UD));

	assert_send_refused(uc, request(uc, IBV_WR_RDMA_READ, NULL, 0), EINVAL);
	assert_send_refused(uc, request(uc, IBV_WR_ATOMIC_FETCH_AND_ADD, NULL, 0), EINVAL);
	assert_int_equal(try_post(ud, request(ud, IBV_WR_RDMA_WRITE, NULL, 0)), EINVAL);
	assert_int_equal(try_post(ud, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }), EINVAL);
	exchange(uc);
	exchange(ud);
}

static void posting_in_the_wrong_state(void **state)
{
	struct end *end = new_end(OPTIONS());
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, NULL, 0);

	assert_int_equal(try_post(end, wr), EINVAL);
	assert_int_equal(try_receive(end, 1, 0), EINVAL);
	to_init(end);
	assert_int_equal(try_post(end, wr), EINVAL);
	receive(end, 1, 0);
	to_rtr(end, end->qp->qp_num, own_address());
	assert_int_equal(try_post(end, wr), EINVAL);
	move_to(end, IBV_QPS_RESET);
	assert_int_equal(try_receive(end, 1, 0), EINVAL);
	expect_nothing(end->cq);
}

static void zero_length_skips_the_rkey_check(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
	};
	struct end *end = new_pair(OPTIONS());
	struct ibv_sge empty = sge_of(end->mr, 0, 0);

	for (int i = 0; i < 8; i++) {
		struct ibv_send_wr wr = request(end, opcodes[i / 2], &empty, i % 2);

		wr.wr.rdma.rkey = 0;
		wr.wr.rdma.remote_addr = 0;
		if (i < 4)
			receive(end->peer, 16, i);
		run(end, wr, IBV_WC_SUCCESS);
		if (i < 4)
			assert_int_equal(expect(end->peer->cq, IBV_WC_SUCCESS, i).byte_len, 0);
	}
	assert_untouched(end->peer->buffer, BUFFER_SIZE);
}

static void an_empty_entry_does_not_end_the_list(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_sge sges[] = {
		sge_of(end->mr, 0, 8), sge_of(end->mr, 99, 0), sge_of(end->mr, 8, 8),
	};
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, sges, 3);

	fill(end->buffer, 16, 1);
	run(end, wr, IBV_WC_SUCCESS);
	assert_filled(end->peer->buffer, 16, 1);
	assert_untouched(end->peer->buffer + 16, 100);
	wr.wr.rdma.rkey = 0;
	run(end, wr, IBV_WC_REM_ACCESS_ERR);
}

static void inline_data_is_copied_when_posted(void **state)
{
	struct end *end = new_pair(OPTIONS(.max_inline = 256, .sge = 16));
	uint8_t bytes[60];
	struct ibv_sge sges[] = {
		{ (uintptr_t)bytes, 10, 0 },
		{ (uintptr_t)bytes + 10, 20, 0 },
		{ (uintptr_t)bytes + 30, 30, 0 },
	};
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, sges, 3);

	assert_true(end->cap.max_inline_data >= 256);
	assert_true(end->cap.max_send_sge >= 16 && end->cap.max_recv_sge >= 16);
	fill(bytes, sizeof(bytes), 2);
	wr.send_flags |= IBV_SEND_INLINE;
	assert_ok(try_post(end, wr));
	explicit_bzero(bytes, sizeof(bytes));
	/* Only now can the send get through. */
	receive(end->peer, 100, 0);
	assert_int_equal(expect(end->peer->cq, IBV_WC_SUCCESS, 0).byte_len, 60);
	assert_filled(end->peer->buffer, 60, 2);
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sges = wr->sg_list;

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	switch (wr->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		break;
	default:
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
	}
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data_list(qp, 2, (struct ibv_data_buf[]){
			{ (void *)sges[0].addr, sges[0].length },
			{ (void *)sges[1].addr, sges[1].length },
		});
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, sges);
}

/* Runs one operation. @wcs gets what both sides saw, less the QP numbers. */
static void run_with(struct end *end, enum ibv_wr_opcode opcode, bool inlined, struct ibv_wc *wcs)
{
	struct ibv_sge sges[] = { sge_of(end->mr, 8, 8), sge_of(end->mr, 101 + opcode, 33) };
	struct ibv_send_wr wr = request(end, opcode, sges, 2);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	bool received = opcode >= IBV_WR_RDMA_WRITE_WITH_IMM && opcode <= IBV_WR_SEND_WITH_IMM;

	fill(end->buffer, 200, opcode);
	wr.imm_data = htobe32(0x01020304);
	wr.send_flags |= inlined ? IBV_SEND_INLINE : 0;
	if (opcode >= IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.num_sge = 1;
		wr.wr.atomic.compare_add = *(uint64_t *)end->peer->buffer;
		wr.wr.atomic.swap = 77;
	}
	if (received)
		receive(end->peer, 200, 0);
	if (qp) {
		ibv_wr_start(qp);
		build(qp, &wr);
		assert_ok(ibv_wr_complete(qp));
	} else {
		assert_ok(try_post(end, wr));
	}
	for (int side = 0; side <= received; side++) {
		struct ibv_wc wc = expect(side ? end->peer->cq : end->cq, IBV_WC_SUCCESS, 0);

		wcs[side].opcode = wc.opcode;
		wcs[side].byte_len = wc.byte_len;
		wcs[side].wc_flags = wc.wc_flags;
		if (side && opcode != IBV_WR_SEND)
			assert_int_equal(wc.imm_data, wr.imm_data);
	}
}

static void both_interfaces_give_the_same_results(void **state)
{
	struct end *old = new_pair(OPTIONS(.max_inline = 64));
	struct end *new = new_pair(OPTIONS(.max_inline = 64, .builders = COMMON_BUILDERS));

	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD; opcode++) {
		for (int inlined = 0; inlined <= (opcode < IBV_WR_RDMA_READ); inlined++) {
			struct ibv_wc wcs[2][2];

			memset(wcs, 0, sizeof(wcs));
			run_with(old, opcode, inlined, wcs[0]);
			run_with(new, opcode, inlined, wcs[1]);
			assert_memory_equal(wcs[0], wcs[1], sizeof(wcs[0]));
			assert_memory_equal(old->buffer, new->buffer, 300);
			assert_memory_equal(old->peer->buffer, new->peer->buffer, 300);
		}
	}
	assert_int_equal(*(uint64_t *)new->peer->buffer, 2 * 77);
}

static void a_failed_or_aborted_batch_posts_nothing(void **state)
{
	struct end *end = new_pair(OPTIONS(.builders = COMMON_BUILDERS));
	struct end *ud = new_pair(OPTIONS(.type = IBV_QPT_UD, .builders = IBV_QP_EX_WITH_SEND));
	struct ibv_sge sge = sge_of(end->mr, 0, 8);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, &sge, 1);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	fill(end->buffer, 8, 0);
	ibv_wr_start(qp);
	build(qp, &wr);
	ibv_wr_abort(qp);

	ibv_wr_start(qp);
	for (uint32_t i = 0; i <= end->cap.max_send_wr; i++)
		build(qp, &wr);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);

	ibv_wr_start(qp);
	build(qp, &wr);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, end->buffer, end->cap.max_inline_data + 1);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);

	qp = ibv_qp_to_qp_ex(ud->qp);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);

	expect_nothing(end->cq);
	assert_untouched(end->peer->buffer, 8);
	exchange(end);
}

static void one_completion_frees_the_unsignalled_before_it(void **state)
{
	struct end *end = new_pair(OPTIONS());
	struct ibv_send_wr quiet = request(end, IBV_WR_RDMA_WRITE, NULL, 0);

	quiet.send_flags = 0;
	for (int round = 0; round < 20; round++) {
		for (uint32_t i = 1; i < end->cap.max_send_wr; i++)
			assert_ok(try_post(end, quiet));
		post(end, IBV_WR_RDMA_WRITE, 1, round);
		expect(end->cq, IBV_WC_SUCCESS, round);
	}
}

static void the_last_byte_of_a_write_arrives_last(void **state)
{
	const size_t size = 256 * KiB + 13;
	struct end *end = new_pair(OPTIONS());
	struct ibv_mr *from = new_mr(pd, size, 0), *to = new_mr(pd, size, FULL_ACCESS);
	struct ibv_sge sge = sge_of(from, 0, size);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, &sge, 1);
	const uint8_t *bytes = to->addr;

	wr.wr.rdma.remote_addr = (uintptr_t)to->addr;
	wr.wr.rdma.rkey = to->rkey;
	for (int value = 1; value < 60; value++) {
		uint64_t deadline = now_ms() + TIMEOUT_MS;

		memset(from->addr, value, size);
		assert_ok(try_post(end, wr));
		for (unsigned int spins = 1;
		     __atomic_load_n(&bytes[size - 1], __ATOMIC_ACQUIRE) != value; spins++)
			assert_true(spins % 65536 || now_ms() < deadline);
		/* Backwards, to look first where a copy would be latest. */
		for (size_t i = size - 1; i > 61; i -= 61)
			assert_true(bytes[i] == value);
		assert_true(bytes[0] == value);
		expect(end->cq, IBV_WC_SUCCESS, 0);
	}
	/* The other bytes arrive in no particular order. */
	assert_false(ibv_query_qp_data_in_order(end->qp, IBV_WR_RDMA_WRITE, 0));
}

GROUP(posting,
      TEST(chain_longer_than_the_send_queue),
      TEST(chain_longer_than_the_receive_queue),
      TEST(bad_requests_are_refused),
      TEST(each_qp_type_has_its_own_opcodes),
      TEST(posting_in_the_wrong_state),
      TEST(zero_length_skips_the_rkey_check),
      TEST(an_empty_entry_does_not_end_the_list),
      TEST(inline_data_is_copied_when_posted),
      TEST(both_interfaces_give_the_same_results),
      TEST(a_failed_or_aborted_batch_posts_nothing),
      TEST(one_completion_frees_the_unsignalled_before_it),
      TEST(the_last_byte_of_a_write_arrives_last))
