// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fault rules: each action and trigger, and that the transport recovers from them. */
#include <errno.h>

#include "cabling.h"
#include "fabric/inspect/cm_mad.h"
#include "fabric/mad.h"

#define DATAGRAMS	32

/* Sends datagrams numbered from 1, and returns the numbers that arrive, as letters from 'a'. */
static const char *arrivals(struct end *a, struct end *b, unsigned int count)
{
	static char order[2 * DATAGRAMS + 1];
	struct verbena_completion done;
	size_t arrived = 0;

	ends_reconnect(a, b);
	for (unsigned int i = 0; i < 2 * count; i++)
		post_recv(b->qp, i, mr_sge(b->mr, 0, 256));
	for (unsigned int i = 0; i < count; i++)
		post(a->qp, .op = VERBENA_OP_SEND_IMM, .imm = i, .unsignaled = true);
	while (cq_poll_for(b->cq, NSEC_PER_SEC, &done))
		order[arrived++] = (char)('a' + done.cqe.imm);
	order[arrived] = '\0';
	return order;
}

static void packet_rules_do_what_they_say(void **state)
{
	static const struct {
		const char *rule;
		const char *order;
	} cases[] = {
		{ "drop", "" },
		{ "drop --nth=3", "abdef" },
		{ "drop --every=2", "ace" },
		{ "drop --every=2 --count=2", "acef" },
		{ "drop --count=1", "bcdef" },
		{ "drop --rate=100%", "" },
		{ "drop --op=write,ack", "abcdef" },
		{ "DROP --op=Read_Response,SEND --nth=1", "bcdef" },
		{ "drop --direction=in", "abcdef" },
		{ "drop --qp=0xfffffe", "abcdef" },
		{ "duplicate --every=3", "abccdeff" },
		{ "reorder --nth=2", "acbdef" },
		{ "reorder", "badcfe" },
		{ "reorder --nth=6", "abcdef" },
		{ "delay --time=10ms --nth=1", "bcdefa" },
		{ "delay --time=0.5ms", "abcdef" },
		{ "corrupt --nth=4", "abcef" },
	};
	struct end a, b;

	for (int apart = 0; apart < 2; apart++) {
		(apart ? ends_create_apart : ends_create)(*state, VERBENA_QP_UD, &a, &b);
		for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
			struct fault *fault = add_rule(a.guest, "%s", cases[i].rule);

			assert_string_equal(arrivals(&a, &b, 6), cases[i].order);
			fault_remove(port_of(a.guest), fault);
		}
		expect_counter(b.guest, DROP_BAD_ICRC, 1);
		add_rule(b.guest, "drop --direction=in --qp=%u --nth=5", b.qp->qpn);
		assert_string_equal(arrivals(&a, &b, 6), "abcdf");
		expect_counter(b.guest, DROP_INJECTED, 1);
	}
}

static void a_packet_that_no_rule_matches_overtakes_too(void **state)
{
	struct verbena_completion done;
	struct end a, b;

	ends_connect(*state, VERBENA_QP_UC, &a, &b);
	add_rule(a.guest, "reorder --op=send --time=500ms");
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 8));
	post(a.qp, .op = VERBENA_OP_SEND, .local = mr_sge(a.mr, 0, 8));
	assert_false(cq_poll_for(b.cq, 10 * NSEC_PER_MSEC, &done));
	post(a.qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 8), .remote = mr_at(b.mr, 8));
	assert_true(cq_poll_for(b.cq, 10 * NSEC_PER_MSEC, &done));
}

static void a_seed_repeats_its_choices(void **state)
{
	static const int seeds[] = { 7, 7, 8 };
	char orders[3][DATAGRAMS + 1];
	struct end a, b;

	ends_create(*state, VERBENA_QP_UD, &a, &b);
	for (int i = 0; i < 3; i++) {
		struct fault *fault = add_rule(a.guest, "drop --rate=0.5 --seed=%d", seeds[i]);

		strcpy(orders[i], arrivals(&a, &b, DATAGRAMS));
		assert_int_equal(strlen(orders[i]), fault->events - fault->strikes);
		fault_remove(port_of(a.guest), fault);
	}
	assert_string_equal(orders[0], orders[1]);
	assert_string_not_equal(orders[0], orders[2]);
}

static void a_rate_is_kept(void **state)
{
	struct fault *fault = add_rule(sim_guest(*state), "drop --rate=5%%");

	for (int i = 0; i < 100000; i++)
		fault_strikes(fault, 2, SEG_SEND, (struct fault_peer){});
	assert_in_range(fault->strikes, 4700, 5300);
}

static void a_rule_takes_hold_of_a_running_connection_and_lets_go(void **state)
{
	struct fault *fault;
	struct end a, b;
	u64 start;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	expect_traffic(&a, &b, 64);
	fault = add_rule(b.guest, "delay --time=20ms --direction=both");
	start = clock_now();
	expect_traffic(&a, &b, 3 * MAX_PATH_MTU);
	assert_true(clock_now() - start >= 40 * NSEC_PER_MSEC);
	fault_remove(port_of(b.guest), fault);
	assert_false(port_of(b.guest)->tapped);
	start = clock_now();
	expect_traffic(&a, &b, 64);
	assert_true(clock_now() - start < NSEC_PER_MSEC);
}

static void undetected_corruption_changes_one_bit(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	add_rule(a.guest, "corrupt --undetected --nth=2");
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 3 * 4096),
	     .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 1, SUCCESS);
	assert_true(is_zero(a.mr->data, END_MEMORY));
	b.mr->data[4096 + 2048] ^= 1;
	assert_true(is_zero(b.mr->data, END_MEMORY));
}

static void loss_duplication_and_reordering_are_recovered(void **state)
{
	static const char *const actions[] = { "drop", "duplicate", "reorder", "corrupt" };
	struct end e[2];

	for (int round = 0; round < 6; round++) {
		sim_destroy(*state);
		*state = sim_create();
		(round % 2 ? ends_create_apart : ends_create)(*state, round < 4 ? VERBENA_QP_RC :
							      VERBENA_QP_XRC_INI, &e[0], &e[1]);
		for (int side = 0; side < 2; side++) {
			e[side].qp->attr.path_mtu = round / 2 % 2 ? 3 : 5;
			for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
				add_rule(e[side].guest, "%s --rate=%d%% --seed=%d", actions[i],
					 i < 3 ? 5 : 1, 2 * round + side);
		}
		qp_connect(e[0].qp, e[1].qp);
		expect_mixed_traffic(&e[0], &e[1], 8 << 20, round);
		assert_true(guest_counter(e[1].guest, VERBENA_CNT_DUPLICATES) > 0);
		assert_true(guest_counter(e[1].guest, VERBENA_CNT_OUT_OF_SEQUENCE) > 0);
	}
}

static void a_request_fails_with_the_chosen_status(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	add_rule(a.guest, "error --op=write --nth=2 --status=IBV_WC_REM_ACCESS_ERR");
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE);
	post(a.qp, .id = 2, .op = VERBENA_OP_READ);
	post(a.qp, .id = 3, .op = VERBENA_OP_WRITE);
	post(a.qp, .id = 4, .op = VERBENA_OP_WRITE);
	expect_wc(a.cq, 1, SUCCESS);
	expect_wc(a.cq, 2, SUCCESS);
	assert_int_equal(expect_wc(a.cq, 3, REM_ACCESS_ERR).reason, REASON_INJECTED);
	expect_wc(a.cq, 4, WR_FLUSH_ERR);
	expect_state(a.qp, ERR);

	ends_reconnect(&a, &b);
	add_rule(b.guest, "error --op=recv --status=1");
	post_recv(b.qp, 5, mr_sge(b.mr, 0, 64));
	post(a.qp, .id = 6, .op = VERBENA_OP_SEND);
	expect_wc(b.cq, 5, LOC_LEN_ERR);
}

static void a_receiver_is_not_ready(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	a.qp->attr.rnr_retry = 3;
	qp_connect(a.qp, b.qp);
	add_rule(b.guest, "rnr --count=3");
	expect_traffic(&a, &b, 64);
	expect_counter(a.guest, RX_RNR_NAKS, 3);

	add_rule(b.guest, "rnr");
	post_recv(b.qp, 1, mr_sge(b.mr, 0, 64));
	post(a.qp, .id = 2, .op = VERBENA_OP_SEND);
	expect_wc(a.cq, 2, RNR_RETRY_EXC_ERR);
}

static void a_command_fails(void **state)
{
	struct end end = end_create(sim_guest(*state), VERBENA_QP_RC);
	int status;

	add_rule(end.guest, "command --op=create-qp --nth=2");
	add_rule(end.guest, "command --op=modify-qp --qp=%u --errno=einval", end.qp->qpn);
	qp_move_to(guest_create_qp(end.guest, VERBENA_QP_RC, &end.qp->spec), VERBENA_QPS_INIT);
	assert_null(guest_try_create_qp(end.guest, VERBENA_QP_RC, &end.qp->spec, &status));
	assert_int_equal(status, VERBENA_CMD_NO_RESOURCES);
	assert_int_equal(qp_try_modify(end.qp, VERBENA_QPS_INIT, 0), VERBENA_CMD_INVALID);
	expect_state(end.qp, RESET);
}

static void the_device_fails_at_a_packet(void **state)
{
	struct end a, b;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	add_rule(b.guest, "fatal --direction=in --nth=3");
	expect_traffic(&a, &b, 64);
	post(a.qp, .id = 1, .op = VERBENA_OP_WRITE, .local = mr_sge(a.mr, 0, 65536),
	     .remote = mr_at(b.mr, 0));
	expect_wc(a.cq, 1, RETRY_EXC_ERR);
	assert_int_equal(guest_read(b.guest, VERBENA_REG_STATE), VERBENA_HW_FATAL);
	guest_probe(b.guest);
}

static void managers_connect(struct sim *sim, struct end *a, struct end *b)
{
	ends_create(sim, VERBENA_QP_GSI, a, b);
	a->qp->attr.qkey = htole32(GSI_QKEY);
	b->qp->attr.qkey = htole32(GSI_QKEY);
	qp_connect(a->qp, b->qp);
	for (u64 i = 0; i < 4; i++) {
		post_recv(a->qp, 0, mr_sge(a->mr, 0, 512));
		post_recv(b->qp, 0, mr_sge(b->mr, 0, 512));
	}
}

static void send_cm(struct end *end, enum cm_attribute attribute, u8 local_id, u8 remote_id)
{
	struct cm_mad mad = {
		.class = CM_CLASS,
		.attribute = htobe16(attribute),
		.local_id = { local_id },
		.remote_id = { remote_id },
		.req.guid = { 1, 2, 3, 4, 5, 6, 7, 8 },
	};

	post(end->qp, .op = VERBENA_OP_SEND, .inline_data = &mad, .length = sizeof(mad),
	     .unsignaled = true);
}

static const struct cm_mad *expect_cm(struct end *end, enum cm_attribute attribute, u8 remote_id)
{
	const struct cm_mad *mad = (const void *)(end->mr->data + GRH_LENGTH);

	expect_wc(end->cq, 0, SUCCESS);
	assert_int_equal(be16toh(mad->attribute), attribute);
	assert_int_equal(mad->remote_id[0], remote_id);
	return mad;
}

static void a_request_is_rejected_by_a_rule_on_either_port(void **state)
{
	const struct cm_mad *reject;
	struct end e[2];

	managers_connect(*state, &e[0], &e[1]);
	for (int side = 0; side < 2; side++) {
		add_rule(e[side].guest, "reject --reason=%d --private-data=00:01:Fe --count=1",
			 8 + side);
		send_cm(&e[0], CM_REQ, 5, 0);
		reject = expect_cm(&e[0], CM_REJ, 5);
		assert_int_equal(be16toh(reject->rej.reason), 8 + side);
		assert_memory_equal(reject->rej.private_data, "\x00\x01\xfe\x00", 4);
		expect_no_wc(e[1].cq);
	}
	send_cm(&e[0], CM_REQ, 5, 0);
	expect_cm(&e[1], CM_REQ, 0);
}

static void a_timeout_goes_to_the_listener(void **state)
{
	const struct cm_mad *reject;
	struct end a, b;

	managers_connect(*state, &a, &b);
	add_rule(b.guest, "reject --reason=4");
	send_cm(&a, CM_REQ, 5, 0);
	expect_cm(&b, CM_REQ, 0);
	send_cm(&b, CM_REP, 6, 5);

	reject = expect_cm(&b, CM_REJ, 6);
	assert_int_equal(be16toh(reject->rej.reason), CM_REASON_TIMEOUT);
	assert_int_equal(reject->local_id[0], 5);
	assert_memory_equal(reject->rej.info, "\1\2\3\4\5\6\7\10", 8);
	assert_int_equal(be16toh(expect_cm(&a, CM_REJ, 5)->rej.reason), CM_REASON_CONSUMER);
}

static void bad_rules_name_their_fault(void **state)
{
	static const char *const cases[][2] = {
		{ "lose", "not one of drop, delay" },
		{ "drop --nth=0", "--nth: \"0\" is not a number from 1" },
		{ "drop --every=-2", "--every" },
		{ "drop --nth=99999999999999999999", "--nth" },
		{ "drop --rate=5", "such as 0.05 or 5%" },
		{ "drop --rate=nan", "--rate" },
		{ "drop --rate=0", "--rate" },
		{ "drop --nth=1 --every=2", "only one of" },
		{ "drop --seed=1", "only with --rate" },
		{ "drop --qp=0x1000000", "--qp" },
		{ "drop --op=send,", "not one of send, write" },
		{ "drop --time=1ms", "--time does not go with drop" },
		{ "drop --colour=red", "unknown" },
		{ "delay", "needs --time" },
		{ "delay --time=10", "such as 50us" },
		{ "delay --time=61s", "up to 60s" },
		{ "error --status=0", "is not a failure that" },
		{ "command --op=destroy-qp", "not one of create" },
		{ "reject --reason=65536", "from 0 to 65535" },
		{ "reject --reason=ECONNRESET", "from 0 to 65535" },
		{ "reject --private-data=abc", "two hexadecimal digits" },
	};
	struct guest *iwarp = sim_boot(*state, sim_add_port(*state, VERBENA_TRANSPORT_IWARP, NULL));
	struct guest *guest = sim_guest(*state);
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(try_rule(guest, cases[i][0], &err));
		if (!strstr(err.text, cases[i][1]))
			harness_fail("%s: %s", cases[i][0], err.text);
	}
	assert_null(try_rule(iwarp, "reject --reason=-5", &err));
	add_rule(iwarp, "reject --reason=%d", -ECONNRESET);

	for (int i = 0; i < FAULT_MAX_RULES; i++)
		add_rule(guest, "reject --private-data=%0*d", 2 * CM_REJ_PRIVATE_LENGTH, i);
	assert_null(try_rule(guest, "drop", &err));
}

RUN_TESTS(SIM_TEST(packet_rules_do_what_they_say),
	  SIM_TEST(a_packet_that_no_rule_matches_overtakes_too),
	  SIM_TEST(a_seed_repeats_its_choices),
	  SIM_TEST(a_rate_is_kept),
	  SIM_TEST(a_rule_takes_hold_of_a_running_connection_and_lets_go),
	  SIM_TEST(undetected_corruption_changes_one_bit),
	  SIM_TEST(loss_duplication_and_reordering_are_recovered),
	  SIM_TEST(a_request_fails_with_the_chosen_status),
	  SIM_TEST(a_receiver_is_not_ready),
	  SIM_TEST(a_command_fails),
	  SIM_TEST(the_device_fails_at_a_packet),
	  SIM_TEST(a_request_is_rejected_by_a_rule_on_either_port),
	  SIM_TEST(a_timeout_goes_to_the_listener),
	  SIM_TEST(bad_rules_name_their_fault))
