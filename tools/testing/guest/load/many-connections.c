// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * many-connections COUNT ROUNDS [SERVER]
 *
 * Each round makes COUNT connections through the RDMA CM. Once all are up, the client
 * sends each one's own number over it, and the server checks that it came on the right QP.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <sched.h>
#include <stdlib.h>

#define PORT "18701"

#define need(condition) do { \
	if (!(condition)) \
		err(1, "%s", #condition); \
} while (0)

static struct rdma_event_channel *channel;
static struct rdma_cm_id **ids;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static uint64_t *words;
static long count;

/* Skips the events of connections that end. */
static struct rdma_cm_id *next_event(enum rdma_cm_event_type wanted)
{
	for (;;) {
		enum rdma_cm_event_type type;
		struct rdma_cm_event *event;
		struct rdma_cm_id *id;

		need(!rdma_get_cm_event(channel, &event));
		type = event->event;
		id = event->id;
		rdma_ack_cm_event(event);
		if (type == wanted)
			return id;
		if (type != RDMA_CM_EVENT_DISCONNECTED && type != RDMA_CM_EVENT_TIMEWAIT_EXIT)
			errx(1, "got %s for %s", rdma_event_str(type), rdma_event_str(wanted));
	}
}

static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	if (!pd) {
		need(pd = ibv_alloc_pd(id->verbs));
		need(cq = ibv_create_cq(id->verbs, (int)count, NULL, NULL, 0));
		need(mr = ibv_reg_mr(pd, words, count * sizeof(*words), IBV_ACCESS_LOCAL_WRITE));
	}
	attr.send_cq = cq;
	attr.recv_cq = cq;
	need(!rdma_create_qp(id, pd, &attr));
}

static struct rdma_cm_id *connect_to(struct sockaddr *server)
{
	struct rdma_cm_id *id;

	need(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	need(!rdma_resolve_addr(id, NULL, server, 30000));
	next_event(RDMA_CM_EVENT_ADDR_RESOLVED);
	need(!rdma_resolve_route(id, 30000));
	next_event(RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(id);
	need(!rdma_connect(id, &(struct rdma_conn_param){ .retry_count = 7 }));
	return next_event(RDMA_CM_EVENT_ESTABLISHED);
}

static struct rdma_cm_id *accept_into(uint64_t *word)
{
	struct rdma_cm_id *id = next_event(RDMA_CM_EVENT_CONNECT_REQUEST);

	create_qp(id);
	need(!rdma_post_recv(id, NULL, word, sizeof(*word), mr));
	need(!rdma_accept(id, NULL));
	return next_event(RDMA_CM_EVENT_ESTABLISHED);
}

static void complete_all(void)
{
	struct ibv_wc wc;

	for (long left = count; left; left--) {
		while (!ibv_poll_cq(cq, 1, &wc))
			sched_yield();
		if (wc.status)
			errx(1, "QP %u: %s", wc.qp_num, ibv_wc_status_str(wc.status));
	}
}

/* @server is NULL on the server. */
static void run_round(uint64_t first, struct sockaddr *server)
{
	for (long i = 0; i < count; i++)
		ids[i] = server ? connect_to(server) : accept_into(&words[i]);
	for (long i = 0; server && i < count; i++) {
		words[i] = first + i;
		need(!rdma_post_send(ids[i], NULL, &words[i], sizeof(*words), mr,
				     IBV_SEND_SIGNALED));
	}
	complete_all();

	for (long i = 0; i < count; i++) {
		if (words[i] != first + i)
			errx(1, "connection %ld carried the wrong message", i);
		/* The client may not have its acknowledgements yet, so it goes first. */
		if (!server)
			need(next_event(RDMA_CM_EVENT_DISCONNECTED) == ids[i]);
		rdma_disconnect(ids[i]);
		if (server)
			next_event(RDMA_CM_EVENT_DISCONNECTED);
		rdma_destroy_qp(ids[i]);
		need(!rdma_destroy_id(ids[i]));
	}
}

int main(int argc, char **argv)
{
	const char *server = argc > 3 ? argv[3] : NULL;
	struct rdma_addrinfo *address, hints = {
		.ai_flags = server ? 0 : RAI_PASSIVE,
		.ai_port_space = RDMA_PS_TCP,
	};
	struct rdma_cm_id *listener;

	if (argc < 3)
		errx(2, "usage: many-connections COUNT ROUNDS [SERVER]");
	count = strtol(argv[1], NULL, 10);
	need(ids = calloc(count, sizeof(struct rdma_cm_id *)));
	need(words = calloc(count, sizeof(*words)));
	need(channel = rdma_create_event_channel());
	need(!rdma_getaddrinfo(server ?: "0.0.0.0", PORT, &hints, &address));
	if (!server) {
		need(!rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP));
		need(!rdma_bind_addr(listener, address->ai_src_addr) && !rdma_listen(listener, 16));
	}
	for (long round = strtol(argv[2], NULL, 10); round > 0; round--)
		run_round(round * count, server ? address->ai_dst_addr : NULL);
	return 0;
}
