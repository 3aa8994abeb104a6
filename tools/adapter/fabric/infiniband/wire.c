// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A packet as it would be on an InfiniBand cable, for captures. It goes in an ERF
 * record, since Wireshark does not read pcap's own link type for InfiniBand.
 */
#include <string.h>

#include "fabric/infiniband/subnet.h"
#include "fabric/wire.h"

#define MANAGEMENT_LANE		15
#define NEXT_HEADER_BTH		2
#define NEXT_HEADER_GRH		3
#define GRH_HOP_LIMIT		7
/* x^16 + x^12 + x^3 + x + 1, with the lowest power in the highest bit. */
#define VCRC_POLYNOMIAL		0xd008

#define ERF_INFINIBAND		21
#define ERF_VARYING_LENGTH	0x04

struct erf_header {
	__le32 fraction;	/* of a second */
	__le32 seconds;
	u8 type;
	u8 flags;
	__be16 record_length;
	__be16 lost;
	__be16 packet_length;
};

static_assert(sizeof(struct erf_header) == 16);

struct lrh {
	u8 lane;		/* the upper 4 bits */
	u8 sl_next_header;
	__be16 dlid;
	__be16 words;		/* from here to the ICRC */
	__be16 slid;
};

static_assert(sizeof(struct lrh) == 8);

static __le16 variant_crc(const u8 *bytes, size_t length)
{
	u16 crc = UINT16_MAX;

	for (size_t i = 0; i < length; i++) {
		crc ^= bytes[i];
		for (unsigned int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? VCRC_POLYNOMIAL : 0);
	}
	return htole16(~crc);
}

/* A switch may change the lane; a router, all of the LRH and parts of the GRH. */
static void mask_variant_fields(u8 *headers, bool global)
{
	u8 *grh = headers + sizeof(struct lrh);

	headers[0] |= MANAGEMENT_LANE << 4;
	if (!global)
		return;
	memset(headers, 0xff, sizeof(struct lrh));
	grh[0] |= 0x0f;
	memset(grh + 1, 0xff, 3);
	grh[GRH_HOP_LIMIT] = 0xff;
}

static size_t encode_packet(struct segment *seg, u8 *frame)
{
	const struct route *route = seg->route;
	size_t headers = sizeof(struct lrh) + (route->global ? GRH_LENGTH : 0);
	size_t transport = wire_length(seg);
	size_t length = headers + transport;
	const struct lrh lrh = {
		.lane = seg->src_qpn == VERBENA_QPN_SMI ? MANAGEMENT_LANE << 4 : 0,
		.sl_next_header = route->sl << 4 |
				  (route->global ? NEXT_HEADER_GRH : NEXT_HEADER_BTH),
		.dlid = htobe16(route->dlid),
		.words = htobe16(length / 4),
		.slid = htobe16(route->dlid == PERMISSIVE_LID ? PERMISSIVE_LID : route->slid),
	};
	u8 masked[sizeof(lrh) + GRH_LENGTH];
	__le16 vcrc;

	memcpy(frame, &lrh, sizeof(lrh));
	if (route->global)
		route_write_header(route, false, transport, frame + sizeof(lrh));
	if (!wire_encode(seg, frame + headers))
		return 0;

	memcpy(masked, frame, headers);
	mask_variant_fields(masked, route->global);
	wire_seal(seg, masked, headers, frame + headers, transport);
	vcrc = variant_crc(frame, length);
	memcpy(frame + length, &vcrc, sizeof(vcrc));
	return length + sizeof(vcrc);
}

size_t ib_encode(struct segment *seg, u8 *frame)
{
	struct erf_header erf = { .type = ERF_INFINIBAND, .flags = ERF_VARYING_LENGTH };
	size_t length = encode_packet(seg, frame + sizeof(erf));
	u64 now = device_clock();

	if (!length)
		return 0;
	erf.seconds = htole32(now / NSEC_PER_SEC);
	erf.fraction = htole32(((now % NSEC_PER_SEC) << 32) / NSEC_PER_SEC);
	erf.record_length = htobe16(sizeof(erf) + length);
	erf.packet_length = htobe16(length);
	memcpy(frame, &erf, sizeof(erf));
	return sizeof(erf) + length;
}
