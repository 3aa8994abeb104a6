// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The format is that of annex A17 to the InfiniBand specification. */
#include <linux/if_ether.h>
#include <netinet/ip.h>

#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"
#include "transport/ecn.h"

#define ETHER_TYPE_OFFSET	12
#define VLAN_ID_MASK		0xfff
#define VLAN_PRIORITY_SHIFT	13
#define FIRST_DYNAMIC_PORT	0xc000
/* The ICRC begins with ones in the place of InfiniBand's local route header. */
#define LRH_STAND_IN		8
#define MAX_MASKED		(LRH_STAND_IN + GRH_LENGTH + UDP_HEADER_LENGTH)

/* Offsets of fields. */
enum {
	IPV4_TOS = 1,
	IPV4_LENGTH = 2,
	IPV4_FRAGMENT = 6,
	IPV4_TTL = 8,
	IPV4_PROTOCOL = 9,
	IPV4_CHECKSUM = 10,
	IPV4_SOURCE = 12,
	IPV4_DESTINATION = 16,

	IPV6_LENGTH = 4,
	IPV6_NEXT_HEADER = 6,
	IPV6_HOP_LIMIT = 7,
	IPV6_SOURCE = 8,
	IPV6_DESTINATION = 24,

	UDP_DESTINATION = 2,
	UDP_LENGTH = 4,
	UDP_CHECKSUM = 6,
};

static bool has_vlan_tag(const u8 *frame, size_t length)
{
	return length >= ETH_HLEN + VLAN_TAG_LENGTH &&
	       get_be16(frame + ETHER_TYPE_OFFSET) == ETH_P_8021Q;
}

size_t frame_payload_length(const u8 *frame, size_t length)
{
	return length - ETH_HLEN - (has_vlan_tag(frame, length) ? VLAN_TAG_LENGTH : 0);
}

/* Copies the IP and UDP headers as the ICRC sees them. Returns the length. */
static size_t mask_headers(u8 *masked, const u8 *ip, size_t ip_length)
{
	u8 *copy = masked + LRH_STAND_IN;

	memset(masked, 0xff, LRH_STAND_IN);
	memcpy(copy, ip, ip_length + UDP_HEADER_LENGTH);
	if (ip_length == IPV4_HEADER_LENGTH) {
		copy[IPV4_TOS] = 0xff;
		copy[IPV4_TTL] = 0xff;
		put_be16(copy + IPV4_CHECKSUM, 0xffff);
	} else {
		put_be32(copy, get_be32(copy) | 0x0fffffff);
		copy[IPV6_HOP_LIMIT] = 0xff;
	}
	put_be16(copy + ip_length + UDP_CHECKSUM, 0xffff);
	return LRH_STAND_IN + ip_length + UDP_HEADER_LENGTH;
}

u32 roce_icrc_start(const u8 *ip, const u8 *bth)
{
	u8 masked[MAX_MASKED];

	return wire_icrc_start(masked, mask_headers(masked, ip, bth - UDP_HEADER_LENGTH - ip), bth);
}

/* Constant for a connection, so that a network with several paths keeps its packets in order. */
static u16 source_port(const struct segment *seg)
{
	u32 flow = seg->route->flow_label ?: seg->src_qpn + seg->dest_qpn;

	return FIRST_DYNAMIC_PORT | (flow ^ flow >> 14);
}

/* As on a card, the ECN bits of a connected QP's traffic class are not the user's to set. */
static u8 traffic_class(const struct segment *seg)
{
	u8 given = seg->route->traffic_class;

	if (seg->service == SERVICE_UD)
		return given;
	given &= ~IPTOS_ECN_MASK;
	if (!segment_is_ecn_capable(seg))
		return given;
	return given | (seg->flags & SEG_CONGESTED ? IPTOS_ECN_CE : IPTOS_ECN_ECT0);
}

size_t roce_encode(struct segment *seg, u8 *frame)
{
	struct route on_wire = *seg->route, *route = &on_wire;
	size_t length = wire_length(seg), ip_length;
	u8 *at = frame + ETHER_TYPE_OFFSET, *ip;
	u8 masked[MAX_MASKED];

	on_wire.traffic_class = traffic_class(seg);
	memcpy(frame, route->dmac, ETH_ALEN);
	memcpy(frame + ETH_ALEN, route->smac, ETH_ALEN);
	if (route->vlan != VERBENA_NO_VLAN) {
		at = put_be16(at, ETH_P_8021Q);
		at = put_be16(at, route->sl << VLAN_PRIORITY_SHIFT | (route->vlan & VLAN_ID_MASK));
	}
	ip = at + sizeof(u16);
	ip_length = route_write_header(route, true, UDP_HEADER_LENGTH + length, ip);
	put_be16(at, ip_length == IPV4_HEADER_LENGTH ? ETH_P_IP : ETH_P_IPV6);

	at = put_be16(ip + ip_length, source_port(seg));
	at = put_be16(at, ROCE_UDP_PORT);
	at = put_be16(at, UDP_HEADER_LENGTH + length);
	/* RoCE leaves the checksum out, over IPv6 too: the ICRC does its job. */
	at = put_be16(at, 0);

	if (!wire_encode(seg, at))
		return 0;
	wire_seal(seg, masked, mask_headers(masked, ip, ip_length), at, length);
	return at + length - frame;
}

static void map_ipv4(u8 *gid, const u8 *address)
{
	put_be16(gid + IPV4_IN_GID - 2, 0xffff);
	memcpy(gid + IPV4_IN_GID, address, 4);
}

/* These two return the length of the IP header, or 0 unless a UDP header follows it. */
static size_t read_ipv4(struct route *route, const u8 *ip, size_t length)
{
	size_t header;

	if (length < IPV4_HEADER_LENGTH || ip[0] >> 4 != 4 || ip[IPV4_PROTOCOL] != IPPROTO_UDP ||
	    (get_be16(ip + IPV4_FRAGMENT) & IP_OFFMASK))
		return 0;
	map_ipv4(route->sgid, ip + IPV4_SOURCE);
	map_ipv4(route->dgid, ip + IPV4_DESTINATION);
	route->traffic_class = ip[IPV4_TOS];
	route->hop_limit = ip[IPV4_TTL];
	header = (size_t)(ip[0] & 0xf) * 4;
	return header < IPV4_HEADER_LENGTH ? 0 : header;
}

static size_t read_ipv6(struct route *route, const u8 *ip, size_t length)
{
	if (length < GRH_LENGTH || ip[0] >> 4 != 6 || ip[IPV6_NEXT_HEADER] != IPPROTO_UDP)
		return 0;
	memcpy(route->sgid, ip + IPV6_SOURCE, sizeof(route->sgid));
	memcpy(route->dgid, ip + IPV6_DESTINATION, sizeof(route->dgid));
	route->traffic_class = get_be32(ip) >> 20;
	route->flow_label = get_be32(ip) & FLOW_LABEL_MASK;
	route->hop_limit = ip[IPV6_HOP_LIMIT];
	return GRH_LENGTH;
}

bool roce_recognize(struct roce_frame *roce, const u8 *frame, size_t length)
{
	struct route *route = &roce->route;
	size_t header = 0;
	u16 type;

	*route = (struct route){ .vlan = VERBENA_NO_VLAN, .global = true };
	memcpy(route->dmac, frame, ETH_ALEN);
	memcpy(route->smac, frame + ETH_ALEN, ETH_ALEN);
	if (has_vlan_tag(frame, length)) {
		u16 tag = get_be16(frame + ETH_HLEN);

		/* A tag for VLAN 0 carries only a priority. */
		route->vlan = (tag & VLAN_ID_MASK) ?: VERBENA_NO_VLAN;
		route->sl = tag >> VLAN_PRIORITY_SHIFT;
	}
	roce->end = frame + length;
	length = frame_payload_length(frame, length);
	roce->ip = roce->end - length;

	type = get_be16(roce->ip - sizeof(u16));
	if (type == ETH_P_IP)
		header = read_ipv4(route, roce->ip, length);
	else if (type == ETH_P_IPV6)
		header = read_ipv6(route, roce->ip, length);
	if (!header || length < header + UDP_HEADER_LENGTH)
		return false;
	roce->udp = roce->ip + header;
	return get_be16(roce->udp + UDP_DESTINATION) == ROCE_UDP_PORT;
}

static bool ip_header_is_sound(const struct roce_frame *roce, size_t udp_length)
{
	const u8 *ip = roce->ip;

	if (ip[0] >> 4 == 6)
		return get_be16(ip + IPV6_LENGTH) == udp_length &&
		       !gid_is_ipv4(roce->route.sgid) && !gid_is_ipv4(roce->route.dgid);
	/* RoCE allows neither options nor fragments. */
	return roce->udp == ip + IPV4_HEADER_LENGTH && !(get_be16(ip + IPV4_FRAGMENT) & IP_MF) &&
	       get_be16(ip + IPV4_LENGTH) == IPV4_HEADER_LENGTH + udp_length &&
	       !internet_checksum(ip, IPV4_HEADER_LENGTH, 0);
}

enum reason roce_decode(struct roce_frame *roce, struct segment *seg)
{
	size_t length = get_be16(roce->udp + UDP_LENGTH);
	const u8 *bth = roce->udp + UDP_HEADER_LENGTH;
	u8 masked[MAX_MASKED];
	__le32 icrc;

	/* The frame may be longer than the packet, since short ones are padded. */
	if (length < UDP_HEADER_LENGTH + BTH_LENGTH + ICRC_LENGTH ||
	    length > (size_t)(roce->end - roce->udp) || !ip_header_is_sound(roce, length))
		return REASON_DROP_MALFORMED;
	length -= UDP_HEADER_LENGTH;

	icrc = wire_icrc(masked, mask_headers(masked, roce->ip, roce->udp - roce->ip), bth, length);
	if (memcmp(&icrc, bth + length - ICRC_LENGTH, ICRC_LENGTH) != 0)
		return REASON_DROP_BAD_ICRC;

	seg->route = &roce->route;
	if (!wire_decode(seg, bth, length))
		return REASON_DROP_MALFORMED;
	if (IPTOS_ECN(roce->route.traffic_class) == IPTOS_ECN_CE && segment_is_ecn_capable(seg))
		seg->flags |= SEG_CONGESTED;
	return REASON_NONE;
}
