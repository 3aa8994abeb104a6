// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Numbers that wrap, things that arrive too late, and memory that has to come back. */
#include "harness/model.h"
#include "harness/test.h"

static void numbers_wrap_under_loss(void **state)
{
	struct guest *guests[] = { sim_guest(*state), sim_guest(*state) };

	for_each_in(guest, guests) {
		struct device *dev = sim_device(*guest);

		dev->qps.next_id = TABLE_LAST_ID - 2;
		dev->mrs.next_id = TABLE_LAST_ID - 2;
		dev->cqs.next_id = TABLE_LAST_ID - 2;
		sim_fault(*guest, FAULT_DROP, .rate = FAULT_RATE_ONE / 20,
			  .seed = (*guest)->number);
	}
	for (u64 round = 0; round < 6; round++) {
		struct model model;

		model_init(&model, guests[0], guests[1], VERBENA_QP_RC, 64 << 10, round);
		assert_in_range(model.requester.qp->qpn, 2, VERBENA_QPN_MULTICAST - 1);
		assert_true(model.requester.mr->key >> VERBENA_KEY_SHIFT > 1);
		model.requester.qp->attr.sq_psn = htole32(PSN_MASK - 40 * round);
		qp_connect(model.requester.qp, model.responder.qp);
		/* Ring indices start 256 short of their wrap. */
		while (model.next_id < 600) {
			model_post(&model);
			model_check(&model);
		}
		assert_true(model.requester.qp->sq.next < VERBENA_RING_START);
		assert_true(model.requester.cq->ring.ring.index < VERBENA_RING_START);
		model_destroy(&model);
	}
	assert_true(sim_device(guests[0])->qps.next_id < 10);
}

static void a_number_in_use_is_skipped(void **state)
{
	struct guest_qp *second;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	sim_device(b.guest)->qps.next_id = b.qp->qpn;
	sim_device(b.guest)->mrs.next_id = b.mr->key >> VERBENA_KEY_SHIFT;
	second = guest_create_qp(b.guest, VERBENA_QP_RC, &b.qp->spec);
	assert_int_not_equal(second->qpn, b.qp->qpn);
	assert_int_not_equal(guest_register(b.guest, 8)->key, b.mr->key);
	expect_traffic(&a, &b, 100);
}

static void a_stale_key_misses_the_heir_to_its_slot(void **state)
{
	struct table *mrs;
	struct remote stale;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	mr_fill(a.mr, 0, 8, 1);
	stale = mr_at(b.mr, 0);
	guest_destroy_mr(b.mr);
	mrs = &sim_device(b.guest)->mrs;
	mrs->next_id = (stale.key >> VERBENA_KEY_SHIFT) + mrs->mask + 1;
	b.mr = guest_register(b.guest, 8);

	post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8), .remote = stale);
	expect_wc(a.cq, 0, REM_ACCESS_ERR);
	assert_true(is_zero(b.mr->data, 8));
}

static void key_generations_wrap_under_loss(void **state)
{
	struct work bind = { .op = VERBENA_OP_BIND_MW1, .length = 8, .access = ACCESS_REMOTE };
	struct end a, b;
	u32 window;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	window = guest_create_mr(b.guest, &(struct mr_spec){ .type = VERBENA_MR_WINDOW1 })->key;
	sim_fault(a.guest, FAULT_DROP, .rate = FAULT_RATE_ONE / 10,
		  .directions = DIRECTION_IN | DIRECTION_OUT);
	bind.key = b.mr->key;
	bind.remote.addr = b.mr->iova;

	for (u32 generation = 1; generation < 300; generation++) {
		struct remote stale = { b.mr->iova, window | (u8)(generation - 1) };

		bind.remote.key = window | (u8)generation;
		assert_int_equal(post_work(b.qp, &bind), 0);
		expect_wc(b.cq, 0, SUCCESS);
		mr_fill(a.mr, 0, 16, generation);
		post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8),
		     .remote = bind.remote);
		expect_wc(a.cq, 1, SUCCESS);
		/* Its NAK may be lost too. */
		post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 8, 8), .remote = stale);
		assert_int_not_equal(cq_wait(a.cq).cqe.status, VERBENA_WC_SUCCESS);
		assert_memory_equal(b.mr->data, a.mr->data, 8);
		ends_reconnect(&a, &b);
	}
	expect_counter(b.guest, KEY_UNKNOWN, 299);
}

static void a_late_packet_misses_the_heir_to_its_qp(void **state)
{
	enum { NEXT_NUMBER, AFTER_A_REBOOT, SAME_SLOT, SAME_NUMBER, HEIRS };

	for (unsigned int heir = 0; heir < HEIRS; heir++) {
		struct table *qps;
		struct end a, b;
		u32 qpn;

		ends_create(*state, VERBENA_QP_RC, &a, &b);
		a.qp->attr.timeout = 0;
		qp_connect(a.qp, b.qp);
		sim_fault(a.guest, FAULT_DELAY, .delay = NSEC_PER_SEC / 2);
		post(a.qp, .op = VERBENA_OP_SEND);
		sim_settle(*state);

		qps = &sim_device(b.guest)->qps;
		qpn = b.qp->qpn;
		if (heir == AFTER_A_REBOOT)
			guest_probe(b.guest);
		else
			guest_destroy_qp(b.qp);
		if (heir >= SAME_SLOT)
			qps->next_id = heir == SAME_SLOT ? qpn + qps->mask + 1 : qpn;

		/* Like the first in every way, until 16 million QPs later only its PSN differs. */
		b = end_create(b.guest, VERBENA_QP_RC);
		assert_int_equal(b.qp->qpn == qpn, heir == SAME_NUMBER);
		qp_aim(b.qp, a.qp);
		if (heir == SAME_NUMBER)
			b.qp->attr.rq_psn ^= htole32(0x1000);
		qp_start(b.qp);
		post_recv(b.qp, 1, mr_sge(b.mr, 0, 8));
		expect_no_wc(b.cq);
		expect_counter(b.guest, RX_PACKETS, 1);
		expect_counter(b.guest, DROP_NO_QP, heir != SAME_NUMBER);
	}
}

/* In the middle of a long message, each of the four keys in turn. */
static void a_key_destroyed_in_mid_transfer_is_dead_at_once(void **state)
{
	struct mr_spec spec = { .region = { .length = 64 << 20, .layout = REGION_PAGED } };
	struct end ends[2];

	ends_connect(*state, VERBENA_QP_RC, &ends[0], &ends[1]);
	for (unsigned int i = 0; i < 4; i++) {
		struct guest_mr *mrs[2] = {
			guest_create_mr(ends[0].guest, &spec),
			guest_create_mr(ends[1].guest, &spec),
		};
		const u64 *moved =
			&sim_device(ends[i < 2].guest)->stats.counters[VERBENA_CNT_RX_BYTES];
		u64 start = *moved;

		ends_reconnect(&ends[0], &ends[1]);
		post(ends[0].qp, .op = i < 2 ? VERBENA_OP_WRITE : VERBENA_OP_READ,
		     .local = mr_sge(mrs[0], 0, spec.region.length), .remote = mr_at(mrs[1], 0));
		while (*moved == start)
			assert_true(sim_step(*state));
		guest_destroy_mr(mrs[i % 2]);
		assert_int_equal(cq_wait(ends[0].cq).cqe.status,
				 i % 2 ? VERBENA_WC_REM_ACCESS_ERR : VERBENA_WC_LOC_PROT_ERR);
		assert_true(*moved - start < spec.region.length / 2);
	}
}

static void stop_by_bus_master(struct guest *guest)
{
	guest_set_bus_master(guest, false);
}

static void stop_by_register(struct guest *guest)
{
	guest_write(guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
}

static void stop_by_function_reset(struct guest *guest)
{
	assert_int_equal(client_reset(&guest->client), 0);
}

static void no_dma_follows_a_fence(void **state)
{
	static void (*const stops[])(struct guest *guest) = {
		stop_by_bus_master, stop_by_register, stop_by_function_reset,
	};

	for_each_in(stop, stops) {
		struct end a, b;
		u8 *before;

		ends_connect(*state, VERBENA_QP_RC, &a, &b);
		mr_fill(a.mr, 0, END_MEMORY, 1);
		for (unsigned int i = 0; i < 60; i++) {
			post_recv(b.qp, 0, mr_sge(b.mr, 0, END_MEMORY));
			post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, END_MEMORY));
			post(b.qp, .op = VERBENA_OP_READ, .local = mr_sge(b.mr, 0, END_MEMORY),
			     .remote = mr_at(a.mr, 0));
		}
		expect_wc(a.cq, 0, SUCCESS);
		(*stop)(b.guest);

		memset(b.mr->data, 0, END_MEMORY);
		before = memcpy(test_malloc(b.guest->ram_used), b.guest->ram, b.guest->ram_used);
		sim_run(*state, 10 * NSEC_PER_SEC);
		assert_false(memcmp(before, b.guest->ram, b.guest->ram_used));
		test_free(before);
		expect_state(a.qp, ERR);

		guest_probe(b.guest);
		b = end_create(b.guest, VERBENA_QP_RC);
		ends_reconnect(&a, &b);
		expect_traffic(&a, &b, 100);
	}
}

/* One of every object that takes memory, each in the middle of something. */
static void make_one_of_everything(struct guest *guest)
{
	struct verbena_cmd group = { .mcast.gid = { 0xff, 0x0e, [15] = 1 } };
	struct end ini = end_create(guest, VERBENA_QP_XRC_INI);
	struct end tgt = end_create(guest, VERBENA_QP_XRC_TGT);
	struct end ud = end_create(guest, VERBENA_QP_UD);
	struct guest_qp *rc = guest_create_qp(guest, VERBENA_QP_RC,
					      &(struct qp_spec){ ud.cq, .kernel = true });
	u32 fast = guest_create_mr(guest, &(struct mr_spec){ .type = VERBENA_MR_FAST_REG })->key;
	u32 window = guest_create_mr(guest, &(struct mr_spec){ .type = VERBENA_MR_WINDOW2 })->key;

	qp_connect(ini.qp, tgt.qp);
	post(ini.qp, .op = VERBENA_OP_SEND);
	qp_start(ud.qp);
	guest_run(guest, VERBENA_CMD_ATTACH_MCAST, ud.qp->qpn, &group);
	qp_aim(rc, rc);
	qp_start(rc);
	post(rc, .op = VERBENA_OP_REG_MR, .remote.key = fast, .pages = ud.mr->region,
	     .length = END_MEMORY, .access = ACCESS_ALL);
	post(rc, .op = VERBENA_OP_BIND_MW2, .remote.key = window, .key = fast, .length = 8);
	post(rc, .op = VERBENA_OP_FETCH_ADD, .local = mr_sge(ud.mr, 0, 8),
	     .remote = mr_at(ud.mr, 8));
	for (unsigned int i = 0; i < 3; i++)
		expect_wc(ud.cq, 0, SUCCESS);
}

static void all_that_a_guest_makes_counts_towards_its_limit(void **state)
{
	struct guest *guest = sim_guest(*state);
	size_t charged, before;

	make_one_of_everything(guest);
	charged = sim_device(guest)->memory_used;
	before = heap_in_use();
	stop_by_register(guest);
	assert_int_equal(before - heap_in_use(), charged);
}

static void memory_returns_when_a_guest_goes(void **state)
{
	struct sim_port *port = sim_add_port(*state, VERBENA_TRANSPORT_ROCE, NULL);
	size_t start = 0;

	for (unsigned int round = 0; round < 5; round++) {
		struct guest *guest = sim_boot(*state, port);
		struct device *dev = sim_device(guest);

		make_one_of_everything(guest);
		assert_int_not_equal(dev->memory_used, 0);
		guest_probe(guest);
		assert_int_equal(dev->memory_used, 0);
		make_one_of_everything(guest);
		sim_kill(*state, guest);
		assert_int_equal(dev->memory_used, 0);

		start = start ?: heap_in_use();
		assert_int_equal(heap_in_use(), start);
	}
}

static void memory_returns_after_many_connections(void **state)
{
	struct guest *a = sim_guest(*state), *b = sim_guest(*state);
	size_t start = heap_in_use();

	for (u64 round = 0; round < 200; round++) {
		struct model model;

		model_init(&model, a, b, round % 2 ? VERBENA_QP_RC : VERBENA_QP_XRC_INI, 8192,
			   round);
		qp_connect(model.requester.qp, model.responder.qp);
		model_post(&model);
		if (round % 3)
			model_check(&model);
		model_destroy(&model);
	}
	assert_int_equal(sim_device(a)->memory_used + sim_device(b)->memory_used, 0);
	assert_int_equal(heap_in_use(), start);
}

RUN_TESTS(SIM_TEST(numbers_wrap_under_loss),
	  SIM_TEST(a_number_in_use_is_skipped),
	  SIM_TEST(a_stale_key_misses_the_heir_to_its_slot),
	  SIM_TEST(key_generations_wrap_under_loss),
	  SIM_TEST(a_late_packet_misses_the_heir_to_its_qp),
	  SIM_TEST(a_key_destroyed_in_mid_transfer_is_dead_at_once),
	  SIM_TEST(no_dma_follows_a_fence),
	  SIM_TEST(all_that_a_guest_makes_counts_towards_its_limit),
	  SIM_TEST(memory_returns_when_a_guest_goes),
	  SIM_TEST(memory_returns_after_many_connections))
