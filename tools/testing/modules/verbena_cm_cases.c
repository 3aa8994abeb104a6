// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Endpoint tests on a real device. Both sides run here, over the node's own
 * address. Writing a case's name to the "run" parameter runs it; the write fails
 * if the case does, and the kernel's log says where.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/in.h>
#include <rdma/ib_cm.h>

#include "cm_side.h"

static char *address, *absent;
static bool iwarp;

module_param(address, charp, 0644);
MODULE_PARM_DESC(address, "This node's IP address on the device");
module_param(absent, charp, 0444);
MODULE_PARM_DESC(absent, "An unused address on the same subnet");
module_param(iwarp, bool, 0444);
MODULE_PARM_DESC(iwarp, "Whether the device is expected to be iWARP");

/* The parameter's lock lets only one case run at a time. */
static struct side client, server, held_client, held_server;
static struct verbena_listener *listener, *held_listener;
static u8 bytes[U8_MAX + 1];
static int stopped_error;
static int failures;

#define expect(condition) expect_at(condition, #condition, __LINE__)

static bool expect_at(bool held, const char *text, int line)
{
	if (!held) {
		pr_err("line %d: expected %s\n", line, text);
		failures++;
	}
	return held;
}

static struct net *caller_net(void)
{
	return current->nsproxy->net_ns;
}

static struct sockaddr *parse(struct sockaddr_storage *addr, const char *ip, const char *port)
{
	expect(ip && !inet_pton_with_scope(caller_net(), AF_UNSPEC, ip, port, addr));
	return (struct sockaddr *)addr;
}

static void listener_stopped(struct verbena_listener *stopped, void *context, int error)
{
	WRITE_ONCE(stopped_error, error);
}

static struct verbena_listener *listen_for(struct side *side, unsigned int timeout_ms)
{
	struct sockaddr_storage addr = {};
	struct verbena_listener_attr attr = {
		.net = caller_net(), .addr = parse(&addr, address, "0"), .ep_ops = &side_ops,
		.stopped = listener_stopped, .context = side, .timeout_ms = timeout_ms,
	};
	struct verbena_listener *new = verbena_listener_create(&attr);

	return expect(!IS_ERR(new)) ? new : NULL;
}

static bool start_from(const struct sockaddr *src)
{
	listener = listener ?: listen_for(&server, TEST_TIMEOUT_MS);
	return listener &&
	       expect(!side_connect(&client, caller_net(), src, verbena_listener_addr(listener)));
}

static bool start(void)
{
	return start_from(NULL);
}

static bool connect_both(void)
{
	return start() && expect(!verbena_ep_wait_connected(client.ep, NULL, NULL)) &&
	       expect(eventually(READ_ONCE(server.established)));
}

static void expect_end(struct side *side, enum verbena_ep_cause cause, int error)
{
	if (!expect(eventually(side_has_closed(side))))
		return;
	pr_info("%s: %s\n", side->passive ? "server" : "client", side->outcome.reject.line);
	expect(side->outcome.cause == cause);
	expect(side->outcome.error == error);
}

/* Returns the client's reject, after checking it as an application's refusal. */
static const struct verbena_reject *expect_refused(int error)
{
	static struct verbena_reject reject;
	int ret = verbena_ep_wait_connected(client.ep, NULL, &reject);

	expect_end(&client, VERBENA_EP_REJECTED, error ?: ret);
	expect(ret == client.outcome.error);
	if (iwarp)
		expect(reject.reason == -ECONNREFUSED || reject.reason == -ECONNRESET);
	else
		expect(reject.reason == IB_CM_REJ_CONSUMER_DEFINED && ret == -ECONNREFUSED);
	return &reject;
}

static void expect_data(const struct verbena_cm_data *data, size_t len, size_t ib_len)
{
	expect(data->len == (iwarp ? len : ib_len));
	expect(!memcmp(data->bytes, bytes, len));
	expect(!memchr_inv(data->bytes + len, 0, sizeof(data->bytes) - len));
}

static void give_data(struct side *side, size_t len)
{
	side->param.private_data = bytes;
	side->param.private_data_len = len;
}

static void case_no_listener(int unused)
{
	const struct verbena_reject *reject = &client.outcome.reject;
	struct sockaddr_storage addr;

	if (!expect(!side_connect(&client, caller_net(), NULL, parse(&addr, address, "9"))))
		return;
	expect_end(&client, VERBENA_EP_REJECTED, -ECONNREFUSED);
	expect(reject->reason == (iwarp ? -ECONNREFUSED : IB_CM_REJ_INVALID_SERVICE_ID));
	expect((reject->transport == VERBENA_CM_IWARP) == iwarp);
	expect(strstr(reject->line, "nothing listens on that address and port"));
}

static void case_refused(int len)
{
	const struct verbena_reject *reject;

	server.answer = SIDE_REJECT;
	give_data(&server, len);
	if (!start())
		return;
	reject = expect_refused(len ? -ECONNREFUSED : 0);
	expect_data(&reject->data, len, IB_CM_REJ_PRIVATE_DATA_SIZE);
	expect(iwarp || !len == !!strstr(reject->line, "it gave no reason"));
	expect_end(&server, VERBENA_EP_LOCAL, -ECANCELED);
}

static void case_refused_by_nvme(int unused)
{
	static const u8 no_resources[] = { 0, 0, 6, 0 };

	server.answer = SIDE_REJECT;
	server.param.private_data = no_resources;
	server.param.private_data_len = sizeof(no_resources);
	client.param.protocol = VERBENA_CM_NVME;
	if (!start())
		return;
	expect_end(&client, VERBENA_EP_REJECTED, -ENOBUFS);
	expect(client.outcome.reject.protocol_status == 6 && client.outcome.reject.retry);
}

static void case_private_data(int unused)
{
	/* siw's own 4 bytes overflow its length field beyond 251. */
	size_t request = iwarp ? 251 : 56, reply = iwarp ? 251 : 196;
	static struct verbena_ep_peer peer;

	give_data(&client, request);
	give_data(&server, reply);
	if (!connect_both())
		return;
	expect(!verbena_ep_wait_connected(client.ep, &peer, NULL));
	expect_data(&peer.data, reply, 196);
	expect_data(&verbena_ep_get_peer(server.ep)->data, request, 56);
}

static void case_request_too_long(int unused)
{
	give_data(&client, 57);
	if (iwarp)
		connect_both();
	else if (start())
		expect_end(&client, VERBENA_EP_FAILED, -EMSGSIZE);
}

static void case_source_address(int unused)
{
	struct sockaddr_storage src = {};
	const struct sockaddr_in *seen;

	if (!start_from(parse(&src, address, "18611")) ||
	    !expect(eventually(side_has_prepared(&server))))
		return;
	seen = (const struct sockaddr_in *)&verbena_ep_get_peer(server.ep)->addr;
	expect(seen->sin_port == htons(18611));
	expect(seen->sin_addr.s_addr == ((struct sockaddr_in *)&src)->sin_addr.s_addr);
	expect(!verbena_ep_wait_connected(client.ep, NULL, NULL));
}

/* @depths is the client's initiator depth, and its responder resources times 256. */
static void case_depths(int depths)
{
	u8 initiator = depths, responder = depths >> 8;
	struct ib_qp_attr mine = {}, theirs = {};
	const struct ib_device_attr *limits;
	struct ib_qp_init_attr init;

	client.param.initiator_depth = initiator;
	client.param.responder_resources = responder;
	if (!connect_both())
		return;

	limits = &client.pd->device->attrs;
	initiator = min_t(u32, initiator, limits->max_qp_init_rd_atom);
	responder = min_t(u32, responder, limits->max_qp_rd_atom);
	expect(verbena_ep_get_peer(server.ep)->responder_resources == initiator);
	expect(verbena_ep_get_peer(server.ep)->initiator_depth == responder);

	/* iWARP drivers do not report their depths alike. */
	if (iwarp)
		return;
	expect(!ib_query_qp(client.qp, &mine, IB_QP_MAX_QP_RD_ATOMIC, &init));
	expect(!ib_query_qp(server.qp, &theirs, IB_QP_MAX_QP_RD_ATOMIC, &init));
	expect(mine.max_rd_atomic == initiator);
	expect(theirs.max_rd_atomic == responder);
}

static void case_retry_settings(int unused)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr = {};

	client.param.retry_count = 5;
	client.param.ack_timeout = 19;
	client.param.min_rnr_timer = IB_RNR_TIMER_001_28;
	server.param.rnr_retry_count = 3;
	if (!connect_both() || iwarp)
		return;
	expect(!ib_query_qp(client.qp, &attr, IB_QP_RETRY_CNT | IB_QP_TIMEOUT | IB_QP_RNR_RETRY |
			    IB_QP_MIN_RNR_TIMER, &init));
	expect(attr.retry_cnt == 5 && attr.timeout == 19 && attr.rnr_retry == 3);
	expect(attr.min_rnr_timer == IB_RNR_TIMER_001_28);
}

static void case_failed_accept(int unused)
{
	server.max_send_wr = INT_MAX / 2;
	if (!start())
		return;
	expect_refused(0);
	expect(eventually(side_has_closed(&server)) && server.outcome.cause == VERBENA_EP_FAILED);
}

static void case_client_without_qp(int unused)
{
	client.no_qp = true;
	if (start())
		expect_end(&client, VERBENA_EP_FAILED, -ENXIO);
}

static bool hold_request(void)
{
	server.answer = SIDE_HOLD;
	return start() && expect(eventually(side_has_prepared(&server)));
}

static void case_wrong_calls(int unused)
{
	server.no_qp = true;
	if (!hold_request())
		return;
	expect(verbena_ep_accept(server.ep, &server.param) == -ENXIO);
	expect(verbena_ep_reject(server.ep, bytes, iwarp ? 256 : 149) == -EMSGSIZE);
	expect(side_send(&server) == -ENOTCONN);
	expect(verbena_ep_reinit(server.ep) == -EBUSY);
	expect(verbena_ep_accept(client.ep, &client.param) == -EALREADY);
	expect(side_connect(&client, caller_net(), NULL, verbena_listener_addr(listener)) ==
	       -EALREADY);
	expect(verbena_ep_get_state(server.ep) == VERBENA_EP_REQUESTED);
	expect(verbena_ep_get_state(client.ep) == VERBENA_EP_CONNECTING);

	expect(!verbena_ep_reject(server.ep, bytes, 1));
	expect(verbena_ep_reject(server.ep, bytes, 2) == -ENOTCONN);
	expect_data(&expect_refused(-ECONNREFUSED)->data, 1, IB_CM_REJ_PRIVATE_DATA_SIZE);
}

static void case_accept_after_listener(int unused)
{
	if (!hold_request())
		return;
	verbena_listener_destroy(listener);
	listener = NULL;

	give_data(&server, iwarp ? 256 : 197);
	expect(verbena_ep_accept(server.ep, &server.param) == -EMSGSIZE);
	give_data(&server, 0);
	expect(!verbena_ep_accept(server.ep, &server.param));
	expect(!verbena_ep_wait_connected(server.ep, NULL, NULL));
	expect(!verbena_ep_wait_connected(client.ep, NULL, NULL));
	expect(verbena_ep_accept(server.ep, &server.param) == -EISCONN);
}

static void case_cancel(int unused)
{
	if (!hold_request())
		return;
	expect(!verbena_ep_disconnect(client.ep, VERBENA_EP_ABRUPT));
	expect(verbena_ep_wait_connected(client.ep, NULL, NULL) == -ECANCELED);

	/* iWARP has no message for a cancel, so the server finds out by accepting. */
	if (iwarp)
		verbena_ep_accept(server.ep, &server.param);
	else
		expect_end(&server, VERBENA_EP_REJECTED, -ETIMEDOUT);
	expect_end(&client, VERBENA_EP_LOCAL, -ECANCELED);
	expect(eventually(side_has_closed(&server)));
	expect(verbena_ep_accept(server.ep, &server.param) == -ENOTCONN);
}

static void case_timeout(int unused)
{
	static struct verbena_reject reject;
	unsigned long earliest = jiffies + msecs_to_jiffies(500);

	server.answer = SIDE_HOLD;
	client.param.timeout_ms = 500;
	if (!start())
		return;
	expect(verbena_ep_wait_connected(client.ep, NULL, &reject) == -ETIMEDOUT);
	expect(time_after_eq(jiffies, earliest));
	expect(reject.event == RDMA_CM_EVENT_UNREACHABLE && reject.retry);
	expect(strstr(reject.line, "did not answer in time"));
}

static void case_unanswered_request(int unused)
{
	server.answer = SIDE_HOLD;
	listener = listen_for(&server, 200);
	if (!start())
		return;
	expect_refused(0);
	expect_end(&server, VERBENA_EP_FAILED, -ETIMEDOUT);
}

/* With an @error, the caller is in a network namespace that has no routes. */
static void case_unreachable(int error)
{
	struct sockaddr_storage addr;

	client.param.timeout_ms = error ? TEST_TIMEOUT_MS : 500;
	if (expect(!side_connect(&client, caller_net(), NULL, parse(&addr, absent, "9"))))
		expect_end(&client, VERBENA_EP_UNREACHABLE, error ?: -ETIMEDOUT);
}

/* The subnet manager is stopped, so no path query is answered. The timeout outlasts one query. */
static void case_no_path(int cancel)
{
	struct sockaddr_storage addr;

	client.param.timeout_ms = cancel ? 10 * TEST_TIMEOUT_MS : 4000;
	if (!expect(!side_connect(&client, caller_net(), NULL, parse(&addr, address, "9"))))
		return;
	if (cancel) {
		msleep(500);
		expect(!verbena_ep_disconnect(client.ep, VERBENA_EP_ABRUPT));
		expect_end(&client, VERBENA_EP_LOCAL, -ECANCELED);
	} else {
		expect_end(&client, VERBENA_EP_UNREACHABLE, -ETIMEDOUT);
	}
}

static void case_graceful(int poll)
{
	client.poll = poll;
	client.receives = 0;
	server.receives = SIDE_DEPTH;
	if (!connect_both())
		return;
	for (int i = 0; i < SIDE_DEPTH; i++)
		expect(!side_send(&client));
	expect(!verbena_ep_disconnect(client.ep, VERBENA_EP_GRACEFUL));

	expect_end(&client, VERBENA_EP_LOCAL, 0);
	expect_end(&server, VERBENA_EP_PEER, 0);
	expect(atomic_read(&client.succeeded) == SIDE_DEPTH);
	expect(atomic_read(&server.succeeded) == SIDE_DEPTH);
	expect(side_send(&client) == -ENOTCONN);
}

/* The peer has no receive, so the send waits until the timeout or an abrupt close. */
static void case_graceful_stuck(int timeout_ms)
{
	server.receives = 0;
	server.param.timeout_ms = timeout_ms ?: TEST_TIMEOUT_MS;
	client.receives = 0;
	if (!start() || verbena_ep_wait_connected(client.ep, NULL, NULL) ||
	    !eventually(READ_ONCE(server.established) || side_has_closed(&server)))
		return;

	side_send(&server);
	verbena_ep_disconnect(server.ep, VERBENA_EP_GRACEFUL);
	if (!timeout_ms)
		verbena_ep_disconnect(server.ep, VERBENA_EP_ABRUPT);
	expect(eventually(side_has_closed(&server) && side_has_closed(&client)));
	expect(iwarp || !atomic_read(&server.succeeded));
}

static void case_abrupt(int unused)
{
	client.receives = SIDE_DEPTH;
	if (!connect_both())
		return;
	expect(!verbena_ep_disconnect(client.ep, VERBENA_EP_ABRUPT));
	expect(verbena_ep_disconnect(client.ep, VERBENA_EP_ABRUPT) == -ENOTCONN);
	expect_end(&client, VERBENA_EP_LOCAL, 0);
	expect(atomic_read(&client.failed) == SIDE_DEPTH);
	expect(eventually(side_has_closed(&server)));
}

static void case_srq(int unused)
{
	server.use_srq = true;
	if (!connect_both())
		return;
	for (int i = 0; i < server.receives; i++)
		expect(!side_send(&client));
	expect(!verbena_ep_disconnect(client.ep, VERBENA_EP_GRACEFUL));
	expect_end(&server, VERBENA_EP_PEER, 0);
	expect(atomic_read(&server.succeeded) == server.receives);
}

static void case_reinit(int unused)
{
	for (int round = 1; round <= 3; round++) {
		side_destroy(&server);
		side_init(&server, true);
		if (!connect_both())
			return;
		expect(!side_send(&client));
		expect(!verbena_ep_disconnect(client.ep, VERBENA_EP_GRACEFUL));
		expect_end(&server, VERBENA_EP_PEER, 0);
		expect(!verbena_ep_wait_closed(client.ep) && client.closed == round);
		expect(!verbena_ep_reinit(client.ep));
	}
	expect(atomic_read(&client.succeeded) == 3);
}

/* Leaves two listeners, a connection and a request for the caller to disturb. */
static void case_hold(int unused)
{
	held_server.answer = SIDE_HOLD;
	held_listener = listen_for(&held_server, TEST_TIMEOUT_MS);
	if (connect_both() && held_listener &&
	    expect(!side_connect(&held_client, caller_net(), NULL,
				 verbena_listener_addr(held_listener))))
		expect(eventually(side_has_prepared(&held_server)));
}

/* The side that hears first tells the other, which may then give that as its cause. */
static void expect_disturbed(enum verbena_ep_cause cause)
{
	expect(eventually(side_has_closed(&client) && side_has_closed(&server)));
	expect(eventually(side_has_closed(&held_client) && side_has_closed(&held_server)));
	expect(client.outcome.cause == cause || server.outcome.cause == cause);
	expect(held_client.outcome.cause == cause || held_server.outcome.cause == cause);
}

static void case_removed(int unused)
{
	expect_disturbed(VERBENA_EP_DEVICE_REMOVED);
	expect(eventually(READ_ONCE(stopped_error) == -ENODEV));
}

static void case_moved(int unused)
{
	expect_disturbed(VERBENA_EP_ADDR_CHANGED);
	verbena_cm_barrier();
}

static void case_listening_again(int unused)
{
	side_destroy(&client);
	side_destroy(&server);
	side_init(&client, false);
	side_init(&server, true);
	connect_both();
	expect(!stopped_error);
}

static const struct test_case {
	const char *name;
	void (*run)(int argument);
	int argument;
} cases[] = {
	{ "no-listener", case_no_listener },
	{ "refused-0", case_refused, 0 },
	{ "refused-4", case_refused, 4 },
	{ "refused-148", case_refused, 148 },
	{ "refused-by-nvme", case_refused_by_nvme },
	{ "private-data", case_private_data },
	{ "request-too-long", case_request_too_long },
	{ "source-address", case_source_address },
	{ "depths-0-0", case_depths, 0 },
	{ "depths-0-16", case_depths, 16 << 8 },
	{ "depths-16-0", case_depths, 16 },
	{ "depths-clamped", case_depths, U16_MAX },
	{ "retry-settings", case_retry_settings },
	{ "failed-accept", case_failed_accept },
	{ "client-without-qp", case_client_without_qp },
	{ "wrong-calls", case_wrong_calls },
	{ "accept-after-listener", case_accept_after_listener },
	{ "cancel", case_cancel },
	{ "timeout", case_timeout },
	{ "unanswered-request", case_unanswered_request },
	{ "absent-host", case_unreachable },
	{ "no-route", case_unreachable, -ENETUNREACH },
	{ "no-path", case_no_path },
	{ "no-path-cancel", case_no_path, true },
	{ "graceful", case_graceful, IB_POLL_SOFTIRQ },
	{ "graceful-polled", case_graceful, IB_POLL_DIRECT },
	{ "graceful-times-out", case_graceful_stuck, 1500 },
	{ "graceful-cut-short", case_graceful_stuck },
	{ "abrupt", case_abrupt },
	{ "srq", case_srq },
	{ "reinit", case_reinit },
	{ "hold", case_hold },
	{ "removed", case_removed },
	{ "moved", case_moved },
	{ "listening-again", case_listening_again },
};

static void finish_side(struct side *side, bool passive)
{
	bool used = side->ep;

	side_destroy(side);
	expect(side->closed == max_t(int, side->prepared, used));
	expect(side->completed_at_close == atomic_read(&side->posted));
	expect(!side->out_of_order);
	side_init(side, passive);
}

/* Checks what must hold after any case, and leaves all ready for the next. */
static void finish(void)
{
	if (listener)
		verbena_listener_destroy(listener);
	if (held_listener)
		verbena_listener_destroy(held_listener);
	listener = NULL;
	held_listener = NULL;
	stopped_error = 0;

	finish_side(&server, true);
	finish_side(&held_server, true);
	finish_side(&client, false);
	finish_side(&held_client, false);
	verbena_cm_barrier();
}

static int run_case(const char *name, const struct kernel_param *param)
{
	for (const struct test_case *c = cases; c < cases + ARRAY_SIZE(cases); c++) {
		if (!sysfs_streq(name, c->name))
			continue;
		failures = 0;
		c->run(c->argument);
		if ((c->run != case_hold && c->run != case_moved) || failures)
			finish();
		return failures ? -EDOM : 0;
	}
	return -ENOENT;
}

static const struct kernel_param_ops run_ops = { .set = run_case };
module_param_cb(run, &run_ops, NULL, 0200);
MODULE_PARM_DESC(run, "Write a case's name to run it");

static int __init cases_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(bytes); i++)
		bytes[i] = i % U8_MAX + 1;
	finish();
	return 0;
}

static void __exit cases_exit(void)
{
	finish();
}

module_init(cases_init);
module_exit(cases_exit);

MODULE_DESCRIPTION("Tests of verbena_cm's endpoints on a real device");
MODULE_LICENSE("Dual BSD/GPL");
