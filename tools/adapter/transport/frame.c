// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "transport/datagram.h"
#include "transport/frame.h"
#include "transport/tso.h"

/* The sender has put the pseudo-header's sum where the result goes. */
static bool fill_checksum(u8 *frame, u32 length, const struct verbena_send_wqe *wqe)
{
	u32 start = le16toh(wqe->csum.start), field = start + le16toh(wqe->csum.offset);
	__be16 sum;

	if (!(wqe->flags & VERBENA_SEND_CSUM) || field + sizeof(sum) > length)
		return false;
	/* To UDP, zero means that there is no sum. */
	sum = internet_checksum(frame + start, length - start, 0) ?: 0xffff;
	memcpy(frame + field, &sum, sizeof(sum));
	return true;
}

static bool send_frame(struct flow *flow, const struct verbena_send_wqe *wqe, u8 *frame, u32 length)
{
	bool csum_ok = fill_checksum(frame, length, wqe);

	if (!flow->qp.dev->link_ops->transmit_frame(&flow->qp, frame, length, csum_ok)) {
		flow_move(flow, FLOW_BLOCKED);
		return false;
	}
	flow_count(flow, VERBENA_CNT_TX_FRAMES);
	return true;
}

/* If the link fills up, the next call goes on from the frame that it refused. */
static bool send_pieces(struct flow *flow, const struct verbena_send_wqe *wqe, struct segment *seg,
			u8 *frame, int *budget)
{
	u32 headers = le16toh(wqe->tso.headers), total = seg->length - headers, size;
	u32 *offset = &flow->req.tso_offset;

	for (; *offset < total && flow->qp.dev->running; *offset += size) {
		size = min_t(u32, le16toh(wqe->tso.mss), total - *offset);
		seg->payload.position = 0;
		if (!cursor_read(&seg->payload, frame, headers))
			break;
		seg->payload.position = headers + *offset;
		if (!cursor_read(&seg->payload, frame + headers, size))
			break;
		tso_fix_headers(wqe, frame, *offset, size, total);
		if (!send_frame(flow, wqe, frame, headers + size))
			return false;
		*budget -= SEGMENT_COST;
	}
	return true;
}

bool frame_transmit(struct flow *flow, const struct verbena_send_wqe *wqe, struct segment *seg,
		    int *budget)
{
	/* A copy, so that the guest cannot change the addresses once they are checked. */
	u8 frame[MAX_FRAME];

	if (wqe->flags & VERBENA_SEND_TSO)
		return send_pieces(flow, wqe, seg, frame, budget);
	return !cursor_read(&seg->payload, frame, seg->length) ||
	       send_frame(flow, wqe, frame, seg->length);
}

void qp_receive_frame(struct qp *qp, const u8 *frame, size_t length, bool csum_ok)
{
	struct segment seg = { .length = length, .payload = cursor_of_bytes(frame) };
	struct verbena_cqe cqe = { .flags = csum_ok ? VERBENA_CQE_CSUM_OK : 0 };

	if (qp->dev->running && qp_can_receive(qp))
		datagram_deliver(to_flow(qp), &seg, NULL, 0, &cqe);
}

void port_receive_frame(struct port *port, const u8 *frame, size_t length, bool csum_ok)
{
	struct qp *qp;

	list_for_each_entry(qp, &port->dev.raw_qps, raw_node)
		qp_receive_frame(qp, frame, length, csum_ok);
}
