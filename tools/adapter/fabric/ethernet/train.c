// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/qp.h"
#include "fabric/bytes.h"
#include "fabric/ethernet/train.h"
#include "fabric/frame_queue.h"

/* Where things lie in each frame of a train. Only XRC has a header after the BTH. */
struct layout {
	size_t stride;
	size_t bth;
	size_t psn;
	size_t payload;
	size_t icrc;
	u32 icrc_start;		/* the checksum of all that precedes the PSN */
};

static struct layout layout_of(const u8 *frame, size_t length, u32 mtu)
{
	const u8 *ip = frame + length - frame_payload_length(frame, length);
	size_t ip_length = ip[0] >> 4 == 4 ? IPV4_HEADER_LENGTH : GRH_LENGTH;
	size_t bth = ip - frame + ip_length + UDP_HEADER_LENGTH, icrc = length - ICRC_LENGTH;

	return (struct layout){
		.stride = FRAME_PREFIX + length,
		.bth = bth,
		.psn = bth + BTH_PSN_OFFSET,
		.payload = icrc - mtu,
		.icrc = icrc,
		.icrc_start = roce_icrc_start(ip, frame + bth),
	};
}

static __le32 icrc_of(const struct layout *layout, const u8 *frame)
{
	return wire_icrc_finish(layout->icrc_start, frame + layout->bth,
				layout->icrc + ICRC_LENGTH - layout->bth);
}

u32 train_followers(const struct segment *seg, u32 index)
{
	/* The segment's first and last packets may have more headers, or ask for an ACK. */
	if (!index || index + 2 >= seg->packets || (seg->flags & SEG_DAMAGED))
		return 0;
	return min(seg->packets - index - 2, TRAIN_BYTES / seg->mtu);
}

bool train_encode(const struct segment *packet, u8 *frame, size_t length, u32 count)
{
	struct layout layout = layout_of(frame, length, packet->length);
	struct cursor from = packet->payload;
	struct cursor to = cursor_of_bytes(frame + layout.stride + layout.payload);

	from.position += packet->length;
	to.stride = layout.stride;
	if (!cursor_copy(&to, &from, count * packet->length))
		return false;
	for (u32 i = 1; i <= count; i++) {
		u8 *next = frame + i * layout.stride;
		__le32 icrc;

		memcpy(next, frame, layout.payload);
		put_be32(next + layout.psn, (packet->psn + i) & PSN_MASK);
		icrc = icrc_of(&layout, next);
		memcpy(next + layout.icrc, &icrc, ICRC_LENGTH);
	}
	return true;
}

/* A frame may have padding after its ICRC, and is then left alone. */
static bool can_lead(const struct segment *seg, const u8 *frame, size_t length)
{
	return !seg->flags && seg->length >= MIN_PATH_MTU && is_power_of_2(seg->length) &&
	       seg->payload.bytes + seg->length + ICRC_LENGTH == frame + length;
}

static bool follows(const struct layout *layout, const u8 *first, const u8 *next, u32 psn)
{
	size_t after_bth = layout->bth + BTH_LENGTH;
	__le32 icrc;

	/* The prefix, which holds the frame's length, is compared too. */
	if (memcmp(next - FRAME_PREFIX, first - FRAME_PREFIX, FRAME_PREFIX + layout->psn) != 0 ||
	    get_be32(next + layout->psn) != (psn & PSN_MASK) ||
	    memcmp(next + after_bth, first + after_bth, layout->payload - after_bth) != 0)
		return false;
	icrc = icrc_of(layout, next);
	return !memcmp(next + layout->icrc, &icrc, ICRC_LENGTH);
}

u32 train_decode(struct segment *seg, const u8 *frame, size_t length, const u8 *queue_end)
{
	struct layout layout;
	u32 most, count = 0;

	if (!can_lead(seg, frame, length))
		return 0;
	layout = layout_of(frame, length, seg->length);
	most = min_t(size_t, (queue_end - frame - length) / layout.stride, TRAIN_BYTES / seg->mtu);
	while (count < most &&
	       follows(&layout, frame, frame + (count + 1) * layout.stride, seg->psn + count + 1))
		count++;

	seg->packets += count;
	seg->length += count * seg->mtu;
	seg->payload.stride = layout.stride;
	return count;
}
