/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tests of the user-space verbs, between QPs of one guest. Each test gets a fresh
 * context, and closing it frees whatever the test made.
 */
#ifndef VERBS_TEST_FIXTURE_H
#define VERBS_TEST_FIXTURE_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <cmocka.h>
#include <infiniband/verbs.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define KiB			1024UL
#define MiB			(1024 * KiB)
#define GiB			(1024 * MiB)

#define PORT		1
#define QKEY		0x1234
#define GRH		40
#define BUFFER_SIZE	(64 * KiB)
/* What every buffer holds until something is written to it. */
#define GUARD		0xa5
/* How long anything that must happen may take, on a busy host. */
#define TIMEOUT_MS	60000
#define REMOTE_ACCESS	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)

#define assert_ok(call)	assert_int_equal(call, 0)
#define assert_refused(call, error) \
	do { errno = 0; assert_null(call); assert_int_equal(errno, error); } while (0)

struct group {
	const char *name;
	const struct CMUnitTest *tests;
	size_t count;
	struct group *next;
};

#define TEST(function)	cmocka_unit_test_setup_teardown(function, fixture_open, fixture_close)
#define GROUP(group_name, ...) \
	static __attribute__((constructor)) void add_##group_name(void) \
	{ \
		static const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		static struct group group = { #group_name, tests, ARRAY_SIZE(tests), NULL }; \
		add_group(&group); \
	}

struct options {
	enum ibv_qp_type type;
	uint32_t depth, sge, max_inline;
	uint64_t builders;		/* for the ibv_wr_*() interface */
	struct ibv_pd *pd;		/* this and the next three are optional */
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_xrcd *xrcd;
	enum ibv_mtu mtu;
	uint32_t qkey;
	uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer;
};

#define OPTIONS(...) ((struct options){ \
	.type = IBV_QPT_RC, .depth = 32, .sge = 4, .mtu = IBV_MTU_1024, \
	.qkey = QKEY, .timeout = 18, .retry_cnt = 7, .rnr_retry = 7, .min_rnr_timer = 12, \
	__VA_ARGS__ })

/* A QP with a CQ and a registered buffer. */
struct end {
	struct options options;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	uint8_t *buffer;
	/* Set by connecting. */
	struct end *peer;
	struct ibv_ah *ah;
};

extern struct ibv_context *context;
extern struct ibv_device_attr_ex device;
extern struct ibv_pd *pd;
extern struct ibv_comp_channel *channel;
extern int gid_index;

void add_group(struct group *group);
int fixture_open(void **state);
int fixture_close(void **state);
struct ibv_context *open_device(void);
bool is_infiniband(void);
uint64_t now_ms(void);
uint64_t read_counter(const char *name);

uint8_t *new_buffer(size_t size);
struct ibv_mr *new_mr(struct ibv_pd *domain, size_t size, unsigned int access);
void fill(void *bytes, size_t length, unsigned int seed);
void assert_filled(const void *bytes, size_t length, unsigned int seed);
void assert_untouched(const void *bytes, size_t length);

struct ibv_ah_attr own_address(void);
struct ibv_cq *new_cq(int entries);
struct ibv_srq *new_srq(uint32_t depth);
struct end *new_end(struct options options);
void to_init(struct end *end);
void to_rtr(struct end *end, uint32_t qpn, struct ibv_ah_attr address);
void to_rts(struct end *end);
void move_to(struct end *end, enum ibv_qp_state state);
enum ibv_qp_state state_of(struct end *end);
void connect_ends(struct end *a, struct end *b);
/* Returns one of two connected ends. */
struct end *new_pair(struct options options);

struct ibv_sge sge_of(const struct ibv_mr *mr, size_t offset, uint32_t length);
/* A signalled request, aimed at the start of the peer's buffer. */
struct ibv_send_wr request(struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *sges,
			   int count);
int try_post(struct end *end, struct ibv_send_wr wr);
/* These use the start of the end's own buffer. */
void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length, uint64_t wr_id);
int try_receive(struct end *end, uint32_t length, uint64_t wr_id);
void receive(struct end *end, uint32_t length, uint64_t wr_id);
/* Posts @wr and waits for its completion. */
struct ibv_wc run(struct end *end, struct ibv_send_wr wr, enum ibv_wc_status status);
/* Sends a verified message to the peer. */
void exchange(struct end *end);

struct ibv_wc expect(struct ibv_cq *cq, enum ibv_wc_status status, uint64_t wr_id);
struct ibv_wc next_completion(struct ibv_cq *cq);
/* Returns once the adapter has had the time to do whatever was posted. */
void settle(void);
void expect_nothing(struct ibv_cq *cq);
bool readable(int fd, int timeout_ms);
void expect_notification(struct ibv_cq *cq);
/* Skips events of other types. */
void expect_event(enum ibv_event_type type, const void *object);
void expect_no_event(enum ibv_event_type type);

#endif /* VERBS_TEST_FIXTURE_H */
