// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>

#include "transport/datagram.h"
#include "transport/frame.h"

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

bool frame_transmit(struct flow *flow, const struct verbena_send_wqe *wqe, struct segment *seg)
{
	struct device *dev = flow->qp.dev;
	u8 frame[MAX_FRAME];

	/* A copy, so that the guest cannot change the addresses once they are checked. */
	if (!cursor_read(&seg->payload, frame, seg->length))
		return true;
	if (!dev->link_ops->transmit_frame(dev, frame, seg->length,
					   fill_checksum(frame, seg->length, wqe))) {
		flow_move(flow, FLOW_BLOCKED);
		return false;
	}
	flow_count(flow, VERBENA_CNT_TX_FRAMES);
	return true;
}

void port_receive_frame(struct port *port, const u8 *frame, size_t length, bool csum_ok)
{
	struct segment seg = { .length = length, .payload = cursor_of_bytes(frame) };
	struct device *dev = &port->dev;
	struct qp *qp;

	if (!dev->running)
		return;
	dev->stats.counters[VERBENA_CNT_RX_FRAMES]++;
	list_for_each_entry(qp, &dev->raw_qps, raw_node) {
		struct verbena_cqe cqe = { .flags = csum_ok ? VERBENA_CQE_CSUM_OK : 0 };

		if (qp_can_receive(qp))
			datagram_deliver(to_flow(qp), &seg, NULL, 0, &cqe);
	}
}
