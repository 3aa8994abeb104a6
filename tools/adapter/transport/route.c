// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include "transport/route.h"

#define SL_MASK			0xf
#define DSCP_SHIFT		2
#define NEXT_HEADER_BTH		0x1b

bool route_from_av(struct route *route, const struct device *dev, const struct verbena_av *av)
{
	const struct gid_entry *source = &dev->gids[av->sgid_index % VERBENA_MAX_GIDS];

	*route = (struct route){
		.vlan = VERBENA_NO_VLAN,
		.sl = av->sl & SL_MASK,
		.global = dev->rules->ethernet || (av->flags & VERBENA_AV_GRH),
	};
	if (!dev->rules->ethernet) {
		route->slid = dev->link.lid | (av->path_bits & (BIT(dev->link.lmc) - 1));
		route->dlid = le16toh(av->dlid);
	}
	if (!route->global)
		return true;
	if (av->sgid_index >= VERBENA_MAX_GIDS || !source->valid)
		return false;

	memcpy(route->sgid, source->gid, sizeof(route->sgid));
	memcpy(route->dgid, av->dgid, sizeof(route->dgid));
	route->hop_limit = av->hop_limit;
	route->traffic_class = av->traffic_class;
	route->flow_label = le32toh(av->flow_label) & FLOW_LABEL_MASK;
	if (dev->rules->ethernet) {
		u8 priority = dev->dscp_map.priorities[av->traffic_class >> DSCP_SHIFT];

		if (priority < VERBENA_PRIORITIES)
			route->sl = priority;
		memcpy(route->smac, source->mac, sizeof(route->smac));
		memcpy(route->dmac, av->dmac, sizeof(route->dmac));
		route->vlan = source->vlan;
	}
	return true;
}

bool gid_is_ipv4(const u8 *gid)
{
	static const u8 prefix[IPV4_IN_GID] = { [10] = 0xff, 0xff };

	return !memcmp(gid, prefix, sizeof(prefix));
}

bool gid_is_multicast(const u8 *gid)
{
	return gid_is_ipv4(gid) ? gid[IPV4_IN_GID] >> 4 == 0xe : gid[0] == 0xff;
}

__be16 internet_checksum(const void *data, size_t length, u32 sum)
{
	const u8 *bytes = data;
	u64 total = sum;
	u32 word;

	/* A ones' complement sum comes out right in either byte order. */
	for (; length >= sizeof(word); length -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		total += word;
	}
	word = 0;
	memcpy(&word, bytes, length);
	total += word;
	while (total >> 16)
		total = (total & 0xffff) + (total >> 16);
	return ~total;
}

static size_t write_ipv4(const struct route *route, u32 length, u8 *header)
{
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / sizeof(u32),
		.tos = route->traffic_class,
		.tot_len = htobe16(sizeof(ip) + length),
		.frag_off = htobe16(IP_DF),
		.ttl = route->hop_limit,
		.protocol = IPPROTO_UDP,
	};

	memcpy(&ip.saddr, route->sgid + IPV4_IN_GID, sizeof(ip.saddr));
	memcpy(&ip.daddr, route->dgid + IPV4_IN_GID, sizeof(ip.daddr));
	ip.check = internet_checksum(&ip, sizeof(ip), 0);
	memcpy(header, &ip, sizeof(ip));
	return sizeof(ip);
}

size_t route_write_header(const struct route *route, bool ethernet, u32 length, u8 *header)
{
	struct ip6_hdr ip = {};

	if (ethernet && gid_is_ipv4(route->sgid))
		return write_ipv4(route, length, header);

	ip.ip6_flow = htobe32(6U << 28 | route->traffic_class << 20 | route->flow_label);
	ip.ip6_plen = htobe16(length);
	ip.ip6_nxt = ethernet ? IPPROTO_UDP : NEXT_HEADER_BTH;
	ip.ip6_hlim = route->hop_limit;
	memcpy(&ip.ip6_src, route->sgid, sizeof(route->sgid));
	memcpy(&ip.ip6_dst, route->dgid, sizeof(route->dgid));
	memcpy(header, &ip, sizeof(ip));
	return sizeof(ip);
}
