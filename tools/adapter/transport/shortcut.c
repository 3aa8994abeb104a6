// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/cq.h"
#include "device/span.h"
#include "transport/datagram.h"
#include "transport/shortcut.h"

#define SEND_OPS	(BIT(VERBENA_OP_SEND) | BIT(VERBENA_OP_SEND_IMM))
#define WRITE_OPS	(BIT(VERBENA_OP_WRITE) | BIT(VERBENA_OP_WRITE_IMM))

struct run {
	struct flow *from;
	struct flow *to;
	struct srq *srq;		/* where the receives come from, if not from the QP */
	struct cq *cq;			/* and where they complete */
	u32 cookie;			/* by which the guest finds their queue */
	struct key_user remote_user;	/* whose rkeys are good */
	struct segment seg;		/* the headers that the messages share */
	struct verbena_cqe cqe;		/* and what their receives' completions share */
	struct verbena_cqe *entry;	/* the completion of the receive in hand */
	u32 ops;			/* bits of enum verbena_op that the receiver takes */
	u32 max_length;

	struct span source;
	struct span receive;
	struct span target;

	u32 messages;
	u32 sends;
	u32 bytes;

	/*
	 * XRC messages in one run all name the same SRQ. Datagrams have the same length and opcode,
	 * and so the same GRH.
	 */
	struct verbena_send_wqe first;
	u8 grh[GRH_LENGTH] __aligned(WORD_SIZE);
};

/* Whether nothing acts on single packets of this QP: no fault rule, pacing, strict mode or paging. */
static bool is_plain(const struct flow *flow)
{
	return !flow->strict && !flow->qp.dev->inject && !flow->pacer.rate &&
	       !flow->qp.page_waits &&
	       (flow->service != SERVICE_UD || flow->qp.type == VERBENA_QP_UD);
}

static bool find_queues(struct run *run, const struct work *work)
{
	const struct qp *qp = &run->to->qp;

	run->srq = qp->srq;
	run->cq = qp->recv_cq;
	run->cookie = qp->cookie;
	run->remote_user = qp->user;
	if (run->to->service != SERVICE_XRC)
		return true;
	run->srq = responder_find_xrc_srq(qp, le32toh(work->wqe.remote.xrc_srqn) & QPN_MASK);
	if (!run->srq)
		return false;
	run->cq = run->srq->cq;
	run->cookie = run->srq->cookie;
	run->remote_user.pd = run->srq->user.pd;
	return run->cq;
}

static bool open_connection(struct run *run)
{
	const struct qp *qp = &run->to->qp;

	run->ops = SEND_OPS;
	if (qp->attr.access & VERBENA_ACCESS_REMOTE_WRITE)
		run->ops |= WRITE_OPS;
	run->max_length = min_t(u32, run->max_length, min(run->seg.mtu, qp->attr.mtu));
	responder_blank_cqe(&run->cqe, qp, run->seg.route);
	return responder_expects(&run->to->resp, run->seg.psn);
}

static bool open_datagrams(struct run *run, const struct work *work, u16 pkey_index)
{
	run->ops = BIT(work->wqe.op) & SEND_OPS;
	run->seg.length = work->length;
	run->seg.flags |= work->info->last_flags;
	return !datagram_describe(run->to, &run->seg, pkey_index, &run->cqe, run->grh);
}

/* Makes the checks that the whole run shares. */
static bool open_run(struct run *run, struct flow *flow, const struct work *work)
{
	struct device *dev = flow->qp.dev, *peer;
	struct qp *qp;
	u16 pkey_index;

	flow_segment(flow, &run->seg, SEG_SEND, flow->req.next_psn);
	if (flow->service == SERVICE_UD && requester_address_datagram(flow, work, &run->seg))
		return false;
	if (!flow_has_route(flow) || !is_plain(flow))
		return false;
	peer = dev->link_ops->neighbour(dev, &flow->route);
	qp = peer ? port_find_receiver(to_port(peer), &run->seg, &pkey_index) : NULL;
	if (!qp || !is_plain(to_flow(qp)))
		return false;

	run->from = flow;
	run->to = to_flow(qp);
	if (!find_queues(run, work))
		return false;
	run->first = work->wqe;
	run->max_length = min(dev->active_mtu, peer->active_mtu);
	span_init(&run->source, &flow->qp.user, 0);
	span_init(&run->receive, run->srq ? &run->srq->user : &qp->user, VERBENA_ACCESS_LOCAL_WRITE);
	span_init(&run->target, &run->remote_user, VERBENA_ACCESS_REMOTE_WRITE);
	run->messages = 0;
	run->sends = 0;
	run->bytes = 0;
	if (flow->service == SERVICE_UD ? !open_datagrams(run, work, pkey_index) :
					  !open_connection(run))
		return false;
	flow_expect_answer(run->to);
	run->cqe.cookie = htole32(run->cookie);
	run->cqe.qpn = htole32(qp_number(qp));
	return true;
}

static bool continues_connection(const struct run *run, const struct work *work)
{
	return run->seg.service != SERVICE_XRC ||
	       work->wqe.remote.xrc_srqn == run->first.remote.xrc_srqn;
}

static bool continues_datagrams(const struct run *run, const struct work *work)
{
	return work->length == run->seg.length && work->wqe.ud.qpn == run->first.ud.qpn &&
	       work->wqe.ud.qkey == run->first.ud.qkey && flow_has_av(run->from, &work->av);
}

static const u8 *map_source(struct run *run, const struct work *work)
{
	const struct verbena_sge *sge = work->data;

	if (work->wqe.flags & VERBENA_SEND_INLINE)
		return work->data;
	if (work->wqe.num_sge != 1)
		return NULL;
	return span_map(&run->source, le32toh(sge->lkey), le64toh(sge->addr), work->length,
			work->length);
}

/* A receive that is taken and then not used stays held, and the general path uses it. */
static bool take_receive(struct run *run)
{
	if (sink_acquire(run->to, run->srq, VERBENA_OP_RECV) != TAKE_DONE)
		return false;
	run->entry = cq_begin(run->cq, &run->cqe);
	return run->entry;
}

static u8 *map_receive(struct run *run, u32 length)
{
	const struct receive *recv = &run->to->resp.sink.recv;
	const struct verbena_sge *sge = recv->sges;

	if (!take_receive(run) || !recv->num_sge || le32toh(sge->length) < length)
		return NULL;
	return span_map(&run->receive, le32toh(sge->lkey), le64toh(sge->addr),
			le32toh(sge->length), length);
}

static u8 *map_target(struct run *run, const struct work *work)
{
	u8 *target = span_map(&run->target, le32toh(work->wqe.remote.key),
			      le64toh(work->wqe.remote.addr), work->length, work->length);

	if (target && work->wqe.op == VERBENA_OP_WRITE_IMM && !take_receive(run))
		return NULL;
	return target;
}

/*
 * The entry is finished in the ring. To copy a finished one, the CPU would have to wait until its
 * stores to it had left the store buffer, behind others that wait for the guest's cache lines.
 */
static void complete_receive(struct run *run, const struct work *work, enum verbena_op op,
			     u32 length)
{
	struct sink *sink = &run->to->resp.sink;
	struct verbena_cqe *entry = run->entry;

	entry->index = htole32(sink->recv.tag);
	entry->op = op;
	entry->byte_len = htole32(length);
	if (work->info->last_flags & SEG_IMM) {
		entry->flags = run->cqe.flags | VERBENA_CQE_IMM;
		entry->imm = work->wqe.imm;
	}
	sink->held = false;
	cq_commit(run->cq, entry, work->wqe.flags & VERBENA_SEND_SOLICITED);
}

static __always_inline bool move_message(struct run *run, const struct work *work, bool datagram)
{
	u32 header = datagram ? GRH_LENGTH : 0, length = work->length;
	bool send = datagram || BIT(work->wqe.op) & SEND_OPS;
	const u8 *source;
	u8 *sink;

	if (unlikely(!(BIT(work->wqe.op) & run->ops) || !length || length > run->max_length) ||
	    !(datagram ? continues_datagrams(run, work) : continues_connection(run, work)))
		return false;
	source = map_source(run, work);
	if (unlikely(!source))
		return false;
	sink = send ? map_receive(run, header + length) : map_target(run, work);
	if (unlikely(!sink))
		return false;

	if (datagram && (run->cqe.flags & VERBENA_CQE_GRH))
		copy_unordered(sink, run->grh, GRH_LENGTH, (uintptr_t)sink % WORD_SIZE, COPY_PLAIN);
	sink += header;
	if (unlikely(!copy_last_run(sink, source, length, (uintptr_t)sink % WORD_SIZE, COPY_PLAIN,
				    &run->from->qp.dev->bus.dma) ||
		     dma_faulted(&run->to->qp.dev->bus.dma)))
		return false;

	if (send) {
		complete_receive(run, work, VERBENA_OP_RECV, header + length);
		run->sends++;
	} else if (work->wqe.op == VERBENA_OP_WRITE_IMM) {
		complete_receive(run, work, VERBENA_OP_RECV_WRITE_IMM, length);
	}
	run->messages++;
	run->bytes += length;
	return true;
}

/* @work holds the first request. */
static __always_inline void move_messages(struct run *run, struct work *work, int budget,
					  bool datagram)
{
	struct requester *req = &run->from->req;
	struct qp *qp = &run->from->qp;
	u32 room = min(MAX_REQUESTS - (req->tail - req->head),
		       req->congestion.window - (req->next_psn - req->head_psn));

	while (move_message(run, work, datagram)) {
		const void *entry;

		requester_record(run->from, work, 1);
		budget -= work->length + SEGMENT_COST;
		if (run->messages == room || budget <= 0)
			break;
		entry = ring_entry(&qp->sq, req->tail);
		if (!entry || !entry_is_valid(entry, req->tail))
			break;
		ring_prefetch(&qp->sq, entry);
		if (work_load(work, qp, entry))
			break;
	}
}

static void close_run(struct run *run)
{
	struct stats *sender = &run->from->qp.dev->stats, *receiver = &run->to->qp.dev->stats;

	sender->counters[VERBENA_CNT_TX_PACKETS] += run->messages;
	sender->counters[VERBENA_CNT_TX_BYTES] += run->bytes;
	receiver->counters[VERBENA_CNT_RX_PACKETS] += run->messages;
	receiver->counters[VERBENA_CNT_RX_BYTES] += run->bytes;
	receiver->counters[VERBENA_CNT_RX_SENDS] += run->sends;
	receiver->counters[VERBENA_CNT_RX_WRITES] += run->messages - run->sends;
	flow_count_delivery(run->to, run->messages, run->bytes);
	if (run->to->service != SERVICE_UD)
		responder_took_messages(run->to, run->messages);
	requester_sent_all(run->from);
}

__hot_path bool shortcut_run(struct flow *flow, const void *first_entry, int *budget)
{
	const struct verbena_send_wqe *wqe = first_entry;
	const struct requester *req = &flow->req;
	struct work work;
	struct run run;

	/* Only a hint, which spares the general path a second copy. The copy is checked again. */
	if (!(BIT(READ_ONCE(wqe->op) % 32) & (SEND_OPS | WRITE_OPS)))
		return false;
	/* Nothing here may wait for a fence or the window. */
	if (req->fetches || req->next_psn - req->head_psn >= req->congestion.window)
		return false;
	ring_prefetch(&flow->qp.sq, first_entry);
	if (work_load(&work, &flow->qp, first_entry) || work.info->class != OP_PAYLOAD ||
	    work.length > MAX_PATH_MTU || !open_run(&run, flow, &work))
		return false;

	if (flow->service == SERVICE_UD)
		move_messages(&run, &work, *budget, true);
	else
		move_messages(&run, &work, *budget, false);
	if (!run.messages)
		return false;
	*budget -= run.bytes + run.messages * SEGMENT_COST;
	close_run(&run);
	return true;
}
