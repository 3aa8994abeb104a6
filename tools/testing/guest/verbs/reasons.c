// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* With VERBENA_DEBUG=1, a verb that fails names the argument and the rule. */
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixture.h"

#define NOBODY	65534

/* The standard error is a file in memory, from which each check takes what was printed. */
static int real_stderr;

static int set_up(void **state)
{
	int file = memfd_create("stderr", 0);

	real_stderr = dup(STDERR_FILENO);
	if (dup2(file, STDERR_FILENO) < 0 || close(file) || setenv("VERBENA_DEBUG", "1", 1))
		return -1;
	return fixture_open(state);
}

static int tear_down(void **state)
{
	if (dup2(real_stderr, STDERR_FILENO) < 0 || close(real_stderr) ||
	    unsetenv("VERBENA_DEBUG"))
		return -1;
	return fixture_close(state);
}

#define REASON_TEST(function)	cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static const char *take_output(void)
{
	static char text[4096];
	ssize_t length = pread(STDERR_FILENO, text, sizeof(text) - 1, 0);

	assert_true(length >= 0);
	text[length] = '\0';
	assert_ok(ftruncate(STDERR_FILENO, 0) || lseek(STDERR_FILENO, 0, SEEK_SET));
	return text;
}

/* Exactly one line was printed, and it contains the shell pattern @reason. */
static void expect_reason(bool failed, const char *reason)
{
	const char *text = take_output();
	char pattern[256];

	snprintf(pattern, sizeof(pattern), "verbena: *%s*(E*)\n", reason);
	if (!failed || fnmatch(pattern, text, 0) || strchr(text, '\n')[1])
		assert_string_equal(failed ? text : "it succeeded", pattern);
}

static void sends(void **state)
{
	struct end *end = new_pair(OPTIONS(.depth = 4, .sge = 2, .max_inline = 32));
	struct end *ud = new_pair(OPTIONS(.type = IBV_QPT_UD));
	struct ibv_sge sges[64] = { sge_of(end->mr, 0, 1000) };
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, sges, 1);
	struct end *idle = new_end(OPTIONS());

	exchange(end);
	assert_string_equal(take_output(), "");

	wr.wr_id = 77;
	to_init(idle);
	expect_reason(try_post(idle, wr), "ibv_post_send: QP 0x*, wr_id 77: the QP is in INIT");
	expect_reason(try_post(end, request(end, IBV_WR_SEND, sges, 64)),
		      "num_sge is 64, but the QP's max_send_sge is");
	expect_reason(try_post(end, request(end, IBV_WR_SEND, sges, -1)), "num_sge is -1");
	expect_reason(try_post(end, request(end, IBV_WR_ATOMIC_FETCH_AND_ADD, sges, 2)),
		      "num_sge is 2, but an atomic");
	expect_reason(try_post(end, request(end, IBV_WR_TSO, sges, 1)), "opcode 10 is not");
	expect_reason(try_post(end, (struct ibv_send_wr){ .opcode = IBV_WR_BIND_MW }), "type 2");
	expect_reason(try_post(ud, request(end, IBV_WR_RDMA_READ, sges, 1)),
		      "opcode RDMA_READ is not allowed on UD QPs");
	expect_reason(try_post(ud, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }), "wr.ud.ah");
	wr.send_flags = IBV_SEND_INLINE;
	expect_reason(try_post(end, wr), "1000 bytes are inline, but the QP's max_inline_data is");
	wr.opcode = IBV_WR_RDMA_READ;
	expect_reason(try_post(end, wr), "only a SEND or an RDMA WRITE can be inline");

	wr = (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE };
	while (!try_post(end, wr))
		;
	expect_reason(try_post(end, wr), "the send queue is full (max_send_wr 4)");
}

static void builders(void **state)
{
	struct end *end = new_pair(OPTIONS(.builders = IBV_QP_EX_WITH_SEND));
	struct end *ud = new_pair(OPTIONS(.type = IBV_QPT_UD, .builders = IBV_QP_EX_WITH_SEND));
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	struct ibv_sge sges[64] = {};

	ibv_wr_start(qp);
	ibv_wr_set_sge_list(qp, 1, sges);
	expect_reason(ibv_wr_complete(qp), "came before any operation");

	/* The first fault is told, with the wr_id of its own request. */
	ibv_wr_start(qp);
	qp->wr_id = 5;
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 64, sges);
	qp->wr_id = 6;
	ibv_wr_send(qp);
	ibv_wr_set_xrc_srqn(qp, 1);
	expect_reason(ibv_wr_complete(qp), "ibv_wr_complete: QP 0x*, wr_id 5: num_sge is 64");

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, end->buffer, 5000);
	expect_reason(ibv_wr_complete(qp), "5000 bytes are inline");

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_ud_addr(qp, ud->ah, 1, 1);
	expect_reason(ibv_wr_complete(qp), "ibv_wr_set_ud_addr() is not allowed on RC QPs");

	qp = ibv_qp_to_qp_ex(ud->qp);
	ibv_wr_start(qp);
	qp->wr_id = 7;
	ibv_wr_send(qp);
	qp->wr_id = 8;
	ibv_wr_send(qp);
	expect_reason(ibv_wr_complete(qp), "wr_id 7: a UD send needs an address handle");
}

static void receives(void **state)
{
	struct ibv_sge sges[64] = {};
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = 1 }, *bad;
	struct end *end = new_end(OPTIONS(.depth = 4));
	struct ibv_srq *srq = new_srq(4);

	expect_reason(ibv_post_recv(end->qp, &wr, &bad), "ibv_post_recv: *the QP is in RESET");
	expect_reason(ibv_post_recv(new_pair(OPTIONS(.srq = srq))->qp, &wr, &bad), "has an SRQ");
	to_init(end);
	while (!ibv_post_recv(end->qp, &wr, &bad))
		;
	expect_reason(true, "the queue is full (max_recv_wr 4)");
	wr.num_sge = 64;
	expect_reason(ibv_post_recv(end->qp, &wr, &bad), "num_sge is 64, but the QP's max_recv_sge");
	expect_reason(ibv_post_srq_recv(srq, &wr, &bad), "num_sge is 64, but the SRQ's max_sge");
}

static void queues(void **state)
{
	struct ibv_cq *cq = new_cq(4);
	const struct ibv_qp_init_attr_ex good = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd,
	};
	struct ibv_qp_init_attr_ex attr;

#define REFUSED_QP(change, reason) \
	(attr = good, (change), expect_reason(!ibv_create_qp_ex(context, &attr), reason))
	REFUSED_QP(attr.cap.max_send_wr = 1 << 30, "ibv_create_qp: cap.max_send_wr is 1073741824");
	REFUSED_QP(attr.cap.max_recv_sge = 999, "cap.max_recv_sge is 999, but * at most [1-9]");
	REFUSED_QP(attr.cap.max_inline_data = 99999, "cap.max_inline_data is 99999");
	REFUSED_QP(attr.recv_cq = NULL, "recv_cq is NULL");
	REFUSED_QP(attr.qp_type = 0, "qp_type is 0");
	REFUSED_QP(attr.qp_type = IBV_QPT_XRC_RECV, "needs xrcd");
	REFUSED_QP((attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		    attr.send_ops_flags = IBV_QP_EX_WITH_TSO), "send_ops_flags has the bits 0x400");

	expect_reason(!ibv_create_cq(context, 0, NULL, NULL, 0), "ibv_create_cq: cqe is 0");
	expect_reason(!ibv_create_cq(context, 1, NULL, NULL, 999), "comp_vector is 999");
	expect_reason(ibv_resize_cq(cq, 1 << 30), "ibv_resize_cq: cqe is 1073741824");
	expect_reason(!ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 1, 999 } }),
		      "ibv_create_srq: attr.max_sge is 999");
	expect_reason(ibv_modify_srq(new_srq(4), &(struct ibv_srq_attr){ .srq_limit = 999 },
				     IBV_SRQ_LIMIT), "ibv_modify_srq: srq_limit*999");
}

static void memory(void **state)
{
	void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rlimit before, small;
	struct ibv_mr *mr;

	expect_reason(!ibv_reg_mr(pd, page, 1, IBV_ACCESS_REMOTE_WRITE),
		      "ibv_reg_mr: access has IBV_ACCESS_REMOTE_WRITE, which needs *LOCAL_WRITE");
	expect_reason(!ibv_reg_mr(pd, page, 1, IBV_ACCESS_LOCAL_WRITE), "read-only");
	expect_reason(!ibv_reg_mr(pd, page, 0, 0), "0 bytes");
	expect_reason(!ibv_reg_mr_iova(pd, page, 1, 5, 0), "different offsets in a page");

	assert_ok(getrlimit(RLIMIT_MEMLOCK, &before));
	small = (struct rlimit){ 64 * KiB, before.rlim_max };
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &small) || seteuid(NOBODY));
	mr = ibv_reg_mr(pd, new_buffer(MiB), MiB, 0);
	assert_ok(seteuid(0) || setrlimit(RLIMIT_MEMLOCK, &before));
	expect_reason(!mr, "only 64 KiB (ulimit -l)");
}

static void transitions(void **state)
{
	const int rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const struct ibv_qp_attr good = {
		.qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .ah_attr = own_address(),
	};
	struct end *end = new_end(OPTIONS());
	struct ibv_qp_attr attr;

#define REFUSED_MOVE(change, mask, reason) \
	(attr = good, (change), expect_reason(ibv_modify_qp(end->qp, &attr, mask), reason))
	REFUSED_MOVE((void)0, rtr, "ibv_modify_qp: QP 0x*: RESET -> RTR is not allowed");
	REFUSED_MOVE(attr.qp_state = IBV_QPS_INIT, IBV_QP_STATE | IBV_QP_PORT, "port_num is 0");
	to_init(end);
	REFUSED_MOVE((void)0, rtr & ~IBV_QP_RQ_PSN & ~IBV_QP_PATH_MTU,
		     "INIT -> RTR needs *PATH_MTU*RQ_PSN");
	REFUSED_MOVE((void)0, rtr | IBV_QP_TIMEOUT | IBV_QP_QKEY, "does not take *QKEY*TIMEOUT");
	REFUSED_MOVE(attr.qp_state = IBV_QPS_RTS, IBV_QP_STATE, "INIT -> RTS is not allowed");
	REFUSED_MOVE(attr.path_mtu = 1024, rtr, "path_mtu is ");
	REFUSED_MOVE(attr.max_dest_rd_atomic = 255, rtr, "max_dest_rd_atomic is 255");
	REFUSED_MOVE(attr.ah_attr.port_num = 0, rtr, "ah_attr.port_num is 0");
	REFUSED_MOVE((attr.ah_attr.is_global = 1, attr.ah_attr.grh.sgid_index = 200), rtr,
		     "ah_attr.grh.sgid_index is 200");
	attr = good;
	attr.ah_attr.port_num = 2;
	expect_reason(!ibv_create_ah(pd, &attr.ah_attr), "ibv_create_ah: attr.port_num is 2");
	if (is_infiniband())
		return;
	REFUSED_MOVE(attr.ah_attr.is_global = 0, rtr, "ah_attr.is_global is 0, but RoCE");
	REFUSED_MOVE(attr.ah_attr.grh.dgid.raw[12] = 10, rtr,
		     "dgid ::ffff:10.* cannot be reached");
}

/* Each attribute is in it one time in eight, so that some requests are valid. */
static int random_mask(unsigned short seed[3])
{
	long mask = 0x3fffff;

	for (int i = 0; i < 3; i++)
		mask &= nrand48(seed);
	return (int)mask;
}

/* One QP takes seeded random requests. Each is either silent, or refused with a real reason. */
static void every_refused_transition_has_a_reason(void **state)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	unsigned short seed[3] = { 1 };

	for (size_t type = 0; type < ARRAY_SIZE(types); type++) {
		struct end *end = new_pair(OPTIONS(.type = types[type]));

		for (int i = 0; i < 150; i++) {
			struct ibv_qp_attr attr = {
				.qp_state = nrand48(seed) % 8, .cur_qp_state = nrand48(seed) % 8,
				.path_mtu = nrand48(seed) % 6, .port_num = !!(nrand48(seed) % 8),
				.timeout = nrand48(seed) % 36, .retry_cnt = nrand48(seed) % 9,
				.pkey_index = nrand48(seed) % 2, .ah_attr = own_address(),
			};
			int mask = random_mask(seed);
			int err = ibv_modify_qp(end->qp, &attr, mask | (int)(nrand48(seed) & 1));
			const char *text = take_output();

			if (!err != !*text || strstr(text, "no reason") || strstr(text, "reached") ||
			    strstr(text, "does not support this"))
				assert_string_equal(text, "a reason, if and only if it failed");
		}
	}
}

GROUP(reasons,
      REASON_TEST(sends),
      REASON_TEST(builders),
      REASON_TEST(receives),
      REASON_TEST(queues),
      REASON_TEST(memory),
      REASON_TEST(transitions),
      REASON_TEST(every_refused_transition_has_a_reason))
