// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Options, connections and threads. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model.h"

#define MAX_LANES	1024
#define MAX_THREADS	64
#define CONNECT_TRIES	200

static const char usage[] =
	"usage: verbs-model [-p PORT] [-t THREADS] [-w SECONDS] [CLIENT OPTION... SERVER]\n"
	"Without SERVER, serves one client. Each side exits with 0 if all that it saw was right.\n"
	"  -p PORT     of the server (7471)\n"
	"  -t THREADS  that post, and poll one shared CQ (1)\n"
	"  -w SECONDS  without progress before giving up (120)\n"
	"The client alone chooses:\n"
	"  -m MIB      to move in all (16)\n"
	"  -q QPS      half in each direction (2)\n"
	"  -o          one-sided: all QPs are the client's, and the server only lends memory\n"
	"  -l BYTES    the longest message (65536)\n"
	"  -s SEED     (1)\n"
	"  -a TIMEOUT  the QPs' acknowledgement timeout, 4.096 us << TIMEOUT (the CM's)\n";

/* The private data of a request and of its reply. */
struct greeting {
	struct settings settings;
	uint64_t window_addr;
	uint32_t window_key;
};

struct settings settings = { .seed = 1, .max_length = 65536, .lanes = 2 };
bool is_server;
int threads = 1;

static struct lane *lanes;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static unsigned int timeout_s = 120;
static atomic_bool progressed;

static void check_progress(int signal)
{
	static const char message[] = "verbs-model: no progress\n";

	if (!atomic_exchange(&progressed, false))
		_exit(write(STDERR_FILENO, message, sizeof(message) - 1) ? 1 : 2);
	alarm(timeout_s);
}

static void prepare(int number, struct rdma_cm_id *id, struct greeting *greeting,
		    struct rdma_conn_param *param)
{
	struct lane *lane;

	if (!pd) {
		lanes = calloc(settings.lanes, sizeof(*lanes));
		pd = ibv_alloc_pd(id->verbs);
		cq = ibv_create_cq(id->verbs, settings.lanes * 4 * MAX_OPS, NULL, NULL, 0);
		if (!lanes || !pd || !cq)
			err(1, "making a PD and a CQ");
	}
	if (settings.ack_timeout &&
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &settings.ack_timeout,
			    sizeof(settings.ack_timeout)))
		err(1, "setting the timeout");
	lane = &lanes[number];
	*lane = (struct lane){ .id = id, .number = number };
	lane_init(lane, pd, cq);

	*greeting = (struct greeting){ settings, (uintptr_t)lane->mr->addr, lane->mr->rkey };
	*param = (struct rdma_conn_param){
		.private_data = greeting,
		.private_data_len = sizeof(*greeting),
		.responder_resources = 8,
		.initiator_depth = 8,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	progressed = true;
}

static struct greeting greeting_of(const struct rdma_cm_id *id)
{
	struct greeting greeting;

	if (id->event->param.conn.private_data_len < sizeof(greeting))
		errx(1, "the peer is not verbs-model");
	memcpy(&greeting, id->event->param.conn.private_data, sizeof(greeting));
	return greeting;
}

static void aim(struct lane *lane, struct greeting peer)
{
	lane->window_addr = peer.window_addr;
	lane->window_key = peer.window_key;
}

static struct rdma_cm_id *new_endpoint(const char *host, const char *port, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP }, *address;
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(host, port, &hints, &address) ||
	    rdma_create_ep(&id, address, NULL, NULL))
		err(1, "%s, port %s", host, port);
	rdma_freeaddrinfo(address);
	return id;
}

static void accept_lanes(const char *port)
{
	struct rdma_cm_id *listener = new_endpoint("::", port, RAI_PASSIVE), *id;
	struct rdma_conn_param param;
	struct greeting own, peer;

	if (rdma_listen(listener, 1))
		err(1, "listening");
	for (int i = 0; i < settings.lanes; i++) {
		if (rdma_get_request(listener, &id))
			err(1, "waiting for the client");
		peer = greeting_of(id);
		settings = peer.settings;
		prepare(i, id, &own, &param);
		aim(&lanes[i], peer);
		if (rdma_accept(id, &param))
			err(1, "accepting");
	}
}

static void connect_lanes(const char *host, const char *port)
{
	struct rdma_conn_param param;
	struct greeting own;

	for (int i = 0, tries = 0; i < settings.lanes;) {
		struct rdma_cm_id *id = new_endpoint(host, port, 0);

		prepare(i, id, &own, &param);
		if (!rdma_connect(id, &param)) {
			aim(&lanes[i++], greeting_of(id));
			continue;
		}
		/* The server may not be listening yet. */
		if (i || ++tries == CONNECT_TRIES)
			err(1, "connecting to %s", host);
		rdma_destroy_ep(id);
		ibv_dereg_mr(lanes[i].mr);
		usleep(200000);
	}
}

static void *run_lanes(void *first)
{
	bool finished = false, lending = is_server && settings.one_sided;
	struct ibv_wc wcs[8];

	while (!finished) {
		int polled = ibv_poll_cq(cq, 8, wcs);
		bool busy = polled > 0;

		for (int i = 0; i < polled; i++)
			lane_complete(lanes, &wcs[i]);
		finished = true;
		for (struct lane *lane = first; lane < lanes + settings.lanes; lane += threads) {
			busy |= lane_step(lane);
			finished &= lane->finished;
		}
		if (busy || lending)
			progressed = true;
		if (!busy)
			usleep(lending ? 50000 : 50);
	}
	return NULL;
}

static void run_threads(void)
{
	pthread_t others[MAX_THREADS];
	int started = 1;

	for (; started < threads && started < settings.lanes; started++)
		if (pthread_create(&others[started], NULL, run_lanes, &lanes[started]))
			errx(1, "cannot start a thread");
	run_lanes(lanes);
	while (--started)
		pthread_join(others[started], NULL);
}

static unsigned long number(unsigned long max)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 0);

	if (*end || value < 1 || value > max)
		errx(2, "%s is not a number from 1 to %lu", optarg, max);
	return value;
}

int main(int argc, char **argv)
{
	const char *port = "7471";
	struct rdma_cm_event *event;
	uint64_t mib = 16, moved = 0;
	int option;

	while ((option = getopt(argc, argv, "p:t:w:m:q:ol:s:a:")) != -1) {
		switch (option) {
		case 'p':
			port = optarg;
			break;
		case 't':
			threads = (int)number(MAX_THREADS);
			break;
		case 'w':
			timeout_s = number(86400);
			break;
		case 'm':
			mib = number(UINT32_MAX);
			break;
		case 'q':
			settings.lanes = number(MAX_LANES);
			break;
		case 'o':
			settings.one_sided = true;
			break;
		case 'l':
			settings.max_length = number(1 << 28);
			break;
		case 's':
			settings.seed = number(UINT32_MAX);
			break;
		case 'a':
			settings.ack_timeout = number(31);
			break;
		default:
			fputs(usage, stderr);
			return 2;
		}
	}
	settings.bytes = (mib << 20) / settings.lanes;
	is_server = optind == argc;
	signal(SIGALRM, check_progress);
	alarm(timeout_s);

	if (is_server)
		accept_lanes(port);
	else
		connect_lanes(argv[optind], port);
	run_threads();
	if (is_server ? rdma_get_cm_event(lanes->id->channel, &event) : rdma_disconnect(lanes->id))
		err(1, "disconnecting");
	/* The call waits for one more event, and iWARP has none after the peer's close. */
	if (is_server && !lanes->plan.iwarp)
		rdma_disconnect(lanes->id);

	for (int i = 0; i < settings.lanes; i++)
		moved += lanes[i].plan.bytes;
	printf("verified %" PRIu64 " bytes on %u QPs, seed %u\n", moved, settings.lanes,
	       settings.seed);
	return 0;
}
