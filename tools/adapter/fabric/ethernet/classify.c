// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The header fields that flow rules match and that receive-side scaling hashes. */
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"
#include "fabric/ethernet/steering.h"

#define IPV4_FLAGS_SHIFT	13
#define PORTS_LENGTH		4

/* These two return the offset of the next header, or 0 if the frame has none to read. */
static size_t read_ipv4(const u8 *bytes, size_t length, struct verbena_flow_fields *fields)
{
	struct iphdr ip;

	if (length < sizeof(ip))
		return 0;
	memcpy(&ip, bytes, sizeof(ip));
	if (ip.version != IPVERSION || ip.ihl * sizeof(u32) < sizeof(ip))
		return 0;
	fields->layers |= VERBENA_FLOW_IPV4;
	memcpy(fields->src_ip, &ip.saddr, sizeof(ip.saddr));
	memcpy(fields->dst_ip, &ip.daddr, sizeof(ip.daddr));
	fields->protocol = ip.protocol;
	fields->tos = ip.tos;
	fields->ttl = ip.ttl;
	fields->ip_flags = be16toh(ip.frag_off) >> IPV4_FLAGS_SHIFT;
	/* Not even the first fragment has ports, so that a datagram's pieces stay together. */
	return be16toh(ip.frag_off) & (IP_MF | IP_OFFMASK) ? 0 : ip.ihl * sizeof(u32);
}

static size_t read_ipv6(const u8 *bytes, size_t length, struct verbena_flow_fields *fields)
{
	struct ip6_hdr ip;

	if (length < sizeof(ip) || bytes[0] >> 4 != 6)
		return 0;
	memcpy(&ip, bytes, sizeof(ip));
	fields->layers |= VERBENA_FLOW_IPV6;
	memcpy(fields->src_ip, &ip.ip6_src, sizeof(ip.ip6_src));
	memcpy(fields->dst_ip, &ip.ip6_dst, sizeof(ip.ip6_dst));
	fields->protocol = ip.ip6_nxt;
	fields->tos = be32toh(ip.ip6_flow) >> 20;
	fields->ttl = ip.ip6_hlim;
	fields->flow_label = ip.ip6_flow & htobe32(FLOW_LABEL_MASK);
	return sizeof(ip);
}

void frame_classify(const u8 *frame, size_t length, struct verbena_flow_fields *fields)
{
	size_t left = frame_payload_length(frame, length), ports = 0;
	const u8 *payload = frame + length - left;

	*fields = (struct verbena_flow_fields){};
	memcpy(fields->dmac, frame, ETH_ALEN);
	memcpy(fields->smac, frame + ETH_ALEN, ETH_ALEN);
	memcpy(&fields->ether_type, payload - sizeof(__be16), sizeof(__be16));
	if (payload != frame + ETH_HLEN) {
		fields->layers |= VERBENA_FLOW_VLAN;
		memcpy(&fields->vlan_tag, frame + ETH_HLEN, sizeof(fields->vlan_tag));
	}

	if (fields->ether_type == htobe16(ETH_P_IP))
		ports = read_ipv4(payload, left, fields);
	else if (fields->ether_type == htobe16(ETH_P_IPV6))
		ports = read_ipv6(payload, left, fields);
	if (!ports || ports + PORTS_LENGTH > left ||
	    (fields->protocol != IPPROTO_TCP && fields->protocol != IPPROTO_UDP))
		return;
	fields->layers |= fields->protocol == IPPROTO_TCP ? VERBENA_FLOW_TCP : VERBENA_FLOW_UDP;
	memcpy(&fields->src_port, payload + ports, sizeof(__be16));
	memcpy(&fields->dst_port, payload + ports + sizeof(__be16), sizeof(__be16));
}

/* Each input bit that is set adds the 32 bits of the key that begin at its position. */
static u32 toeplitz(const u8 *key, const u8 *input, size_t length)
{
	u32 hash = 0;

	for (size_t i = 0; i < length; i++) {
		u64 window = (u64)get_be32(key + i) << 8 | key[i + sizeof(u32)];

		for (unsigned int bit = 0; bit < 8; bit++)
			if (input[i] & 0x80 >> bit)
				hash ^= window >> (8 - bit);
	}
	return hash;
}

#define HASHED(flag, layer, member, size) \
	{ VERBENA_HASH_##flag, VERBENA_FLOW_##layer, \
	  offsetof(struct verbena_flow_fields, member), size }

u32 rss_hash(const struct verbena_rss *rss, const struct verbena_flow_fields *fields)
{
	/* A frame has at most one kind of address and one kind of port: 36 bytes. */
	static const struct hashed_field {
		u8 flag, layer, offset, size;
	} order[] = {
		HASHED(SRC_IPV4, IPV4, src_ip, 4), HASHED(DST_IPV4, IPV4, dst_ip, 4),
		HASHED(SRC_IPV6, IPV6, src_ip, 16), HASHED(DST_IPV6, IPV6, dst_ip, 16),
		HASHED(SRC_PORT_TCP, TCP, src_port, 2), HASHED(DST_PORT_TCP, TCP, dst_port, 2),
		HASHED(SRC_PORT_UDP, UDP, src_port, 2), HASHED(DST_PORT_UDP, UDP, dst_port, 2),
	};
	u8 input[VERBENA_RSS_KEY_SIZE - sizeof(u32)];
	size_t length = 0;

	for (const struct hashed_field *field = order; field < order + ARRAY_SIZE(order); field++) {
		if (!(rss->hashed & field->flag) || !(fields->layers & field->layer))
			continue;
		memcpy(input + length, (const u8 *)fields + field->offset, field->size);
		length += field->size;
	}
	return toeplitz(rss->key, input, length);
}
