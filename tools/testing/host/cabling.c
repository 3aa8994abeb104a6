// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "cabling.h"
#include "config/fault_rule.h"
#include "fabric/bytes.h"

#define BATCH		12
#define SLOT		(64U << 10)
#define COUNTER_OFFSET	(END_MEMORY - 8)

struct end raw_end(struct guest *guest, struct qp_spec spec)
{
	struct end end = { guest, guest_create_cq(guest, NULL) };

	end.mr = guest_register(guest, END_MEMORY);
	spec.send_cq = end.cq;
	end.qp = guest_create_qp(guest, VERBENA_QP_RAW, &spec);
	qp_start(end.qp);
	for (u64 i = 0; i < 32; i++)
		post_recv(end.qp, i, mr_sge(end.mr, i * FRAME_SIZE, FRAME_SIZE));
	return end;
}

struct end netdev(struct guest *guest)
{
	return raw_end(guest, (struct qp_spec){ .kernel = true });
}

void make_frame(u8 *frame, const u8 *to, const u8 *from)
{
	memcpy(frame, to, ETH_ALEN);
	memcpy(frame + ETH_ALEN, from, ETH_ALEN);
	put_be16(frame + ETH_HLEN - 2, ETH_P_802_EX1);
}

void transmit(struct end *end, size_t length)
{
	post(end->qp, .op = VERBENA_OP_SEND, .local = mr_sge(end->mr, SEND_OFFSET, length),
	     .unsignaled = true);
}

void send_frame(struct end *end, const u8 *to, const u8 *from, size_t length)
{
	make_frame(end->mr->data + SEND_OFFSET, to, from);
	transmit(end, length);
}

unsigned int frames(struct end *end)
{
	struct verbena_completion done;
	unsigned int count = 0;

	while (cq_poll_for(end->cq, NSEC_PER_MSEC, &done)) {
		assert_int_equal(done.cqe.status, VERBENA_WC_SUCCESS);
		count++;
	}
	return count;
}

bool write_arrives(struct sim *sim, struct end *a, struct end *b)
{
	static u64 seed;

	mr_fill(a->mr, 0, 64, ++seed);
	post(a->qp, .op = VERBENA_OP_WRITE, .local = mr_sge(a->mr, 0, 64),
	     .remote = mr_at(b->mr, 0), .unsignaled = true);
	sim_run(sim, 20 * NSEC_PER_MSEC);
	return !memcmp(a->mr->data, b->mr->data, 64);
}

struct fault *try_rule(struct guest *guest, const char *rule, struct error *err)
{
	struct json_object *options = json_object_new_object();
	char *copy = strdup(rule), *rest = copy, *word;
	const char *action = strsep(&rest, " ");
	struct fault_spec spec;
	int ret;

	while ((word = strsep(&rest, " "))) {
		const char *name = strsep(&word, "=") + strlen("--");

		json_set_string(options, name, word ?: "");
	}
	ret = fault_rule_parse(&spec, guest->device.transport, action, options, err);
	json_object_put(options);
	free(copy);
	return ret ? NULL : fault_add(port_of(guest), &spec, err);
}

struct fault *add_rule(struct guest *guest, const char *fmt, ...)
{
	char rule[FAULT_TEXT_SIZE];
	struct fault *fault;
	struct error err;
	va_list args;

	va_start(args, fmt);
	vsnprintf(rule, sizeof(rule), fmt, args);
	va_end(args);
	fault = try_rule(guest, rule, &err);
	if (!fault)
		harness_fail("%s: %s", rule, err.text);
	return fault;
}

static char socket_dir[] = "/tmp/verbena-XXXXXX";
static char socket_paths[64][sizeof(socket_dir) + 16];
static unsigned int num_socket_paths;

static void remove_sockets(void)
{
	for (unsigned int i = 0; i < num_socket_paths; i++)
		unlink(socket_paths[i]);
	rmdir(socket_dir);
}

const char *socket_path(void)
{
	char *path;

	if (!num_socket_paths)
		must(mkdtemp(socket_dir) && !atexit(remove_sockets));
	must(num_socket_paths < ARRAY_SIZE(socket_paths));
	path = socket_paths[num_socket_paths++];
	snprintf(path, sizeof(socket_paths[0]), "%s/%u", socket_dir, num_socket_paths);
	return path;
}

struct uplink *add_uplink(struct sim *sim, const char *network, const char *path, bool server)
{
	struct uplink_config config = { .kind = UPLINK_STREAM, .server = server };
	struct uplink *uplink;
	struct error err;

	snprintf(config.name, sizeof(config.name), "%s:%s", server ? "server" : "client", path);
	snprintf(config.target, sizeof(config.target), "%s", path);
	snprintf(config.network, sizeof(config.network), "%s", network ?: "");
	uplink = uplink_add(&sim->fabric, &config, &err);
	if (!uplink)
		harness_fail("%s", err.text);
	return uplink;
}

void ends_create_apart(struct sim *sim, enum verbena_qp_type type, struct end *a, struct end *b)
{
	const char *path = socket_path();

	add_uplink(sim, "left", path, true);
	add_uplink(sim, "right", path, false);
	*a = end_create(sim_boot(sim, sim_add_port(sim, VERBENA_TRANSPORT_ROCE, "left")), type);
	*b = end_create(sim_boot(sim, sim_add_port(sim, VERBENA_TRANSPORT_ROCE, "right")),
			type == VERBENA_QP_XRC_INI ? VERBENA_QP_XRC_TGT : type);
}

int peer_connect(struct sim *sim, struct uplink *uplink)
{
	int fd = socket_connect(uplink->config.target);

	must(fd >= 0);
	sim_run(sim, NSEC_PER_MSEC);
	must(uplink->connected);
	return fd;
}

void peer_send(struct sim *sim, int fd, const u8 *frame, size_t length)
{
	u8 prefix[FRAME_PREFIX];

	put_be32(prefix, length);
	must(write(fd, prefix, sizeof(prefix)) == sizeof(prefix));
	must(write(fd, frame, length) == (ssize_t)length);
	sim_run(sim, NSEC_PER_MSEC);
}

size_t peer_receive(struct sim *sim, int fd, u8 *frame)
{
	u8 prefix[FRAME_PREFIX];
	size_t length;

	sim_run(sim, NSEC_PER_MSEC);
	if (read(fd, prefix, sizeof(prefix)) != sizeof(prefix))
		return 0;
	length = get_be32(prefix);
	must(length <= FRAME_SIZE && read(fd, frame, length) == (ssize_t)length);
	return length;
}

struct segment packet_between(const struct end *from, const struct end *to, struct route *route)
{
	struct verbena_av av = guest_av(to->guest, GUEST_GID_IPV4);

	must(route_from_av(route, sim_device(from->guest), &av));
	return (struct segment){
		.route = route,
		.service = to->qp->type == VERBENA_QP_UD ? SERVICE_UD : SERVICE_RC,
		.op = SEG_SEND,
		.flags = SEG_FIRST | SEG_LAST,
		.pkey = DEFAULT_PKEY,
		.dest_qpn = to->qp->qpn,
		.src_qpn = from->qp->qpn,
		.psn = le32toh(to->qp->attr.rq_psn),
		.packets = 1,
		.qkey = GUEST_QKEY,
	};
}

static void post_one(struct end *a, struct end *b, struct work *work, u64 *seed)
{
	static const u8 ops[] = {
		VERBENA_OP_SEND, VERBENA_OP_WRITE, VERBENA_OP_WRITE_IMM, VERBENA_OP_READ,
		VERBENA_OP_FETCH_ADD,
	};
	u64 offset = work->id % BATCH * SLOT;
	u32 length = 1 + random_below(seed, SLOT >> random_below(seed, 4) * 3);

	work->op = ops[random_below(seed, ARRAY_SIZE(ops))];
	work->remote = mr_at(b->mr, offset);
	work->imm = work->id;
	work->srqn = b->qp->spec.srq ? b->qp->spec.srq->id : 0;
	if (work->op == VERBENA_OP_FETCH_ADD) {
		length = sizeof(u64);
		work->remote = mr_at(b->mr, COUNTER_OFFSET);
		work->compare_add = 1;
	}
	work->local = mr_sge(a->mr, offset, length);
	mr_fill(work->op == VERBENA_OP_READ ? b->mr : a->mr, offset, length, random_next(seed));
	if (work->op == VERBENA_OP_SEND || work->op == VERBENA_OP_WRITE_IMM)
		post_recv(b->qp, work->id, mr_sge(b->mr, offset, length));
	must(!post_work(a->qp, work));
}

static void check_one(struct end *a, struct end *b, const struct work *work, u64 *additions)
{
	u64 offset = work->id % BATCH * SLOT, value;

	expect_wc(a->cq, work->id, SUCCESS);
	if (work->op == VERBENA_OP_SEND || work->op == VERBENA_OP_WRITE_IMM)
		assert_int_equal(le32toh(expect_wc(b->cq, work->id, SUCCESS).byte_len),
				 work->local.length);
	if (work->op != VERBENA_OP_FETCH_ADD) {
		assert_false(memcmp(a->mr->data + offset, b->mr->data + offset,
				    work->local.length));
		return;
	}
	memcpy(&value, a->mr->data + offset, sizeof(value));
	assert_int_equal(value, (*additions)++);
}

void expect_mixed_traffic(struct end *a, struct end *b, u64 total, u64 seed)
{
	u64 moved = 0, posted = 0, checked = 0, additions = 0;
	struct work works[BATCH];

	memset(b->mr->data + COUNTER_OFFSET, 0, sizeof(u64));
	while (moved < total || checked < posted) {
		if (moved < total && posted - checked < BATCH) {
			struct work *work = &works[posted % BATCH];

			*work = (struct work){ .id = posted++ };
			post_one(a, b, work, &seed);
			moved += work->local.length;
		} else {
			check_one(a, b, &works[checked++ % BATCH], &additions);
		}
	}
	expect_no_wc(b->cq);
	assert_memory_equal(b->mr->data + COUNTER_OFFSET, &additions, sizeof(additions));
}
