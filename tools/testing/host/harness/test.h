/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The harness under cmocka. A test file ends with RUN_TESTS(SIM_TEST(a), ...), in which
 * cmocka's own macros may stand too. $VERBENA_TEST selects tests by a pattern, and
 * $VERBENA_LOG shows the engine's log.
 */
#ifndef VERBENA_HARNESS_TEST_H
#define VERBENA_HARNESS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "harness/server.h"
#include "harness/sim.h"

void test_init(void);

#define RUN_TESTS(...) \
	int main(void) \
	{ \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		\
		test_init(); \
		return !!cmocka_run_group_tests(tests, NULL, NULL); \
	}

/* In a SIM_TEST, *state is a new struct sim. */
int sim_setup(void **state);
int sim_teardown(void **state);

#define SIM_TEST(test)		cmocka_unit_test_setup_teardown(test, sim_setup, sim_teardown)

#define END_MEMORY		(1U << 20)
#define GUEST_XRCD		7

/* One end of a conversation. */
struct end {
	struct guest *guest;
	struct guest_cq *cq;		/* for both queues */
	struct guest_qp *qp;
	struct guest_mr *mr;		/* END_MEMORY zeroed bytes */
};

/* Its QP is in RESET. An XRC target's has an SRQ in GUEST_XRCD, to which post_recv() goes. */
struct end end_create(struct guest *guest, enum verbena_qp_type type);
/* Two ends on two new guests, in RESET. An XRC initiator gets a target as @b. */
void ends_create(struct sim *sim, enum verbena_qp_type type, struct end *a, struct end *b);
/* The same, connected. */
void ends_connect(struct sim *sim, enum verbena_qp_type type, struct end *a, struct end *b);
/* Resets both QPs, connects them again with their attributes, and forgets earlier events. */
void ends_reconnect(struct end *a, struct end *b);

/* Fills a range of an MR with bytes that depend on @seed. */
void mr_fill(struct guest_mr *mr, u64 offset, u64 length, u64 seed);
bool is_zero(const void *memory, size_t length);
/* From ASan's runtime, for which gcc has no header. */
size_t heap_in_use(void) __asm__("__sanitizer_get_current_allocated_bytes");

/* Waits for the next completion, which must have this ID and VERBENA_WC_##status. */
#define expect_wc(cq, id, status) \
	expect_wc_at(__FILE__, __LINE__, cq, id, VERBENA_WC_##status)
/* For a second, nothing completes. */
#define expect_no_wc(cq)	expect_no_wc_at(__FILE__, __LINE__, cq)
/* Other events that come first are skipped. */
#define expect_event(guest, event, id) \
	assert_int_equal(guest_wait_event(guest, VERBENA_EV_##event), id)
#define expect_state(qp, name)	assert_int_equal(qp_query(qp).state, VERBENA_QPS_##name)
#define expect_counter(guest, name, value) \
	assert_int_equal(guest_counter(guest, VERBENA_CNT_##name), value)

static inline u64 reason_count(struct guest *guest, enum reason reason)
{
	return guest_counter(guest, reason_info(reason).counter);
}

struct verbena_cqe expect_wc_at(const char *file, int line, struct guest_cq *cq, u64 id,
				enum verbena_wc_status status);
void expect_no_wc_at(const char *file, int line, struct guest_cq *cq);

/* Waits a millisecond, empties EQ 0, and returns how many of its events were @event. */
unsigned int count_events(struct guest *guest, enum verbena_event event);
/* Sends the first @length bytes of the MR, and expects the SEND to succeed. */
void send_bytes(struct end *from, u32 length);
/* A SEND of @length bytes goes from @a to @b and arrives intact. */
void expect_traffic(struct end *a, struct end *b, u32 length);

#endif
