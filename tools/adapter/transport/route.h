/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The link and network headers of a segment, decoded. */
#ifndef VERBENA_TRANSPORT_ROUTE_H
#define VERBENA_TRANSPORT_ROUTE_H

#include "device/device.h"

#define GRH_LENGTH		40
#define IPV4_HEADER_LENGTH	20
#define UDP_HEADER_LENGTH	8
#define ICRC_LENGTH		4
#define PERMISSIVE_LID		0xffff
#define FLOW_LABEL_MASK		0xfffff
#define IPV4_IN_GID		12	/* its offset */

struct route {
	u8 sgid[16];		/* an IPv4 address is mapped into IPv6 */
	u8 dgid[16];
	u8 smac[6];
	u8 dmac[6];
	u16 vlan;		/* or VERBENA_NO_VLAN, as always on InfiniBand */
	u16 slid;		/* 0 on Ethernet */
	u16 dlid;
	u8 sl;
	u8 hop_limit;
	u8 traffic_class;
	bool global;		/* it has GIDs, as always on Ethernet */
	u32 flow_label;

	/*
	 * For the fabric to remember where this leads. A connected QP keeps its
	 * route; these are zero in a new or changed one.
	 */
	void *cached_hop;
	u64 cached_generation;
	bool tapped;		/* a fault rule or a capture lies on the way to @cached_hop */
	bool lossless;		/* its link makes a sender wait, and drops nothing */
};

/* Fills in the source from the port's tables. Returns false if the GID index is not in use. */
bool route_from_av(struct route *route, const struct device *dev, const struct verbena_av *av);

/* The verbs rules: partition 0 is invalid, and two limited members cannot talk to each other. */
static inline bool pkeys_match(u16 own, u16 other)
{
	return (own | PKEY_FULL_MEMBER) == (other | PKEY_FULL_MEMBER) &&
	       (own & ~PKEY_FULL_MEMBER) && ((own | other) & PKEY_FULL_MEMBER);
}

bool gid_is_ipv4(const u8 *gid);
bool gid_is_multicast(const u8 *gid);

/*
 * Writes the header that precedes @length more bytes: IPv4 or IPv6 before UDP on
 * Ethernet, else a GRH. Returns its length.
 */
size_t route_write_header(const struct route *route, bool ethernet, u32 length, u8 *header);
/* The Internet checksum, ready to store. @sum is 0, or the part that a pseudo-header adds. */
__be16 internet_checksum(const void *data, size_t length, u32 sum);

#endif
