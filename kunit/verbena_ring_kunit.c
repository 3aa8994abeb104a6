// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ring code that driver and provider share. The tests play the adapter's part. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <rdma/ib_verbs.h>
#include <rdma/verbena_ring_cq.h>

#define DEPTH		8
#define RECV_LENGTH	100
/* Enough to cross the wrap of the indices, which start just before it. */
#define MANY		1000

struct test_qp {
	struct verbena_sq sq;
	struct verbena_wq rq;
	struct verbena_cq_source sends, receives;
	u32 cookie;
};

struct fixture {
	struct kunit *test;
	struct verbena_cq_ring cq;
	u32 produced;
	u32 dead;
	struct test_qp *qp;
};

KUNIT_DEFINE_ACTION_WRAPPER(cleanup_wq, verbena_wq_cleanup, struct verbena_wq *);
KUNIT_DEFINE_ACTION_WRAPPER(cleanup_cq, verbena_cq_ring_cleanup, struct verbena_cq_ring *);

static void *zalloc(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

static void *ring_memory(struct kunit *test, struct verbena_ring_shape shape)
{
	return zalloc(test, verbena_shape_bytes(shape));
}

static void set_state(struct test_qp *qp, enum verbena_qp_state state)
{
	verbena_store(&qp->sq.wq.ring.ctrl->state, state);
	verbena_store(&qp->rq.ring.ctrl->state, state);
}

static struct test_qp *new_qp(struct fixture *f, u32 cookie, enum verbena_qp_type type,
			      enum verbena_transport transport, struct verbena_shared_rq *srq)
{
	struct verbena_wq_caps send = { DEPTH, 2, 64 }, recv = { DEPTH, 2 };
	struct kunit *test = f->test;
	struct test_qp *qp = zalloc(test, sizeof(*qp));

	KUNIT_ASSERT_EQ(test, verbena_sq_size(&send, type, &verbena_abi_limits), 0);
	KUNIT_ASSERT_EQ(test, verbena_rq_size(&recv, &verbena_abi_limits), 0);
	KUNIT_ASSERT_EQ(test, verbena_sq_init(&qp->sq, ring_memory(test, send.shape), &send,
					      &f->dead, type, transport), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, cleanup_wq, &qp->sq.wq), 0);
	KUNIT_ASSERT_EQ(test, verbena_wq_init(&qp->rq, ring_memory(test, recv.shape), &recv,
					      &f->dead), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, cleanup_wq, &qp->rq), 0);

	qp->cookie = cookie;
	qp->sends = (struct verbena_cq_source){ .qpn = cookie, .wq = &qp->sq.wq, .owner = qp };
	qp->receives = (struct verbena_cq_source){
		.qpn = cookie,
		.wq = srq ? NULL : &qp->rq,
		.srq = srq,
		.owner = qp,
		.connected = type == VERBENA_QP_RC,
	};
	verbena_cq_attach(&f->cq, &qp->sends, cookie, false);
	verbena_cq_attach(&f->cq, &qp->receives, cookie, true);
	set_state(qp, VERBENA_QPS_RTS);
	return qp;
}

static struct test_qp *new_rc(struct fixture *f, u32 cookie, struct verbena_shared_rq *srq)
{
	return new_qp(f, cookie, VERBENA_QP_RC, VERBENA_TRANSPORT_ROCE, srq);
}

static int ring_test_init(struct kunit *test)
{
	struct fixture *f = zalloc(test, sizeof(*f));
	struct verbena_ring_shape shape;

	test->priv = f;
	f->test = test;
	f->produced = VERBENA_RING_START;
	KUNIT_ASSERT_EQ(test, verbena_cq_size(&shape, 1, &verbena_abi_limits), 0);
	KUNIT_ASSERT_EQ(test, verbena_cq_ring_init(&f->cq, ring_memory(test, shape), shape,
						   &f->dead), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, cleanup_cq, &f->cq), 0);
	f->qp = new_rc(f, 1, NULL);
	return 0;
}

static struct verbena_cqe *produce(struct fixture *f, u32 cookie, u8 op, u32 index)
{
	struct verbena_cqe *cqe = verbena_ring_entry(&f->cq.ring, f->produced);

	*cqe = (struct verbena_cqe){
		.stamp = cpu_to_le32(verbena_stamp(f->produced++)),
		.cookie = cpu_to_le32(cookie),
		.index = cpu_to_le32(index),
		.op = op,
	};
	return cqe;
}

static struct verbena_cqe expect(struct fixture *f, struct test_qp *qp, u64 wr_id)
{
	struct verbena_completion done = {};

	KUNIT_ASSERT_TRUE(f->test, verbena_cq_poll(&f->cq, &done));
	KUNIT_EXPECT_PTR_EQ(f->test, done.owner, (void *)qp);
	KUNIT_EXPECT_EQ(f->test, done.wr_id, wr_id);
	return done.cqe;
}

static void expect_nothing(struct fixture *f)
{
	struct verbena_completion done;

	KUNIT_EXPECT_FALSE(f->test, verbena_cq_poll(&f->cq, &done));
}

static int reserve(struct test_qp *qp, u64 wr_id)
{
	struct verbena_wr wr;

	return verbena_sq_reserve(&qp->sq, &wr, VERBENA_OP_SEND, 0, wr_id);
}

/* Returns whether the doorbell is due. */
static bool post_send(struct fixture *f, struct test_qp *qp, u64 wr_id)
{
	KUNIT_ASSERT_EQ(f->test, reserve(qp, wr_id), 0);
	return verbena_sq_commit(&qp->sq);
}

static const struct ib_sge buffer = { .addr = 0x1000, .length = RECV_LENGTH, .lkey = 7 };

static int post_recv(struct test_qp *qp, u64 wr_id)
{
	if (qp->receives.srq)
		return verbena_srq_post(qp->receives.srq, wr_id, &buffer, 1);
	return verbena_rq_post(&qp->rq, wr_id, &buffer, 1);
}

static u32 take_recv(struct kunit *test, const struct verbena_ring *ring, u32 index)
{
	const struct verbena_recv_wqe *wqe = verbena_ring_peek_at(ring, index);

	KUNIT_ASSERT_NOT_NULL(test, wqe);
	KUNIT_EXPECT_EQ(test, wqe->num_sge, 1);
	KUNIT_EXPECT_EQ(test, le32_to_cpu(((struct verbena_sge *)(wqe + 1))->lkey), buffer.lkey);
	return le32_to_cpu(wqe->tag);
}

static void sizes_cover_what_is_asked(struct kunit *test)
{
	static const struct verbena_wq_caps too_large[] = {
		{ .max_wr = VERBENA_MAX_WR + 1 }, { .max_sge = VERBENA_MAX_SGE + 1 },
		{ .max_inline = VERBENA_MAX_INLINE + 1 }, { .max_sge = 1 << 28 },
	};
	struct verbena_ring_shape shape;
	struct verbena_wq_caps caps;

	for (u32 i = 0; i < 2 * (VERBENA_MAX_INLINE + 1); i++) {
		enum verbena_qp_type type = i % 2 ? VERBENA_QP_UD : VERBENA_QP_RC;
		struct verbena_wq_caps asked = { i * 17, i % (VERBENA_MAX_SGE + 1), i / 2 };
		u32 room;

		caps = asked;
		KUNIT_ASSERT_EQ(test, verbena_sq_size(&caps, type, &verbena_abi_limits), 0);
		KUNIT_ASSERT_LE(test, caps.shape.log_stride, VERBENA_MAX_LOG_STRIDE);
		KUNIT_ASSERT_TRUE(test, caps.max_wr >= asked.max_wr && caps.max_sge >= 1 &&
				  caps.max_sge >= asked.max_sge &&
				  caps.max_inline >= asked.max_inline);
		room = (1 << caps.shape.log_stride) - verbena_send_header_size(type);
		KUNIT_ASSERT_LE(test, caps.max_sge * sizeof(struct verbena_sge), room);
		KUNIT_ASSERT_LE(test, caps.max_inline, room);
	}
	for (int i = 0; i < ARRAY_SIZE(too_large); i++) {
		caps = too_large[i];
		KUNIT_EXPECT_EQ(test, verbena_sq_size(&caps, VERBENA_QP_RC, &verbena_abi_limits),
				-EINVAL);
	}
	KUNIT_EXPECT_EQ(test, verbena_cq_size(&shape, 0, &verbena_abi_limits), -EINVAL);
	KUNIT_EXPECT_EQ(test, verbena_cq_size(&shape, VERBENA_MAX_CQE + 1, &verbena_abi_limits),
			-EINVAL);
}

static void queues_fill_and_empty_across_the_wrap(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct test_qp *qp = f->qp;

	for (u32 done = 0, posted = 0; done < MANY; done++) {
		u32 index = VERBENA_RING_START + done;

		for (; posted < done + DEPTH; posted++) {
			KUNIT_ASSERT_NULL(test, verbena_ring_peek(&qp->sq.wq.ring));
			post_send(f, qp, posted);
			KUNIT_ASSERT_EQ(test, post_recv(qp, ~posted), 0);
		}
		KUNIT_ASSERT_NOT_NULL(test, verbena_ring_peek_at(&qp->sq.wq.ring, index));
		produce(f, qp->cookie, VERBENA_OP_SEND, index);
		produce(f, qp->cookie, VERBENA_OP_RECV, take_recv(test, &qp->rq.ring, index));
		/* Only polling makes room. */
		KUNIT_ASSERT_EQ(test, reserve(qp, 0), -ENOMEM);
		KUNIT_ASSERT_EQ(test, post_recv(qp, 0), -ENOMEM);
		expect(f, qp, done);
		expect(f, qp, ~done);
		expect_nothing(f);
	}
	KUNIT_EXPECT_LT(test, qp->sq.wq.ring.index, VERBENA_RING_START);
	KUNIT_EXPECT_EQ(test, verbena_load(&f->cq.ring.ctrl->consumed), 2 * MANY);
}

static void nothing_shows_before_the_commit(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct verbena_sq *sq = &f->qp->sq;

	KUNIT_ASSERT_EQ(test, reserve(f->qp, 1), 0);
	KUNIT_EXPECT_NULL(test, verbena_ring_peek_at(&sq->wq.ring, VERBENA_RING_START));
	verbena_sq_abort(sq);
	KUNIT_EXPECT_FALSE(test, verbena_sq_commit(sq));

	for (int i = 0; i < DEPTH; i++)
		KUNIT_ASSERT_EQ(test, reserve(f->qp, i), 0);
	verbena_sq_cancel(sq);
	verbena_sq_commit(sq);
	KUNIT_EXPECT_NULL(test, verbena_ring_peek_at(&sq->wq.ring, VERBENA_RING_START + DEPTH - 1));

	/* One completion frees all the unsignalled requests before it. */
	produce(f, f->qp->cookie, VERBENA_OP_SEND, VERBENA_RING_START + DEPTH - 2);
	expect(f, f->qp, DEPTH - 2);
	for (int i = 0; i < DEPTH; i++)
		post_send(f, f->qp, i);
}

static void each_wake_gets_one_doorbell(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct test_qp *qp = f->qp;

	KUNIT_EXPECT_TRUE(test, post_send(f, qp, 0));
	KUNIT_EXPECT_FALSE(test, post_send(f, qp, 0));
	KUNIT_EXPECT_FALSE(test, verbena_rq_commit(&qp->rq));
	verbena_store(&qp->sq.wq.ring.ctrl->wake, 1);
	verbena_store(&qp->rq.ring.ctrl->wake, 1);
	KUNIT_EXPECT_TRUE(test, post_send(f, qp, 0));
	KUNIT_EXPECT_FALSE(test, post_send(f, qp, 0));
	KUNIT_EXPECT_TRUE(test, verbena_rq_commit(&qp->rq));
	KUNIT_EXPECT_FALSE(test, verbena_rq_commit(&qp->rq));

	verbena_sq_reset(&qp->sq);
	KUNIT_EXPECT_NULL(test, verbena_ring_peek(&qp->sq.wq.ring));
	KUNIT_EXPECT_TRUE(test, post_send(f, qp, 0));
}

static void the_state_decides_what_may_be_posted(struct kunit *test)
{
	struct fixture *f = test->priv;

	for (u32 state = VERBENA_QPS_RESET; state <= VERBENA_QPS_ERR; state++) {
		set_state(f->qp, state);
		KUNIT_EXPECT_EQ(test, verbena_sq_check_state(&f->qp->sq),
				state < VERBENA_QPS_RTS ? -EINVAL : 0);
		KUNIT_EXPECT_EQ(test, verbena_rq_check_state(&f->qp->rq),
				state == VERBENA_QPS_RESET ? -EINVAL : 0);
	}
}

static int try_send(struct test_qp *qp, enum verbena_op op, unsigned int flags, size_t count,
		    u32 length)
{
	static u8 bytes[VERBENA_MAX_INLINE];
	struct ib_sge sges[8];
	struct verbena_wr wr;
	int err;

	for (int i = 0; i < ARRAY_SIZE(sges); i++)
		sges[i] = (struct ib_sge){ .addr = (uintptr_t)bytes, .length = length };
	err = verbena_sq_reserve(&qp->sq, &wr, op, flags, 0) ?:
	      verbena_wr_set_data(&qp->sq, &wr, flags, sges, count);
	verbena_sq_abort(&qp->sq);
	return err;
}

static void bad_requests_get_the_verbs_error_codes(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct test_qp *ud = new_qp(f, 2, VERBENA_QP_UD, VERBENA_TRANSPORT_ROCE, NULL);
	struct test_qp *iwarp = new_qp(f, 3, VERBENA_QP_RC, VERBENA_TRANSPORT_IWARP, NULL);
	struct test_qp *rc = f->qp;
	u32 max_sge = rc->sq.wq.max_sge, half = rc->sq.max_inline / 2;

	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_SEND, 0, max_sge, 1), 0);
	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_SEND, 0, max_sge + 1, 1), -ENOMEM);
	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_SEND, IB_SEND_INLINE, 2, half), 0);
	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_SEND, IB_SEND_INLINE, 2, half + 1), -ENOMEM);
	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_READ, IB_SEND_INLINE, 1, 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_FETCH_ADD, 0, 2, 4), -ENOMEM);
	KUNIT_EXPECT_EQ(test, try_send(rc, 0, 0, 0, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, try_send(rc, VERBENA_OP_READ_INV, 0, 1, 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, try_send(ud, VERBENA_OP_WRITE, 0, 1, 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, try_send(iwarp, VERBENA_OP_READ_INV, 0, 1, 1), 0);
	KUNIT_EXPECT_EQ(test, try_send(iwarp, VERBENA_OP_READ, 0, 2, 1), -ENOMEM);
	KUNIT_EXPECT_EQ(test, try_send(iwarp, VERBENA_OP_SEND_IMM, 0, 1, 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, try_send(iwarp, VERBENA_OP_CMP_SWAP, 0, 1, 8), -EINVAL);
	KUNIT_EXPECT_EQ(test, verbena_rq_post(&rc->rq, 0, NULL, rc->rq.max_sge + 1), -EINVAL);
}

static struct verbena_shared_rq *new_srq(struct kunit *test)
{
	struct verbena_shared_rq *srq = zalloc(test, sizeof(*srq));
	struct verbena_wq_caps caps = { DEPTH, 1 };

	KUNIT_ASSERT_EQ(test, verbena_rq_size(&caps, &verbena_abi_limits), 0);
	KUNIT_ASSERT_EQ(test, verbena_srq_init(srq, ring_memory(test, caps.shape), &caps), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, cleanup_wq, &srq->wq), 0);
	return srq;
}

static void false_completions_are_refused(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct test_qp *qp = f->qp, *shared = new_rc(f, 2, new_srq(test));

	post_send(f, qp, 5);
	produce(f, 99, VERBENA_OP_SEND, VERBENA_RING_START);
	produce(f, qp->cookie, VERBENA_OP_SEND, VERBENA_RING_START + 1);
	produce(f, qp->cookie, VERBENA_OP_SEND, VERBENA_RING_START - 1);
	produce(f, qp->cookie, VERBENA_OP_RECV, VERBENA_RING_START);
	produce(f, qp->cookie, 0xff, VERBENA_RING_START);
	produce(f, shared->cookie, VERBENA_OP_RECV, 0);
	produce(f, shared->cookie, VERBENA_OP_RECV, U32_MAX);
	produce(f, qp->cookie, VERBENA_OP_SEND, VERBENA_RING_START);
	produce(f, qp->cookie, VERBENA_OP_SEND, VERBENA_RING_START);
	expect(f, qp, 5);
	expect_nothing(f);
	KUNIT_EXPECT_EQ(test, f->cq.refused, 8);
}

static u8 status_of_length(struct fixture *f, struct test_qp *qp, u8 op, u32 length)
{
	u32 index = qp->rq.ring.index;

	KUNIT_ASSERT_EQ(f->test, post_recv(qp, 0), 0);
	produce(f, qp->cookie, op, index)->byte_len = cpu_to_le32(length);
	return expect(f, qp, 0).status;
}

static void a_length_beyond_the_receive_fails_it(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct test_qp *ud = new_qp(f, 2, VERBENA_QP_UD, VERBENA_TRANSPORT_ROCE, NULL);

	KUNIT_EXPECT_EQ(test, status_of_length(f, f->qp, VERBENA_OP_RECV, RECV_LENGTH), 0);
	KUNIT_EXPECT_NE(test, status_of_length(f, f->qp, VERBENA_OP_RECV, RECV_LENGTH + 1), 0);
	KUNIT_EXPECT_EQ(test, status_of_length(f, f->qp, VERBENA_OP_RECV_WRITE_IMM, 9999), 0);
	KUNIT_EXPECT_NE(test, status_of_length(f, ud, VERBENA_OP_RECV_WRITE_IMM, 9999), 0);
}

static void purging_keeps_the_others_in_order(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (int round = 0; round < 100; round++) {
		/* In the same bucket as the QP that stays. */
		struct test_qp *leaving = new_rc(f, 1 + VERBENA_MIN_CQE * (round + 1), NULL);
		u32 choices = prandom_u32_state(&random);

		for (int i = 0; i < DEPTH; i++) {
			struct test_qp *qp = choices & BIT(i) ? f->qp : leaving;

			produce(f, qp->cookie, VERBENA_OP_SEND, qp->sq.next);
			post_send(f, qp, i);
		}
		verbena_cq_detach(&f->cq, &leaving->sends);
		KUNIT_ASSERT_EQ(test, verbena_cq_pending(&f->cq), hweight8(choices));
		for (int i = 0; i < DEPTH; i++)
			if (choices & BIT(i))
				expect(f, f->qp, i);
		expect_nothing(f);
	}
	KUNIT_EXPECT_EQ(test, f->cq.refused, 0);
}

static void an_srq_completes_in_any_order(struct kunit *test)
{
	struct verbena_shared_rq *srq = new_srq(test);
	struct fixture *f = test->priv;
	struct test_qp *qp = new_rc(f, 2, srq);
	u32 tags[DEPTH], ids[DEPTH];
	struct rnd_state random;

	prandom_seed_state(&random, 2);
	for (u32 i = 0; i < MANY; i++) {
		u32 held = i < DEPTH ? i : prandom_u32_state(&random) % DEPTH;

		if (i >= DEPTH) {
			KUNIT_ASSERT_EQ(test, post_recv(qp, 0), -ENOMEM);
			produce(f, qp->cookie, VERBENA_OP_RECV, tags[held]);
			/* Purging frees the tag as well as polling does. */
			if (i % 5)
				expect(f, qp, ids[held]);
			else
				verbena_cq_purge(&f->cq, &qp->receives);
		}
		KUNIT_ASSERT_EQ(test, post_recv(qp, i), 0);
		tags[held] = take_recv(test, &srq->wq.ring, VERBENA_RING_START + i);
		ids[held] = i;
	}
}

static void an_srq_works_while_it_grows(struct kunit *test)
{
	struct verbena_wq *larger = zalloc(test, sizeof(*larger));
	struct verbena_wq_caps caps = { 4 * DEPTH, 1 };
	struct verbena_shared_rq *srq = new_srq(test);
	struct fixture *f = test->priv;
	struct test_qp *qp = new_rc(f, 2, srq);
	const struct verbena_ring *adapters = &srq->wq.ring;
	u32 posted = 0;

	KUNIT_ASSERT_EQ(test, verbena_rq_size(&caps, &verbena_abi_limits), 0);
	KUNIT_ASSERT_EQ(test, verbena_wq_init(larger, ring_memory(test, caps.shape), &caps,
					      NULL), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, cleanup_wq, larger), 0);

	/* The resize spans the wrap. */
	for (u32 done = 0; done < MANY; done++) {
		if (done == 250)
			verbena_srq_resize_begin(srq, larger);
		if (done == 253)
			adapters = &larger->ring;
		if (done == 270) {
			verbena_srq_resize_end(srq, true);
			adapters = &srq->wq.ring;
		}
		while (!post_recv(qp, posted))
			posted++;
		KUNIT_ASSERT_EQ(test, posted - done, done < 270 ? DEPTH : 4 * DEPTH);
		produce(f, qp->cookie, VERBENA_OP_RECV,
			take_recv(test, adapters, VERBENA_RING_START + done));
		expect(f, qp, done);
	}
}

static void arming_reports_what_waits(struct kunit *test)
{
	struct fixture *f = test->priv;
	const struct verbena_arm *arm = f->cq.ring.ctrl->arm;

	KUNIT_EXPECT_FALSE(test, verbena_cq_arm(&f->cq, false));
	produce(f, 0, 0, 0);
	KUNIT_EXPECT_TRUE(test, verbena_cq_arm(&f->cq, true));
	expect_nothing(f);
	KUNIT_EXPECT_FALSE(test, verbena_cq_arm(&f->cq, false));
	KUNIT_EXPECT_EQ(test, le32_to_cpu(arm[VERBENA_ARM_NEXT].seq), 2);
	KUNIT_EXPECT_EQ(test, le32_to_cpu(arm[VERBENA_ARM_NEXT].index), VERBENA_RING_START + 1);
	KUNIT_EXPECT_EQ(test, le32_to_cpu(arm[VERBENA_ARM_SOLICITED].seq), 1);
}

static void resizing_keeps_entries_and_arming(struct kunit *test)
{
	struct verbena_ring_shape shape = verbena_ring_shape(64, sizeof(struct verbena_cqe));
	void *memory = ring_memory(test, shape);
	struct fixture *f = test->priv;

	for (int i = 0; i < DEPTH; i++) {
		produce(f, f->qp->cookie, VERBENA_OP_SEND, f->qp->sq.next);
		post_send(f, f->qp, i);
	}
	expect(f, f->qp, 0);
	verbena_cq_arm(&f->cq, false);
	verbena_cq_resize_begin(&f->cq, memory, shape);
	verbena_cq_resize_end(&f->cq, memory, shape);
	KUNIT_EXPECT_EQ(test, verbena_load(&f->cq.ring.ctrl->consumed), 1);
	KUNIT_EXPECT_EQ(test, verbena_load(&f->cq.ring.ctrl->arm[VERBENA_ARM_NEXT].seq), 1);
	for (int i = 1; i < DEPTH; i++)
		expect(f, f->qp, i);
	expect_nothing(f);
}

static void a_dead_adapters_requests_are_flushed(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct test_qp *qp = f->qp;

	for (int i = 0; i < 3; i++)
		post_send(f, qp, i);
	produce(f, qp->cookie, VERBENA_OP_SEND, VERBENA_RING_START);
	f->dead = 1;
	KUNIT_EXPECT_EQ(test, expect(f, qp, 0).status, VERBENA_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, verbena_cq_arm(&f->cq, false));
	KUNIT_EXPECT_EQ(test, expect(f, qp, 1).status, VERBENA_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_EQ(test, le32_to_cpu(expect(f, qp, 2).qpn), qp->cookie);
	expect_nothing(f);

	/* Draining posts to a QP whose state the adapter can no longer update. */
	set_state(qp, VERBENA_QPS_RESET);
	for (int i = 0; i < MANY; i++) {
		KUNIT_ASSERT_EQ(test, verbena_rq_check_state(&qp->rq), 0);
		KUNIT_ASSERT_EQ(test, post_recv(qp, i), 0);
		KUNIT_ASSERT_EQ(test, expect(f, qp, i).op, VERBENA_OP_RECV);
	}
	KUNIT_EXPECT_FALSE(test, verbena_cq_arm(&f->cq, false));
}

static struct kunit_case ring_test_cases[] = {
	KUNIT_CASE(sizes_cover_what_is_asked),
	KUNIT_CASE(queues_fill_and_empty_across_the_wrap),
	KUNIT_CASE(nothing_shows_before_the_commit),
	KUNIT_CASE(each_wake_gets_one_doorbell),
	KUNIT_CASE(the_state_decides_what_may_be_posted),
	KUNIT_CASE(bad_requests_get_the_verbs_error_codes),
	KUNIT_CASE(false_completions_are_refused),
	KUNIT_CASE(a_length_beyond_the_receive_fails_it),
	KUNIT_CASE(purging_keeps_the_others_in_order),
	KUNIT_CASE(an_srq_completes_in_any_order),
	KUNIT_CASE(an_srq_works_while_it_grows),
	KUNIT_CASE(arming_reports_what_waits),
	KUNIT_CASE(resizing_keeps_entries_and_arming),
	KUNIT_CASE(a_dead_adapters_requests_are_flushed),
	{}
};

static struct kunit_suite ring_test_suite = {
	.name = "verbena_ring",
	.init = ring_test_init,
	.test_cases = ring_test_cases,
};

kunit_test_suite(ring_test_suite);

MODULE_DESCRIPTION("KUnit tests of Verbena's ring code");
MODULE_LICENSE("Dual BSD/GPL");
