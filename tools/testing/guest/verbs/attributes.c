// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A query returns whatever modify_qp accepted, and many contexts can be open at once. */
#include <sys/resource.h>

#include "fixture.h"

#define CONTEXTS	4200
#define TO_INIT		(IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR		(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | \
			 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS		(IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
			 IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC)

static void connect_with(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	attr.qp_state = IBV_QPS_INIT;
	assert_ok(ibv_modify_qp(qp, &attr, TO_INIT));
	attr.qp_state = IBV_QPS_RTR;
	assert_ok(ibv_modify_qp(qp, &attr, TO_RTR));
	attr.qp_state = IBV_QPS_RTS;
	assert_ok(ibv_modify_qp(qp, &attr, TO_RTS));
}

static uint32_t draw(unsigned int *seed, uint32_t count)
{
	return rand_r(seed) % count;
}

#define assert_kept(field)	assert_int_equal(got.field, set.field)

static void a_query_returns_what_was_set(void **state)
{
	struct end *end = new_end(OPTIONS());

	for (unsigned int round = 0, seed = 1; round < 40; round++) {
		struct ibv_qp_attr got, set = { .port_num = PORT, .ah_attr = own_address() };
		struct ibv_qp_init_attr init;

		set.qp_access_flags = draw(&seed, 8) << 1;
		set.path_mtu = IBV_MTU_256 + draw(&seed, 5);
		set.dest_qp_num = draw(&seed, 1 << 24);
		set.rq_psn = draw(&seed, 1 << 24);
		set.sq_psn = draw(&seed, 1 << 24);
		set.max_rd_atomic = draw(&seed, device.orig_attr.max_qp_init_rd_atom + 1);
		set.max_dest_rd_atomic = draw(&seed, device.orig_attr.max_qp_rd_atom + 1);
		set.min_rnr_timer = draw(&seed, 32);
		set.timeout = draw(&seed, 32);
		set.retry_cnt = draw(&seed, 8);
		set.rnr_retry = draw(&seed, 8);
		set.ah_attr.sl = draw(&seed, 16);
		set.ah_attr.static_rate = draw(&seed, 25);
		set.ah_attr.is_global = 1;
		set.ah_attr.grh.flow_label = rand_r(&seed);
		set.ah_attr.grh.traffic_class = draw(&seed, 256);
		connect_with(end->qp, set);

		assert_ok(ibv_query_qp(end->qp, &got, TO_INIT | TO_RTR | TO_RTS, &init));
		assert_kept(qp_access_flags);
		assert_kept(path_mtu);
		assert_kept(dest_qp_num);
		assert_kept(rq_psn);
		assert_kept(sq_psn);
		assert_kept(max_rd_atomic);
		assert_kept(max_dest_rd_atomic);
		assert_kept(min_rnr_timer);
		assert_kept(timeout);
		assert_kept(retry_cnt);
		assert_kept(rnr_retry);
		assert_kept(ah_attr.sl);
		assert_kept(ah_attr.static_rate);
		assert_kept(ah_attr.port_num);
		assert_kept(ah_attr.grh.flow_label);
		assert_kept(ah_attr.grh.traffic_class);
		assert_kept(ah_attr.grh.sgid_index);
		assert_memory_equal(&got.ah_attr.grh.dgid, &set.ah_attr.grh.dgid, 16);
		if (is_infiniband())
			assert_kept(ah_attr.dlid);
		move_to(end, IBV_QPS_RESET);
	}
}

/* driver/diagnosis.sh looks for the driver's explanation of each of these. */
static void what_could_not_be_returned_is_refused(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = PORT, .timeout = 32 };
	struct ibv_ah_attr address = own_address();
	struct ibv_qp *qp = new_end(OPTIONS())->qp;

	assert_int_equal(ibv_modify_qp(qp, &attr, TO_INIT & ~IBV_QP_ACCESS_FLAGS), EINVAL);
	assert_int_equal(ibv_modify_qp(qp, &attr, TO_INIT | IBV_QP_QKEY), EINVAL);
	assert_int_equal(ibv_modify_qp(qp, &attr, TO_INIT | IBV_QP_TIMEOUT), EINVAL);
	address.sl = 16;
	assert_refused(ibv_create_ah(pd, &address), EINVAL);
	assert_refused(ibv_reg_mr(pd, (void *)(4 * KiB), 4 * KiB, 0), EFAULT);
}

GROUP(attributes, TEST(a_query_returns_what_was_set), TEST(what_could_not_be_returned_is_refused))

static void exchange_on(struct ibv_context *other)
{
	struct end *end = new_pair(OPTIONS(.pd = ibv_alloc_pd(other),
					   .cq = ibv_create_cq(other, 8, NULL, NULL, 0)));

	receive(end->peer, 8, 1);
	post(end, IBV_WR_SEND, 8, 1);
	expect(end->cq, IBV_WC_SUCCESS, 1);
	expect(end->cq, IBV_WC_SUCCESS, 1);
}

/* There are 1,023 doorbell pages, so these share. The first send on a QP needs its doorbell. */
static void thousands_of_contexts_work(void **state)
{
	static struct ibv_context *all[CONTEXTS];
	const struct rlimit files = { 4 * (rlim_t)CONTEXTS, 4 * (rlim_t)CONTEXTS };
	uint64_t bad_doorbells = read_counter("bad_doorbell");

	assert_ok(setrlimit(RLIMIT_NOFILE, &files));
	for (int i = 0; i < CONTEXTS; i++) {
		all[i] = ibv_open_device(context->device);
		assert_non_null(all[i]);
	}
	for (int i = 0; i < CONTEXTS; i += 511)
		exchange_on(all[i]);
	exchange_on(all[CONTEXTS - 1]);
	assert_int_equal(read_counter("bad_doorbell"), bad_doorbells);
	for (int i = 0; i < CONTEXTS; i++)
		assert_ok(ibv_close_device(all[i]));
}

GROUP(contexts, TEST(thousands_of_contexts_work))
