// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The QP state machine: every pair of states, for each type of QP. */

#include <kunit/test.h>
#include <linux/module.h>

#include "../drivers/infiniband/hw/verbena/verbena_verbs.h"

#define STATES		(IB_QPS_ERR + 1)

#define INIT_DATAGRAM	(IB_QP_PKEY_INDEX | IB_QP_QKEY)
#define INIT_CONNECTED	(IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS)
#define RTR_CONNECTED	(IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN)
#define RTR_RELIABLE	(RTR_CONNECTED | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER)
#define RTS_RELIABLE	(IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | \
			 IB_QP_MAX_QP_RD_ATOMIC)

/* What each type needs to enter INIT, RTR and RTS from the state before. */
static const struct qp_type {
	const char *name;
	enum ib_qp_type type;
	int needs[STATES];
} qp_types[] = {
	{ "SMI", IB_QPT_SMI, { 0, INIT_DATAGRAM, 0, IB_QP_SQ_PSN } },
	{ "GSI", IB_QPT_GSI, { 0, INIT_DATAGRAM, 0, IB_QP_SQ_PSN } },
	{ "UD", IB_QPT_UD, { 0, INIT_DATAGRAM | IB_QP_PORT, 0, IB_QP_SQ_PSN } },
	{ "UC", IB_QPT_UC, { 0, INIT_CONNECTED, RTR_CONNECTED, IB_QP_SQ_PSN } },
	{ "RC", IB_QPT_RC, { 0, INIT_CONNECTED, RTR_RELIABLE, RTS_RELIABLE } },
	{ "XRC_INI", IB_QPT_XRC_INI, { 0, INIT_CONNECTED, RTR_CONNECTED, RTS_RELIABLE } },
	{ "XRC_TGT", IB_QPT_XRC_TGT,
	  { 0, INIT_CONNECTED, RTR_RELIABLE, IB_QP_SQ_PSN | IB_QP_TIMEOUT } },
	{ "RAW_PACKET", IB_QPT_RAW_PACKET, { 0, IB_QP_PORT } },
};

KUNIT_ARRAY_PARAM_DESC(qp_type, qp_types, name);

/*
 * A row for each state, and a column for each that is asked for: RESET, INIT, RTR, RTS,
 * SQD, SQE, ERR. A digit is the state that results, and a dash is a refusal.
 */
static const char ib_outcomes[STATES][STATES + 1] = {
	"01-----", "012---6", "0--3--6", "0--34-6", "0--34-6", "0--3--6", "0-----6",
};

static const char iwarp_outcomes[STATES][STATES + 1] = {
	"01--6-6", "012-6-6", "0-2-6-6", "0--34-6", "0---4-6", "0---656", "0---6-6",
};

static int outcome(char cell)
{
	return cell == '-' ? -EINVAL : cell - '0';
}

static int next_state(enum verbena_transport transport, enum ib_qp_type type, enum ib_qp_state cur,
		      const struct ib_qp_attr *attr, int mask)
{
	static struct verbena_adapter adapter = { .limits.max_rd_atomic = VERBENA_MAX_RD_ATOMIC };
	static struct verbena_dev dev = { .adapter = &adapter };

	adapter.caps.transport = transport;
	return verbena_qp_next_state(&dev.ibdev, type, cur, attr, mask);
}

static struct ib_qp_attr sound_attr(enum ib_qp_state state)
{
	return (struct ib_qp_attr) {
		.qp_state = state,
		.port_num = VERBENA_PORT,
		.path_mtu = IB_MTU_1024,
	};
}

static int request(enum verbena_transport transport, enum ib_qp_type type, int from, int to,
		   int mask)
{
	struct ib_qp_attr attr = sound_attr(to);

	return next_state(transport, type, from, &attr, IB_QP_STATE | mask);
}

static void check_pair(struct kunit *test, enum verbena_transport transport, int from, int to)
{
	const struct qp_type *qp = test->param_value;
	unsigned long needs = to == from + 1 ? qp->needs[to] : 0;
	int bit;

	KUNIT_EXPECT_EQ_MSG(test, request(transport, qp->type, from, to, needs),
			    outcome(ib_outcomes[from][to]), "from %d to %d", from, to);

	for_each_set_bit(bit, &needs, BITS_PER_LONG)
		KUNIT_EXPECT_EQ_MSG(test, request(transport, qp->type, from, to, needs & ~BIT(bit)),
				    -EINVAL, "from %d to %d without bit %d", from, to, bit);

	/* The peer is chosen once, on the way to RTR. */
	if (!(needs & IB_QP_DEST_QPN))
		KUNIT_EXPECT_EQ_MSG(test,
				    request(transport, qp->type, from, to, needs | IB_QP_DEST_QPN),
				    -EINVAL, "from %d to %d with a peer", from, to);
}

static void every_pair(struct kunit *test)
{
	int from, to;

	for (from = 0; from < STATES; from++) {
		for (to = 0; to < STATES; to++) {
			check_pair(test, VERBENA_TRANSPORT_ROCE, from, to);
			check_pair(test, VERBENA_TRANSPORT_IB, from, to);
		}
	}
}

static void every_iwarp_pair(struct kunit *test)
{
	int from, to;

	for (from = 0; from < STATES; from++)
		for (to = 0; to < STATES; to++)
			KUNIT_EXPECT_EQ_MSG(test,
					    request(VERBENA_TRANSPORT_IWARP, IB_QPT_RC, from, to,
						    IB_QP_PORT),
					    outcome(iwarp_outcomes[from][to]),
					    "from %d to %d", from, to);
}

static void state_is_optional(struct kunit *test)
{
	struct ib_qp_attr attr = sound_attr(IB_QPS_ERR);

	KUNIT_EXPECT_EQ(test, next_state(VERBENA_TRANSPORT_ROCE, IB_QPT_RC, IB_QPS_RTS,
					 &attr, IB_QP_MIN_RNR_TIMER), IB_QPS_RTS);
}

static void claimed_state_must_be_true(struct kunit *test)
{
	struct ib_qp_attr attr = sound_attr(IB_QPS_RTS);
	int mask = IB_QP_STATE | IB_QP_CUR_STATE;

	attr.cur_qp_state = IB_QPS_SQE;
	KUNIT_EXPECT_EQ(test, next_state(VERBENA_TRANSPORT_IB, IB_QPT_UD, IB_QPS_SQE,
					 &attr, mask), IB_QPS_RTS);
	KUNIT_EXPECT_EQ(test, next_state(VERBENA_TRANSPORT_IB, IB_QPT_UD, IB_QPS_RTS,
					 &attr, mask), -EINVAL);
}

static void absent_features(struct kunit *test)
{
	static const int masks[] = { IB_QP_ALT_PATH, IB_QP_PATH_MIG_STATE, IB_QP_RATE_LIMIT };
	int i;

	for (i = 0; i < ARRAY_SIZE(masks); i++)
		KUNIT_EXPECT_EQ(test, request(VERBENA_TRANSPORT_IB, IB_QPT_RC, IB_QPS_RTS,
					      IB_QPS_RTS, masks[i]), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, request(VERBENA_TRANSPORT_IB, IB_QPT_RC, IB_QPS_RTS, STATES, 0),
			-EINVAL);
}

/* Takes an RC QP through the step that sets the attributes in @mask. */
static int step_with(struct ib_qp_attr *attr, int mask)
{
	static const int needs[] = { 0, INIT_CONNECTED, RTR_RELIABLE, RTS_RELIABLE };

	attr->qp_state = IB_QPS_INIT;
	while (!(needs[attr->qp_state] & mask))
		attr->qp_state++;

	return next_state(VERBENA_TRANSPORT_IB, IB_QPT_RC, attr->qp_state - 1, attr,
			  IB_QP_STATE | needs[attr->qp_state]);
}

static void attribute_limits(struct kunit *test)
{
	static const struct ib_qp_attr limits = {
		.port_num = 1,
		.pkey_index = VERBENA_MAX_PKEYS - 1,
		.path_mtu = IB_MTU_4096,
		.dest_qp_num = 0xffffff,
		.min_rnr_timer = 31,
		.max_dest_rd_atomic = VERBENA_MAX_RD_ATOMIC,
		.timeout = 31,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.max_rd_atomic = VERBENA_MAX_RD_ATOMIC,
	};
	unsigned long masks = (INIT_CONNECTED | RTR_RELIABLE | RTS_RELIABLE) &
			      ~(IB_QP_ACCESS_FLAGS | IB_QP_AV | IB_QP_RQ_PSN | IB_QP_SQ_PSN);
	struct ib_qp_attr attr;
	int bit;

	for_each_set_bit(bit, &masks, BITS_PER_LONG) {
		attr = limits;
		KUNIT_EXPECT_GT_MSG(test, step_with(&attr, BIT(bit)), 0, "bit %d", bit);

		attr.port_num += BIT(bit) == IB_QP_PORT;
		attr.pkey_index += BIT(bit) == IB_QP_PKEY_INDEX;
		attr.path_mtu += BIT(bit) == IB_QP_PATH_MTU;
		attr.dest_qp_num += BIT(bit) == IB_QP_DEST_QPN;
		attr.min_rnr_timer += BIT(bit) == IB_QP_MIN_RNR_TIMER;
		attr.max_dest_rd_atomic += BIT(bit) == IB_QP_MAX_DEST_RD_ATOMIC;
		attr.timeout += BIT(bit) == IB_QP_TIMEOUT;
		attr.retry_cnt += BIT(bit) == IB_QP_RETRY_CNT;
		attr.rnr_retry += BIT(bit) == IB_QP_RNR_RETRY;
		attr.max_rd_atomic += BIT(bit) == IB_QP_MAX_QP_RD_ATOMIC;
		KUNIT_EXPECT_EQ_MSG(test, step_with(&attr, BIT(bit)), -EINVAL, "bit %d", bit);
	}
}

static struct kunit_case verbena_qp_state_cases[] = {
	KUNIT_CASE_PARAM(every_pair, qp_type_gen_params),
	KUNIT_CASE(every_iwarp_pair),
	KUNIT_CASE(state_is_optional),
	KUNIT_CASE(claimed_state_must_be_true),
	KUNIT_CASE(absent_features),
	KUNIT_CASE(attribute_limits),
	{}
};

static struct kunit_suite verbena_qp_state_suite = {
	.name = "verbena_qp_state",
	.test_cases = verbena_qp_state_cases,
};

kunit_test_suite(verbena_qp_state_suite);

MODULE_DESCRIPTION("KUnit tests of Verbena's QP state machine");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
