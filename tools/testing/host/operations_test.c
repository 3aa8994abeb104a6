// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every operation on every type of QP, when nothing goes wrong. */
#include "harness/test.h"

static const enum verbena_qp_type connected_types[] = {
	VERBENA_QP_RC, VERBENA_QP_UC, VERBENA_QP_XRC_INI,
};

static const enum verbena_qp_type reliable_types[] = { VERBENA_QP_RC, VERBENA_QP_XRC_INI };

/* Around a packet, a page and the scheduler's quantum. */
static const u32 lengths[] = {
	1, 7, 64, 1023, 4095, 4096, 4097, 8192, 65539, QUANTUM, QUANTUM + 1, 3 * QUANTUM + 4099,
};

/* @to has @from's bytes, and is zero elsewhere. It is left all zero. */
static void expect_moved(struct guest_mr *to, u32 to_offset, struct guest_mr *from, u32 offset,
			 u32 length)
{
	assert_false(memcmp(to->data + to_offset, from->data + offset, length));
	memset(to->data + to_offset, 0, length);
	assert_true(is_zero(to->data, to->length));
}

static void sends_of_every_length(void **state)
{
	for_each_in(type, connected_types) {
		struct end a, b;

		ends_connect(*state, *type, &a, &b);
		mr_fill(a.mr, 0, END_MEMORY, *type);
		for_each_in(length, lengths) {
			struct verbena_cqe cqe;

			post_recv(b.qp, 1, mr_sge(b.mr, 11, *length + 5));
			post(a.qp, .id = 2, .op = VERBENA_OP_SEND,
			     .local = mr_sge(a.mr, 3, *length));
			cqe = expect_wc(a.cq, 2, SUCCESS);
			assert_int_equal(cqe.op, VERBENA_OP_SEND);
			assert_int_equal(le32toh(cqe.qpn), a.qp->qpn);

			cqe = expect_wc(b.cq, 1, SUCCESS);
			assert_int_equal(cqe.op, VERBENA_OP_RECV);
			assert_int_equal(cqe.flags & (VERBENA_CQE_IMM | VERBENA_CQE_INV), 0);
			assert_int_equal(le32toh(cqe.qpn), b.qp->qpn);
			assert_int_equal(le32toh(cqe.byte_len), *length);
			expect_moved(b.mr, 11, a.mr, 3, *length);
		}
		assert_true(region_gaps_untouched(b.mr->region));
		expect_counter(a.guest, TX_SENDS, ARRAY_SIZE(lengths));
		expect_counter(b.guest, RX_SENDS, ARRAY_SIZE(lengths));
	}
}

static void writes_of_every_length(void **state)
{
	for_each_in(type, connected_types) {
		struct end a, b;
		u64 bytes = 0;

		ends_connect(*state, *type, &a, &b);
		mr_fill(a.mr, 0, END_MEMORY, *type);
		for_each_in(length, lengths) {
			post(a.qp, .id = 1, .op = VERBENA_OP_WRITE,
			     .local = mr_sge(a.mr, 4090, *length), .remote = mr_at(b.mr, 13));
			assert_int_equal(expect_wc(a.cq, 1, SUCCESS).op, VERBENA_OP_WRITE);
			expect_moved(b.mr, 13, a.mr, 4090, *length);
			bytes += *length;
		}
		expect_no_wc(b.cq);
		assert_true(region_gaps_untouched(b.mr->region));
		expect_counter(a.guest, TX_BYTES, bytes);
		expect_counter(b.guest, RX_BYTES, bytes);
		expect_counter(b.guest, RX_WRITES, ARRAY_SIZE(lengths));
	}
}

static void reads_of_every_length(void **state)
{
	for_each_in(type, reliable_types) {
		struct end a, b;

		ends_connect(*state, *type, &a, &b);
		mr_fill(b.mr, 0, END_MEMORY, *type);
		for_each_in(length, lengths) {
			struct verbena_cqe cqe;

			post(a.qp, .id = 1, .op = VERBENA_OP_READ,
			     .local = mr_sge(a.mr, 9, *length), .remote = mr_at(b.mr, 4001));
			cqe = expect_wc(a.cq, 1, SUCCESS);
			assert_int_equal(cqe.op, VERBENA_OP_READ);
			assert_int_equal(le32toh(cqe.byte_len), *length);
			expect_moved(a.mr, 9, b.mr, 4001, *length);
		}
		assert_true(region_gaps_untouched(a.mr->region));
		expect_counter(b.guest, RX_READS, ARRAY_SIZE(lengths));
	}
}

static void every_path_mtu(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (u8 mtu = 1; mtu <= 5; mtu++) {
		u64 before = guest_counter(b.guest, VERBENA_CNT_RX_PACKETS);

		a.qp->attr.path_mtu = mtu;
		b.qp->attr.path_mtu = mtu;
		ends_reconnect(&a, &b);
		expect_traffic(&a, &b, 16385);
		expect_counter(b.guest, RX_PACKETS, before + 16384 / (128 << mtu) + 1);
	}
}

static void immediate_data(void **state)
{
	for_each_in(type, connected_types) {
		struct verbena_cqe cqe;
		struct end a, b;

		ends_connect(*state, *type, &a, &b);
		mr_fill(a.mr, 0, END_MEMORY, 1);
		post_recv(b.qp, 1, mr_sge(b.mr, 0, 9000));
		post(a.qp, .op = VERBENA_OP_SEND_IMM, .local = mr_sge(a.mr, 0, 9000),
		     .imm = htobe32(0x01020304));
		cqe = expect_wc(b.cq, 1, SUCCESS);
		assert_true(cqe.flags & VERBENA_CQE_IMM);
		assert_int_equal(be32toh(cqe.imm), 0x01020304);
		expect_moved(b.mr, 0, a.mr, 0, 9000);

		/* The receive is used up, but its buffer is not touched. */
		post_recv(b.qp, 2, mr_sge(b.mr, 0, 8));
		post(a.qp, .op = VERBENA_OP_WRITE_IMM, .local = mr_sge(a.mr, 0, QUANTUM + 9),
		     .remote = mr_at(b.mr, 100), .imm = htobe32(5));
		cqe = expect_wc(b.cq, 2, SUCCESS);
		assert_int_equal(cqe.op, VERBENA_OP_RECV_WRITE_IMM);
		assert_true(cqe.flags & VERBENA_CQE_IMM);
		assert_int_equal(be32toh(cqe.imm), 5);
		assert_int_equal(le32toh(cqe.byte_len), QUANTUM + 9);
		expect_moved(b.mr, 100, a.mr, 0, QUANTUM + 9);
	}
}

static void atomics(void **state)
{
	for_each_in(type, reliable_types) {
		struct end a, b;
		u64 *target, *result;

		ends_connect(*state, *type, &a, &b);
		target = (u64 *)(b.mr->data + 4088);
		result = (u64 *)a.mr->data;
		*target = ~0ULL - 1;

		post(a.qp, .id = 1, .op = VERBENA_OP_FETCH_ADD, .local = mr_sge(a.mr, 0, 8),
		     .remote = mr_at(b.mr, 4088), .compare_add = 12);
		post(a.qp, .id = 2, .op = VERBENA_OP_CMP_SWAP, .local = mr_sge(a.mr, 8, 8),
		     .remote = mr_at(b.mr, 4088), .compare_add = 9, .swap = 1);
		post(a.qp, .id = 3, .op = VERBENA_OP_CMP_SWAP, .local = mr_sge(a.mr, 16, 8),
		     .remote = mr_at(b.mr, 4088), .compare_add = 10, .swap = BIT_ULL(40));
		for (u64 id = 1; id <= 3; id++)
			assert_int_equal(le32toh(expect_wc(a.cq, id, SUCCESS).byte_len), 8);
		assert_int_equal(result[0], ~0ULL - 1);
		assert_int_equal(result[1], 10);
		assert_int_equal(result[2], 10);
		assert_int_equal(*target, BIT_ULL(40));
	}
}

static void atomic_write_and_flush(void **state)
{
	for_each_in(type, reliable_types) {
		struct end a, b;

		ends_connect(*state, *type, &a, &b);
		post(a.qp, .id = 1, .op = VERBENA_OP_ATOMIC_WRITE, .remote = mr_at(b.mr, 64),
		     .compare_add = 0x1122334455667788);
		post(a.qp, .id = 2, .op = VERBENA_OP_FLUSH, .remote = mr_at(b.mr, 64), .length = 8,
		     .flush_type = VERBENA_FLUSH_GLOBAL);
		post(a.qp, .id = 3, .op = VERBENA_OP_FLUSH, .remote.key = b.mr->key,
		     .flush_type = VERBENA_FLUSH_PERSISTENT, .flush_level = VERBENA_FLUSH_MR);
		assert_int_equal(expect_wc(a.cq, 1, SUCCESS).op, VERBENA_OP_ATOMIC_WRITE);
		assert_int_equal(expect_wc(a.cq, 2, SUCCESS).op, VERBENA_OP_FLUSH);
		expect_wc(a.cq, 3, SUCCESS);
		assert_int_equal(*(u64 *)(b.mr->data + 64), 0x1122334455667788);
	}
}

static void zero_length_needs_no_key(void **state)
{
	static const enum verbena_op ops[] = {
		VERBENA_OP_SEND, VERBENA_OP_WRITE_IMM, VERBENA_OP_WRITE, VERBENA_OP_READ,
	};
	struct verbena_cpu_sge empty = {};
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (u32 num_sge = 0; num_sge <= 1; num_sge++) {
		assert_int_equal(post_recv_list(b.qp, 1, &empty, num_sge), 0);
		assert_int_equal(post_recv_list(b.qp, 2, &empty, num_sge), 0);
		for_each_in(op, ops) {
			post(a.qp, .id = *op, .op = *op, .sges = &empty, .num_sge = num_sge);
			expect_wc(a.cq, *op, SUCCESS);
		}
		assert_int_equal(expect_wc(b.cq, 1, SUCCESS).byte_len, 0);
		assert_int_equal(expect_wc(b.cq, 2, SUCCESS).byte_len, 0);
	}
}

static void scatter_and_gather(void **state)
{
	struct verbena_cpu_sge from[16], to[16];
	u8 sent[16 * 3000], arrived[sizeof(sent)];
	u32 total = 0, at = 0;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, END_MEMORY, 1);
	for (u32 i = 0; i < 16; i++) {
		u32 length = i % 5 == 1 ? 0 : 181 * i + 1;

		from[i] = mr_sge(a.mr, 50001ULL * (15 - i), length);
		to[15 - i] = mr_sge(b.mr, 40003ULL * i, length);
		memcpy(sent + total, a.mr->data + (from[i].addr - a.mr->iova), length);
		total += length;
	}
	assert_int_equal(post_recv_list(b.qp, 1, to, 16), 0);
	post(a.qp, .op = VERBENA_OP_SEND, .sges = from, .num_sge = 16);
	assert_int_equal(le32toh(expect_wc(b.cq, 1, SUCCESS).byte_len), total);

	for (u32 i = 0; i < 16; at += to[i++].length) {
		u8 *piece = b.mr->data + (to[i].addr - b.mr->iova);

		memcpy(arrived + at, piece, to[i].length);
		memset(piece, 0, to[i].length);
	}
	assert_memory_equal(arrived, sent, total);
	assert_true(is_zero(b.mr->data, END_MEMORY));
}

static void inline_data_up_to_the_limit(void **state)
{
	struct guest *guest = sim_guest(*state);
	struct end b = end_create(sim_guest(*state), VERBENA_QP_RC);
	struct qp_spec spec = { guest_create_cq(guest, NULL), .max_inline = VERBENA_MAX_INLINE };
	struct guest_qp *qp = guest_create_qp(guest, VERBENA_QP_RC, &spec);
	u8 bytes[VERBENA_MAX_INLINE];
	u64 seed = 1;

	qp->attr.path_mtu = 1;
	b.qp->attr.path_mtu = 1;
	qp_connect(qp, b.qp);
	for (u32 length = 0; length <= sizeof(bytes); length += 15) {
		random_fill(&seed, bytes, length);
		post(qp, .op = VERBENA_OP_WRITE, .inline_data = bytes, .length = length,
		     .remote = mr_at(b.mr, 4000));
		expect_wc(spec.send_cq, 0, SUCCESS);
		assert_memory_equal(b.mr->data + 4000, bytes, length);
		assert_int_equal(b.mr->data[4000 + length], 0);
	}
}

static void only_signalled_requests_complete(void **state)
{
	struct guest_qp *all, *peer;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for (u64 id = 1; id <= 1000; id++) {
		post(a.qp, .id = id, .op = VERBENA_OP_WRITE, .unsignaled = id % 50);
		if (!(id % 50))
			expect_wc(a.cq, id, SUCCESS);
	}

	all = guest_create_qp(a.guest, VERBENA_QP_RC,
			      &(struct qp_spec){ a.cq, .flags = VERBENA_QP_SIGNAL_ALL });
	peer = guest_create_qp(b.guest, VERBENA_QP_RC, &(struct qp_spec){ .send_cq = b.cq });
	qp_connect(all, peer);
	post(all, .id = 7, .op = VERBENA_OP_WRITE, .unsignaled = true);
	expect_wc(a.cq, 7, SUCCESS);
}

static void a_fence_waits_for_reads(void **state)
{
	u32 half = END_MEMORY / 2;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(b.mr, 0, half, 1);
	post(a.qp, .id = 1, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, half),
	     .remote = mr_at(b.mr, 0));
	post(a.qp, .id = 2, .op = VERBENA_OP_WRITE, .flags = VERBENA_SEND_FENCE,
	     .local = mr_sge(a.mr, half - 64, 64), .remote = mr_at(b.mr, half));
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, SUCCESS);
	assert_memory_equal(b.mr->data + half, b.mr->data + half - 64, 64);
}

static void a_port_reaches_itself(void **state)
{
	static const enum verbena_qp_type types[] = { VERBENA_QP_RC, VERBENA_QP_UC, VERBENA_QP_UD };
	struct guest *guest = sim_guest(*state);

	for_each_in(type, types) {
		struct end a = end_create(guest, *type), b = end_create(guest, *type);

		qp_connect(a.qp, b.qp);
		expect_traffic(&a, &b, 4096);
	}
}

static void a_qp_reaches_itself(void **state)
{
	struct end a = end_create(sim_guest(*state), VERBENA_QP_RC);
	u32 length = QUANTUM + 100;

	qp_aim(a.qp, a.qp);
	qp_start(a.qp);
	mr_fill(a.mr, 0, length, 1);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, length),
	     .remote = mr_at(a.mr, length));
	post(a.qp, .id = 2, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 2ULL * length, length),
	     .remote = mr_at(a.mr, length));
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, SUCCESS);
	assert_false(memcmp(a.mr->data, a.mr->data + 2ULL * length, length));
}

static void every_shape_of_page_tree(void **state)
{
	static const struct region_spec shapes[] = {
		{ .layout = REGION_FLAT, .offset = 77 },
		{ .layout = REGION_PAGED, .offset = 4095 },
		{ .levels = 1, .offset = 1 },
		{ .levels = 2, .offset = 2049 },
		{ .levels = 3 },
		{ .levels = 4, .own_mapping = true },
		{ .page_shift = 16, .offset = 65000 },
		{ .page_shift = 21, .offset = 2097000 },
	};
	struct guest_mr *source;
	u32 length = 2200000;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	source = guest_register(a.guest, length);
	mr_fill(source, 0, length, 1);
	for_each_in(shape, shapes) {
		/* Any IOVA will do, whatever its offset in a page. */
		struct mr_spec spec = { .region = *shape, .iova = ~0ULL - length - 4 };
		struct guest_mr *mr;

		spec.region.length = length;
		mr = guest_create_mr(b.guest, &spec);
		post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(source, 0, length),
		     .remote = mr_at(mr, 0));
		expect_wc(a.cq, 0, SUCCESS);
		assert_false(memcmp(mr->data, source->data, length));
		assert_int_equal(mr->data[length], 0);
		assert_true(region_gaps_untouched(mr->region));
		guest_destroy_mr(mr);
	}
}

static void offsets_beyond_32_bits(void **state)
{
	static const u64 seams[] = { 1ULL << 30, 2ULL << 30, 4ULL << 30, (5ULL << 30) - 32 };
	struct mr_spec spec = { .region = { .length = 5ULL << 30, .layout = REGION_PAGED } };
	struct guest_mr *large;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	large = guest_create_mr(b.guest, &spec);
	for_each_in(seam, seams) {
		mr_fill(a.mr, 0, 64, *seam);
		post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 64),
		     .remote = mr_at(large, *seam - 32));
		expect_wc(a.cq, 0, SUCCESS);
		assert_memory_equal(large->data + *seam - 32, a.mr->data, 64);
	}
}

RUN_TESTS(SIM_TEST(sends_of_every_length),
	  SIM_TEST(writes_of_every_length),
	  SIM_TEST(reads_of_every_length),
	  SIM_TEST(every_path_mtu),
	  SIM_TEST(immediate_data),
	  SIM_TEST(atomics),
	  SIM_TEST(atomic_write_and_flush),
	  SIM_TEST(zero_length_needs_no_key),
	  SIM_TEST(scatter_and_gather),
	  SIM_TEST(inline_data_up_to_the_limit),
	  SIM_TEST(only_signalled_requests_complete),
	  SIM_TEST(a_fence_waits_for_reads),
	  SIM_TEST(a_port_reaches_itself),
	  SIM_TEST(a_qp_reaches_itself),
	  SIM_TEST(every_shape_of_page_tree),
	  SIM_TEST(offsets_beyond_32_bits))
