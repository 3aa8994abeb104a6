// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * iWARP's rules and failures as a program sees them, with both sides in one process.
 * Usage: iwarp_rules OWN-IPV4 OWN-IPV6 ABSENT-IPV4
 */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#define TIMEOUT_S	60
#define DEPTH		128
#define MAX_DATA	255
#define NOBODY		65534

struct side {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char memory[64];
	/* Of the latest event. */
	struct rdma_conn_param param;
	unsigned char data[MAX_DATA];
};

static const char *own_ipv4, *own_ipv6, *absent;
static struct side client, server;
static struct rdma_cm_id *listener;
static unsigned char pattern[MAX_DATA + 1];

static void expect_event(struct side *side, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event *event, seen;

	assert_int_equal(poll(&(struct pollfd){ side->channel->fd, POLLIN, 0 }, 1,
			      TIMEOUT_S * 1000), 1);
	assert_int_equal(rdma_get_cm_event(side->channel, &event), 0);
	seen = *event;
	side->id = event->id;
	side->param = event->param.conn;
	if (side->param.private_data_len)
		memcpy(side->data, side->param.private_data, side->param.private_data_len);
	rdma_ack_cm_event(event);
	assert_string_equal(rdma_event_str(seen.event), rdma_event_str(type));
	assert_int_equal(seen.status, status);
}

static enum ibv_wc_status next_status(struct ibv_cq *cq)
{
	time_t deadline = time(NULL) + TIMEOUT_S;
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) != 1)
		assert_true(time(NULL) < deadline);
	return wc.status;
}

static struct sockaddr *parse(const char *ip, struct sockaddr_storage *address)
{
	struct addrinfo *info;

	assert_int_equal(getaddrinfo(ip, "7471", NULL, &info), 0);
	memcpy(address, info->ai_addr, info->ai_addrlen);
	freeaddrinfo(info);
	return (struct sockaddr *)address;
}

static void listen_on(const char *ip)
{
	struct sockaddr_storage address;

	assert_int_equal(rdma_create_id(server.channel, &listener, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(listener, parse(ip, &address)), 0);
	assert_int_equal(rdma_listen(listener, 1), 0);
}

static void equip(struct side *side)
{
	struct ibv_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, 2, 1, 0 }, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
	};

	assert_int_equal(rdma_create_qp(side->id, NULL, &attr), 0);
	side->mr = ibv_reg_mr(side->id->pd, side->memory, sizeof(side->memory),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			      IBV_ACCESS_REMOTE_WRITE);
	assert_non_null(side->mr);
}

static void call(const char *ip)
{
	struct rdma_conn_param param = { .private_data = pattern, .private_data_len = MAX_DATA,
					 .initiator_depth = 5, .responder_resources = 3 };
	struct sockaddr_storage address;

	assert_int_equal(rdma_create_id(client.channel, &client.id, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_resolve_addr(client.id, NULL, parse(ip, &address), TIMEOUT_S * 1000),
			 0);
	expect_event(&client, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_int_equal(rdma_resolve_route(client.id, TIMEOUT_S * 1000), 0);
	expect_event(&client, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	equip(&client);
	assert_int_equal(rdma_connect(client.id, &param), 0);
}

static void request(const char *listen_ip, const char *ip)
{
	listen_on(listen_ip);
	call(ip);
	expect_event(&server, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	equip(&server);
}

static void establish(void)
{
	struct rdma_conn_param param = { .private_data = pattern + 1, .private_data_len = MAX_DATA,
					 .initiator_depth = 1, .responder_resources = 2 };

	assert_int_equal(rdma_accept(server.id, &param), 0);
	expect_event(&server, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_event(&client, RDMA_CM_EVENT_ESTABLISHED, 0);
}

static void join(void)
{
	request(own_ipv4, own_ipv4);
	establish();
}

static void expect_closed(int status)
{
	expect_event(&client, RDMA_CM_EVENT_DISCONNECTED, status);
	expect_event(&server, RDMA_CM_EVENT_DISCONNECTED, status);
}

static int post(enum ibv_wr_opcode opcode, int entries, struct ibv_mr *mr)
{
	struct ibv_sge sges[] = {
		{ (uintptr_t)client.memory, 8, mr->lkey },
		{ (uintptr_t)client.memory + 8, 8, mr->lkey },
	};
	struct ibv_send_wr *bad, wr = {
		.opcode = opcode, .sg_list = sges, .num_sge = entries,
		.wr.rdma = { (uintptr_t)server.memory, server.mr->rkey },
	};

	return ibv_post_send(client.id->qp, &wr, &bad);
}

static void private_data_and_depths_arrive(void **state)
{
	request("0.0.0.0", own_ipv4);
	assert_int_equal(server.param.private_data_len, MAX_DATA);
	assert_memory_equal(server.data, pattern, MAX_DATA);
	assert_int_equal(server.param.initiator_depth, 3);
	assert_int_equal(server.param.responder_resources, 5);
	establish();
	assert_int_equal(client.param.private_data_len, MAX_DATA);
	assert_memory_equal(client.data, pattern + 1, MAX_DATA);
	assert_int_equal(client.param.initiator_depth, 2);
	assert_int_equal(client.param.responder_resources, 1);
}

static void read_works_over_ipv6(void **state)
{
	request("::", own_ipv6);
	establish();
	strcpy(server.memory, "seven b");
	assert_int_equal(post(IBV_WR_RDMA_READ, 1, client.mr), 0);
	assert_int_equal(next_status(client.id->send_cq), IBV_WC_SUCCESS);
	assert_string_equal(client.memory, "seven b");
}

static void an_ipv6_wildcard_takes_ipv4(void **state)
{
	request("::", own_ipv4);
	assert_int_equal(rdma_get_peer_addr(server.id)->sa_family, AF_INET);
	establish();
}

static void only_rc_with_no_atomics_or_immediates(void **state)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 } };
	struct ibv_device_attr device;

	join();
	assert_int_equal(client.id->verbs->device->transport_type, IBV_TRANSPORT_IWARP);
	assert_int_equal(ibv_query_device(client.id->verbs, &device), 0);
	assert_int_equal(device.atomic_cap, IBV_ATOMIC_NONE);
	assert_int_equal(device.max_sge_rd, 1);

	attr.send_cq = client.id->send_cq;
	attr.recv_cq = client.id->recv_cq;
	for (attr.qp_type = IBV_QPT_UC; attr.qp_type <= IBV_QPT_UD; attr.qp_type++) {
		assert_null(ibv_create_qp(client.id->pd, &attr));
		assert_int_equal(errno, EOPNOTSUPP);
	}
	assert_int_equal(post(IBV_WR_SEND_WITH_IMM, 1, client.mr), EINVAL);
	assert_int_equal(post(IBV_WR_RDMA_WRITE_WITH_IMM, 1, client.mr), EINVAL);
	assert_int_equal(post(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, client.mr), EINVAL);
	assert_int_equal(post(IBV_WR_ATOMIC_CMP_AND_SWP, 1, client.mr), EINVAL);
	assert_int_not_equal(post(IBV_WR_RDMA_READ, 2, client.mr), 0);
	assert_int_equal(post(IBV_WR_RDMA_WRITE, 2, client.mr), 0);
	assert_int_equal(next_status(client.id->send_cq), IBV_WC_SUCCESS);
}

static void a_read_sink_needs_remote_write(void **state)
{
	struct ibv_mr *local;

	join();
	local = rdma_reg_msgs(client.id, client.memory, sizeof(client.memory));
	assert_int_equal(post(IBV_WR_RDMA_READ, 1, local), 0);
	assert_int_equal(next_status(client.id->send_cq), IBV_WC_LOC_PROT_ERR);
	expect_closed(-ECONNRESET);
	ibv_dereg_mr(local);
}

static void a_send_with_no_receive_ends_the_connection(void **state)
{
	join();
	assert_int_equal(post(IBV_WR_SEND, 1, client.mr), 0);
	assert_int_not_equal(next_status(client.id->send_cq), IBV_WC_SUCCESS);
	expect_closed(-ECONNRESET);
}

static void a_graceful_close_flushes_both_sides(void **state)
{
	struct side *sides[] = { &client, &server };

	join();
	for (int i = 0; i < 2 * DEPTH; i++)
		assert_int_equal(rdma_post_recv(sides[i % 2]->id, NULL, sides[i % 2]->memory, 8,
						sides[i % 2]->mr), 0);
	assert_int_equal(rdma_disconnect(client.id), 0);
	expect_closed(0);
	assert_int_equal(rdma_disconnect(server.id), 0);
	for (int i = 0; i < 2 * DEPTH; i++)
		assert_int_equal(next_status(sides[i % 2]->id->recv_cq), IBV_WC_WR_FLUSH_ERR);
}

static void destroying_a_qp_closes_abruptly(void **state)
{
	join();
	rdma_destroy_qp(server.id);
	expect_closed(-ECONNRESET);
}

static void no_listener_refuses(void **state)
{
	call(own_ipv4);
	expect_event(&client, RDMA_CM_EVENT_REJECTED, -ECONNREFUSED);
}

static void a_rejection_carries_data(void **state)
{
	request(own_ipv4, own_ipv4);
	assert_int_equal(rdma_reject(server.id, pattern, MAX_DATA), 0);
	expect_event(&client, RDMA_CM_EVENT_REJECTED, -ECONNREFUSED);
	assert_int_equal(client.param.private_data_len, MAX_DATA);
	assert_memory_equal(client.data, pattern, MAX_DATA);
}

static void a_failed_accept_resets(void **state)
{
	struct rdma_conn_param param = {};

	request(own_ipv4, own_ipv4);
	/* The client's QP is taken. */
	param.qp_num = client.id->qp->qp_num;
	rdma_destroy_qp(server.id);
	assert_int_equal(rdma_accept(server.id, &param), -1);
	expect_event(&client, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
}

/* Calls a closed port as an unprivileged user, with QP @qpn or else its own. Returns the errno. */
static int call_as_a_user(uint32_t qpn)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct sockaddr_storage address;
	struct sockaddr *to = parse(own_ipv4, &address);
	struct rdma_cm_id *id;
	pid_t child = fork();
	int status;

	if (!child) {
		if (setuid(NOBODY) || rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) ||
		    rdma_resolve_addr(id, NULL, to, TIMEOUT_S * 1000) ||
		    rdma_resolve_route(id, TIMEOUT_S * 1000) ||
		    (!qpn && rdma_create_qp(id, NULL, &attr)))
			_exit(UINT8_MAX);
		status = rdma_connect(id, &(struct rdma_conn_param){ .qp_num = qpn }) ? errno : 0;
		rdma_destroy_ep(id);
		_exit(status);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WEXITSTATUS(status);
}

static void a_user_connects_no_qp_but_its_own(void **state)
{
	request(own_ipv4, own_ipv4);
	rdma_destroy_id(listener);
	listener = NULL;
	assert_int_equal(call_as_a_user(server.id->qp->qp_num), EINVAL);
	assert_int_equal(call_as_a_user(0), ECONNREFUSED);
	establish();
}

static void a_cancelled_request_cannot_be_accepted(void **state)
{
	request(own_ipv4, own_ipv4);
	rdma_destroy_qp(client.id);
	expect_event(&client, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
	assert_int_equal(rdma_accept(server.id, NULL), -1);
	assert_int_equal(errno, ECONNRESET);
}

static void a_silent_listener_times_out(void **state)
{
	request(own_ipv4, own_ipv4);
	expect_event(&client, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

static void another_host_is_unreachable(void **state)
{
	call(absent);
	expect_event(&client, RDMA_CM_EVENT_CONNECT_ERROR, -EHOSTUNREACH);
}

static void failures_can_be_injected(void **state)
{
	int reason = (intptr_t)*state;
	char command[128];

	snprintf(command, sizeof(command),
		 "lab-ctl fault add node$NODE reject --reason=%d --private-data c0de >/dev/null",
		 reason);
	assert_int_equal(system(command), 0);
	listen_on(own_ipv4);
	call(own_ipv4);
	assert_int_equal(system("lab-ctl fault del --all"), 0);
	expect_event(&client, reason == -ETIMEDOUT ? RDMA_CM_EVENT_UNREACHABLE :
						     RDMA_CM_EVENT_REJECTED, reason);
	assert_int_equal(client.param.private_data_len, 2);
	assert_memory_equal(client.data, "\xc0\xde", 2);
}

static void release(struct side *side)
{
	if (side->mr)
		ibv_dereg_mr(side->mr);
	if (side->id)
		rdma_destroy_ep(side->id);
	*side = (struct side){ .channel = side->channel };
}

static int teardown(void **state)
{
	release(&client);
	release(&server);
	if (listener)
		rdma_destroy_id(listener);
	listener = NULL;
	return 0;
}

#define TEST(test)	cmocka_unit_test_teardown(test, teardown)
#define INJECTED(error) \
	{ #error " can be injected", failures_can_be_injected, NULL, teardown, (void *)-error }

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(private_data_and_depths_arrive),
		TEST(read_works_over_ipv6),
		TEST(an_ipv6_wildcard_takes_ipv4),
		TEST(only_rc_with_no_atomics_or_immediates),
		TEST(a_read_sink_needs_remote_write),
		TEST(a_send_with_no_receive_ends_the_connection),
		TEST(a_graceful_close_flushes_both_sides),
		TEST(destroying_a_qp_closes_abruptly),
		TEST(no_listener_refuses),
		TEST(a_rejection_carries_data),
		TEST(a_failed_accept_resets),
		TEST(a_user_connects_no_qp_but_its_own),
		TEST(a_cancelled_request_cannot_be_accepted),
		TEST(a_silent_listener_times_out),
		TEST(another_host_is_unreachable),
		INJECTED(ECONNREFUSED),
		INJECTED(ECONNRESET),
		INJECTED(ETIMEDOUT),
	};

	if (argc != 4)
		return EXIT_FAILURE;
	own_ipv4 = argv[1];
	own_ipv6 = argv[2];
	absent = argv[3];
	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i * 7 + 1;
	client.channel = rdma_create_event_channel();
	server.channel = rdma_create_event_channel();
	cmocka_set_message_output(CM_OUTPUT_TAP);
	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
