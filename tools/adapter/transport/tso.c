// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>

#include "transport/route.h"
#include "transport/tso.h"

bool tso_is_sound(const struct verbena_send_wqe *wqe, u64 length, u32 max_frame)
{
	u32 ip = le16toh(wqe->tso.ip_start), tcp = le16toh(wqe->csum.start);
	u32 headers = le16toh(wqe->tso.headers), mss = le16toh(wqe->tso.mss);

	return (wqe->flags & VERBENA_SEND_CSUM) && ip + sizeof(struct iphdr) <= tcp &&
	       tcp + sizeof(struct tcphdr) <= headers && headers + mss <= max_frame &&
	       length > headers && length - headers <= (u64)mss * VERBENA_MAX_TSO_FRAMES &&
	       length - tcp <= UINT16_MAX;
}

/* The headers lie at any alignment. */
static void fix_ip(u8 *at, u32 header, u32 payload, u32 number)
{
	__be16 ip6_length = htobe16(header + payload - sizeof(struct ip6_hdr));
	struct iphdr ip;

	memcpy(&ip, at, sizeof(ip));
	if (ip.version != IPVERSION) {
		memcpy(at + offsetof(struct ip6_hdr, ip6_plen), &ip6_length, sizeof(ip6_length));
		return;
	}
	ip.tot_len = htobe16(header + payload);
	ip.id = htobe16(be16toh(ip.id) + number);
	ip.check = 0;
	ip.check = internet_checksum(at + sizeof(ip), header - sizeof(ip),
				     (u16)~internet_checksum(&ip, sizeof(ip), 0));
	memcpy(at, &ip, sizeof(ip));
}

static void fix_tcp(u8 *at, u32 offset, u32 size, u32 total)
{
	/* The sender summed the whole send's length into the pseudo-header: take off the rest. */
	__be16 less = ~htobe16(total - size);
	struct tcphdr tcp;

	memcpy(&tcp, at, sizeof(tcp));
	tcp.seq = htobe32(be32toh(tcp.seq) + offset);
	if (offset + size < total)
		tcp.th_flags &= ~(TH_FIN | TH_PUSH);
	tcp.check = ~internet_checksum(&less, sizeof(less), tcp.check);
	memcpy(at, &tcp, sizeof(tcp));
}

void tso_fix_headers(const struct verbena_send_wqe *wqe, u8 *frame, u32 offset, u32 size,
		     u32 total)
{
	u32 ip = le16toh(wqe->tso.ip_start), tcp = le16toh(wqe->csum.start);

	fix_ip(frame + ip, tcp - ip, le16toh(wqe->tso.headers) - tcp + size,
	       offset / le16toh(wqe->tso.mss));
	fix_tcp(frame + tcp, offset, size, total);
}
