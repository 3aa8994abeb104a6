// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/cq.h"
#include "transport/flow.h"
#include "transport/strict.h"

#define INFINITE_RNR_RETRY	7
/* A QP is streaming if it completed this many since its last RNR NAK, with as many posted. */
#define STREAM_LENGTH		16
#define STREAM_RNR_DELAY	(200 * NSEC_PER_USEC)
/* As on a card, very short timeouts are raised: here to 1 ms. */
#define MIN_TIMEOUT_CODE	8
#define TIMEOUT_UNIT		4096ULL

/* More than this could overflow the queue of a TAP device or of a machine's interface. */
#define MAX_WINDOW_BYTES	(2 * QUANTUM)
/* Enough to keep two adapters busy while each waits its turn for a CPU. */
#define LOSSLESS_WINDOW_BYTES	(8 * QUANTUM)

static void timer_expired(struct timer *timer)
{
	struct flow *flow = container_of(timer, struct flow, req.timer);

	/* The timer is not cancelled when the last request completes, because that is slower. */
	if (flow->req.sent_psn == flow->req.head_psn)
		return;
	/* Act on the QP's next turn, so that an answer which has already arrived is seen first. */
	flow->req.timer_fired = true;
	flow_wake(flow);
}

static void restart_at(struct requester *req, u32 index, u32 psn)
{
	req->head = index;
	req->next = index;
	req->tail = index;
	req->last_not_ready = index;
	req->head_psn = psn;
	req->next_psn = psn;
	req->sent_psn = psn;
	req->tail_psn = psn;
	req->fetches = 0;
}

void requester_init(struct flow *flow)
{
	struct requester *req = &flow->req;

	*req = (struct requester){};
	congestion_init(&req->congestion);
	restart_at(req, VERBENA_RING_START, 0);
	timer_init(&req->timer, timer_expired);
}

void requester_stop(struct flow *flow)
{
	timer_cancel(flow->qp.dev->loop, &flow->req.timer);
	flow->req.timer_fired = false;
	flow->req.draining = false;
}

static void check_drained(struct flow *flow)
{
	if (!flow->req.draining || flow->req.head != flow->req.tail)
		return;
	flow->req.draining = false;
	if (flow->qp.attr.sqd_notify)
		qp_raise(&flow->qp, VERBENA_EV_SQ_DRAINED);
}

void requester_changed(struct flow *flow, enum verbena_qp_state old, u32 mask)
{
	struct requester *req = &flow->req;
	enum verbena_qp_state state = flow->qp.state;

	/* With the upper 8 bits set, the 32-bit PSNs wrap early too, so tests reach that. */
	if (mask & VERBENA_ATTR_SQ_PSN)
		restart_at(req, req->head, flow->qp.attr.sq_psn | ~PSN_MASK);
	if (state >= VERBENA_QPS_SQE)
		requester_stop(flow);
	if (state != old)
		req->draining = state == VERBENA_QPS_SQD;
	check_drained(flow);
}

__hot_path static void report(struct flow *flow, u32 index, const struct request *request,
			      enum verbena_wc_status status, enum reason reason)
{
	struct verbena_cqe cqe = {
		.cookie = htole32(flow->qp.cookie),
		.index = htole32(index),
		.op = request->op,
		.status = status,
		.reason = reason,
		.qpn = htole32(qp_number(&flow->qp)),
		.byte_len = htole32(request->op == VERBENA_OP_ATOMIC_WRITE ? sizeof(u64) :
									    request->length),
	};

	cq_push(flow->qp.send_cq, &cqe, false);
}

static void complete_head(struct flow *flow)
{
	struct requester *req = &flow->req;
	const struct request *request = request_at(req, req->head);
	const struct op_info *info = &op_infos[request->op];

	if (request->signaled)
		report(flow, req->head, request, VERBENA_WC_SUCCESS, REASON_NONE);
	/* After the CQE: the provider arms the CQ once it sees this, and no event must follow. */
	if (unlikely(flow->strict))
		strict_completed(flow, req->head + 1);
	if (info->class != OP_LOCAL && flow->qp.type != VERBENA_QP_RAW)
		flow_count(flow, info->counter);
	if (info->class == OP_FETCH)
		req->fetches--;
	req->head_psn = request->psn + request->packets;
	if (req->next == req->head++)
		req->next++;
}

__cold void requester_fail(struct flow *flow, enum verbena_wc_status status, enum reason reason)
{
	struct requester *req = &flow->req;
	const struct request *request = request_at(req, req->head);
	const struct op_info *info = &op_infos[request->op];

	flow_record(flow, info->name, OUTCOME_FAILED, reason,
		    info->class == OP_LOCAL ? KEY_OTHER : KEY_LOCAL);
	report(flow, req->head++, request, status, reason);
	/* The verbs rules: a send error puts a reliable QP into ERR, and others into SQE. */
	qp_move(&flow->qp, qp_is_reliable(&flow->qp) ? VERBENA_QPS_ERR : VERBENA_QPS_SQE,
		VERBENA_EV_QP_STATE);
}

bool requester_flush(struct flow *flow)
{
	struct requester *req = &flow->req;
	struct ring *sq = &flow->qp.sq;
	u32 begun = req->tail - req->head, count;

	for (count = 0; sq->dma && count < max(ring_size(sq), begun); count++) {
		const struct verbena_send_wqe *wqe = ring_entry(sq, req->head + count);
		struct request request = {};

		if (count < begun)
			request.op = request_at(req, req->head + count)->op;
		else if (wqe && entry_is_valid(wqe, req->head + count))
			request.op = READ_ONCE(wqe->op);
		else
			break;
		if (!request.op || request.op >= VERBENA_OP_RECV)
			request.op = VERBENA_OP_SEND;
		report(flow, req->head + count, &request, VERBENA_WC_WR_FLUSH_ERR,
		       REASON_FLUSHED);
		flow_count(flow, VERBENA_CNT_FLUSHED);
	}
	restart_at(req, req->head + count, req->tail_psn);
	return count;
}

static void arm_timer(struct flow *flow)
{
	struct requester *req = &flow->req;
	u64 wait = req->deadline - flow_now(flow);

	if (!flow->strict)
		wait = min(wait, req->congestion.early_timeout);
	timer_arm(flow->qp.dev->loop, &req->timer, wait);
}

static void restart_timeout(struct flow *flow)
{
	int code = flow->qp.attr.timeout;

	if (!code) {
		timer_cancel(flow->qp.dev->loop, &flow->req.timer);
		return;
	}
	flow->req.deadline = flow_now(flow) + (TIMEOUT_UNIT << max(code, MIN_TIMEOUT_CODE));
	arm_timer(flow);
}

void requester_start_timer(struct flow *flow)
{
	congestion_start(&flow->req.congestion, flow_now(flow));
	restart_timeout(flow);
}

/* Everything from @old_psn up to head_psn has just been acknowledged. */
static void note_progress(struct flow *flow, u32 old_psn)
{
	u32 window_bytes = flow->route.lossless ? LOSSLESS_WINDOW_BYTES : MAX_WINDOW_BYTES;
	struct requester *req = &flow->req;

	if (unlikely(req->draining))
		check_drained(flow);
	if (req->head_psn == old_psn || !qp_is_reliable(&flow->qp))
		return;
	if ((s32)(req->next_psn - req->head_psn) < 0)
		req->next_psn = req->head_psn;
	congestion_progress(&req->congestion, req->head_psn - old_psn,
			    window_bytes >> flow->mtu_shift, flow_now(flow));
	req->acknowledged = true;
	req->psn_mismatch = false;
	req->retries = 0;
	req->rnr_retries = 0;
	req->recovering = false;
	req->rnr_wait = false;
	req->timer_fired = false;
	if (req->sent_psn != req->head_psn)
		restart_timeout(flow);
	/* Requests that waited for the window have had their doorbell, and get no other. */
	if (flow->place == FLOW_ASLEEP)
		flow_wake(flow);
}

static bool complete_before(struct flow *flow, u32 psn)
{
	struct requester *req = &flow->req;

	while (req->head != req->tail) {
		const struct request *request = request_at(req, req->head);

		if (op_infos[request->op].class == OP_FETCH || request->status)
			break;
		if ((s32)(psn - (request->psn + request->packets)) < 0) {
			req->head_psn = psn;
			break;
		}
		complete_head(flow);
	}
	return req->head_psn == psn;
}

bool requester_acknowledge(struct flow *flow, u32 psn)
{
	u32 old_psn = flow->req.head_psn;
	bool complete = complete_before(flow, psn);

	note_progress(flow, old_psn);
	return complete;
}

static void go_back(struct flow *flow)
{
	struct requester *req = &flow->req;

	req->next = req->head;
	req->next_psn = req->head_psn;
	req->recovering = true;
	flow_wake(flow);
}

static void retry(struct flow *flow)
{
	struct requester *req = &flow->req;

	if (req->retries++ >= flow->qp.attr.retry_cnt) {
		requester_fail(flow, VERBENA_WC_RETRY_EXC_ERR,
			       req->psn_mismatch ? REASON_PSN_MISMATCH : REASON_RETRY_EXCEEDED);
		return;
	}
	go_back(flow);
	restart_timeout(flow);
}

/* Every response after a lost packet shows the same gap, which costs only one retry. */
static __cold void packet_lost(struct flow *flow)
{
	if (flow->req.recovering)
		return;
	congestion_gap(&flow->req.congestion, flow_now(flow));
	retry(flow);
}

/* This uses up no retry and does not put off the timeout, so the QP fails when it would have. */
static void retry_early(struct flow *flow)
{
	flow_count(flow, VERBENA_CNT_EARLY_RETRIES);
	go_back(flow);
	arm_timer(flow);
}

__cold void requester_timer_fired(struct flow *flow)
{
	struct requester *req = &flow->req;

	req->timer_fired = false;
	/* Neither wait is a silence of the peer's, so neither uses up a retry. */
	if (req->rnr_wait || qp_awaits_page(&flow->qp, PAGES_FOR_REQUEST)) {
		req->rnr_wait = false;
		requester_start_timer(flow);
		return;
	}
	congestion_silence(&req->congestion);
	if (flow_now(flow) < req->deadline) {
		retry_early(flow);
		return;
	}
	flow_count(flow, VERBENA_CNT_ACK_TIMEOUTS);
	retry(flow);
}

/* The encoding of min_rnr_timer: 10, 20, 30, 40, 60, 80, 120 us and so on. 0 is the longest. */
static u64 rnr_delay(unsigned int code)
{
	if (code == 1)
		return 10 * NSEC_PER_USEC;
	code = (code ?: 32) - 2;
	return (code % 2 ? 30 : 20) * NSEC_PER_USEC << code / 2;
}

/*
 * With end-to-end credits, which Verbena lacks, a card resumes as soon as the peer has receives.
 * To come near that, a streaming QP that may retry for ever retries once early, when a peer that
 * was briefly off its CPU has caught up. If that fails too, it waits for min_rnr_timer.
 */
static u64 rnr_wait_time(struct flow *flow, unsigned int timer_code)
{
	struct requester *req = &flow->req;
	bool streaming = req->head - req->last_not_ready >= STREAM_LENGTH &&
			 ring_has(&flow->qp.sq, req->head + STREAM_LENGTH - 1);

	req->last_not_ready = req->head;
	if (streaming && flow->qp.attr.rnr_retry == INFINITE_RNR_RETRY && !flow->strict)
		return min(rnr_delay(timer_code), STREAM_RNR_DELAY);
	return rnr_delay(timer_code);
}

static __cold void receiver_not_ready(struct flow *flow, unsigned int timer_code)
{
	struct requester *req = &flow->req;
	u8 limit = flow->qp.attr.rnr_retry;

	flow_count(flow, VERBENA_CNT_RX_RNR_NAKS);
	if (flow->strict)
		strict_note_rnr_nak(flow);
	if (req->rnr_wait)
		return;
	if (limit != INFINITE_RNR_RETRY && req->rnr_retries++ >= limit) {
		requester_fail(flow, VERBENA_WC_RNR_RETRY_EXC_ERR, REASON_RNR_RETRY_EXCEEDED);
		return;
	}
	go_back(flow);
	/* The verbs rules count RNR retries apart, and the NAK shows that the peer is alive. */
	req->retries = 0;
	req->rnr_wait = true;
	req->timer_fired = false;
	timer_arm(flow->qp.dev->loop, &req->timer, rnr_wait_time(flow, timer_code));
}

static void refused(struct flow *flow, enum nak_code code)
{
	switch (code) {
	case NAK_SEQUENCE:
		flow_count(flow, VERBENA_CNT_RX_SEQUENCE_NAKS);
		packet_lost(flow);
		break;
	case NAK_INVALID_REQUEST:
		requester_fail(flow, VERBENA_WC_REM_INV_REQ_ERR,
			       REASON_REMOTE_INVALID_REQUEST);
		break;
	case NAK_ACCESS:
		requester_fail(flow, VERBENA_WC_REM_ACCESS_ERR, REASON_REMOTE_ACCESS);
		break;
	case NAK_OPERATION:
		requester_fail(flow, VERBENA_WC_REM_OP_ERR, REASON_REMOTE_OPERATION);
		break;
	default:
		requester_fail(flow, VERBENA_WC_BAD_RESP_ERR, REASON_BAD_RESPONSE);
	}
}

static bool response_fits(struct flow *flow, const struct request *request,
			  const struct segment *seg, u32 done)
{
	const struct op_info *info = &op_infos[request->op];
	bool atomic = info->segment_op == SEG_CMP_SWAP || info->segment_op == SEG_FETCH_ADD;
	u32 left = request->length - (done << flow->mtu_shift);

	if (info->class != OP_FETCH || atomic != (seg->op == SEG_ATOMIC_ACK) ||
	    seg->packets > request->packets - done)
		return false;
	return atomic || (seg->length == min(left, seg->packets << flow->mtu_shift) &&
			  segment_packet_length(seg) <= flow->qp.attr.mtu);
}

/* A fault in the responder's memory is left in seg->payload, and gives REASON_NONE. */
static enum reason store_response(struct flow *flow, struct segment *seg, u32 offset,
				  bool last)
{
	u32 length = seg->op == SEG_ATOMIC_ACK ? sizeof(u64) : seg->length;
	struct split_word *split = &flow->req.split;
	__le64 original = htole64(seg->original);
	enum reason reason;
	struct cursor sink;
	struct work work;

	if (!offset)
		split->length = 0;
	reason = requester_reload(flow, flow->req.head, &work);
	if (likely(!reason))
		reason = work_resident_data(&work, &flow->qp, offset - split->length,
					    length + split->length, &sink);
	if (unlikely(reason))
		return reason;
	sink.uncached = offset >= CACHED_MESSAGE_BYTES;
	if (seg->op == SEG_ATOMIC_ACK)
		cursor_write(&sink, &original, length);
	else
		cursor_place(&sink, &seg->payload, length, split, last);
	if (unlikely(sink.faulted))
		return REASON_DMA_FAULT;

	if (last && work.wqe.op == VERBENA_OP_READ_INV && work.wqe.num_sge && !seg->payload.faulted)
		return key_invalidate(&flow->qp.user,
				      le32toh(((const struct verbena_sge *)work.data)->lkey));
	return REASON_NONE;
}

/* The response belongs to the oldest request, and continues it at head_psn. */
__hot_path static void take_response(struct flow *flow, struct segment *seg)
{
	struct requester *req = &flow->req;
	const struct request *request = request_at(req, req->head);
	u32 old_psn = req->head_psn, done = old_psn - request->psn;
	bool last = done + seg->packets == request->packets;
	enum reason reason;

	if (unlikely(request->status)) {
		requester_fail(flow, request->status, request->reason);
		return;
	}
	if (unlikely(!response_fits(flow, request, seg, done))) {
		requester_fail(flow, VERBENA_WC_BAD_RESP_ERR, REASON_BAD_RESPONSE);
		return;
	}
	reason = store_response(flow, seg, done << flow->mtu_shift, last);
	/* The response is dropped, and asked for again once its page is there. */
	if (unlikely(reason == REASON_PAGE_MISSING))
		go_back(flow);
	else if (unlikely(reason))
		requester_fail(flow, VERBENA_WC_LOC_PROT_ERR, reason);
	if (unlikely(reason || seg->payload.faulted))
		return;

	flow_count_delivery(flow, seg->packets, seg->length);
	req->head_psn += seg->packets;
	if (last) {
		complete_head(flow);
		complete_before(flow, req->head_psn);
	}
	note_progress(flow, old_psn);
}

__hot_path static void take_reply(struct flow *flow, struct segment *seg)
{
	struct requester *req = &flow->req;
	u32 distance = (seg->psn - req->head_psn) & PSN_MASK, psn = req->head_psn + distance;
	u8 kind = seg->op == SEG_ACK ? seg->syndrome & AETH_KIND_MASK : AETH_ACK;
	bool plain_ack = seg->op == SEG_ACK && kind == AETH_ACK;

	if (unlikely(distance >= req->sent_psn - req->head_psn)) {
		req->psn_mismatch = !req->acknowledged;
		flow_count(flow, distance > PSN_MASK / 2 ? VERBENA_CNT_DUPLICATES :
							   VERBENA_CNT_DROP_STRAY_RESPONSE);
		return;
	}
	/*
	 * Any response acknowledges all earlier packets, and an ACK also its own. If that skips
	 * the response to a READ or an atomic, the verbs rules call it an implied NAK.
	 */
	if (unlikely(!requester_acknowledge(flow, plain_ack ? psn + 1 : psn)))
		packet_lost(flow);
	else if (seg->op != SEG_ACK)
		take_response(flow, seg);
	else if (likely(plain_ack))
		flow_count_delivery(flow, 1, 0);
	else if (kind == AETH_RNR_NAK)
		receiver_not_ready(flow, seg->syndrome & AETH_VALUE_MASK);
	else if (kind == AETH_NAK)
		refused(flow, seg->syndrome & AETH_VALUE_MASK);
}

void requester_receive(struct flow *flow, struct segment *seg)
{
	u32 seen = (flow->req.head_psn - seg->psn) & PSN_MASK;
	struct segment rest;

	if (likely(!seen || seen >= seg->packets)) {
		take_reply(flow, seg);
		return;
	}
	/* A repeated response begins with packets that have come since it was asked for. */
	flow_count(flow, VERBENA_CNT_DUPLICATES);
	segment_slice(seg, seen, seg->packets - seen, &rest);
	take_reply(flow, &rest);
	seg->payload.faulted = rest.payload.faulted;
}
