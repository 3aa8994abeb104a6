// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On-demand paging, with this file in the driver's place. */
#include <rdma/verbena_hw_paging.h>
#include <string.h>

#include "base/random.h"
#include "harness/test.h"
#include "interleave.h"

#define LONG		700001
#define NO_HOLE		UINT64_MAX

static struct end a, b;
/* The page of either region that its process has not mapped. */
static u64 hole;

static u64 pages_of(const struct guest_mr *mr)
{
	return DIV_ROUND_UP(le32toh(mr->region->buf.offset) + mr->length, GUEST_PAGE);
}

static void set_flags(struct guest_mr *mr, u64 page, u64 flags)
{
	__le64 *entry = &mr->region->leaves[page];

	*entry = htole64((le64toh(*entry) & ~VERBENA_PTE_FLAGS) | flags);
}

static void take_all_pages(struct guest_mr *mr)
{
	for (u64 page = 0; page < pages_of(mr); page++)
		set_flags(mr, page, 0);
}

/* Replaces the end's region with an on-demand one, which has no page yet. */
static void make_on_demand(struct end *end)
{
	struct guest_mr *mr = guest_create_mr(end->guest, &(struct mr_spec){
		.region = { .length = END_MEMORY, .levels = 2 },
	});
	struct verbena_cmd cmd = { .mr = {
		.buf = mr->region->buf,
		.iova = htole64(mr->iova),
		.length = htole64(mr->length),
		.pd = htole32(GUEST_PD),
		.access = htole32(ACCESS_ALL | VERBENA_ACCESS_ON_DEMAND),
	} };
	__le64 *root = (__le64 *)(end->guest->ram + le64toh(cmd.mr.buf.addr) - GUEST_RAM_BUS);

	*root |= htole64(VERBENA_PTE_PRESENT);
	guest_run(end->guest, VERBENA_CMD_MODIFY_MR, mr->key, &cmd);
	end->mr = mr;
}

static void set_up(struct sim *sim, enum verbena_qp_type type)
{
	hole = NO_HOLE;
	ends_connect(sim, type, &a, &b);
	make_on_demand(&a);
	make_on_demand(&b);
}

static struct verbena_cmd_faults fetch_faults(struct guest *guest)
{
	struct verbena_cmd_faults answer;
	struct verbena_cmd cmd = {};

	guest_run(guest, VERBENA_CMD_FETCH_FAULTS, 0, &cmd);
	memcpy(&answer, cmd.body, sizeof(answer));
	return answer;
}

static void resolve(struct end *end, struct verbena_page_fault fault)
{
	u64 start = le64toh(fault.offset), stop = start + le32toh(fault.length);
	struct verbena_cmd cmd = {};

	assert_int_equal(le32toh(fault.key), end->mr->key);
	assert_in_range(stop, start + 1, end->mr->length);
	fault.failed = start / GUEST_PAGE == hole;
	for (u64 page = start / GUEST_PAGE; page * GUEST_PAGE < stop && page != hole; page++)
		set_flags(end->mr, page, fault.write ? VERBENA_PTE_FLAGS : VERBENA_PTE_PRESENT);
	memcpy(cmd.body, &fault, sizeof(fault));
	guest_run(end->guest, VERBENA_CMD_RESOLVE_FAULT, 0, &cmd);
}

static void serve_faults(struct end *end)
{
	struct verbena_cmd_faults answer;

	if (!count_events(end->guest, VERBENA_EV_PAGE_FAULT))
		return;
	answer = fetch_faults(end->guest);
	for (u32 i = 0; i < le32toh(answer.count); i++)
		resolve(end, answer.faults[i]);
}

/* Serves faults until @end has a completion. */
static struct verbena_completion complete(struct end *end, enum verbena_wc_status status)
{
	struct verbena_completion done;

	for (int tries = 0; !cq_poll_for(end->cq, NSEC_PER_MSEC, &done); tries++) {
		assert_in_range(tries, 0, 2000);
		serve_faults(&a);
		serve_faults(&b);
	}
	assert_int_equal(done.cqe.status, status);
	return done;
}

static void post_op(enum verbena_op op, u32 offset, u32 length)
{
	if (op == VERBENA_OP_SEND || op == VERBENA_OP_WRITE_IMM)
		post_recv(b.qp, 0, mr_sge(b.mr, offset, length));
	post(a.qp, .op = op, .local = mr_sge(a.mr, offset, length), .remote = mr_at(b.mr, offset),
	     .compare_add = 1);
}

static void move_everything(struct sim *sim)
{
	static const enum verbena_op ops[] = {
		VERBENA_OP_SEND, VERBENA_OP_WRITE, VERBENA_OP_WRITE_IMM, VERBENA_OP_READ,
	};
	static const u32 lengths[] = { 1, 5000, LONG };
	u64 seed = 1, before;

	for (size_t i = 0; i < ARRAY_SIZE(ops) * ARRAY_SIZE(lengths); i++) {
		enum verbena_op op = ops[i % ARRAY_SIZE(ops)];
		u32 length = lengths[i / ARRAY_SIZE(ops)], offset = random_below(&seed, 9000);

		take_all_pages(a.mr);
		take_all_pages(b.mr);
		mr_fill(op == VERBENA_OP_READ ? b.mr : a.mr, offset, length, i + 1);
		post_op(op, offset, length);
		complete(&a, VERBENA_WC_SUCCESS);
		if (op == VERBENA_OP_SEND || op == VERBENA_OP_WRITE_IMM)
			complete(&b, VERBENA_WC_SUCCESS);
		assert_memory_equal(a.mr->data, b.mr->data, END_MEMORY);
	}

	/* Both sides of an atomic fault, so it is sent three times. It must be executed once. */
	take_all_pages(a.mr);
	take_all_pages(b.mr);
	before = *(u64 *)b.mr->data;
	post_op(VERBENA_OP_FETCH_ADD, 0, sizeof(u64));
	complete(&a, VERBENA_WC_SUCCESS);
	assert_int_equal(*(u64 *)a.mr->data, before);
	assert_int_equal(*(u64 *)b.mr->data, before + 1);

	assert_true(region_gaps_untouched(a.mr->region) && region_gaps_untouched(b.mr->region));
	assert_in_range(guest_counter(a.guest, VERBENA_CNT_PAGE_FAULTS), 13, 1000);
	assert_in_range(guest_counter(b.guest, VERBENA_CNT_PAGE_FAULTS), 13, 1000);
}

static void rc_faults_on_both_sides(void **state)
{
	set_up(*state, VERBENA_QP_RC);
	move_everything(*state);
	expect_counter(a.guest, ACK_TIMEOUTS, 0);
}

static void so_does_xrc(void **state)
{
	set_up(*state, VERBENA_QP_XRC_INI);
	move_everything(*state);
}

static void so_does_a_lossy_path(void **state)
{
	set_up(*state, VERBENA_QP_RC);
	sim_fault(a.guest, FAULT_DROP, .rate = FAULT_RATE_ONE / 50,
		  .directions = DIRECTION_IN | DIRECTION_OUT);
	move_everything(*state);
}

static void so_does_a_strict_port(void **state)
{
	static const struct strict_config strict = { .on = true };
	struct sim *sim = *state;

	sim->strict = &strict;
	set_up(sim, VERBENA_QP_RC);
	move_everything(sim);
}

static void an_atomic_write_faults_and_can_be_flushed(void **state)
{
	u64 value = 0x1122334455667788;

	set_up(*state, VERBENA_QP_RC);
	post(a.qp, .op = VERBENA_OP_ATOMIC_WRITE, .remote = mr_at(b.mr, 64), .compare_add = value);
	post(a.qp, .op = VERBENA_OP_FLUSH, .remote = mr_at(b.mr, 0), .length = 2 * GUEST_PAGE,
	     .flush_type = VERBENA_FLUSH_GLOBAL, .flush_level = VERBENA_FLUSH_RANGE);
	complete(&a, VERBENA_WC_SUCCESS);
	complete(&a, VERBENA_WC_SUCCESS);
	expect_counter(b.guest, PAGE_FAULTS, 1);
	assert_memory_equal(b.mr->data + 64, &value, sizeof(value));
}

static void a_slow_page_holds_up_only_its_qp(void **state)
{
	static const enum verbena_op ops[] = { VERBENA_OP_SEND, VERBENA_OP_WRITE, VERBENA_OP_READ };
	struct end c, d;

	set_up(*state, VERBENA_QP_RC);
	c = end_create(a.guest, VERBENA_QP_RC);
	d = end_create(b.guest, VERBENA_QP_RC);
	qp_connect(c.qp, d.qp);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(ops); i++) {
		struct end *slow = i % 2 ? &a : &b, *quick = i % 2 ? &b : &a;

		take_all_pages(slow->mr);
		set_flags(quick->mr, 0, VERBENA_PTE_FLAGS);
		post_op(ops[i / 2], 0, 100);
		/* Many times as long as the QP's retries would last. */
		sim_run(*state, 5 * NSEC_PER_SEC);
		expect_traffic(&c, &d, 10000);
		expect_no_wc(a.cq);
		complete(&a, VERBENA_WC_SUCCESS);
	}
}

static void expect_unmapped(struct end *holed, enum verbena_op op, enum verbena_wc_status status)
{
	struct end *other = holed == &a ? &b : &a;
	u64 before = guest_counter(holed->guest, VERBENA_CNT_PAGE_UNMAPPED);

	ends_reconnect(&a, &b);
	take_all_pages(holed->mr);
	for (u64 page = 0; page < pages_of(other->mr); page++)
		set_flags(other->mr, page, VERBENA_PTE_FLAGS);
	hole = op == VERBENA_OP_FETCH_ADD ? 0 : 100;
	post_op(op, 0, op == VERBENA_OP_FETCH_ADD ? sizeof(u64) : LONG);
	complete(&a, status);
	expect_counter(holed->guest, PAGE_UNMAPPED, before + 1);
}

static void an_unmapped_address_fails_as_a_bad_key_does(void **state)
{
	set_up(*state, VERBENA_QP_RC);
	expect_unmapped(&a, VERBENA_OP_WRITE, VERBENA_WC_LOC_PROT_ERR);
	expect_unmapped(&a, VERBENA_OP_READ, VERBENA_WC_LOC_PROT_ERR);
	expect_unmapped(&b, VERBENA_OP_WRITE, VERBENA_WC_REM_ACCESS_ERR);
	expect_unmapped(&b, VERBENA_OP_READ, VERBENA_WC_REM_ACCESS_ERR);
	expect_unmapped(&b, VERBENA_OP_FETCH_ADD, VERBENA_WC_REM_ACCESS_ERR);
	expect_unmapped(&b, VERBENA_OP_SEND, VERBENA_WC_REM_OP_ERR);
	complete(&b, VERBENA_WC_LOC_PROT_ERR);
}

static void a_read_only_page_is_not_written(void **state)
{
	struct verbena_cmd_faults answer;

	set_up(*state, VERBENA_QP_RC);
	set_flags(a.mr, 0, VERBENA_PTE_PRESENT);
	set_flags(b.mr, 0, VERBENA_PTE_PRESENT);
	mr_fill(a.mr, 0, 64, 1);
	post_op(VERBENA_OP_WRITE, 0, 64);
	sim_run(*state, NSEC_PER_MSEC);
	answer = fetch_faults(b.guest);
	assert_int_equal(le32toh(answer.count), 1);
	assert_true(answer.faults[0].write && is_zero(b.mr->data, 64));
	expect_counter(a.guest, PAGE_FAULTS, 0);
}

static void datagrams_wait_for_their_pages_in_order(void **state)
{
	set_up(*state, VERBENA_QP_UD);
	mr_fill(a.mr, 0, END_MEMORY, 1);
	for (u64 i = 0; i < 20; i++) {
		/* Every other receive has its page, and could overtake. */
		set_flags(b.mr, 2 * i, i % 2 ? VERBENA_PTE_FLAGS : 0);
		post_recv(b.qp, i, mr_sge(b.mr, 2 * i * GUEST_PAGE, GUEST_PAGE));
		post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, i * 1000, 1000));
	}
	for (u64 i = 0; i < 20; i++) {
		complete(&b, VERBENA_WC_SUCCESS);
		assert_memory_equal(b.mr->data + 2 * i * GUEST_PAGE + GRH_LENGTH,
				    a.mr->data + i * 1000, 1000);
	}
	expect_counter(b.guest, RX_SENDS, 20);
}

static void a_qp_that_goes_takes_its_faults_along(void **state)
{
	struct verbena_cmd_faults answer;
	u64 memory;

	set_up(*state, VERBENA_QP_UD);
	set_flags(a.mr, 0, VERBENA_PTE_PRESENT);
	memory = sim_device(b.guest)->memory_used;
	post_recv(b.qp, 0, mr_sge(b.mr, 0, GUEST_PAGE));
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 100));
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, GUEST_PAGE, 100));
	sim_run(*state, NSEC_PER_MSEC);
	assert_true(sim_device(b.guest)->memory_used > memory);
	answer = fetch_faults(b.guest);

	qp_move_to(b.qp, VERBENA_QPS_RESET);
	assert_int_equal(sim_device(b.guest)->memory_used, memory);
	guest_destroy_qp(b.qp);
	resolve(&b, answer.faults[0]);
	guest_destroy_qp(a.qp);
	assert_int_equal(fetch_faults(a.guest).count, 0);
	assert_true(is_zero(b.mr->data, GUEST_PAGE));
}

/* A driver that invalidates page 0 of @b after some access of the engine's to its RAM. */
static struct {
	unsigned int accesses_left;
	bool waiting;
	bool returned;
	u32 section;
	u8 at_return[256];
} invalidation;

static u32 section_count(void)
{
	return verbena_load((__le32 *)((u8 *)b.guest->commands + VERBENA_SECTION_OFFSET));
}

static void invalidate_step(void)
{
	if (!invalidation.waiting) {
		if (invalidation.accesses_left--)
			return;
		set_flags(b.mr, 0, 0);
		invalidation.section = section_count();
		invalidation.waiting = true;
	}
	if (invalidation.section % 2 && section_count() == invalidation.section)
		return;
	memcpy(invalidation.at_return, b.mr->data, sizeof(invalidation.at_return));
	invalidation.returned = true;
	interleave_stop();
}

static void no_byte_arrives_after_an_invalidation(void **state)
{
	unsigned int waits = 0, step;

	set_up(*state, VERBENA_QP_RC);
	set_flags(a.mr, 0, VERBENA_PTE_PRESENT);
	for (step = 0;; step++) {
		set_flags(b.mr, 0, VERBENA_PTE_FLAGS);
		mr_fill(a.mr, 0, sizeof(invalidation.at_return), step + 1);
		sim_settle(*state);
		invalidation = (typeof(invalidation)){ .accesses_left = step };

		post_op(VERBENA_OP_WRITE, 0, sizeof(invalidation.at_return));
		interleave_start(b.guest, invalidate_step);
		sim_run(*state, NSEC_PER_MSEC);
		interleave_stop();
		if (!invalidation.waiting)
			break;

		assert_true(invalidation.returned);
		assert_memory_equal(b.mr->data, invalidation.at_return,
				    sizeof(invalidation.at_return));
		waits += invalidation.section % 2;
		complete(&a, VERBENA_WC_SUCCESS);
		assert_memory_equal(b.mr->data, a.mr->data, sizeof(invalidation.at_return));
	}
	assert_in_range(waits, 4, step - 1);
	assert_int_equal(section_count() % 2, 0);
}

RUN_TESTS(SIM_TEST(rc_faults_on_both_sides),
	  SIM_TEST(an_atomic_write_faults_and_can_be_flushed),
	  SIM_TEST(so_does_xrc),
	  SIM_TEST(so_does_a_lossy_path),
	  SIM_TEST(so_does_a_strict_port),
	  SIM_TEST(a_slow_page_holds_up_only_its_qp),
	  SIM_TEST(an_unmapped_address_fails_as_a_bad_key_does),
	  SIM_TEST(a_read_only_page_is_not_written),
	  SIM_TEST(datagrams_wait_for_their_pages_in_order),
	  SIM_TEST(a_qp_that_goes_takes_its_faults_along),
	  SIM_TEST(no_byte_arrives_after_an_invalidation))
