// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counters that come round to zero. PSNs and ring indices start just short of that. */
#include "fixture.h"

/* More than the distance of a ring's index from its wrap, and than a key has generations. */
#define ROUNDS	300
#define LENGTH	3000

static struct end *pair_with_short_timeout(void)
{
	return new_pair(OPTIONS(.timeout = 12));
}

static void psns_and_ring_indices(void **state)
{
	struct end *end = pair_with_short_timeout();

	for (unsigned int round = 0; round < ROUNDS; round++) {
		exchange(end);
		fill(end->peer->buffer, LENGTH, ~round);
		post(end, IBV_WR_RDMA_READ, LENGTH, round);
		expect(end->cq, IBV_WC_SUCCESS, round);
		assert_filled(end->buffer, LENGTH, ~round);
	}
	expect_nothing(end->peer->cq);
}

static enum ibv_wc_status write_with(struct end *end, uint32_t rkey, unsigned int seed)
{
	struct ibv_sge sge = sge_of(end->mr, 0, LENGTH);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, &sge, 1);

	fill(end->buffer, LENGTH, seed);
	wr.wr.rdma.rkey = rkey;
	assert_ok(try_post(end, wr));
	return next_completion(end->cq).status;
}

static void a_windows_key(void **state)
{
	struct end *end = pair_with_short_timeout(), *owner = end->peer;
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { owner->mr, (uintptr_t)owner->buffer, LENGTH, IBV_ACCESS_REMOTE_WRITE },
	};
	uint32_t stale = 0;

	assert_non_null(mw);
	for (unsigned int round = 1; round <= ROUNDS; round++) {
		stale = mw->rkey;
		assert_ok(ibv_bind_mw(owner->qp, mw, &bind));
		expect(owner->cq, IBV_WC_SUCCESS, 0);
		assert_int_equal(write_with(end, mw->rkey, round), IBV_WC_SUCCESS);
		assert_filled(owner->buffer, LENGTH, round);
	}

	/* The error depends on whether the NAK gets through. */
	assert_int_not_equal(write_with(end, stale, 0), IBV_WC_SUCCESS);
	expect_event(IBV_EVENT_QP_ACCESS_ERR, owner->qp);
	assert_filled(owner->buffer, LENGTH, ROUNDS);
}

GROUP(wraps,
      TEST(psns_and_ring_indices),
      TEST(a_windows_key))
