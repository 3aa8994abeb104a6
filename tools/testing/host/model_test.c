// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Seeded random work against a plain-memory model. $VERBENA_SEED picks another run. */
#include "harness/model.h"
#include "harness/test.h"

#define CONNECTIONS	4
#define PERCENT		(FAULT_RATE_ONE / 100)

static u64 first_seed(void)
{
	return strtoull(getenv("VERBENA_SEED") ?: "1", NULL, 0) * 1000;
}

static void spoil_link(struct guest *guest, u32 loss)
{
	u64 seed = first_seed() + 10ULL * guest->number;

	sim_fault(guest, FAULT_DROP, .rate = loss, .seed = seed);
	sim_fault(guest, FAULT_DUPLICATE, .rate = 3 * PERCENT, .seed = seed + 1);
	sim_fault(guest, FAULT_REORDER, .rate = 3 * PERCENT, .seed = seed + 2,
		  .delay = NSEC_PER_MSEC);
	/* Longer than the timeout, so that these arrive after their own retries. */
	sim_fault(guest, FAULT_DELAY, .rate = PERCENT / 4, .seed = seed + 3,
		  .delay = 200 * NSEC_PER_MSEC);
	sim_fault(guest, FAULT_CORRUPT, .rate = PERCENT / 2, .seed = seed + 4);
}

/* Connections in both directions, of both types, with different MTUs and read depths. */
static void run_model(struct guest *a, struct guest *b, u64 memory, unsigned int batches)
{
	static const u8 depths[CONNECTIONS] = { 16, 1, 4, 16 };
	struct model models[CONNECTIONS];

	for (unsigned int i = 0; i < CONNECTIONS; i++) {
		struct guest_qp *near, *far;

		model_init(&models[i], i % 2 ? b : a, i % 2 ? a : b,
			   i == 2 ? VERBENA_QP_XRC_INI : VERBENA_QP_RC, memory, first_seed() + i);
		near = models[i].requester.qp;
		far = models[i].responder.qp;
		near->attr.path_mtu = 5 - i;
		far->attr.path_mtu = 5 - i;
		near->attr.max_rd_atomic = depths[i];
		far->attr.max_dest_rd_atomic = depths[i];
		/* The PSN wraps some way into the run. */
		near->attr.sq_psn = htole32(PSN_MASK - 300 * i);
		qp_connect(near, far);
	}
	while (batches--) {
		for_each_in(model, models)
			model_post(model);
		for_each_in(model, models)
			model_check(model);
	}
	for_each_in(model, models)
		model_destroy(model);
}

static void short_messages(void **state)
{
	run_model(sim_guest(*state), sim_guest(*state), 64 << 10, 300);
}

static void long_messages(void **state)
{
	run_model(sim_guest(*state), sim_guest(*state), 4 << 20, 20);
}

static void within_one_port(void **state)
{
	struct guest *guest = sim_guest(*state);

	run_model(guest, guest, 256 << 10, 50);
}

static void with_receivers_not_ready(void **state)
{
	struct guest *a = sim_guest(*state), *b = sim_guest(*state);

	sim_fault(a, FAULT_RNR, .rate = 20 * PERCENT, .seed = first_seed());
	sim_fault(b, FAULT_RNR, .rate = 20 * PERCENT, .seed = first_seed() + 1);
	run_model(a, b, 128 << 10, 100);
	assert_int_not_equal(guest_counter(a, VERBENA_CNT_RX_RNR_NAKS), 0);
}

static void run_over_bad_link(struct sim *sim, u32 loss, u64 memory, unsigned int batches)
{
	struct guest *a = sim_guest(sim), *b = sim_guest(sim);

	spoil_link(a, loss);
	spoil_link(b, loss);
	run_model(a, b, memory, batches);
	assert_int_not_equal(guest_counter(a, VERBENA_CNT_OUT_OF_SEQUENCE), 0);
	assert_int_not_equal(guest_counter(a, VERBENA_CNT_DUPLICATES), 0);
}

static void short_messages_over_a_bad_link(void **state)
{
	run_over_bad_link(*state, 5 * PERCENT, 32 << 10, 200);
}

static void long_messages_over_a_bad_link(void **state)
{
	run_over_bad_link(*state, 2 * PERCENT, 2 << 20, 12);
}

/* With the engine in a process of its own, the rings are truly shared. */
static void through_a_real_server(void **state)
{
	struct server *server = server_start(2, NULL, (const char *const []){ "--quiet", NULL });

	run_model(server_boot(server, 0), server_boot(server, 1), 256 << 10, 100);
	assert_int_equal(server_stop(server), 0);
}

RUN_TESTS(SIM_TEST(short_messages),
	  SIM_TEST(long_messages),
	  SIM_TEST(within_one_port),
	  SIM_TEST(with_receivers_not_ready),
	  SIM_TEST(short_messages_over_a_bad_link),
	  SIM_TEST(long_messages_over_a_bad_link),
	  cmocka_unit_test(through_a_real_server))
