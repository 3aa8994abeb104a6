// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What each side sees when a key, a range, an access right or a length is wrong. */
#include "harness/test.h"

#define SIZE 20000

enum flaw {
	FLAW_UNKNOWN_KEY,
	FLAW_OLD_KEY_BYTE,
	FLAW_DESTROYED,
	FLAW_OTHER_PD,
	FLAW_RESERVED_KEY,
	FLAW_BEFORE_START,
	FLAW_PAST_END,
	FLAW_WRAPS,
	FLAW_UNMAPPED,
	FLAW_ACCESS,
	FLAWS,
};

static const enum reason reasons[FLAWS] = {
	[FLAW_UNKNOWN_KEY] = REASON_KEY_UNKNOWN,
	[FLAW_OLD_KEY_BYTE] = REASON_KEY_UNKNOWN,
	[FLAW_DESTROYED] = REASON_KEY_UNKNOWN,
	[FLAW_OTHER_PD] = REASON_KEY_WRONG_PD,
	[FLAW_RESERVED_KEY] = REASON_KEY_PRIVILEGED,
	[FLAW_BEFORE_START] = REASON_KEY_BOUNDS,
	[FLAW_PAST_END] = REASON_KEY_BOUNDS,
	[FLAW_WRAPS] = REASON_KEY_BOUNDS,
	[FLAW_UNMAPPED] = REASON_DMA_FAULT,
	[FLAW_ACCESS] = REASON_KEY_ACCESS,
};

static const struct operation {
	enum verbena_op op;
	u32 length;
	u32 local_access;
	u32 remote_access;
} operations[] = {
	{ VERBENA_OP_SEND, 9000 },
	{ VERBENA_OP_WRITE, 9000, 0, VERBENA_ACCESS_REMOTE_WRITE },
	{ VERBENA_OP_WRITE_IMM, 8, 0, VERBENA_ACCESS_REMOTE_WRITE },
	{ VERBENA_OP_READ, 9000, VERBENA_ACCESS_LOCAL_WRITE, VERBENA_ACCESS_REMOTE_READ },
	{ VERBENA_OP_FETCH_ADD, 8, VERBENA_ACCESS_LOCAL_WRITE, VERBENA_ACCESS_REMOTE_ATOMIC },
	{ VERBENA_OP_CMP_SWAP, 8, VERBENA_ACCESS_LOCAL_WRITE, VERBENA_ACCESS_REMOTE_ATOMIC },
	{ VERBENA_OP_ATOMIC_WRITE, 8, 0, VERBENA_ACCESS_REMOTE_WRITE },
	{ VERBENA_OP_FLUSH, 9000, 0, VERBENA_ACCESS_FLUSH_GLOBAL },
};

struct flawed {
	struct verbena_cpu_sge sge;
	const u8 *memory;	/* SIZE bytes that must stay zero */
};

/* A range of @length bytes that has @flaw, and is otherwise good for @access. */
static struct flawed make_flawed(struct guest *guest, enum flaw flaw, u32 length, u32 access)
{
	struct mr_spec spec = {
		.region = { .length = SIZE, .own_mapping = flaw == FLAW_UNMAPPED },
		.pd = flaw == FLAW_OTHER_PD ? GUEST_PD + 1 : GUEST_PD,
	};
	struct verbena_cpu_sge sge;
	struct guest_mr *mr;

	if (flaw == FLAW_ACCESS)
		spec.deny = access == VERBENA_ACCESS_LOCAL_WRITE ? ACCESS_ALL : access;
	mr = guest_create_mr(guest, &spec);
	sge = mr_sge(mr, 0, length);

	switch (flaw) {
	case FLAW_UNKNOWN_KEY:
		sge.lkey += 1 << VERBENA_KEY_SHIFT;
		break;
	case FLAW_OLD_KEY_BYTE:
		sge.lkey ^= 1;
		break;
	case FLAW_DESTROYED:
		guest_run(guest, VERBENA_CMD_DESTROY_MR, mr->key, NULL);
		break;
	case FLAW_RESERVED_KEY:
		sge.lkey = VERBENA_RESERVED_LKEY;
		sge.addr = guest_bus(guest, mr->region->ram);
		break;
	case FLAW_BEFORE_START:
		sge.addr -= 8;
		break;
	case FLAW_PAST_END:
		sge.addr += SIZE - length + 8;
		break;
	case FLAW_WRAPS:
		sge.addr = -8ULL;
		break;
	case FLAW_UNMAPPED:
		region_unmap(mr->region);
		break;
	default:
		break;
	}
	return (struct flawed){ sge, mr->data };
}

static void post_operation(struct end *from, const struct operation *operation,
			   struct verbena_cpu_sge local, struct remote remote)
{
	post(from->qp, .id = 1, .op = operation->op, .local = local, .remote = remote,
	     .length = operation->length, .flush_type = VERBENA_FLUSH_GLOBAL, .compare_add = 5,
	     .unsignaled = true);
	post(from->qp, .id = 2, .op = VERBENA_OP_WRITE, .unsignaled = true);
}

/* Even an unsignalled request reports its failure, and the next is flushed. */
static struct verbena_cqe expect_failure(struct end *end, enum verbena_wc_status status)
{
	struct verbena_cqe cqe = expect_wc_at(__FILE__, __LINE__, end->cq, 1, status);

	expect_wc(end->cq, 2, WR_FLUSH_ERR);
	expect_state(end->qp, ERR);
	return cqe;
}

static void bad_local_keys(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(b.mr, 0, SIZE, 1);
	for_each_in(operation, operations) {
		if (operation->op > VERBENA_OP_FETCH_ADD)
			continue;
		for (enum flaw flaw = 0; flaw < (operation->local_access ? FLAWS : FLAW_ACCESS);
		     flaw++) {
			struct flawed local = make_flawed(a.guest, flaw, operation->length,
							  operation->local_access);

			ends_reconnect(&a, &b);
			post_recv(b.qp, 3, mr_sge(b.mr, SIZE, SIZE));
			post_operation(&a, operation, local.sge, mr_at(b.mr, 0));
			assert_int_equal(expect_failure(&a, VERBENA_WC_LOC_PROT_ERR).reason,
					 reasons[flaw]);
			assert_true(is_zero(local.memory, SIZE));
			/* A fault at the source is the source's alone. */
			expect_no_wc(b.cq);
			expect_state(b.qp, RTS);
		}
	}
}

static void bad_remote_keys(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, SIZE, 1);
	for_each_in(operation, operations) {
		for (enum flaw flaw = 0; operation->remote_access && flaw < FLAWS; flaw++) {
			enum reason reason =
				reasons[flaw == FLAW_RESERVED_KEY ? FLAW_UNKNOWN_KEY : flaw];
			u64 before = reason_count(b.guest, reason);
			struct flawed remote;

			/* That has a test of its own. */
			if (flaw == FLAW_UNMAPPED)
				continue;
			remote = make_flawed(b.guest, flaw, operation->length,
					     operation->remote_access);
			ends_reconnect(&a, &b);
			post_recv(b.qp, 3, mr_sge(b.mr, 0, 8));
			post_operation(&a, operation, mr_sge(a.mr, 0, operation->length),
				       (struct remote){ remote.sge.addr, remote.sge.lkey });
			expect_failure(&a, VERBENA_WC_REM_ACCESS_ERR);

			assert_int_not_equal(cq_wait(b.cq).cqe.status, VERBENA_WC_SUCCESS);
			expect_state(b.qp, ERR);
			if (operation->op != VERBENA_OP_WRITE_IMM)
				expect_event(b.guest, QP_ACCESS_ERR, b.qp->qpn);
			assert_int_equal(reason_count(b.guest, reason), before + 1);
			assert_true(is_zero(remote.memory, SIZE));
		}
	}
}

static void remote_access_after_unmap(void **state)
{
	struct end a, b;
	u64 faults = 0;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for_each_in(operation, operations) {
		struct mr_spec spec = { .region = { .length = SIZE, .own_mapping = true } };
		struct guest_mr *mr;

		if (!operation->remote_access || operation->op == VERBENA_OP_FLUSH)
			continue;
		mr = guest_create_mr(b.guest, &spec);
		ends_reconnect(&a, &b);
		/* First with success, so that any translation is cached. */
		post(a.qp, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, SIZE),
		     .remote = mr_at(mr, 0));
		expect_wc(a.cq, 0, SUCCESS);
		region_unmap(mr->region);

		mr_fill(a.mr, 0, SIZE, 1);
		post_recv(b.qp, 3, mr_sge(b.mr, 0, 8));
		post_operation(&a, operation, mr_sge(a.mr, 0, operation->length), mr_at(mr, 0));
		assert_in_range(cq_wait(a.cq).cqe.status, VERBENA_WC_REM_ACCESS_ERR,
				VERBENA_WC_REM_OP_ERR);
		expect_counter(b.guest, DMA_FAULT, ++faults);
		assert_true(is_zero(mr->data, SIZE));
	}
}

static void bad_receive_keys(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, SIZE, 1);
	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		struct flawed sink = make_flawed(b.guest, flaw, 9000, VERBENA_ACCESS_LOCAL_WRITE);

		ends_reconnect(&a, &b);
		post_recv(b.qp, 1, sink.sge);
		post_recv(b.qp, 2, mr_sge(b.mr, 0, SIZE));
		post_operation(&a, operations, mr_sge(a.mr, 0, 9000), (struct remote){});
		expect_failure(&a, VERBENA_WC_REM_OP_ERR);
		assert_int_equal(expect_failure(&b, VERBENA_WC_LOC_PROT_ERR).reason, reasons[flaw]);
		assert_true(is_zero(sink.memory, SIZE));
	}
}

static void every_entry_of_a_list_is_checked(void **state)
{
	struct verbena_cpu_sge sges[3];
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	sges[0] = mr_sge(a.mr, 0, 8);
	sges[1] = mr_sge(a.mr, 0, 0);
	sges[2] = mr_sge(a.mr, END_MEMORY - 7, 8);
	post(a.qp, .op = VERBENA_OP_WRITE, .sges = sges, .num_sge = 3, .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 0, LOC_PROT_ERR);

	ends_reconnect(&a, &b);
	sges[2].addr--;
	post(a.qp, .op = VERBENA_OP_WRITE, .sges = sges, .num_sge = 3);
	expect_wc(a.cq, 0, REM_ACCESS_ERR);
}

static void a_long_write_is_checked_before_its_first_byte(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, END_MEMORY, 1);
	post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, END_MEMORY),
	     .remote = mr_at(b.mr, 1));
	expect_wc(a.cq, 0, REM_ACCESS_ERR);
	assert_true(is_zero(b.mr->data, END_MEMORY));
}

static void the_qp_must_allow_the_access_too(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, SIZE, 1);
	for_each_in(operation, operations) {
		if (!operation->remote_access || operation->op == VERBENA_OP_FLUSH)
			continue;
		b.qp->attr.access = htole32(ACCESS_REMOTE & ~operation->remote_access);
		ends_reconnect(&a, &b);
		post_recv(b.qp, 3, mr_sge(b.mr, 0, 8));
		post_operation(&a, operation, mr_sge(a.mr, 0, operation->length), mr_at(b.mr, 0));
		assert_in_range(cq_wait(a.cq).cqe.status, VERBENA_WC_REM_INV_REQ_ERR,
				VERBENA_WC_REM_ACCESS_ERR);
		expect_state(b.qp, ERR);
		assert_true(is_zero(b.mr->data, SIZE));
	}
}

static void a_message_longer_than_its_receive(void **state)
{
	static const u32 lengths[] = { 1, 4097, QUANTUM + 1 };
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, END_MEMORY, 1);
	for_each_in(length, lengths) {
		ends_reconnect(&a, &b);
		post_recv(b.qp, 1, mr_sge(b.mr, 0, *length - 1));
		post_recv(b.qp, 2, mr_sge(b.mr, 0, END_MEMORY));
		post_operation(&a, operations, mr_sge(a.mr, 0, *length), (struct remote){});
		expect_failure(&a, VERBENA_WC_REM_INV_REQ_ERR);
		expect_failure(&b, VERBENA_WC_LOC_LEN_ERR);
		assert_true(is_zero(b.mr->data + *length - 1, 4096));
	}
}

static void a_message_over_two_gibibytes(void **state)
{
	struct mr_spec spec = { .region = { .length = 3ULL << 30, .layout = REGION_FLAT } };
	struct verbena_cpu_sge sges[3];
	struct guest_mr *large;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	large = guest_create_mr(a.guest, &spec);
	sges[0] = mr_sge(large, 0, VERBENA_MAX_MESSAGE);
	sges[1] = mr_sge(large, 0, 1);
	/* With this one, the sum is 0 in 32 bits. */
	sges[2] = mr_sge(large, 0, VERBENA_MAX_MESSAGE - 1);
	for (u32 count = 2; count <= 3; count++) {
		ends_reconnect(&a, &b);
		post(a.qp, .op = VERBENA_OP_WRITE, .sges = sges, .num_sge = count);
		expect_wc(a.cq, 0, LOC_LEN_ERR);
	}
}

static void atomics_are_aligned_and_eight_bytes(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for_each_in(operation, operations) {
		if (operation->op < VERBENA_OP_CMP_SWAP || operation->op == VERBENA_OP_FLUSH)
			continue;
		ends_reconnect(&a, &b);
		post_operation(&a, operation, mr_sge(a.mr, 0, 8), mr_at(b.mr, 4));
		expect_failure(&a, VERBENA_WC_REM_INV_REQ_ERR);
		expect_event(b.guest, QP_REQ_ERR, b.qp->qpn);
	}
	ends_reconnect(&a, &b);
	post(a.qp, .op = VERBENA_OP_FETCH_ADD, .local = mr_sge(a.mr, 0, 4),
	     .remote = mr_at(b.mr, 0), .compare_add = 1);
	expect_wc(a.cq, 0, LOC_LEN_ERR);
	assert_true(is_zero(b.mr->data, 16));
}

static void path_mtus_that_differ(void **state)
{
	static const u8 mtus[][2] = { { 5, 3 }, { 3, 5 } };
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	for_each_in(mtu, mtus) {
		a.qp->attr.path_mtu = (*mtu)[0];
		b.qp->attr.path_mtu = (*mtu)[1];
		ends_reconnect(&a, &b);
		expect_traffic(&a, &b, 1024);
		post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8192),
		     .remote = mr_at(b.mr, 0));
		expect_wc(a.cq, 0, REM_INV_REQ_ERR);
	}
}

static void uc_drops_what_it_must_refuse(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UC, &a, &b);
	mr_fill(a.mr, 0, END_MEMORY, 1);
	post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, END_MEMORY),
	     .remote = mr_at(b.mr, 1));
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, END_MEMORY));
	expect_wc(a.cq, 0, SUCCESS);
	expect_wc(a.cq, 0, SUCCESS);
	assert_true(is_zero(b.mr->data, END_MEMORY));
	expect_counter(b.guest, KEY_BOUNDS, 1);
	expect_counter(b.guest, DROP_NO_RECEIVE, 1);
	expect_traffic(&a, &b, 9000);
}

RUN_TESTS(SIM_TEST(bad_local_keys),
	  SIM_TEST(bad_remote_keys),
	  SIM_TEST(remote_access_after_unmap),
	  SIM_TEST(bad_receive_keys),
	  SIM_TEST(every_entry_of_a_list_is_checked),
	  SIM_TEST(a_long_write_is_checked_before_its_first_byte),
	  SIM_TEST(the_qp_must_allow_the_access_too),
	  SIM_TEST(a_message_longer_than_its_receive),
	  SIM_TEST(a_message_over_two_gibibytes),
	  SIM_TEST(atomics_are_aligned_and_eight_bytes),
	  SIM_TEST(path_mtus_that_differ),
	  SIM_TEST(uc_drops_what_it_must_refuse))
