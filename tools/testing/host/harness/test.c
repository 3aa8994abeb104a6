// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>

#include "base/log.h"
#include "harness/test.h"

void harness_abort(const char *file, int line, const char *why)
{
	/* As an assertion, because cmocka puts only those into its TAP. */
	_assert_true(false, why, file, line);
	abort();
}

void test_init(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	cmocka_set_message_output(CM_OUTPUT_TAP);
	cmocka_set_test_filter(getenv("VERBENA_TEST"));
	log_level = getenv("VERBENA_LOG") ? LOG_LEVEL_DEBUG : LOG_LEVEL_QUIET;
}

int sim_setup(void **state)
{
	*state = sim_create();
	return 0;
}

int sim_teardown(void **state)
{
	sim_destroy(*state);
	return 0;
}

struct end end_create(struct guest *guest, enum verbena_qp_type type)
{
	struct end end = {
		.guest = guest,
		.cq = guest_create_cq(guest, NULL),
		.mr = guest_register(guest, END_MEMORY),
	};
	struct qp_spec spec = { .send_cq = end.cq, .max_sge = 16, .max_inline = 256 };

	if (type == VERBENA_QP_XRC_TGT) {
		spec.xrcd = GUEST_XRCD;
		spec.srq = guest_create_srq(guest,
					    &(struct srq_spec){ .xrcd = GUEST_XRCD, .cq = end.cq });
	}
	end.qp = guest_create_qp(guest, type, &spec);
	return end;
}

void ends_create(struct sim *sim, enum verbena_qp_type type, struct end *a, struct end *b)
{
	*a = end_create(sim_guest(sim), type);
	*b = end_create(sim_guest(sim), type == VERBENA_QP_XRC_INI ? VERBENA_QP_XRC_TGT : type);
}

void ends_connect(struct sim *sim, enum verbena_qp_type type, struct end *a, struct end *b)
{
	ends_create(sim, type, a, b);
	qp_connect(a->qp, b->qp);
}

void ends_reconnect(struct end *a, struct end *b)
{
	qp_move_to(a->qp, VERBENA_QPS_RESET);
	qp_move_to(b->qp, VERBENA_QPS_RESET);
	qp_connect(a->qp, b->qp);
	count_events(a->guest, VERBENA_EV_COUNT);
	count_events(b->guest, VERBENA_EV_COUNT);
}

void mr_fill(struct guest_mr *mr, u64 offset, u64 length, u64 seed)
{
	random_fill(&seed, mr->data + offset, length);
}

bool is_zero(const void *memory, size_t length)
{
	const u8 *bytes = memory;

	return !length || (!bytes[0] && !memcmp(bytes, bytes + 1, length - 1));
}

static const char *reason_name(const struct verbena_cqe *cqe)
{
	return cqe->reason ? reason_info(cqe->reason).name : "no reason";
}

struct verbena_cqe expect_wc_at(const char *file, int line, struct guest_cq *cq, u64 id,
				enum verbena_wc_status status)
{
	struct verbena_completion done;

	if (!cq_poll_for(cq, HARNESS_TIMEOUT, &done))
		harness_fail_at(file, line, "request %llu did not complete", id);
	if (done.wr_id != id || done.cqe.status != status)
		harness_fail_at(file, line, "expected %llu with status %d, got %llu with %d (%s)",
				id, status, done.wr_id, done.cqe.status, reason_name(&done.cqe));
	return done.cqe;
}

void expect_no_wc_at(const char *file, int line, struct guest_cq *cq)
{
	struct verbena_completion done;

	if (cq_poll_for(cq, NSEC_PER_SEC, &done))
		harness_fail_at(file, line, "request %llu (op %d) completed, with status %d (%s)",
				done.wr_id, done.cqe.op, done.cqe.status, reason_name(&done.cqe));
}

unsigned int count_events(struct guest *guest, enum verbena_event event)
{
	u64 deadline = clock_now() + NSEC_PER_MSEC;
	struct guest_event next;
	unsigned int count = 0;

	do {
		while (guest_poll_event(guest, 0, &next))
			count += next.event == event;
	} while (client_wait(&guest->client, deadline));
	return count;
}

void send_bytes(struct end *from, u32 length)
{
	post(from->qp, .op = VERBENA_OP_SEND, .local = mr_sge(from->mr, 0, length));
	expect_wc(from->cq, 0, SUCCESS);
}

void expect_traffic(struct end *a, struct end *b, u32 length)
{
	u32 header = verbena_is_datagram(a->qp->type) ? GRH_LENGTH : 0;
	static u64 id = 0x7000;

	id++;
	mr_fill(a->mr, 0, length, id);
	post_recv(b->qp, id, mr_sge(b->mr, 0, header + length));
	post(a->qp, .id = id, .op = VERBENA_OP_SEND, .local = mr_sge(a->mr, 0, length));
	expect_wc(a->cq, id, SUCCESS);
	assert_int_equal(le32toh(expect_wc(b->cq, id, SUCCESS).byte_len), header + length);
	assert_memory_equal(b->mr->data + header, a->mr->data, length);
}
