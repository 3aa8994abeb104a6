// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Choices that the verbs rules or real cards have made, and what "verbena status" says of them. */
#include "cabling.h"
#include "transport/progress.h"

#define BAD_KEY		0x55
#define RATE_10_GBPS	3
#define RATE_100_GBPS	16

static void expect_latest_failure(const struct guest *guest, const char *expected)
{
	const struct failure *failure = stats_recent_failure(&sim_device(guest)->stats, 0);
	char text[256];

	assert_non_null(failure);
	failure_format(failure, text, sizeof(text));
	assert_string_equal(text, expected);
}

static struct verbena_cpu_sge with_bad_lkey(struct verbena_cpu_sge sge)
{
	sge.lkey ^= BAD_KEY;
	return sge;
}

static struct remote with_bad_rkey(struct remote remote)
{
	remote.key ^= BAD_KEY;
	return remote;
}

static void expect_too_long_is_dropped(struct sim *sim, enum verbena_qp_type type, u32 room)
{
	u32 header = type == VERBENA_QP_UD ? GRH_LENGTH : 0;
	struct end a, b;

	ends_connect(sim, type, &a, &b);
	mr_fill(a.mr, 0, room + 1, 1);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, header + room));
	send_bytes(&a, room + 1);
	expect_no_wc(b.cq);
	expect_state(b.qp, RTS);
	expect_counter(b.guest, RECEIVE_TOO_SMALL, 1);
	assert_true(is_zero(b.mr->data + header + room, 100));

	send_bytes(&a, room);
	assert_int_equal(le32toh(expect_wc(b.cq, 1, SUCCESS).byte_len), header + room);
	assert_memory_equal(b.mr->data + header, a.mr->data, room);
}

static void unreliable_qps_drop_what_is_too_long_and_keep_the_receive(void **state)
{
	expect_too_long_is_dropped(*state, VERBENA_QP_UD, 63);
	expect_too_long_is_dropped(*state, VERBENA_QP_UC, 63);
	expect_too_long_is_dropped(*state, VERBENA_QP_UC, 300001);
}

static void a_kept_receive_serves_any_qp_of_its_srq(void **state)
{
	struct end a = end_create(sim_guest(*state), VERBENA_QP_UD), b;
	struct qp_spec spec = {};
	struct guest_qp *other;

	b = end_create(sim_guest(*state), VERBENA_QP_UD);
	spec.send_cq = b.cq;
	spec.srq = guest_create_srq(b.guest, NULL);
	b.qp = guest_create_qp(b.guest, VERBENA_QP_UD, &spec);
	other = guest_create_qp(b.guest, VERBENA_QP_UD, &spec);
	qp_connect(a.qp, b.qp);
	qp_start(other);

	post_recv(b.qp, 1, mr_sge(b.mr, 0, 100));
	send_bytes(&a, 200);
	post(a.qp, .op = VERBENA_OP_SEND, .av = &a.qp->attr.av, .qpn = other->qpn);
	assert_int_equal(le32toh(expect_wc(b.cq, 1, SUCCESS).qpn), other->qpn);
}

static void a_refused_write_with_immediate_fails_its_receive(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	post_recv(b.qp, 2, mr_sge(b.mr, 0, 8));
	post_recv(b.qp, 3, mr_sge(b.mr, 0, 8));
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE_IMM, .local = mr_sge(a.mr, 0, 8),
	     .remote = with_bad_rkey(mr_at(b.mr, 0)));
	expect_wc(a.cq, 1, REM_ACCESS_ERR);
	assert_int_equal(expect_wc(b.cq, 2, LOC_ACCESS_ERR).reason, REASON_KEY_UNKNOWN);
	expect_wc(b.cq, 3, WR_FLUSH_ERR);
	expect_latest_failure(b.guest, "WRITE refused: rkey names no registered memory");
}

static void the_lkey_of_a_fetch_is_checked_when_its_response_comes(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	post(a.qp, .id = 1, .op = VERBENA_OP_CMP_SWAP, .swap = 99,
	     .local = with_bad_lkey(mr_sge(a.mr, 0, 8)), .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 1, LOC_PROT_ERR);
	assert_int_equal(b.mr->data[0], 99);
	expect_latest_failure(a.guest, "CMP_SWAP failed: lkey names no registered memory");

	ends_reconnect(&a, &b);
	post(a.qp, .id = 2, .op = VERBENA_OP_READ, .local = with_bad_lkey(mr_sge(a.mr, 0, 8)),
	     .remote = with_bad_rkey(mr_at(b.mr, 0)));
	expect_wc(a.cq, 2, REM_ACCESS_ERR);
}

/* Returns the status of the last of @count READs that reach a responder together. */
static enum verbena_wc_status read_together(struct sim *sim, u8 agreed, u8 count)
{
	struct verbena_completion done = {};
	struct end a, b;

	ends_create(sim, VERBENA_QP_RC, &a, &b);
	a.qp->attr.max_rd_atomic = count;
	b.qp->attr.max_dest_rd_atomic = agreed;
	qp_connect(a.qp, b.qp);
	for (u8 i = 0; i < count; i++)
		post(a.qp, .op = VERBENA_OP_READ, .local = mr_sge(a.mr, 0, 8),
		     .remote = mr_at(b.mr, 0));
	for (u8 i = 0; i < count; i++)
		done = cq_wait(a.cq);
	return done.cqe.status;
}

static void a_responder_rounds_its_read_depth_up(void **state)
{
	assert_int_equal(read_together(*state, 3, 4), VERBENA_WC_SUCCESS);
	assert_int_equal(read_together(*state, 9, 16), VERBENA_WC_SUCCESS);
	assert_int_equal(read_together(*state, 3, 5), VERBENA_WC_REM_INV_REQ_ERR);
	assert_int_equal(read_together(*state, 1, 2), VERBENA_WC_REM_INV_REQ_ERR);
}

/* Returns the Mb/s at which 16 MiB move, when the side that sends them has @static_rate. */
static u64 measure_rate(struct sim *sim, enum verbena_qp_type type, enum verbena_op op,
			u32 length, u8 static_rate)
{
	u64 total = 16 << 20, start;
	struct end a, b;

	ends_create(sim, type, &a, &b);
	qp_aim(a.qp, b.qp);
	qp_aim(b.qp, a.qp);
	(op == VERBENA_OP_READ ? b : a).qp->attr.av.static_rate = static_rate;
	qp_start(a.qp);
	qp_start(b.qp);
	start = sim->now;
	for (u64 done = 0; done < total; done += 8ULL * length) {
		for (int i = 0; i < 8; i++)
			post(a.qp, .op = op, .local = mr_sge(a.mr, 0, length), .unsignaled = i < 7,
			     .remote = mr_at(b.mr, 0));
		expect_wc(a.cq, 0, SUCCESS);
	}
	return total * 8 * NSEC_PER_USEC / (sim->now - start);
}

/* The simulation's clock counts turns of the engine, so these figures repeat exactly. */
static void a_static_rate_limits_what_a_qp_sends(void **state)
{
	enum verbena_qp_type rc = VERBENA_QP_RC, ud = VERBENA_QP_UD;
	struct sim *sim = *state;

	/* The measurements are so short that one trial of batching would show in them. */
	sim->fabric.scheduler.waiter.mode = POLL_NEVER;
	assert_in_range(measure_rate(*state, rc, VERBENA_OP_WRITE, END_MEMORY, RATE_10_GBPS),
			9500, 10500);
	assert_in_range(measure_rate(*state, rc, VERBENA_OP_READ, 65536, RATE_10_GBPS), 9500, 10500);
	assert_in_range(measure_rate(*state, ud, VERBENA_OP_SEND, 4096, RATE_10_GBPS), 9500, 10500);
	assert_true(measure_rate(*state, rc, VERBENA_OP_WRITE, END_MEMORY, RATE_100_GBPS) > 200000);
}

static void status_names_the_key_that_is_at_fault(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	post_recv(b.qp, 2, with_bad_lkey(mr_sge(b.mr, 0, 8)));
	post(a.qp, .id = 1, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 8));
	expect_wc(a.cq, 1, REM_OP_ERR);
	expect_wc(b.cq, 2, LOC_PROT_ERR);
	expect_latest_failure(b.guest, "receive failed: lkey names no registered memory");

	ends_reconnect(&a, &b);
	post_recv(b.qp, 4, mr_sge(b.mr, 0, 8));
	post(a.qp, .id = 3, .op = VERBENA_OP_SEND_INV, .key = b.mr->key);
	expect_wc(a.cq, 3, REM_ACCESS_ERR);
	expect_latest_failure(b.guest, "SEND refused: rkey cannot be invalidated");

	ends_reconnect(&a, &b);
	post(a.qp, .id = 5, .op = VERBENA_OP_LOCAL_INV, .key = a.mr->key);
	cq_wait(a.cq);
	expect_latest_failure(a.guest, "LOCAL_INV failed: key cannot be invalidated");
}

static void expect_psn_mismatch(struct sim *sim, int ahead, const char *responder_says)
{
	struct end a, b;

	ends_create(sim, VERBENA_QP_RC, &a, &b);
	qp_aim(a.qp, b.qp);
	qp_aim(b.qp, a.qp);
	a.qp->attr.sq_psn = htole32(le32toh(a.qp->attr.sq_psn) + ahead);
	qp_start(a.qp);
	qp_start(b.qp);
	post(a.qp, .op = VERBENA_OP_WRITE);
	assert_int_equal(expect_wc(a.cq, 0, RETRY_EXC_ERR).reason, REASON_PSN_MISMATCH);
	expect_counter(a.guest, RETRY_EXCEEDED, 1);
	expect_latest_failure(a.guest, "WRITE failed: the peer answered, but expects another PSN");
	expect_latest_failure(b.guest, responder_says);
}

static void status_names_a_wrong_psn(void **state)
{
	expect_psn_mismatch(*state, 5, "WRITE dropped: packet's PSN is ahead of the expected one");
	expect_psn_mismatch(*state, -5, "WRITE dropped: packet's PSN is behind the first one that "
					"the QP expects");
}

static struct qp_progress progress_of(const struct end *end)
{
	return qp_progress(qp_find(sim_device(end->guest), end->qp->qpn));
}

static void status_says_what_a_qp_waits_for(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	assert_null(progress_of(&a).waits_for);
	for (int i = 0; i < 37; i++)
		post(a.qp, .op = VERBENA_OP_SEND);
	sim_settle(*state);
	assert_string_equal(progress_of(&a).waits_for, "the peer to post a receive");
	assert_string_equal(progress_of(&b).waits_for, "its program to post a receive");
	assert_int_equal(progress_of(&a).sends.posted, 37);
	assert_int_equal(progress_of(&a).sends.size, 64);

	sim_fault(a.guest, FAULT_DROP);
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 8));
	sim_run(*state, 2 * NSEC_PER_MSEC);
	assert_string_equal(progress_of(&a).waits_for, "an acknowledgement");
	assert_string_equal(progress_of(&b).waits_for, "a message");
	assert_int_equal(progress_of(&b).receives.posted, 1);
	assert_int_equal(progress_of(&a).sq_psn, le32toh(a.qp->attr.sq_psn));
	assert_int_equal(progress_of(&b).rq_psn, progress_of(&a).sq_psn);
}

/* Users look vendor_err up by number. */
static void reasons_keep_their_numbers(void **state)
{
	for (unsigned int number = 0; number <= VERBENA_CNT_EARLY_RETRIES; number++)
		if (reason_exists(number))
			assert_int_equal(reason_info(number).counter, number);
	assert_int_equal(REASON_KEY_UNKNOWN, 42);
	assert_int_equal(REASON_RETRY_EXCEEDED, 64);
}

RUN_TESTS(SIM_TEST(unreliable_qps_drop_what_is_too_long_and_keep_the_receive),
	  SIM_TEST(a_kept_receive_serves_any_qp_of_its_srq),
	  SIM_TEST(a_refused_write_with_immediate_fails_its_receive),
	  SIM_TEST(the_lkey_of_a_fetch_is_checked_when_its_response_comes),
	  SIM_TEST(a_responder_rounds_its_read_depth_up),
	  SIM_TEST(a_static_rate_limits_what_a_qp_sends),
	  SIM_TEST(status_names_the_key_that_is_at_fault), SIM_TEST(status_names_a_wrong_psn),
	  SIM_TEST(status_says_what_a_qp_waits_for), cmocka_unit_test(reasons_keep_their_numbers))
