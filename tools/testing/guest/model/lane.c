// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Running a lane's rounds. The target posts its receives and signals; the initiator
 * posts its requests, checks its memory and signals; the target checks its memory.
 * A signal is an empty SEND. One-sided lanes have a single signal, after the last round.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "model.h"

/* A request's ID is its lane and then its place in the round, or one of these. */
enum { SIGNAL_OUT = MAX_OPS, SIGNAL_IN, IDS_PER_LANE };

#define fail(lane, format, ...) \
	errx(1, "seed %u, lane %d, round %u, %s: " format, settings.seed, (lane)->number, \
	     (lane)->plan.round, (lane)->initiator ? "initiator" : "target", ##__VA_ARGS__)

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static uint8_t *real(const struct lane *lane, enum area area)
{
	return (uint8_t *)lane->mr->addr + (size_t)(area % 2) * lane->plan.area_size;
}

static uint64_t id_of(const struct lane *lane, int place)
{
	return (uint64_t)lane->number * IDS_PER_LANE + place;
}

static int to_sges(const struct lane *lane, struct ibv_sge *sges, const struct list *list,
		   enum area area)
{
	for (int i = 0; i < list->count; i++)
		sges[i] = (struct ibv_sge){
			.addr = (uintptr_t)real(lane, area) + list->pieces[i].offset,
			.length = list->pieces[i].length,
			.lkey = lane->mr->lkey,
		};
	return list->count;
}

static void post_receive(struct lane *lane, int place, const struct list *list)
{
	struct ibv_sge sges[MAX_SGES];
	struct ibv_recv_wr wr = { .wr_id = id_of(lane, place), .sg_list = sges }, *bad;
	int error;

	wr.num_sge = to_sges(lane, sges, list, INBOX);
	error = ibv_post_recv(lane->id->qp, &wr, &bad);
	if (error)
		fail(lane, "posting a receive: %s", strerror(error));
}

static void post_sends(struct lane *lane, struct ibv_send_wr *wrs)
{
	struct ibv_send_wr *bad;
	int error;

	lane->posted = now_ms();
	error = ibv_post_send(lane->id->qp, wrs, &bad);
	if (error)
		fail(lane, "posting a send: %s", strerror(error));
}

static void await_signal(struct lane *lane)
{
	lane->signals_due++;
	post_receive(lane, SIGNAL_IN, &(struct list){});
}

static void send_signal(struct lane *lane)
{
	lane->signals_unsent++;
	post_sends(lane, &(struct ibv_send_wr){
		.wr_id = id_of(lane, SIGNAL_OUT),
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	});
}

void lane_init(struct lane *lane, struct ibv_pd *pd, struct ibv_cq *cq)
{
	bool iwarp = pd->context->device->transport_type == IBV_TRANSPORT_IWARP;
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 2 * MAX_OPS, 2 * MAX_OPS, MAX_SGES, MAX_SGES, MAX_INLINE },
	};
	size_t size;
	uint8_t *memory;

	lane->initiator = settings.one_sided ? !is_server : lane->number % 2 == is_server;
	lane->posted = now_ms();
	lane->served = lane->posted;
	plan_init(&lane->plan, (uint64_t)settings.seed << 16 | lane->number, settings.max_length,
		  iwarp);
	size = lane->plan.area_size;
	memory = malloc(2 * size);
	lane->mr = ibv_reg_mr(pd, memory, 2 * size,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			      IBV_ACCESS_REMOTE_READ | (iwarp ? 0 : IBV_ACCESS_REMOTE_ATOMIC));
	if (!memory || !lane->mr || rdma_create_qp(lane->id, pd, &attr))
		err(1, "making lane %d", lane->number);
	memcpy(memory, lane->plan.areas[lane->initiator ? SOURCE : WINDOW], size);
	memcpy(memory + size, lane->plan.areas[lane->initiator ? SINK : INBOX], size);
	if (settings.one_sided ? !lane->initiator : lane->initiator)
		await_signal(lane);
}

static void check_area(const struct lane *lane, enum area area)
{
	static const char *const names[] = { "source", "sink", "window", "inbox" };
	const uint8_t *is = real(lane, area), *expected = lane->plan.areas[area];
	uint32_t offset = 0;

	if (!memcmp(is, expected, lane->plan.area_size))
		return;
	while (offset < lane->plan.area_size - 1 && is[offset] == expected[offset])
		offset++;
	fail(lane, "byte %u of the %s is %#x, not %#x", offset, names[area], is[offset],
	     expected[offset]);
}

static void post_round(struct lane *lane)
{
	struct ibv_sge sges[MAX_OPS][MAX_SGES];
	struct ibv_send_wr wrs[MAX_OPS];

	for (int i = 0; i < lane->plan.count; i++) {
		const struct op *op = &lane->plan.ops[i];
		struct ibv_send_wr *wr = &wrs[i];

		*wr = (struct ibv_send_wr){
			.wr_id = id_of(lane, i),
			.next = i + 1 < lane->plan.count ? wr + 1 : NULL,
			.sg_list = sges[i],
			.num_sge = to_sges(lane, sges[i], &op->local,
					   op->opcode >= IBV_WR_RDMA_READ ? SINK : SOURCE),
			.opcode = op->opcode,
			.send_flags = op->flags,
			.imm_data = op->imm,
			.wr.rdma = { lane->window_addr + op->window_offset, lane->window_key },
		};
		if (op->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP) {
			wr->wr.atomic.compare_add = op->compare_add;
			wr->wr.atomic.swap = op->swap;
			wr->wr.atomic.rkey = lane->window_key;
		}
		lane->data_due += !!(op->flags & IBV_SEND_SIGNALED);
	}
	post_sends(lane, wrs);
}

static void step_initiator(struct lane *lane)
{
	if (!lane->started) {
		plan_round(&lane->plan);
		post_round(lane);
	} else {
		check_area(lane, SINK);
		lane->ending = lane->plan.bytes >= settings.bytes;
		if (lane->ending)
			check_area(lane, SOURCE);
		else if (!settings.one_sided)
			await_signal(lane);
		if (lane->ending || !settings.one_sided)
			send_signal(lane);
	}
	lane->started = !lane->started;
}

static void step_target(struct lane *lane)
{
	while (settings.one_sided && lane->plan.bytes < settings.bytes)
		plan_round(&lane->plan);
	check_area(lane, WINDOW);
	check_area(lane, INBOX);
	lane->ending = lane->plan.bytes >= settings.bytes;
	if (lane->ending)
		return;

	plan_round(&lane->plan);
	for (int i = 0; i < lane->plan.count; i++) {
		if (op_is_received(&lane->plan.ops[i])) {
			lane->data_due++;
			post_receive(lane, i, &lane->plan.ops[i].inbox);
		}
	}
	await_signal(lane);
	send_signal(lane);
}

/* Returns true if the lane had something to do. */
bool lane_step(struct lane *lane)
{
	if (lane->finished || lane->data_due || lane->signals_due)
		return false;
	if (lane->ending) {
		/* The server stays until the client leaves, so the client's signals get through. */
		lane->finished = is_server || !lane->signals_unsent;
		return lane->finished;
	}
	lane->next_op = 0;
	if (lane->initiator)
		step_initiator(lane);
	else
		step_target(lane);
	return true;
}

static void check_completion(struct lane *lane, int place, const struct ibv_wc *wc)
{
	const struct op *op = &lane->plan.ops[place];

	if (place >= lane->plan.count || lane->data_due <= 0 ||
	    !(lane->initiator ? op->flags & IBV_SEND_SIGNALED : op_is_received(op)))
		fail(lane, "request %d has a completion that is not due", place);
	if (threads == 1) {
		if (place < lane->next_op)
			fail(lane, "request %d completed late or twice", place);
		lane->next_op = place + 1;
	}
	if (lane->initiator)
		return;
	if (wc->byte_len != op->length)
		fail(lane, "request %d has %u bytes, not %u", place, wc->byte_len, op->length);
	if (!(wc->wc_flags & IBV_WC_WITH_IMM) != (op->opcode == IBV_WR_SEND) ||
	    (op->opcode != IBV_WR_SEND && wc->imm_data != op->imm))
		fail(lane, "request %d has the wrong immediate data", place);
}

void lane_complete(struct lane *lanes, const struct ibv_wc *wc)
{
	struct lane *lane = &lanes[wc->wr_id / IDS_PER_LANE];
	int place = (int)(wc->wr_id % IDS_PER_LANE);

	/* The client may leave before the server's last signal is acknowledged. */
	if (wc->status && !(place == SIGNAL_OUT && is_server && wc->status == IBV_WC_WR_FLUSH_ERR))
		fail(lane, "request %d: %s (vendor error %u), %ld ms after the last good request",
		     place, ibv_wc_status_str(wc->status), wc->vendor_err, now_ms() - lane->served);
	lane->served = lane->posted;
	if (place == SIGNAL_OUT) {
		lane->signals_unsent--;
	} else if (place == SIGNAL_IN) {
		lane->signals_due--;
	} else {
		check_completion(lane, place, wc);
		lane->data_due--;
	}
}
