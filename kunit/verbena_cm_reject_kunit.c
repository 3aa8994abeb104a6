// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The reject tables, the choice between them, and the private-data decoders. */

#include <kunit/test.h>
#include <linux/prandom.h>
#include <rdma/ib_cm.h>
#include <rdma/iw_cm.h>
#include <rdma/verbena_cm.h>

#define UNKNOWN		"unknown reason"
#define IB_PADDED	IB_CM_REJ_PRIVATE_DATA_SIZE

/* Only a port's capability flags tell its transport. */
static struct rdma_cm_id *id_on_port(struct kunit *test, u32 core_cap_flags)
{
	struct ib_port_data *ports = kunit_kcalloc(test, 2, sizeof(*ports), GFP_KERNEL);
	struct ib_device *device = kunit_kzalloc(test, sizeof(*device), GFP_KERNEL);
	struct rdma_cm_id *id = kunit_kzalloc(test, sizeof(*id), GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, ports && device && id);
	ports[1].immutable.core_cap_flags = core_cap_flags;
	device->port_data = ports;
	device->phys_port_cnt = 1;
	id->device = device;
	id->port_num = 1;
	return id;
}

static struct verbena_reject *decode(struct kunit *test, struct rdma_cm_id *id,
				     const struct rdma_cm_event *event,
				     enum verbena_cm_protocol protocol)
{
	struct verbena_reject *reject = kunit_kmalloc(test, sizeof(*reject), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, reject);
	memset(reject, 0xa5, sizeof(*reject));
	KUNIT_ASSERT_EQ(test, verbena_reject_decode(reject, id, event, protocol), 0);
	return reject;
}

/* The data is in a buffer of exactly @len bytes, so that KASAN sees an over-read. */
static struct verbena_reject *refuse(struct kunit *test, struct rdma_cm_id *id, int status,
				     enum verbena_cm_protocol protocol, const u8 *data, u8 len)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_REJECTED, .status = status };
	u8 *copy = kunit_kmalloc(test, len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, copy);
	memcpy(copy, data, len);
	event.param.conn.private_data = copy;
	event.param.conn.private_data_len = len;
	return decode(test, id, &event, protocol);
}

static void expect_in_line(struct kunit *test, const struct verbena_reject *reject,
			   const char *text)
{
	KUNIT_EXPECT_NOT_NULL_MSG(test, strstr(reject->line, text), "no \"%s\" in: %s", text,
				  reject->line);
}

static void knows_all_that_the_kernel_knows(struct kunit *test)
{
	int known = 0;

	for (int reason = -MAX_ERRNO; reason <= U16_MAX; reason++) {
		if (strcmp(ibcm_reject_msg(reason), ibcm_reject_msg(0))) {
			KUNIT_EXPECT_EQ(test, verbena_reject_lookup(VERBENA_CM_IB, reason)->reason,
					reason);
			known++;
		}
		if (strcmp(iwcm_reject_msg(reason), iwcm_reject_msg(0))) {
			KUNIT_EXPECT_EQ(test,
					verbena_reject_lookup(VERBENA_CM_IWARP, reason)->reason,
					reason);
			known++;
		}
	}
	KUNIT_EXPECT_GE(test, known, 33 + 3);
}

static void rows_have_the_right_numbers(struct kunit *test)
{
	static const struct {
		int reason, error;
		bool retry;
		const char *name;
	} rows[] = {
		{ IB_CM_REJ_NO_QP, -ENOBUFS, true, "no QP available" },
		{ IB_CM_REJ_TIMEOUT, -ETIMEDOUT, true, "timeout" },
		{ IB_CM_REJ_INVALID_SERVICE_ID, -ECONNREFUSED, true, "invalid service ID" },
		{ IB_CM_REJ_STALE_CONN, -ESTALE, true, "stale connection" },
		{ IB_CM_REJ_INVALID_GID, -EADDRNOTAVAIL, false, "invalid GID" },
		{ IB_CM_REJ_INVALID_ALT_SL, -EINVAL, false, "invalid alternate SL" },
		{ IB_CM_REJ_INVALID_MTU, -EMSGSIZE, false, "invalid path MTU" },
		{ IB_CM_REJ_CONSUMER_DEFINED, -ECONNREFUSED, false, "consumer reject" },
		{ IB_CM_REJ_INVALID_ALT_FLOW_LABEL, -EINVAL, false,
		  "invalid alternate flow label" },
		{ -ECONNREFUSED, -ECONNREFUSED, true, "connection refused" },
		{ -ECONNRESET, -ECONNRESET, true, "connection reset" },
		{ -ETIMEDOUT, -ETIMEDOUT, true, "timed out" },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct verbena_reject_reason *row;

		row = verbena_reject_lookup(VERBENA_CM_NO_DEVICE, rows[i].reason);
		KUNIT_EXPECT_STREQ(test, row->name, rows[i].name);
		KUNIT_EXPECT_EQ(test, row->error, rows[i].error);
		KUNIT_EXPECT_EQ(test, row->retry, rows[i].retry);
	}
}

static void odd_reasons_have_text(struct kunit *test)
{
	static const int ib[] = { 0, 34, 36, 65535, -1, -ECONNREFUSED, INT_MIN, INT_MAX };
	static const int iwarp[] = { 0, 1, 8, ECONNREFUSED, -MAX_ERRNO, INT_MIN, INT_MAX };

	for (int i = 0; i < ARRAY_SIZE(ib); i++)
		KUNIT_EXPECT_STREQ(test, verbena_ibcm_reject_msg(ib[i]), UNKNOWN);
	for (int i = 0; i < ARRAY_SIZE(iwarp); i++)
		KUNIT_EXPECT_STREQ(test, verbena_iwcm_reject_msg(iwarp[i]), UNKNOWN);
}

static void transport_picks_the_table(struct kunit *test)
{
	static const struct {
		u32 flags;
		enum verbena_cm_transport transport;
	} ports[] = {
		{ RDMA_CORE_PORT_IBA_IB, VERBENA_CM_IB },
		{ RDMA_CORE_PORT_IBA_ROCE, VERBENA_CM_ROCE },
		{ RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP, VERBENA_CM_ROCE },
		{ RDMA_CORE_PORT_IWARP, VERBENA_CM_IWARP },
	};
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_REJECTED };

	for (int i = 0; i < ARRAY_SIZE(ports); i++) {
		struct rdma_cm_id *id = id_on_port(test, ports[i].flags);
		bool iwarp = ports[i].transport == VERBENA_CM_IWARP;

		KUNIT_EXPECT_STREQ(test, verbena_rdma_reject_msg(id, 8),
				   iwarp ? UNKNOWN : "invalid service ID");
		KUNIT_EXPECT_STREQ(test, verbena_rdma_reject_msg(id, -ECONNREFUSED),
				   iwarp ? "connection refused" : UNKNOWN);
		KUNIT_EXPECT_EQ(test, decode(test, id, &event, VERBENA_CM_OPAQUE)->transport,
				ports[i].transport);
	}
}

static void without_a_device_the_sign_picks(struct kunit *test)
{
	struct rdma_cm_id *ids[] = { NULL, id_on_port(test, 0), id_on_port(test, 0) };

	ids[1]->device = NULL;
	ids[2]->port_num = 0;
	for (int i = 0; i < ARRAY_SIZE(ids); i++) {
		KUNIT_EXPECT_STREQ(test, verbena_rdma_reject_msg(ids[i], 28), "consumer reject");
		KUNIT_EXPECT_STREQ(test, verbena_rdma_reject_msg(ids[i], -ETIMEDOUT), "timed out");
		KUNIT_EXPECT_STREQ(test, verbena_rdma_reject_msg(ids[i], INT_MIN), UNKNOWN);
	}
}

static void events_are_taken_apart(struct kunit *test)
{
	struct rdma_cm_id *id = id_on_port(test, RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP);
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_REJECTED, .status = 8 };
	struct verbena_reject *reject = decode(test, id, &event, VERBENA_CM_NVME);

	KUNIT_EXPECT_EQ(test, reject->reason, 8);
	KUNIT_EXPECT_EQ(test, reject->error, -ECONNREFUSED);
	KUNIT_EXPECT_EQ(test, reject->data.len, 0);
	expect_in_line(test, reject, "rejected on RoCE, status 8 (invalid service ID): nothing");

	/* Outside a REJ, an InfiniBand port's status is an errno too. */
	event = (struct rdma_cm_event){ .event = RDMA_CM_EVENT_UNREACHABLE, .status = -ETIMEDOUT };
	reject = decode(test, id, &event, VERBENA_CM_OPAQUE);
	KUNIT_EXPECT_EQ(test, reject->error, -ETIMEDOUT);
	KUNIT_EXPECT_TRUE(test, reject->retry);
	expect_in_line(test, reject, "did not answer in time");

	event = (struct rdma_cm_event){ .event = RDMA_CM_EVENT_CONNECT_ERROR, .status = -ENOSPC };
	KUNIT_EXPECT_EQ(test, decode(test, id, &event, VERBENA_CM_OPAQUE)->error, -ENOSPC);
	event.status = INT_MIN;
	KUNIT_EXPECT_EQ(test, decode(test, id, &event, VERBENA_CM_OPAQUE)->error, -ECONNABORTED);

	event.event = RDMA_CM_EVENT_ESTABLISHED;
	KUNIT_EXPECT_EQ(test, verbena_reject_decode(reject, id, &event, VERBENA_CM_OPAQUE),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, reject->reason, -ETIMEDOUT);
}

static const struct format {
	enum verbena_cm_protocol protocol;
	u8 data[IB_PADDED];
	u8 len;
	int status;
	int error;
	const char *text;
} formats[] = {
	{ VERBENA_CM_NVME, { 0, 0, 3, 0 }, 4, 3, -EINVAL, "NVMe-oF status 3: the target has no" },
	{ VERBENA_CM_NVME, { 0, 0, 6, 0 }, 4, 6, -ENOBUFS, "a retry may help" },
	{ VERBENA_CM_NVME, { 0, 0, 99, 0 }, 4, 99, -ECONNREFUSED, "unknown status" },
	{ VERBENA_CM_NVME, { 1, 0, 3, 0 }, 4, 0, -ECONNREFUSED, "private data 010003" },
	{ VERBENA_CM_SRP, { 0xc2, 0, 0, 0, 0, 1, 0, 6 }, 8, 0x10006, -EUSERS, "SRP status" },
	{ VERBENA_CM_SRP, { 0xc0, 0, 0, 0, 0, 1, 0, 6 }, 8, 0, -ECONNREFUSED, "private data c0" },
	{ VERBENA_CM_RTRS, { 0xbd, 0x1b, 0, 2, 0xf0, 0xff }, 6, -16, -EBUSY, "RTRS status -16" },
	{ VERBENA_CM_RTRS, { 0x1b, 0xbd, 0, 2, 0xf0, 0xff }, 6, 0, -ECONNREFUSED, "data 1bbd" },
	{ VERBENA_CM_RDS, { 1, 0, 0, 0 }, 4, 1, -EPROTONOSUPPORT, "incompatible" },
	{ VERBENA_CM_RDS, { 0, 0, 0, 1 }, 4, 1, -EPROTONOSUPPORT, "incompatible" },
	{ VERBENA_CM_RDS, { 0xf4, 0xff, 0xff, 0xff }, 4, -12, -ENOBUFS, "RDS status -12" },
	{ VERBENA_CM_RDS, { 2, 0, 0, 0 }, 4, 0, -ECONNREFUSED, "private data 02" },
	{ VERBENA_CM_OPAQUE, { 0, 0, 3, 0 }, 4, 0, -ECONNREFUSED, "private data 000003" },
	{ 99, { 0, 0, 3, 0 }, 4, 0, -ECONNREFUSED, "private data 000003" },
};

static void protocols_are_decoded(struct kunit *test)
{
	struct rdma_cm_id *iwarp = id_on_port(test, RDMA_CORE_PORT_IWARP);
	struct rdma_cm_id *ib = id_on_port(test, RDMA_CORE_PORT_IBA_IB);

	for (const struct format *f = formats; f < formats + ARRAY_SIZE(formats); f++) {
		struct verbena_reject *rejects[] = {
			refuse(test, ib, 28, f->protocol, f->data, IB_PADDED),
			refuse(test, iwarp, -ECONNREFUSED, f->protocol, f->data, f->len),
			refuse(test, iwarp, -ECONNRESET, f->protocol, f->data, f->len),
		};

		for (int i = 0; i < ARRAY_SIZE(rejects); i++) {
			KUNIT_EXPECT_EQ(test, rejects[i]->protocol_status, f->status);
			KUNIT_EXPECT_EQ(test, !rejects[i]->protocol_msg, !f->status);
			KUNIT_EXPECT_EQ(test, rejects[i]->error, f->error);
			KUNIT_EXPECT_MEMEQ(test, rejects[i]->data.bytes, f->data, IB_PADDED);
			expect_in_line(test, rejects[i], f->text);
		}
	}
}

static void short_zero_and_foreign_data_are_not_decoded(struct kunit *test)
{
	struct rdma_cm_id *iwarp = id_on_port(test, RDMA_CORE_PORT_IWARP);
	struct rdma_cm_id *ib = id_on_port(test, RDMA_CORE_PORT_IBA_IB);
	static const u8 zeros[IB_PADDED];
	struct verbena_reject *reject;

	for (const struct format *f = formats; f < formats + ARRAY_SIZE(formats); f++) {
		for (int len = 0; len < f->len; len++) {
			reject = refuse(test, iwarp, -ECONNREFUSED, f->protocol, f->data, len);
			KUNIT_EXPECT_NULL(test, reject->protocol_msg);
		}

		reject = refuse(test, ib, 28, f->protocol, zeros, IB_PADDED);
		KUNIT_EXPECT_NULL(test, reject->protocol_msg);
		expect_in_line(test, reject, "it gave no reason");

		/* Reason 8 comes from the connection manager, not from the protocol. */
		KUNIT_EXPECT_NULL(test, refuse(test, ib, 8, f->protocol, f->data,
					       IB_PADDED)->protocol_msg);
	}
}

static void every_line_is_whole(struct kunit *test)
{
	struct rdma_cm_id *iwarp = id_on_port(test, RDMA_CORE_PORT_IWARP);
	struct rdma_cm_id *ib = id_on_port(test, RDMA_CORE_PORT_IBA_IB);
	struct rnd_state random;
	u8 data[U8_MAX];

	prandom_seed_state(&random, 1);
	for (int status = -EHWPOISON; status < 40; status++) {
		struct verbena_reject *reject;

		prandom_bytes_state(&random, data, sizeof(data));
		reject = refuse(test, status < 0 ? iwarp : ib, status,
				prandom_u32_state(&random) % (VERBENA_CM_RDS + 1), data, U8_MAX);
		KUNIT_EXPECT_LT(test, reject->error, 0);
		KUNIT_EXPECT_NULL(test, strchr(reject->line, '\n'));
		expect_in_line(test, reject, reject->row->name);
		expect_in_line(test, reject, " help)");
	}
}

static struct kunit_case reject_cases[] = {
	KUNIT_CASE(knows_all_that_the_kernel_knows),
	KUNIT_CASE(rows_have_the_right_numbers),
	KUNIT_CASE(odd_reasons_have_text),
	KUNIT_CASE(transport_picks_the_table),
	KUNIT_CASE(without_a_device_the_sign_picks),
	KUNIT_CASE(events_are_taken_apart),
	KUNIT_CASE(protocols_are_decoded),
	KUNIT_CASE(short_zero_and_foreign_data_are_not_decoded),
	KUNIT_CASE(every_line_is_whole),
	{}
};

static struct kunit_suite reject_suite = {
	.name = "verbena_cm_reject",
	.test_cases = reject_cases,
};

kunit_test_suite(reject_suite);

MODULE_DESCRIPTION("KUnit tests of verbena_cm's reject tables and decoders");
MODULE_LICENSE("Dual BSD/GPL");
