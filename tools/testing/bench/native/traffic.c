// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rates and latencies. One thread plays both guests, so with the adapter's it needs
 * two cores. It calls the ring code as the provider does.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define SEND_DEPTH	128
#define RECV_DEPTH	512
#define SIGNAL_EVERY	32
/* For large messages: how much is posted at once, and the most that one step posts. */
#define WINDOW_BYTES	(32U << 20)
#define STEP_POSTS	64
#define WIRE_POLL_US	300

#define LARGE_GUEST_RAM	(8ULL << 30)
#define LARGE_GUEST_QPS	100000
#define FREEING_TIME	(3 * NSEC_PER_SEC)

struct flow {
	const struct row *row;
	struct guest_cq *send_cq;
	struct guest_cq *recv_cq;
	struct guest_qp *receiver;
	struct verbena_cpu_sge source;
	struct verbena_cpu_sge sink;
	u32 window;
	u32 signal_every;
	u32 window_key;
	u32 count;
	u32 next;
	struct guest_qp **senders;
	struct flow *bulk;
};

static struct verbena_cpu_sge make_buffer(struct guest *guest, u32 size)
{
	struct mr_spec spec = { .region = { .length = size, .layout = REGION_PAGED } };
	struct guest_mr *mr = guest_create_mr(guest, &spec);

	memset(mr->data, 1, size);
	return mr_sge(mr, 0, size);
}

static struct guest_qp *connect_pair(struct flow *flow, u32 send_depth, u32 recv_depth)
{
	enum verbena_qp_type type = flow->row->type ?: VERBENA_QP_RC;
	struct qp_spec near = { .send_cq = flow->send_cq, .depth = send_depth, .max_sge = 1 };
	struct qp_spec far = { .send_cq = flow->recv_cq, .depth = recv_depth, .max_sge = 1 };
	struct guest_qp *sender = guest_create_qp(flow->send_cq->guest, type, &near);
	struct srq_spec srq = { .depth = recv_depth };

	if (type == VERBENA_QP_XRC_INI) {
		type = VERBENA_QP_XRC_TGT;
		far.xrcd = 1;
		srq.xrcd = 1;
		srq.cq = flow->recv_cq;
	}
	if (flow->row->srq || srq.xrcd)
		far.srq = guest_create_srq(flow->recv_cq->guest, &srq);
	flow->receiver = guest_create_qp(flow->recv_cq->guest, type, &far);
	if (flow->row->wire_mtu) {
		sender->attr.path_mtu = __builtin_ctz(flow->row->wire_mtu / 128);
		flow->receiver->attr.path_mtu = sender->attr.path_mtu;
	}
	qp_connect(sender, flow->receiver);
	return sender;
}

static void post_receives(struct flow *flow, u32 count)
{
	struct guest_qp *qp = flow->receiver;

	if (qp->spec.srq) {
		while (count--)
			must(!verbena_srq_post(&qp->spec.srq->ring, 0, &flow->sink, 1));
	} else if (count) {
		must(!verbena_rq_check_state(&qp->rq));
		while (count--)
			must(!verbena_rq_post(&qp->rq, 0, &flow->sink, 1));
		must(!verbena_rq_commit(&qp->rq));
	}
}

static struct flow *flow_create(const struct row *row, struct guest *near, struct guest *far)
{
	struct flow *flow = must_alloc(sizeof(*flow));
	bool receives = row->op == VERBENA_OP_SEND;

	near->ring_layout = REGION_PAGED;
	far->ring_layout = REGION_PAGED;
	flow->row = row;
	flow->count = row->count ?: 1;
	flow->window = clamp(WINDOW_BYTES / row->size, 2U, (u32)SEND_DEPTH);
	flow->signal_every = row->size > GUEST_PAGE ? 1 : SIGNAL_EVERY;
	flow->send_cq = guest_create_cq(near, &(struct cq_spec){
		.entries = flow->count * SEND_DEPTH / flow->signal_every });
	flow->recv_cq = guest_create_cq(far, &(struct cq_spec){ .entries = RECV_DEPTH });
	flow->source = make_buffer(near, row->size);
	flow->sink = make_buffer(far, row->size + (row->type == VERBENA_QP_UD ? 40 : 0));
	flow->window_key =
		guest_create_mr(near, &(struct mr_spec){ .type = VERBENA_MR_WINDOW1 })->key;

	/* Each has been used once, and has then fallen silent. */
	for (u32 i = 0; i < row->idle; i++) {
		post(connect_pair(flow, 1, 1), .op = VERBENA_OP_WRITE);
		must(!cq_wait(flow->send_cq).cqe.status);
	}
	flow->senders = must_alloc(flow->count * sizeof(struct guest_qp *));
	for (u32 i = 0; i < flow->count; i++)
		flow->senders[i] = connect_pair(flow, SEND_DEPTH, receives ? RECV_DEPTH : 1);
	if (receives)
		post_receives(flow, RECV_DEPTH);
	return flow;
}

static void flow_destroy(struct flow *flow)
{
	if (flow)
		free(flow->senders);
	free(flow);
}

static __always_inline void build_request(const struct flow *flow, struct guest_qp *qp, bool signal)
{
	enum verbena_op op = flow->row->op;
	struct verbena_wr wr;

	must(!verbena_sq_reserve(&qp->sq, &wr, op, signal ? VERBENA_SEND_SIGNALED : 0, 0));
	if (qp->type == VERBENA_QP_UD)
		verbena_wr_set_ud(&wr, &qp->attr.av, le32toh(qp->attr.dest_qpn), GUEST_QKEY);
	else if (qp->type == VERBENA_QP_XRC_INI)
		verbena_wr_set_xrc(&wr, qp->peer_srqn);
	if (op != VERBENA_OP_SEND)
		verbena_wr_set_remote(&wr, flow->sink.addr, flow->sink.lkey);

	if (BIT(op) & VERBENA_OPS_ATOMIC) {
		verbena_wr_set_atomic(&wr, 1, 2);
	} else if (op == VERBENA_OP_ATOMIC_WRITE) {
		verbena_wr_set_atomic_write(&wr, "8 bytes");
	} else if (op == VERBENA_OP_FLUSH) {
		verbena_wr_set_flush(&wr, flow->sink.length, VERBENA_FLUSH_GLOBAL,
				     VERBENA_FLUSH_RANGE);
	} else if (op == VERBENA_OP_BIND_MW1) {
		verbena_wr_set_remote(&wr, flow->source.addr, flow->window_key);
		verbena_wr_set_bind(&wr, flow->source.lkey, flow->source.length,
				    VERBENA_ACCESS_REMOTE_READ);
	}
	must(!verbena_wr_set_sges(&qp->sq, &wr, &flow->source, 1));
}

static __always_inline u32 drain(struct guest_cq *cq, u32 most)
{
	struct verbena_completion done;
	u32 count = 0;

	for (; count < most && verbena_cq_poll(&cq->ring, &done); count++)
		must(done.cqe.status == VERBENA_WC_SUCCESS);
	return count;
}

/* Fills the send queues in turn, and returns how many messages have completed. */
static u64 stream(void *data)
{
	struct flow *flow = data;
	u32 chain = flow->row->chain ?: 1;

	for (u32 posted = 0; posted < STEP_POSTS; posted += chain) {
		struct guest_qp *qp = flow->senders[flow->next];

		if (qp->sq.next + chain - qp->sq.wq.tail > flow->window)
			break;
		must(!verbena_sq_check_state(&qp->sq));
		for (u32 i = 0; i < chain; i++)
			build_request(flow, qp, !(~qp->sq.next & (flow->signal_every - 1)));
		post_commit(qp);
		flow->next = flow->next + 1 < flow->count ? flow->next + 1 : 0;
	}
	if (flow->row->op == VERBENA_OP_SEND)
		post_receives(flow, drain(flow->recv_cq, RECV_DEPTH));
	return (u64)drain(flow->send_cq, STEP_POSTS) * flow->signal_every;
}

static void stop_capture(pid_t capture)
{
	if (capture)
		must(!kill(capture, SIGINT) && waitpid(capture, NULL, 0) == capture);
}

/* Returns the capture that is left running, or 0. */
static pid_t add_tap(enum tap tap, struct server *server)
{
	char output[256];
	pid_t capture = 0;

	if (tap == TAP_REMOVED || tap == TAP_RULE)
		must(!server_ctl(server, output, "fault", "add", "p0", "drop", "--op", "read"));
	if (tap == TAP_REMOVED || tap == TAP_CAPTURE) {
		int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

		capture = server_spawn(server, (const char *const []){
			"capture", "p0", "-w", "/dev/null", NULL }, null);
		close(null);
		usleep(100000);
		must(!waitpid(capture, NULL, WNOHANG));
	}
	if (tap != TAP_REMOVED)
		return capture;
	stop_capture(capture);
	must(!server_ctl(server, output, "fault", "del", "--all"));
	return 0;
}

static double messages_per_second(const struct row *row)
{
	struct server *server = start_server(2);
	struct flow *flow = flow_create(row, server_boot(server, 0), server_boot(server, 1));
	pid_t capture = add_tap(row->tap, server);
	double rate = per_second(stream, flow);

	stop_capture(capture);
	/* What an unreliable QP dropped must not count as delivered. */
	must(!guest_counter(flow->recv_cq->guest, VERBENA_CNT_DROP_NO_RECEIVE));
	flow_destroy(flow);
	server_stop(server);
	return rate;
}

/* The two adapters need both cores, so the guests sleep while their queues are full. */
static u64 stream_and_sleep(void *data)
{
	usleep(WIRE_POLL_US);
	return stream(data);
}

static double messages_over_wire(const struct row *row)
{
	char listening[128], connecting[64];
	struct server *near, *far;
	struct flow *flow;
	double rate;

	snprintf(connecting, sizeof(connecting), "stream:/tmp/verbena-bench-%d.sock", getpid());
	snprintf(listening, sizeof(listening), "%s,server", connecting);
	near = server_start(2, NULL, (const char *const []){ "--quiet", "--uplink", listening, NULL });
	far = server_start(2, NULL, (const char *const []){ "--quiet", "--uplink", connecting, NULL });
	flow = flow_create(row, server_boot(near, 0), server_boot(far, 1));
	rate = per_second(stream_and_sleep, flow);
	flow_destroy(flow);
	server_stop(far);
	server_stop(near);
	return rate;
}

double measure_rate(const struct row *row)
{
	return messages_per_second(row) / 1e6;
}

double measure_bandwidth(const struct row *row)
{
	return (row->wire_mtu ? messages_over_wire(row) : messages_per_second(row)) * row->size / 1e9;
}

static u64 post_and_wait(void *data)
{
	struct flow *flow = data;
	struct guest_qp *qp = flow->senders[0];

	if (flow->bulk)
		stream(flow->bulk);
	must(!verbena_sq_check_state(&qp->sq));
	build_request(flow, qp, true);
	post_commit(qp);
	for (u64 polls = 0; !drain(flow->send_cq, 1); polls++)
		must(polls < HARNESS_TIMEOUT);
	return 1;
}

double measure_latency(const struct row *row)
{
	static const struct row bulk = { .op = VERBENA_OP_WRITE, .size = 1 << 20 };
	struct server *server = start_server(4);
	struct flow *flow = flow_create(row, server_boot(server, 0), server_boot(server, 1));
	double time;

	if (row->beside_bulk)
		flow->bulk = flow_create(&bulk, server_boot(server, 2), server_boot(server, 3));
	time = median_time(post_and_wait, flow);
	flow_destroy(flow->bulk);
	flow_destroy(flow);
	server_stop(server);
	return time;
}

/* Arrives, fills its RAM, makes many QPs, and leaves the adapter to free it all. */
static __noreturn void be_a_large_guest(struct server *server)
{
	struct guest *guest = server_boot(server, 2);
	struct qp_spec spec = { .send_cq = guest_create_cq(guest, NULL), .depth = 1 };

	must(!fallocate(guest->ram_fd, 0, 0, LARGE_GUEST_RAM));
	for (u32 i = 0; i < LARGE_GUEST_QPS; i++)
		guest_create_qp(guest, VERBENA_QP_RC, &spec);
	_exit(0);
}

/* The slowest of one port's requests, while a large guest comes and goes on another. */
double measure_longest_wait(const struct row *row)
{
	struct server *server = start_server(3);
	struct flow *flow = flow_create(row, server_boot(server, 0), server_boot(server, 1));
	u64 longest = 0, end = clock_now() + 3 * HARNESS_TIMEOUT;
	pid_t large = fork();
	int status = -1;

	if (!large)
		be_a_large_guest(server);
	for (u64 now = clock_now(); now < end; now = clock_now()) {
		post_and_wait(flow);
		longest = max(longest, clock_now() - now);
		usleep(1000);
		if (status && waitpid(large, &status, WNOHANG) == large)
			end = now + FREEING_TIME;
	}
	must(!status);
	flow_destroy(flow);
	server_stop(server);
	return (double)longest / NSEC_PER_USEC;
}
