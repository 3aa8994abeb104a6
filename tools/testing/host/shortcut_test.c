// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Small messages between local QPs, which take a shortcut, must behave like any others. */
#include "harness/test.h"

#define BATCHES		30
#define BATCH_LENGTH	24
#define MEMORY_USED	(8 * GUEST_PAGE)
#define STREAK		64
#define OTHER_PD	(GUEST_PD + 1)

/* Where a message goes. XRC has two, in different protection domains and with a CQ each. */
struct destination {
	struct guest_srq *srq;
	struct guest_cq *cq;
	struct guest_mr *mr;
};

struct pair {
	struct end a;
	struct end b;
	struct destination destinations[2];
	u64 seed;
};

static u32 random_length(u64 *seed)
{
	static const u32 limits[] = { 9, 100, 100, 100, 100, 1100, 4200 };

	return random_below(seed, limits[random_below(seed, ARRAY_SIZE(limits))]);
}

/* One range in about two hundred has a bad key, and as many end past their region. */
static struct verbena_cpu_sge random_range(u64 *seed, const struct guest_mr *mr, u32 length)
{
	struct verbena_cpu_sge sge = mr_sge(mr, random_below(seed, MEMORY_USED), length);
	u32 mistake = random_below(seed, 200);

	if (mistake == 0)
		sge.lkey ^= 1;
	if (mistake == 1)
		sge.addr = mr->iova + mr->length - length / 2;
	return sge;
}

static void post_random(struct pair *pair, const struct destination *to, u64 id, u32 length)
{
	static const enum verbena_op ops[] = {
		VERBENA_OP_SEND, VERBENA_OP_SEND_IMM, VERBENA_OP_WRITE, VERBENA_OP_WRITE_IMM,
	};
	bool datagram = pair->a.qp->type == VERBENA_QP_UD;
	u64 *seed = &pair->seed;
	/* Now and then the rkey is one of the other protection domain. */
	const struct destination *owner = random_below(seed, 8) ? to : pair->destinations;
	struct verbena_cpu_sge target = random_range(seed, owner->mr, length);
	struct work work = {
		.id = id,
		.op = ops[datagram ? random_below(seed, 8) / 7 : random_below(seed, 4)],
		.remote = { target.addr, target.lkey },
		.imm = htobe32(id),
		.srqn = to->srq ? to->srq->id : 0,
	};
	u32 room = length + random_below(seed, 400);

	work.unsignaled = random_below(seed, 2);
	work.local = random_range(seed, pair->a.mr, length);
	if (work.op != VERBENA_OP_WRITE && random_below(seed, 100)) {
		struct verbena_cpu_sge sge = random_range(seed, to->mr, room - min(room, 2U));

		if (to->srq)
			must(!verbena_srq_post(&to->srq->ring, id, &sge, 1));
		else
			post_recv(pair->b.qp, id, sge);
	}
	must(!post_work(pair->a.qp, &work));
}

static void expect_same_completions(struct guest_cq *cq, struct guest_cq *twin)
{
	struct verbena_completion done, other;

	while (verbena_cq_poll(&cq->ring, &done)) {
		assert_true(verbena_cq_poll(&twin->ring, &other));
		assert_int_equal(done.wr_id, other.wr_id);
		assert_int_equal(done.cqe.status, other.cqe.status);
		assert_int_equal(done.cqe.op, other.cqe.op);
		assert_int_equal(done.cqe.flags, other.cqe.flags);
		assert_int_equal(done.cqe.byte_len, other.cqe.byte_len);
		assert_int_equal(done.cqe.imm, other.cqe.imm);
	}
	assert_false(verbena_cq_poll(&twin->ring, &other));
}

static void create_pair(struct pair *pair, struct guest *a, struct guest *b,
			enum verbena_qp_type type)
{
	struct mr_spec other_mr = { .region.length = END_MEMORY, .pd = OTHER_PD };

	pair->seed = type;
	pair->a = end_create(a, type);
	pair->b = end_create(b, type == VERBENA_QP_XRC_INI ? VERBENA_QP_XRC_TGT : type);
	qp_connect(pair->a.qp, pair->b.qp);
	pair->destinations[0] = (struct destination){ .cq = pair->b.cq, .mr = pair->b.mr };
	pair->destinations[1] = pair->destinations[0];
	if (type == VERBENA_QP_XRC_INI)
		pair->destinations[1] = (struct destination){
			.cq = guest_create_cq(b, NULL),
			.mr = guest_create_mr(b, &other_mr),
		};
}

/* Resetting a QP does not empty an SRQ, so each batch gets new ones. */
static void renew_srqs(struct pair *pair)
{
	for (int i = 0; i < 2; i++)
		pair->destinations[i].srq = guest_create_srq(pair->b.guest, &(struct srq_spec){
			.pd = i ? OTHER_PD : GUEST_PD,
			.xrcd = GUEST_XRCD,
			.cq = pair->destinations[i].cq,
		});
}

static void run_batch(struct sim *sim, struct pair *pair)
{
	const struct destination *to = pair->destinations;
	u32 length = 0;

	ends_reconnect(&pair->a, &pair->b);
	/* The first message finds the route and establishes the connection. */
	expect_traffic(&pair->a, &pair->b, 8);
	mr_fill(pair->a.mr, 0, 2 * MEMORY_USED, pair->seed);
	for_each_in(destination, pair->destinations)
		memset(destination->mr->data, 0, 2 * MEMORY_USED);
	if (pair->a.qp->type == VERBENA_QP_XRC_INI)
		renew_srqs(pair);
	for (u64 id = 0; id < BATCH_LENGTH; id++) {
		if (!random_below(&pair->seed, 3))
			length = random_length(&pair->seed);
		if (!random_below(&pair->seed, 3))
			to = &pair->destinations[random_below(&pair->seed, 2)];
		post_random(pair, to, id, length);
	}
	sim_run(sim, 5 * NSEC_PER_MSEC);
}

/* Both pairs join the same two guests, and the second's traffic meets an idle fault rule. */
static void expect_same_as_general_path(struct sim *sim, enum verbena_qp_type type)
{
	static const enum verbena_counter counters[] = {
		VERBENA_CNT_RX_SENDS, VERBENA_CNT_RX_WRITES, VERBENA_CNT_DROP_NO_RECEIVE,
	};
	u64 before[ARRAY_SIZE(counters)], added[ARRAY_SIZE(counters)];
	struct guest *a = sim_guest(sim), *b = sim_guest(sim);
	const struct stats *stats = &sim_device(b)->stats;
	struct pair fast, general;

	create_pair(&fast, a, b, type);
	create_pair(&general, a, b, type);
	for (int batch = 0; batch < BATCHES; batch++) {
		for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
			before[i] = stats->counters[counters[i]];
		run_batch(sim, &fast);
		for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
			added[i] = stats->counters[counters[i]] - before[i];

		sim_fault(fast.a.guest, FAULT_DROP, .qpn = TABLE_LAST_ID);
		run_batch(sim, &general);
		sim_clear_faults(fast.a.guest);

		for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
			assert_int_equal(stats->counters[counters[i]], before[i] + 2 * added[i]);
		expect_same_completions(fast.a.cq, general.a.cq);
		for (int i = 0; i < 2; i++) {
			expect_same_completions(fast.destinations[i].cq, general.destinations[i].cq);
			assert_memory_equal(fast.destinations[i].mr->data,
					    general.destinations[i].mr->data, END_MEMORY);
		}
		assert_int_equal(qp_query(fast.b.qp).state, qp_query(general.b.qp).state);
	}
}

static void rc_is_as_on_the_general_path(void **state)
{
	expect_same_as_general_path(*state, VERBENA_QP_RC);
}

static void uc_is_as_on_the_general_path(void **state)
{
	expect_same_as_general_path(*state, VERBENA_QP_UC);
}

static void ud_is_as_on_the_general_path(void **state)
{
	expect_same_as_general_path(*state, VERBENA_QP_UD);
}

static void xrc_is_as_on_the_general_path(void **state)
{
	expect_same_as_general_path(*state, VERBENA_QP_XRC_INI);
}

static u64 delivered(const struct end *a, const struct end *b)
{
	return sim_device(a->guest)->stats.delivered_packets +
	       sim_device(b->guest)->stats.delivered_packets;
}

/* The lab's --require-rdma rests on this count. */
static void refused_traffic_is_not_delivered(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	post(a.qp, .id = 1, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 64));
	sim_run(*state, 5 * NSEC_PER_MSEC);
	assert_int_not_equal(guest_counter(a.guest, VERBENA_CNT_RX_RNR_NAKS), 0);
	ends_reconnect(&a, &b);
	post(a.qp, .id = 2, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 64),
	     .remote = { b.mr->iova, b.mr->key ^ 1 });
	expect_wc(a.cq, 2, REM_ACCESS_ERR);
	assert_int_equal(delivered(&a, &b), 0);

	ends_connect(*state, VERBENA_QP_UD, &a, &b);
	post(a.qp, .id = 3, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 64));
	expect_wc(a.cq, 3, SUCCESS);
	assert_int_equal(delivered(&a, &b), 0);
	expect_traffic(&a, &b, 64);
	expect_traffic(&a, &b, 100);
	assert_int_equal(delivered(&a, &b), 2);
	assert_int_equal(sim_device(b.guest)->stats.delivered_bytes, 164);
}

/* Steps until the engine has stopped polling and has asked for a doorbell. */
static void run_until_asleep(struct sim *sim, const struct verbena_wq *wq)
{
	for (int steps = 0; verbena_load(&wq->ring.ctrl->wake) == wq->last_wake; steps++) {
		must(steps < 100000);
		sim_step(sim);
	}
	assert_false(wq->ring.ctrl->unfenced);
}

/* Each post here plays one whose stamp left the store buffer only after the engine's last check. */
static void an_unfenced_post_that_rings_no_doorbell_is_found(void **state)
{
	struct verbena_send_wqe *wqe;
	struct verbena_cpu_sge sge;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	assert_false(a.qp->sq.wq.ring.ctrl->unfenced);
	for (u64 id = 0; id < STREAK; id++)
		post(a.qp, .id = id, .op = VERBENA_OP_WRITE);
	for (int steps = 0; !a.qp->sq.wq.ring.ctrl->unfenced; steps++) {
		must(steps < 1000);
		sim_step(*state);
	}
	for (u64 id = 0; id < STREAK; id++)
		expect_wc(a.cq, id, SUCCESS);
	run_until_asleep(*state, &a.qp->sq.wq);
	must(!post_prepare(a.qp, &(struct work){ .id = 100, .op = VERBENA_OP_WRITE }, &wqe));
	verbena_sq_commit(&a.qp->sq);
	expect_wc(a.cq, 100, SUCCESS);

	assert_true(b.qp->rq.ring.ctrl->unfenced);
	qp_move_to(b.qp, VERBENA_QPS_ERR);
	run_until_asleep(*state, &b.qp->rq);
	sge = mr_sge(b.mr, 0, 64);
	must(!verbena_rq_post(&b.qp->rq, 101, &sge, 1));
	expect_wc(b.cq, 101, WR_FLUSH_ERR);
}

RUN_TESTS(SIM_TEST(rc_is_as_on_the_general_path), SIM_TEST(uc_is_as_on_the_general_path),
	  SIM_TEST(ud_is_as_on_the_general_path), SIM_TEST(xrc_is_as_on_the_general_path),
	  SIM_TEST(refused_traffic_is_not_delivered),
	  SIM_TEST(an_unfenced_post_that_rings_no_doorbell_is_found))
