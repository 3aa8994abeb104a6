// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/qp.h"
#include "transport/segment.h"

const char *segment_op_name(enum segment_op op)
{
	static const char *const names[SEG_OPS] = {
		[SEG_SEND] = "SEND",
		[SEG_WRITE] = "WRITE",
		[SEG_READ] = "READ",
		[SEG_CMP_SWAP] = "CMP_SWAP",
		[SEG_FETCH_ADD] = "FETCH_ADD",
		[SEG_ATOMIC_WRITE] = "ATOMIC_WRITE",
		[SEG_FLUSH] = "FLUSH",
		[SEG_READ_RESPONSE] = "READ response",
		[SEG_ATOMIC_ACK] = "atomic response",
		[SEG_ACK] = "acknowledgement",
		[SEG_CNP] = "congestion notification",
	};

	return names[op];
}

void segment_slice(const struct segment *seg, u32 first, u32 count, struct segment *part)
{
	u32 skipped = first * seg->mtu;

	*part = *seg;
	part->psn = (seg->psn + first) & PSN_MASK;
	part->packets = count;
	part->length -= skipped;
	part->payload.position += skipped;
	if (first)
		part->flags &= ~SEG_FIRST;
	if (first + count < seg->packets) {
		part->flags &= SEG_FIRST;
		part->length = count * seg->mtu;
	}
}
