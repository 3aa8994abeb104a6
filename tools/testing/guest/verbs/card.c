// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * On a port that stands in for another card, each limit and capability is what is advertised:
 * it works, and one step beyond is refused. verbs/card.sh checks the figures themselves.
 */
#include <fcntl.h>

#include "fixture.h"

static const struct ibv_device_attr *const max = &device.orig_attr;

static uint32_t number_from(const char *variable)
{
	const char *text = getenv(variable);

	assert_non_null(text);
	return strtoul(text, NULL, 10);
}

static int try_qp(enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr attr = {
		.qp_type = type, .send_cq = cq, .recv_cq = cq, .cap = cap,
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);
	int err = qp ? 0 : errno;

	if (qp) {
		/* Rounding up to the ring's size must not grant more than the card would. */
		assert_in_range(attr.cap.max_send_wr, cap.max_send_wr, max->max_qp_wr);
		assert_in_range(attr.cap.max_recv_wr, cap.max_recv_wr, max->max_qp_wr);
		assert_in_range(attr.cap.max_recv_sge, cap.max_recv_sge, max->max_sge);
		assert_in_range(attr.cap.max_inline_data, cap.max_inline_data,
				number_from("MAX_INLINE"));
		assert_ok(ibv_destroy_qp(qp));
	}
	assert_ok(ibv_destroy_cq(cq));
	return err;
}

#define assert_qp_limit(field, limit) do { \
	assert_ok(try_qp(IBV_QPT_RC, (struct ibv_qp_cap){ .field = (limit) })); \
	assert_int_equal(try_qp(IBV_QPT_RC, (struct ibv_qp_cap){ .field = (limit) + 1 }), EINVAL); \
} while (0)

static void queue_sizes(void **state)
{
	struct ibv_cq *cq = ibv_create_cq(context, max->max_cqe, NULL, NULL, 0);

	assert_qp_limit(max_send_wr, max->max_qp_wr);
	assert_qp_limit(max_recv_wr, max->max_qp_wr);
	assert_qp_limit(max_send_sge, number_from("MAX_SEND_SGE"));
	assert_qp_limit(max_recv_sge, max->max_sge);
	assert_qp_limit(max_inline_data, number_from("MAX_INLINE"));
	assert_non_null(cq);
	assert_int_equal(cq->cqe, max->max_cqe);
	assert_refused(ibv_create_cq(context, max->max_cqe + 1, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_reg_mr(pd, cq, max->max_mr_size + 1, 0), EINVAL);
}

/* A depth that is no power of two leaves part of the ring unused. */
static void the_deepest_queue_carries_data(void **state)
{
	struct end *end = new_pair(OPTIONS(.depth = max->max_qp_wr, .sge = 1));

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < max->max_qp_wr; i++) {
			receive(end->peer, 8, i);
			post(end, IBV_WR_SEND, 8, i);
		}
		for (int i = 0; i < max->max_qp_wr; i++) {
			expect(end->cq, IBV_WC_SUCCESS, i);
			expect(end->peer->cq, IBV_WC_SUCCESS, i);
		}
	}
}

static void reads_and_atomics(void **state)
{
	struct end *end = new_pair(OPTIONS(.sge = max->max_sge));
	struct ibv_sge sges[max->max_sge_rd + 1];
	struct ibv_send_wr atomic;

	for (int i = 0; i <= max->max_sge_rd; i++)
		sges[i] = sge_of(end->mr, 8UL * i, 8);
	run(end, request(end, IBV_WR_RDMA_READ, sges, max->max_sge_rd), IBV_WC_SUCCESS);
	assert_int_equal(try_post(end, request(end, IBV_WR_RDMA_READ, sges, max->max_sge_rd + 1)),
			 ENOMEM);

	atomic = request(end, IBV_WR_ATOMIC_FETCH_AND_ADD, sges, 1);
	if (max->atomic_cap == IBV_ATOMIC_NONE)
		assert_int_equal(try_post(end, atomic), EINVAL);
	else
		run(end, atomic, IBV_WC_SUCCESS);
}

static void shared_receive_queues(void **state)
{
	struct ibv_srq_init_attr attr = { .attr = { max->max_srq_wr + 1, 1, 0 } };
	struct ibv_srq_attr larger = { .max_wr = max->max_srq_wr };

	assert_null(ibv_create_srq(pd, &attr));
	if (!max->max_srq)
		return;
	attr.attr = (struct ibv_srq_attr){ 1, max->max_srq_sge + 1, 0 };
	assert_refused(ibv_create_srq(pd, &attr), EINVAL);
	attr.attr = (struct ibv_srq_attr){ max->max_srq_wr, max->max_srq_sge, 0 };
	assert_non_null(ibv_create_srq(pd, &attr));
	assert_int_equal(attr.attr.max_wr, max->max_srq_wr);
	attr.attr = (struct ibv_srq_attr){ 1, 1, 0 };
	assert_int_equal(ibv_modify_srq(ibv_create_srq(pd, &attr), &larger, IBV_SRQ_MAX_WR),
			 max->device_cap_flags & IBV_DEVICE_SRQ_RESIZE ? 0 : EOPNOTSUPP);
}

static void assert_as_advertised(const void *object, bool advertised)
{
	if (advertised) {
		assert_non_null(object);
	} else {
		assert_null(object);
		assert_int_equal(errno, EOPNOTSUPP);
	}
}

static void capabilities(void **state)
{
	struct ibv_xrcd_init_attr xrcd = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_cq_init_attr_ex timed = {
		.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};
	struct ibv_alloc_dm_attr memory = { .length = 64 };
	union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_qp *qp = new_end(OPTIONS(.type = IBV_QPT_UD, .sge = 1))->qp;
	unsigned int flags = max->device_cap_flags;

	assert_as_advertised(ibv_open_xrcd(context, &xrcd), flags & IBV_DEVICE_XRC);
	assert_as_advertised(ibv_alloc_mw(pd, IBV_MW_TYPE_1), flags & IBV_DEVICE_MEM_WINDOW);
	assert_as_advertised(ibv_alloc_mw(pd, IBV_MW_TYPE_2),
			     flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	assert_as_advertised(ibv_create_cq_ex(context, &timed), device.completion_timestamp_mask);
	assert_as_advertised(ibv_alloc_dm(context, &memory), device.max_dm_size);
	assert_int_equal(ibv_attach_mcast(qp, &group, 0), max->max_mcast_grp ? 0 : EOPNOTSUPP);
	assert_int_equal(try_qp(IBV_QPT_UC, (struct ibv_qp_cap){}),
			 number_from("HAS_UC") ? 0 : EOPNOTSUPP);
}

GROUP(card, TEST(queue_sizes), TEST(the_deepest_queue_carries_data), TEST(reads_and_atomics),
      TEST(shared_receive_queues), TEST(capabilities))
