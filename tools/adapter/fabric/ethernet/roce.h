/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RoCEv2 packets as Ethernet frames: an optional VLAN tag, IPv4 or IPv6, and UDP. */
#ifndef VERBENA_FABRIC_ETHERNET_ROCE_H
#define VERBENA_FABRIC_ETHERNET_ROCE_H

#include "fabric/wire.h"

#define ROCE_UDP_PORT		4791
#define VLAN_TAG_LENGTH		4

/* A frame to RoCE's UDP port, which may yet prove malformed. */
struct roce_frame {
	struct route route;
	const u8 *ip;
	const u8 *udp;
	const u8 *end;
};

/* What a frame of at least an Ethernet header counts against a link's MTU. */
size_t frame_payload_length(const u8 *frame, size_t length);

/* The encode() of struct link_layer. */
size_t roce_encode(struct segment *seg, u8 *frame);
/* wire_icrc_start() for a packet whose IP header is at @ip. */
u32 roce_icrc_start(const u8 *ip, const u8 *bth);
/* Says whether a frame is meant as RoCE, and if so reads its addresses. */
bool roce_recognize(struct roce_frame *roce, const u8 *frame, size_t length);
/* Returns why the packet is to be dropped, or REASON_NONE. @seg points into @roce and the frame. */
enum reason roce_decode(struct roce_frame *roce, struct segment *seg);

#endif
