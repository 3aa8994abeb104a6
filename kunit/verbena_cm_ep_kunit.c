// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The endpoint state machine, and all that an endpoint can do without a device. */

#include <kunit/test.h>
#include <linux/in.h>
#include <net/net_namespace.h>

#include "../drivers/infiniband/cm/ep_state.h"

#define STATES	(VERBENA_EP_CLOSED + 1)
#define INPUTS	(VERBENA_EP_IN_REINIT + 1)

static void every_state_and_input(struct kunit *test)
{
	/* States are letters, in the enum's order; a, i, n and b are errnos. */
	static const char states[] = "INQACDXZ";
	static const char * const expected[INPUTS] = {
		/*				 INQACDXZ */
		[VERBENA_EP_IN_CONNECT]		= "Naaaiann",
		[VERBENA_EP_IN_REQUEST]		= "Qaaaiann",
		[VERBENA_EP_IN_ACCEPT]		= "naAaiann",
		[VERBENA_EP_IN_REJECT]		= "naXaiann",
		[VERBENA_EP_IN_ESTABLISHED]	= "nCaCiann",
		[VERBENA_EP_IN_GRACEFUL]	= "nXXADann",
		[VERBENA_EP_IN_ABORT]		= "nXXXXXnn",
		[VERBENA_EP_IN_DRAINED]		= "naaaiaZn",
		[VERBENA_EP_IN_REINIT]		= "IbbbbbbI",
	};
	static const int errors[] = {
		['a'] = -EALREADY, ['i'] = -EISCONN, ['n'] = -ENOTCONN, ['b'] = -EBUSY,
	};

	for (int input = 0; input < INPUTS; input++) {
		for (int state = 0; state < STATES; state++) {
			u8 letter = expected[input][state];
			int next = errors[letter] ?: strchr(states, letter) - states;

			KUNIT_EXPECT_EQ_MSG(test, verbena_ep_next_state(state, input), next,
					    "state %d, input %d", state, input);
		}
	}
}

/* The final callback hangs on this: a live endpoint has one way out, and no way back. */
static void closing_is_the_only_way_out(struct kunit *test)
{
	for (int state = VERBENA_EP_CONNECTING; state < VERBENA_EP_CLOSED; state++) {
		for (int input = 0; input < INPUTS; input++) {
			int next = verbena_ep_next_state(state, input);

			KUNIT_EXPECT_TRUE(test, next < 0 || next >= state);
			KUNIT_EXPECT_TRUE(test, next != VERBENA_EP_CLOSED ||
					  state == VERBENA_EP_CLOSING);
		}
	}
}

static const struct verbena_conn_param defaults = VERBENA_CONN_PARAM_DEFAULTS;

/* Binding to this source fails at once, so no attempt reaches a device or a network. */
static const struct sockaddr_in nowhere = {
	.sin_family = AF_INET,
	.sin_port = cpu_to_be16(9),
	.sin_addr.s_addr = cpu_to_be32(0xcb007101),	/* 203.0.113.1, for documentation */
};

struct consumer {
	struct verbena_ep *ep;
	int prepared;
	int closed;
	int reconnects;
	int wait_error;
	bool destroy_in_callback;
};

static int connect_nowhere(struct verbena_ep *ep, const struct verbena_conn_param *param)
{
	const struct sockaddr *addr = (const struct sockaddr *)&nowhere;

	return verbena_ep_connect(ep, &init_net, addr, addr, param);
}

static int consumer_prepare(struct verbena_ep *ep, struct ib_device *device)
{
	struct consumer *consumer = verbena_ep_get_context(ep);

	consumer->prepared++;
	return -EIO;
}

static void consumer_closed(struct verbena_ep *ep, const struct verbena_ep_outcome *outcome)
{
	struct consumer *consumer = verbena_ep_get_context(ep);

	consumer->closed++;
	consumer->wait_error = verbena_ep_wait_closed(ep);
	if (consumer->destroy_in_callback)
		verbena_ep_destroy(ep);
	else if (consumer->closed <= consumer->reconnects && !verbena_ep_reinit(ep))
		connect_nowhere(ep, &defaults);
}

static const struct verbena_ep_ops consumer_ops = {
	.prepare = consumer_prepare,
	.closed = consumer_closed,
};

static int consumer_init(struct kunit *test)
{
	struct consumer *consumer = kunit_kzalloc(test, sizeof(*consumer), GFP_KERNEL);

	if (!consumer)
		return -ENOMEM;
	test->priv = consumer;
	consumer->ep = verbena_ep_create(&consumer_ops, consumer);
	return PTR_ERR_OR_ZERO(consumer->ep);
}

static void consumer_exit(struct kunit *test)
{
	struct consumer *consumer = test->priv;

	if (consumer && !IS_ERR_OR_NULL(consumer->ep))
		verbena_ep_destroy(consumer->ep);
}

static void idle_endpoint_refuses_calls(struct kunit *test)
{
	struct consumer *consumer = test->priv;
	struct verbena_ep *ep = consumer->ep;
	const struct ib_send_wr *bad = NULL;
	struct ib_qp_init_attr attr = {};
	struct ib_send_wr send = {};
	struct ib_recv_wr recv = {};

	KUNIT_EXPECT_EQ(test, verbena_ep_accept(ep, &defaults), -ENOTCONN);
	KUNIT_EXPECT_EQ(test, verbena_ep_reject(ep, NULL, 0), -ENOTCONN);
	KUNIT_EXPECT_EQ(test, verbena_ep_disconnect(ep, VERBENA_EP_GRACEFUL), -ENOTCONN);
	KUNIT_EXPECT_EQ(test, verbena_ep_disconnect(ep, VERBENA_EP_ABRUPT), -ENOTCONN);
	KUNIT_EXPECT_EQ(test, verbena_ep_wait_connected(ep, NULL, NULL), -ENOTCONN);
	KUNIT_EXPECT_EQ(test, PTR_ERR(verbena_ep_create_qp(ep, NULL, &attr)), -EPERM);
	KUNIT_EXPECT_EQ(test, verbena_ep_post_recv(ep, &recv, NULL), -ENOTCONN);
	KUNIT_EXPECT_EQ(test, verbena_ep_post_send(ep, &send, &bad), -ENOTCONN);
	KUNIT_EXPECT_PTR_EQ(test, bad, &send);
	KUNIT_EXPECT_EQ(test, verbena_ep_wait_closed(ep), 0);
	KUNIT_EXPECT_EQ(test, verbena_ep_get_state(ep), VERBENA_EP_IDLE);
	KUNIT_EXPECT_EQ(test, consumer->closed, 0);
}

static void bad_arguments_change_nothing(struct kunit *test)
{
	static const struct verbena_ep_ops no_final = { .prepare = consumer_prepare };
	struct sockaddr unix_addr = { .sa_family = AF_UNIX };
	struct verbena_listener_attr attr = {
		.net = &init_net, .addr = &unix_addr, .ep_ops = &consumer_ops,
	};
	struct consumer *consumer = test->priv;
	struct verbena_conn_param bad[6];

	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = defaults;
	bad[0].timeout_ms = 0;
	bad[1].retry_count = 8;
	bad[2].rnr_retry_count = 8;
	bad[3].ack_timeout = 32;
	bad[4].min_rnr_timer = 32;
	bad[5].private_data_len = 1;
	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_EQ(test, connect_nowhere(consumer->ep, &bad[i]), -EINVAL);

	bad[5].private_data_len = 256;
	KUNIT_EXPECT_EQ(test, connect_nowhere(consumer->ep, &bad[5]), -EMSGSIZE);
	KUNIT_EXPECT_EQ(test, verbena_ep_connect(consumer->ep, &init_net, NULL, &unix_addr,
						 &defaults), -EAFNOSUPPORT);
	KUNIT_EXPECT_EQ(test, verbena_ep_get_state(consumer->ep), VERBENA_EP_IDLE);

	KUNIT_EXPECT_EQ(test, PTR_ERR(verbena_ep_create(&no_final, NULL)), -EINVAL);
	KUNIT_EXPECT_EQ(test, PTR_ERR(verbena_listener_create(&attr)), -EAFNOSUPPORT);
}

static void failure_ends_once_and_needs_reinit(struct kunit *test)
{
	struct verbena_reject *reject = kunit_kzalloc(test, sizeof(*reject), GFP_KERNEL);
	struct consumer *consumer = test->priv;
	struct verbena_ep *ep = consumer->ep;

	KUNIT_ASSERT_NOT_NULL(test, reject);
	for (int round = 1; round <= 3; round++) {
		KUNIT_ASSERT_EQ(test, connect_nowhere(ep, &defaults), 0);
		KUNIT_EXPECT_LT(test, verbena_ep_wait_connected(ep, NULL, reject), 0);
		KUNIT_EXPECT_EQ(test, reject->event, RDMA_CM_EVENT_ADDR_ERROR);
		KUNIT_EXPECT_EQ(test, reject->transport, VERBENA_CM_NO_DEVICE);

		KUNIT_EXPECT_EQ(test, verbena_ep_wait_closed(ep), 0);
		KUNIT_EXPECT_EQ(test, consumer->closed, round);
		KUNIT_EXPECT_EQ(test, verbena_ep_get_state(ep), VERBENA_EP_CLOSED);
		KUNIT_EXPECT_EQ(test, connect_nowhere(ep, &defaults), -ENOTCONN);
		KUNIT_EXPECT_EQ(test, verbena_ep_reinit(ep), 0);
	}
	KUNIT_EXPECT_EQ(test, consumer->prepared, 0);
	KUNIT_EXPECT_EQ(test, consumer->wait_error, -EDEADLK);
}

static void final_callback_can_reconnect(struct kunit *test)
{
	struct consumer *consumer = test->priv;

	consumer->reconnects = 5;
	KUNIT_ASSERT_EQ(test, connect_nowhere(consumer->ep, &defaults), 0);
	for (int i = 0; i <= consumer->reconnects; i++)
		verbena_ep_wait_closed(consumer->ep);
	KUNIT_EXPECT_EQ(test, consumer->closed, 6);
}

static void destroy_stops_reconnecting(struct kunit *test)
{
	struct consumer *consumer = test->priv;
	int closed;

	consumer->reconnects = INT_MAX;
	KUNIT_ASSERT_EQ(test, connect_nowhere(consumer->ep, &defaults), 0);
	verbena_ep_destroy(consumer->ep);
	consumer->ep = NULL;

	closed = consumer->closed;
	verbena_cm_barrier();
	KUNIT_EXPECT_GE(test, closed, 1);
	KUNIT_EXPECT_EQ(test, consumer->closed, closed);
}

static void final_callback_can_destroy(struct kunit *test)
{
	struct consumer *consumer = test->priv;

	consumer->destroy_in_callback = true;
	KUNIT_ASSERT_EQ(test, connect_nowhere(consumer->ep, &defaults), 0);
	consumer->ep = NULL;
	verbena_cm_barrier();
	KUNIT_EXPECT_EQ(test, consumer->closed, 1);
}

static struct kunit_case ep_cases[] = {
	KUNIT_CASE(every_state_and_input),
	KUNIT_CASE(closing_is_the_only_way_out),
	KUNIT_CASE(idle_endpoint_refuses_calls),
	KUNIT_CASE(bad_arguments_change_nothing),
	KUNIT_CASE(failure_ends_once_and_needs_reinit),
	KUNIT_CASE(final_callback_can_reconnect),
	KUNIT_CASE(destroy_stops_reconnecting),
	KUNIT_CASE(final_callback_can_destroy),
	{}
};

static struct kunit_suite ep_suite = {
	.name = "verbena_cm_ep",
	.init = consumer_init,
	.exit = consumer_exit,
	.test_cases = ep_cases,
};

kunit_test_suite(ep_suite);

MODULE_DESCRIPTION("KUnit tests of verbena_cm's endpoints");
MODULE_LICENSE("Dual BSD/GPL");
