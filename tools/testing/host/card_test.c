// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cards by name, and from "ibv_devinfo -v" as people paste it. */
#include <stdio.h>
#include <string.h>

#include "config/cards.h"
#include "harness/test.h"

static const char *const listing[][2] = {
	{ "hca_id", "mlx5_0" }, { "transport", "InfiniBand (0)" },
	{ "node_guid", "0000:0000:0000:0001" }, { "vendor_id", "0x02c9" },
	{ "max_mr_size", "0xffffffffffffffff" }, { "max_qp", "1000" }, { "max_qp_wr", "16351" },
	{ "device_cap_flags", "0x01120000" }, { "max_sge", "12" }, { "max_sge_rd", "30" },
	{ "max_cq", "16777216" }, { "max_cqe", "65535" }, { "max_mr", "-1" }, { "max_pd", "32764" },
	{ "max_qp_rd_atom", "16" }, { "max_qp_init_rd_atom", "4" },
	{ "atomic_cap", "ATOMIC_NONE (0)" }, { "max_mw", "100" }, { "max_mcast_grp", "8" },
	{ "max_mcast_qp_attach", "48" }, { "max_srq", "500" }, { "max_srq_wr", "16383" },
	{ "max_srq_sge", "31" }, { "completion timestamp_mask", "0x7fffffffffffffff" },
	{ "general_odp_caps", "ODP_SUPPORT" }, { "rc_odp_caps", "SUPPORT_SEND" },
	/* Tag matching's. */
	{ "max_sge", "1" },
};

static char text[8192];
static struct error err;

/* Adds the first @lines lines to the text, with @value in place of that of @key. */
static void append(const char *format, size_t lines, const char *key, const char *value)
{
	for (size_t i = 0; i < min(lines, ARRAY_SIZE(listing)); i++) {
		size_t used = strlen(text);

		snprintf(text + used, sizeof(text) - used, format, listing[i][0],
			 key && !strcmp(key, listing[i][0]) ? value : listing[i][1]);
	}
}

static int parse(struct card *card)
{
	int result = card_from_devinfo(card, text, &err);

	text[0] = '\0';
	return result;
}

static void expect_the_card(void)
{
	static const u64 limits[CARD_LIMITS] = {
		[CARD_MAX_QP] = 1000, [CARD_MAX_QP_WR] = 16351, [CARD_MAX_SGE] = 12,
		[CARD_MAX_RECV_SGE] = 12, [CARD_MAX_SGE_RD] = 12, [CARD_MAX_INLINE_DATA] = 828,
		[CARD_MAX_QP_RD_ATOM] = 4, [CARD_MAX_CQ] = DEVICE_MAX_CQS, [CARD_MAX_CQE] = 65535,
		[CARD_MAX_MR] = DEVICE_MAX_MRS, [CARD_MAX_MR_SIZE] = DEVICE_MAX_MR_SIZE,
		[CARD_MAX_PD] = 32764, [CARD_MAX_SRQ] = 500, [CARD_MAX_SRQ_WR] = 16383,
		[CARD_MAX_SRQ_SGE] = 30, [CARD_MAX_MCAST_GRP] = 8, [CARD_MAX_MCAST_QP_ATTACH] = 48,
	};
	struct card card;

	if (parse(&card))
		fail_msg("%s", err.text);
	assert_memory_equal(card.limits, limits, sizeof(limits));
	assert_true(card.absent & VERBENA_CAP_ATOMICS && card.absent & VERBENA_CAP_SRQ_RESIZE &&
		    card.absent & VERBENA_CAP_FLUSH && card.absent & VERBENA_CAP_DEVICE_MEMORY);
	assert_false(card.absent & (VERBENA_CAP_XRC | VERBENA_CAP_WINDOW1 | VERBENA_CAP_WINDOW2 |
				    VERBENA_CAP_TIMESTAMPS | VERBENA_CAP_UC | VERBENA_CAP_PAGING));
}

static void expect_error(const char *part)
{
	struct card card;

	assert_int_equal(parse(&card), -1);
	if (!strstr(err.text, part))
		fail_msg("\"%s\" lacks \"%s\"", err.text, part);
}

static void however_it_was_pasted(void **state)
{
	static const char *const formats[] = {
		"\t%s:\t\t\t%s\n", "%s: %s\r\n", "%s:%s\r", "> >   %s :   %s  \n\n", "%s: %s ",
		"2026-01-02T03:04:05.678Z [node1] %s:\t%s\n", "\033[1;32m%s\033[0m:\t\033[0m%s\n",
		"\xc2\xa0\xc2\xa0%s:\xc2\xa0%s\n", "**%s:** `%s`<br>\n", "\"%s:\t%s\",\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		strcpy(text, "\xef\xbb\xbfHere is mine:\n```\nme@host:~$ ibv_devinfo -v\n");
		append(formats[i], SIZE_MAX, NULL, NULL);
		expect_the_card();
	}
}

static void several_devices_must_agree(void **state)
{
	append("%s: %s\n", SIZE_MAX, NULL, NULL);
	append("%s: %s\n", SIZE_MAX, "hca_id", "mlx5_1");
	expect_the_card();

	/* First without -v, and then with it. */
	append("%s: %s\n", 4, "vendor_id", "0x8086");
	append("%s: %s\n", SIZE_MAX, NULL, NULL);
	expect_the_card();

	append("%s: %s\n", SIZE_MAX, "hca_id", "irdma0");
	append("%s: %s\n", SIZE_MAX, "max_qp", "999");
	expect_error("irdma0 and mlx5_0 differ");
}

static void what_cannot_be_read_is_named(void **state)
{
	expect_error("with the -v");
	append("%s: %s\n", 4, NULL, NULL);
	expect_error("no max_qp_wr for mlx5_0");
	append("%s: %s\n", 12, NULL, NULL);
	expect_error("no max_mr");
	append("%s: %s\n", SIZE_MAX, "max_qp", "lots");
	expect_error("max_qp is \"lots\"");
	append("%s: %s\n", SIZE_MAX, "max_cqe", "65,535");
	expect_error("max_cqe is \"65,535\"");
	append("%s: %s\n", SIZE_MAX, "max_qp_wr", "16");
	expect_error("max_qp_wr is 16, but a guest's kernel needs at least 512");
}

static void least_is_what_all_grant(void **state)
{
	static const char *const names[] = { "ConnectX", "E810", "broadcom", "ionic", "erdma" };
	struct card card, least, lowest = verbena_card;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_true(card_by_name(&card, names[i]));
		assert_int_equal(card_check(&card, &err), 0);
		lowest.absent |= card.absent;
		for (int limit = 0; limit < CARD_LIMITS; limit++)
			lowest.limits[limit] = min(lowest.limits[limit], card.limits[limit]);
	}
	assert_true(card_by_name(&least, "least"));
	assert_memory_equal(least.limits, lowest.limits, sizeof(least.limits));
	assert_int_equal(least.absent, lowest.absent);
	assert_int_equal(card_load(&card, "e811", &err), -1);
	assert_non_null(strstr(err.text, CARD_NAMES));
}

static void a_card_reaches_the_engine_unchanged(void **state)
{
	struct card sent, received;
	struct json_object *object;

	assert_true(card_by_name(&sent, "least"));
	object = card_to_json(&sent);
	assert_int_equal(card_from_json(&received, object, &err), 0);
	json_object_put(object);
	assert_memory_equal(received.limits, sent.limits, sizeof(sent.limits));
	assert_int_equal(received.absent, sent.absent);
	assert_int_equal(card_from_json(&received, NULL, &err), -1);
}

RUN_TESTS(cmocka_unit_test(however_it_was_pasted),
	  cmocka_unit_test(several_devices_must_agree),
	  cmocka_unit_test(what_cannot_be_read_is_named),
	  cmocka_unit_test(least_is_what_all_grant),
	  cmocka_unit_test(a_card_reaches_the_engine_unchanged))
