// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device advertises works, and what it does not is refused. */
#include <sys/mman.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/verbena_hw.h>

#include "fixture.h"

#define PROMISED_OBJECTS	65536

static void the_limits_are_at_least_those_promised(void **state)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(context, PORT, &port));
	assert_true(device.orig_attr.max_qp >= PROMISED_OBJECTS);
	assert_true(device.orig_attr.max_cq >= PROMISED_OBJECTS);
	assert_true(device.orig_attr.max_mr >= PROMISED_OBJECTS);
	assert_true(device.orig_attr.max_qp_wr >= 16384);
	assert_true(device.orig_attr.max_mr_size >= 1024 * GiB);
	assert_true(port.max_msg_sz >= 2 * GiB);
}

static void the_deepest_queues_can_be_filled(void **state)
{
	uint32_t depth = device.orig_attr.max_qp_wr;
	struct end *end = new_pair(OPTIONS(.depth = depth, .sge = 1));

	for (uint32_t i = 0; i < depth; i++)
		receive(end->peer, 8, i);
	for (uint32_t i = 0; i < depth; i++)
		post(end, IBV_WR_SEND, 8, i);
	for (uint32_t i = 0; i < depth; i++) {
		expect(end->cq, IBV_WC_SUCCESS, i);
		expect(end->peer->cq, IBV_WC_SUCCESS, i);
	}
}

static void use_the_longest_lists(enum ibv_qp_type type)
{
	int count = device.orig_attr.max_sge, header = type == IBV_QPT_UD ? GRH : 0;
	struct end *end = new_pair(OPTIONS(.type = type, .sge = count,
					   .max_inline = VERBENA_MAX_INLINE));
	uint32_t piece = VERBENA_MAX_INLINE / count;
	struct ibv_sge from[count], to[count];
	struct ibv_recv_wr recv = { .sg_list = to, .num_sge = count }, *bad;
	struct ibv_send_wr wr = request(end, IBV_WR_SEND, from, count);

	for (int i = 0; i < count; i++) {
		from[i] = sge_of(end->mr, (size_t)i * piece, piece);
		to[i] = sge_of(end->peer->mr, (size_t)i * 50, 50);
	}
	for (int seed = 0; seed < 2; seed++) {
		fill(end->buffer, VERBENA_MAX_INLINE, seed);
		assert_ok(ibv_post_recv(end->peer->qp, &recv, &bad));
		wr.send_flags |= seed ? IBV_SEND_INLINE : 0;
		run(end, wr, IBV_WC_SUCCESS);
		expect(end->peer->cq, IBV_WC_SUCCESS, 0);
		assert_filled(end->peer->buffer + header, (size_t)count * piece, seed);
	}
}

static void the_longest_lists_and_inline_data_work(void **state)
{
	use_the_longest_lists(IBV_QPT_RC);
	use_the_longest_lists(IBV_QPT_UD);
}

static void one_past_each_limit_is_refused(void **state)
{
	const struct ibv_device_attr *max = &device.orig_attr;
	const struct ibv_qp_cap caps[] = {
		{ .max_send_wr = max->max_qp_wr + 1 }, { .max_recv_wr = max->max_qp_wr + 1 },
		{ .max_send_sge = max->max_sge + 1 }, { .max_recv_sge = max->max_sge + 1 },
		{ .max_inline_data = VERBENA_MAX_INLINE + 1 }, { .max_send_sge = 1U << 28 },
	};
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq };
	struct ibv_srq_init_attr srq = { .attr = { max->max_srq_wr + 1, 1, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		qp.cap = caps[i];
		assert_refused(ibv_create_qp(pd, &qp), EINVAL);
	}
	assert_refused(ibv_create_cq(context, max->max_cqe + 1, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, max->max_cqe + 1), EINVAL);
	assert_refused(ibv_create_srq(pd, &srq), EINVAL);
	srq.attr = (struct ibv_srq_attr){ 1, max->max_srq_sge + 1, 0 };
	assert_refused(ibv_create_srq(pd, &srq), EINVAL);
	srq.attr.max_sge--;
	assert_non_null(ibv_create_srq(pd, &srq));
	new_srq(max->max_srq_wr);
}

static void absent_features_are_not_supported(void **state)
{
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr_ex qp = {
		.qp_type = IBV_QPT_UD,
		.send_cq = cq,
		.recv_cq = cq,
		.pd = pd,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_TSO,
	};
	struct ibv_srq_init_attr_ex tags = {
		.attr = { 1, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_TM,
		.pd = pd,
	};
	struct ibv_cq_init_attr_ex tagged_cq = { .cqe = 1, .wc_flags = IBV_WC_EX_WITH_TM_INFO };
	struct ibv_wq_init_attr wq = { .wq_type = IBV_WQT_RQ, .max_wr = 1, .pd = pd, .cq = cq };

	assert_int_equal(device.tm_caps.max_num_tags, 0);
	assert_refused(ibv_create_srq_ex(context, &tags), EOPNOTSUPP);
	assert_refused(ibv_create_cq_ex(context, &tagged_cq), EOPNOTSUPP);
	if (is_infiniband()) {
		assert_int_equal(device.rss_caps.supported_qpts, 0);
		assert_refused(ibv_create_wq(context, &wq), EOPNOTSUPP);
	}
	assert_refused(ibv_create_qp_ex(context, &qp), EOPNOTSUPP);
	qp.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	assert_refused(ibv_create_qp_ex(context, &qp), EOPNOTSUPP);
}

/* Programs built against a later libibverbs probe for what is new, and go on without it. */
static void attributes_of_the_future_are_unsupported(void **state)
{
	const uint32_t future = 1 << 30;
	struct ibv_parent_domain_init_attr parent = { .pd = pd, .comp_mask = future };
	struct ibv_alloc_dm_attr memory = { .length = 64, .comp_mask = future };
	struct ibv_td_init_attr thread = { .comp_mask = future };
	struct ibv_values_ex values = { .comp_mask = future };

	assert_refused(ibv_alloc_parent_domain(context, &parent), EOPNOTSUPP);
	assert_refused(ibv_alloc_dm(context, &memory), EOPNOTSUPP);
	assert_refused(ibv_alloc_td(context, &thread), EOPNOTSUPP);
	assert_int_equal(ibv_query_rt_values_ex(context, &values), EOPNOTSUPP);
}

/* Allocates a PD as a provider would that has a word more to say, and expects one more back. */
static int alloc_pd_with_driver_data(uint32_t said, uint32_t *heard)
{
	/* The core's answer is one word, and the driver's follows it. */
	uint32_t answer[2] = { 0, *heard };
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
		uint32_t driver[2];
	} cmd = {
		.header = { IB_USER_VERBS_CMD_ALLOC_PD, sizeof(cmd) / 4, sizeof(answer) / 4 },
		.response = (uintptr_t)answer,
		.driver = { 0, said },
	};

	if (write(context->cmd_fd, &cmd, sizeof(cmd)) < 0)
		return errno;
	*heard = answer[1];
	return 0;
}

static void a_newer_provider_learns_what_the_driver_lacks(void **state)
{
	uint32_t heard = UINT32_MAX;

	assert_int_equal(alloc_pd_with_driver_data(1, &heard), EOPNOTSUPP);
	assert_ok(alloc_pd_with_driver_data(0, &heard));
	assert_int_equal(heard, 0);
}

GROUP(limits,
      TEST(the_limits_are_at_least_those_promised),
      TEST(the_deepest_queues_can_be_filled),
      TEST(the_longest_lists_and_inline_data_work),
      TEST(one_past_each_limit_is_refused),
      TEST(absent_features_are_not_supported),
      TEST(attributes_of_the_future_are_unsupported),
      TEST(a_newer_provider_learns_what_the_driver_lacks))

/*
 * A region larger than the guest, made of one file mapped again and again. The file has
 * an odd number of pages, so an offset that loses a high bit lands on other bytes.
 */
#define PERIOD	(4099 * 4 * KiB)

static struct ibv_mr *new_repeating_mr(size_t size)
{
	uint8_t *start = mmap(NULL, size + PERIOD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("repeating", 0);
	struct ibv_mr *mr;

	assert_ok(ftruncate(fd, PERIOD));
	for (size_t offset = 0; offset < size; offset += PERIOD)
		assert_ptr_equal(mmap(start + offset, PERIOD, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0),
				 start + offset);
	close(fd);
	memset(start, GUARD, PERIOD);
	mr = ibv_reg_mr(pd, start, size, FULL_ACCESS);
	assert_non_null(mr);
	return mr;
}

static void five_gib_of_small_pages_and_a_message_of_two(void **state)
{
	static const size_t offsets[] = { GiB - 500, 2 * GiB - 500, 4 * GiB - 500, 5 * GiB - 1000 };
	struct ibv_mr *large = new_repeating_mr(5 * GiB), *source;
	struct end *end = new_pair(OPTIONS(.timeout = 22));
	struct ibv_sge sges[2] = { sge_of(end->mr, 0, 1000) };
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, sges, 1);

	wr.wr.rdma.rkey = large->rkey;
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		fill(end->buffer, 1000, i);
		wr.wr.rdma.remote_addr = (uintptr_t)large->addr + offsets[i];
		run(end, wr, IBV_WC_SUCCESS);
		assert_untouched(large->addr + offsets[i] - 100, 100);
		assert_filled(large->addr + offsets[i], 1000, i);
	}

	source = new_repeating_mr(2 * GiB);
	fill(source->addr, PERIOD, 9);
	sges[0] = sge_of(source, 0, 2 * GiB);
	sges[1] = sge_of(source, 0, 1);
	wr.wr.rdma.remote_addr = (uintptr_t)large->addr + 180 * PERIOD;
	run(end, wr, IBV_WC_SUCCESS);
	assert_ok(memcmp(large->addr, source->addr, PERIOD));
	wr.num_sge = 2;
	run(end, wr, IBV_WC_LOC_LEN_ERR);
}

static void as_many_regions_as_promised(void **state)
{
	struct end *end = new_pair(OPTIONS());

	for (int i = 0; i < PROMISED_OBJECTS - 2; i++) {
		end->mr = ibv_reg_mr(pd, end->buffer, 1000, 0);
		assert_non_null(end->mr);
	}
	exchange(end);
}

static void as_many_cqs_as_promised(void **state)
{
	for (int i = 0; i < PROMISED_OBJECTS - 2; i++)
		new_cq(1);
	exchange(new_pair(OPTIONS()));
}

static void as_many_qps_as_promised(void **state)
{
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq };

	for (int i = 0; i < PROMISED_OBJECTS - 2; i++)
		assert_non_null(ibv_create_qp(pd, &attr));
	exchange(new_pair(OPTIONS()));
}

GROUP(large, TEST(five_gib_of_small_pages_and_a_message_of_two))
GROUP(many,
      TEST(as_many_regions_as_promised),
      TEST(as_many_cqs_as_promised),
      TEST(as_many_qps_as_promised))
