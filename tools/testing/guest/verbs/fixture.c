// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <poll.h>
#include <sys/mman.h>
#include <time.h>

#include "fixture.h"

/* Near the wrap, so that every test crosses it. */
#define FIRST_PSN	0xfffff0

struct ibv_context *context;
struct ibv_device_attr_ex device;
struct ibv_pd *pd;
struct ibv_comp_channel *channel;
int gid_index;

static struct ibv_port_attr port;

struct ibv_context *open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	const char *name = getenv("RDMA_DEV");
	struct ibv_context *opened = NULL;

	for (int i = 0; name && list && list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]), name))
			opened = ibv_open_device(list[i]);
	assert_non_null(opened);
	ibv_free_device_list(list);
	return opened;
}

int fixture_open(void **state)
{
	gid_index = (int)strtol(getenv("RDMA_GID_INDEX") ?: "0", NULL, 10);
	context = open_device();
	assert_ok(ibv_query_device_ex(context, NULL, &device));
	assert_ok(ibv_query_port(context, PORT, &port));
	pd = ibv_alloc_pd(context);
	channel = ibv_create_comp_channel(context);
	return pd && channel ? 0 : -1;
}

int fixture_close(void **state)
{
	close(channel->fd);
	return seteuid(0) || ibv_close_device(context);
}

bool is_infiniband(void)
{
	return port.link_layer == IBV_LINK_LAYER_INFINIBAND;
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static FILE *open_counter(const char *name, const char *mode)
{
	char path[IBV_SYSFS_PATH_MAX * 2];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%d/hw_counters/%s", context->device->ibdev_path,
		 PORT, name);
	file = fopen(path, mode);
	assert_non_null(file);
	return file;
}

uint64_t read_counter(const char *name)
{
	FILE *file = open_counter("lifespan", "w");
	char text[32];

	/* Otherwise the kernel answers from a cache, as it does even so within one tick. */
	fputs("0", file);
	assert_ok(fclose(file));
	settle();
	file = open_counter(name, "r");
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(text, NULL, 10);
}

uint8_t *new_buffer(size_t size)
{
	void *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(buffer, MAP_FAILED);
	return memset(buffer, GUARD, size);
}

struct ibv_mr *new_mr(struct ibv_pd *domain, size_t size, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr(domain, new_buffer(size), size, access);

	assert_non_null(mr);
	return mr;
}

/* Never GUARD, and with a period that no page size divides. */
static uint8_t pattern(size_t offset, unsigned int seed)
{
	return (offset + seed * 31UL) % 127;
}

void fill(void *bytes, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = pattern(i, seed);
}

void assert_filled(const void *bytes, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)bytes)[i] != pattern(i, seed))
			assert_string_equal("a wrong byte", "the pattern");
}

void assert_untouched(const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)bytes)[i] != GUARD)
			assert_string_equal("a written byte", "a guard byte");
}

struct ibv_ah_attr own_address(void)
{
	struct ibv_ah_attr address = {
		.port_num = PORT,
		.dlid = port.lid,
		.is_global = !is_infiniband(),
		.grh = { .sgid_index = gid_index, .hop_limit = 64 },
	};

	assert_ok(ibv_query_gid(context, PORT, gid_index, &address.grh.dgid));
	return address;
}

struct ibv_cq *new_cq(int entries)
{
	struct ibv_cq *cq = ibv_create_cq(context, entries, NULL, channel, 0);

	assert_non_null(cq);
	return cq;
}

struct ibv_srq *new_srq(uint32_t depth)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = depth, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(pd, &attr);

	assert_non_null(srq);
	return srq;
}

struct end *new_end(struct options options)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = options.type,
		.cap = { options.depth, options.depth, options.sge, options.sge,
			 options.max_inline },
		.comp_mask = (options.xrcd ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD) |
			     (options.builders ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = options.pd ?: pd,
		.srq = options.srq,
		.xrcd = options.xrcd,
		.send_ops_flags = options.builders,
	};
	struct end *end = calloc(1, sizeof(*end));
	int entries = 4 * (int)options.depth;

	if (entries > device.orig_attr.max_cqe)
		entries = device.orig_attr.max_cqe;
	assert_non_null(end);
	end->options = options;
	end->cq = options.cq ?: ibv_create_cq(attr.pd->context, entries, NULL,
					      attr.pd->context == context ? channel : NULL, 0);
	assert_non_null(end->cq);
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	end->qp = ibv_create_qp_ex(attr.pd->context, &attr);
	assert_non_null(end->qp);
	end->cap = attr.cap;
	end->mr = new_mr(attr.pd, BUFFER_SIZE, FULL_ACCESS);
	end->buffer = end->mr->addr;
	return end;
}

static bool is_connected(const struct end *end)
{
	return end->options.type != IBV_QPT_UD && end->options.type != IBV_QPT_RAW_PACKET;
}

void to_init(struct end *end)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qkey = end->options.qkey,
		.qp_access_flags = REMOTE_ACCESS | IBV_ACCESS_FLUSH_GLOBAL,
	};
	int mask = IBV_QP_STATE | IBV_QP_PORT;

	if (end->options.type != IBV_QPT_RAW_PACKET)
		mask |= IBV_QP_PKEY_INDEX | (is_connected(end) ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
	assert_ok(ibv_modify_qp(end->qp, &attr, mask));
}

void to_rtr(struct end *end, uint32_t qpn, struct ibv_ah_attr address)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = address,
		.path_mtu = end->options.mtu,
		.dest_qp_num = qpn,
		.rq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 8,
		.min_rnr_timer = end->options.min_rnr_timer,
	};
	int mask = IBV_QP_STATE;

	if (is_connected(end))
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (end->options.type == IBV_QPT_RC || end->options.type == IBV_QPT_XRC_RECV)
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	assert_ok(ibv_modify_qp(end->qp, &attr, mask));
	if (end->options.type == IBV_QPT_UD) {
		end->ah = ibv_create_ah(end->qp->pd, &address);
		assert_non_null(end->ah);
	}
}

void to_rts(struct end *end)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = FIRST_PSN,
		.timeout = end->options.timeout,
		.retry_cnt = end->options.retry_cnt,
		.rnr_retry = end->options.rnr_retry,
		.max_rd_atomic = 8,
	};
	int mask = IBV_QP_STATE;

	if (end->options.type != IBV_QPT_RAW_PACKET)
		mask |= IBV_QP_SQ_PSN;
	if (end->options.type == IBV_QPT_RC || end->options.type == IBV_QPT_XRC_SEND)
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	if (end->options.type != IBV_QPT_XRC_RECV)
		assert_ok(ibv_modify_qp(end->qp, &attr, mask));
}

void move_to(struct end *end, enum ibv_qp_state state)
{
	assert_ok(ibv_modify_qp(end->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE));
}

enum ibv_qp_state state_of(struct end *end)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &init_attr));
	return attr.qp_state;
}

static void connect_end(struct end *end, struct end *peer)
{
	end->peer = peer;
	to_init(end);
	to_rtr(end, peer->qp->qp_num, own_address());
	to_rts(end);
}

void connect_ends(struct end *a, struct end *b)
{
	connect_end(a, b);
	connect_end(b, a);
}

struct end *new_pair(struct options options)
{
	struct end *end = new_end(options);

	connect_ends(end, new_end(options));
	return end;
}

struct ibv_sge sge_of(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

struct ibv_send_wr request(struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *sges,
			   int count)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.sg_list = sges,
		.num_sge = count,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (!end->peer)
		return wr;
	if (end->ah) {
		wr.wr.ud.ah = end->ah;
		wr.wr.ud.remote_qpn = end->peer->qp->qp_num;
		wr.wr.ud.remote_qkey = end->peer->options.qkey;
	} else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.remote_addr = (uintptr_t)end->peer->buffer;
		wr.wr.atomic.rkey = end->peer->mr->rkey;
	} else {
		wr.wr.rdma.remote_addr = (uintptr_t)end->peer->buffer;
		wr.wr.rdma.rkey = end->peer->mr->rkey;
	}
	return wr;
}

int try_post(struct end *end, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(end->qp, &wr, &bad);

	assert_ptr_equal(bad, err ? &wr : NULL);
	return err;
}

void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length, uint64_t wr_id)
{
	struct ibv_sge sge = sge_of(end->mr, 0, length);
	struct ibv_send_wr wr = request(end, opcode, &sge, 1);

	wr.wr_id = wr_id;
	assert_ok(try_post(end, wr));
}

int try_receive(struct end *end, uint32_t length, uint64_t wr_id)
{
	struct ibv_sge sge = sge_of(end->mr, 0, length);
	struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 }, *bad = NULL;
	int err = end->options.srq ? ibv_post_srq_recv(end->options.srq, &wr, &bad) :
				     ibv_post_recv(end->qp, &wr, &bad);

	assert_ptr_equal(bad, err ? &wr : NULL);
	return err;
}

void receive(struct end *end, uint32_t length, uint64_t wr_id)
{
	assert_ok(try_receive(end, length, wr_id));
}

struct ibv_wc run(struct end *end, struct ibv_send_wr wr, enum ibv_wc_status status)
{
	assert_ok(try_post(end, wr));
	return expect(end->cq, status, wr.wr_id);
}

void exchange(struct end *end)
{
	uint32_t header = end->ah ? GRH : 0;
	static unsigned int seed;
	struct ibv_wc wc;

	fill(end->buffer, 1000, ++seed);
	receive(end->peer, header + 1000, seed);
	post(end, IBV_WR_SEND, 1000, seed);
	expect(end->cq, IBV_WC_SUCCESS, seed);
	wc = expect(end->peer->cq, IBV_WC_SUCCESS, seed);
	assert_int_equal(wc.byte_len, header + 1000);
	assert_filled(end->peer->buffer + header, 1000, seed);
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	uint64_t deadline = 0;
	struct ibv_wc wc;
	int polled;

	while (!(polled = ibv_poll_cq(cq, 1, &wc))) {
		deadline = deadline ?: now_ms() + TIMEOUT_MS;
		assert_true(now_ms() < deadline);
		usleep(20);
	}
	assert_int_equal(polled, 1);
	return wc;
}

struct ibv_wc expect(struct ibv_cq *cq, enum ibv_wc_status status, uint64_t wr_id)
{
	struct ibv_wc wc = next_completion(cq);

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	assert_int_equal(wc.wr_id, wr_id);
	return wc;
}

void settle(void)
{
	usleep(20000);
}

void expect_nothing(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	settle();
	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
}

bool readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

void expect_notification(struct ibv_cq *cq)
{
	struct ibv_cq *notified;
	void *cq_context;

	assert_true(readable(channel->fd, TIMEOUT_MS));
	assert_ok(ibv_get_cq_event(channel, &notified, &cq_context));
	ibv_ack_cq_events(notified, 1);
	assert_ptr_equal(notified, cq);
}

static bool find_event(struct ibv_async_event *event, enum ibv_event_type type, int timeout_ms)
{
	while (readable(context->async_fd, timeout_ms)) {
		assert_ok(ibv_get_async_event(context, event));
		ibv_ack_async_event(event);
		if (event->event_type == type)
			return true;
	}
	return false;
}

void expect_event(enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event = {};

	assert_true(find_event(&event, type, TIMEOUT_MS));
	assert_ptr_equal(event.element.qp, object);
}

void expect_no_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	settle();
	assert_false(find_event(&event, type, 0));
}
