// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* TCP segmentation offload, against frames that are built one by one. */
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "cabling.h"
#include "fabric/bytes.h"

#define TCP_HEADER	32
#define TCP_SUM		16
#define PAYLOAD_AT	(END_MEMORY / 2)

struct stream {
	u32 ip_header;		/* over 24 means IPv6 */
	u32 seq;
	u32 mss;
	u32 total;
};

static u32 headers_of(const struct stream *stream)
{
	return ETH_HLEN + stream->ip_header + TCP_HEADER;
}

static u16 add_words(const u8 *bytes, u32 length, u32 sum)
{
	for (u32 i = 0; i < length; i++)
		sum += bytes[i] << (i % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

/* As a stack makes them, with only the pseudo-header in TCP's sum. */
static void make_headers(u8 *frame, const struct stream *stream, u32 offset, u32 size)
{
	u8 *ip = frame + ETH_HLEN, *tcp = ip + stream->ip_header;
	bool v6 = stream->ip_header > 24;
	u32 addresses = v6 ? 8 : 12, address_bytes = v6 ? 32 : 8;

	memset(frame, 0x02, headers_of(stream));
	put_be16(ip - 2, v6 ? ETH_P_IPV6 : ETH_P_IP);
	ip[0] = v6 ? 0x60 : 0x40 | stream->ip_header / 4;
	ip[v6 ? 6 : 9] = IPPROTO_TCP;
	put_be16(ip + (v6 ? 4 : 2), stream->ip_header - (v6 ? 40 : 0) + TCP_HEADER + size);
	if (!v6) {
		put_be16(ip + 4, 0xfffe + offset / stream->mss);
		put_be16(ip + 10, 0);
		put_be16(ip + 10, ~add_words(ip, stream->ip_header, 0));
	}
	put_be32(tcp + 4, stream->seq + offset);
	tcp[12] = TCP_HEADER / 4 << 4;
	tcp[13] = TH_ACK | (offset + size == stream->total ? TH_PUSH | TH_FIN : 0);
	put_be16(tcp + TCP_SUM,
		 add_words(ip + addresses, address_bytes, IPPROTO_TCP + TCP_HEADER + size));
}

static struct verbena_send_wqe *prepare(struct end *end, const struct stream *stream, u64 at)
{
	const struct verbena_cpu_sge sges[] = {
		mr_sge(end->mr, at, headers_of(stream)),
		mr_sge(end->mr, PAYLOAD_AT, stream->total),
	};
	struct verbena_send_wqe *wqe;

	make_headers(end->mr->data + at, stream, 0, stream->total);
	must(!post_prepare(end->qp,
			   &(struct work){ .op = VERBENA_OP_SEND, .sges = sges, .num_sge = 2 },
			   &wqe));
	wqe->flags |= VERBENA_SEND_CSUM | VERBENA_SEND_TSO;
	wqe->csum.start = htole16(ETH_HLEN + stream->ip_header);
	wqe->csum.offset = htole16(TCP_SUM);
	wqe->tso.ip_start = htole16(ETH_HLEN);
	wqe->tso.headers = htole16(headers_of(stream));
	wqe->tso.mss = htole16(stream->mss);
	return wqe;
}

static void expect_pieces(struct sim *sim, int peer, struct end *end, const struct stream *stream)
{
	u32 headers = headers_of(stream), tcp = headers - TCP_HEADER;
	u8 wanted[FRAME_SIZE], got[FRAME_SIZE];

	for (u32 offset = 0; offset < stream->total; offset += stream->mss) {
		u32 size = min(stream->mss, stream->total - offset);

		make_headers(wanted, stream, offset, size);
		memcpy(wanted + headers, end->mr->data + PAYLOAD_AT + offset, size);
		put_be16(wanted + tcp + TCP_SUM,
			 (u16)~add_words(wanted + tcp, TCP_HEADER + size, 0) ?: 0xffff);
		assert_int_equal(peer_receive(sim, peer, got), headers + size);
		assert_memory_equal(got, wanted, headers + size);
	}
}

static struct end start_netdev(struct sim *sim)
{
	struct end end = end_create(sim_guest(sim), VERBENA_QP_RAW);

	qp_start(end.qp);
	mr_fill(end.mr, PAYLOAD_AT, 1 << 16, 1);
	return end;
}

/* More is posted than the uplink holds, so some sends are held up half way. */
static void every_frame_is_what_a_stack_would_send(void **state)
{
	struct end end = start_netdev(*state);
	int peer = peer_connect(*state, add_uplink(*state, NULL, socket_path(), true));
	static const u32 ip_headers[] = { 20, 24, 40, 48 };
	struct stream streams[64];
	u8 frame[FRAME_SIZE];
	u64 seed = 1;

	for (u32 i = 0; i < ARRAY_SIZE(streams); i++) {
		struct stream *stream = &streams[i];

		stream->ip_header = ip_headers[i % ARRAY_SIZE(ip_headers)];
		stream->seq = -random_below(&seed, 60000);
		stream->mss = i % 5 ? 4000 + random_below(&seed, 4900) : 1 + i;
		stream->total = i % 5 ? 65000 - random_below(&seed, 9000) : 1 + 3 * i;
		prepare(&end, stream, i * 256ULL);
	}
	post_commit(end.qp);
	sim_settle(*state);
	assert_false(list_empty(&port_of(end.guest)->port.blocked));

	for_each_in(stream, streams) {
		expect_pieces(*state, peer, &end, stream);
		expect_wc(end.cq, 0, SUCCESS);
	}
	assert_int_equal(peer_receive(*state, peer, frame), 0);
	close(peer);
}

static void senseless_sizes_fail_the_request(void **state)
{
	static const struct {
		u16 ip_start, tcp_start, headers, mss;
	} cases[] = {
		{ 15, 34, 66, 1000 }, { 14, 34, 53, 1000 }, { 14, 34, 66, 0 }, { 14, 34, 66, 62 },
		{ 14, 34, 66, 9200 }, { 14, 34, 4066, 1000 }, { 0xffff, 34, 66, 1000 },
	};
	const struct stream stream = { .ip_header = 20, .mss = 1000, .total = 4000 };

	for_each_in(bad, cases) {
		struct end end = start_netdev(*state);
		struct verbena_send_wqe *wqe = prepare(&end, &stream, 0);

		wqe->tso.ip_start = htole16(bad->ip_start);
		wqe->csum.start = htole16(bad->tcp_start);
		wqe->tso.headers = htole16(bad->headers);
		wqe->tso.mss = htole16(bad->mss);
		post_commit(end.qp);
		expect_wc(end.cq, 0, LOC_QP_OP_ERR);
		expect_counter(end.guest, TX_FRAMES, 0);
	}
}

RUN_TESTS(SIM_TEST(every_frame_is_what_a_stack_would_send),
	  SIM_TEST(senseless_sizes_fail_the_request))
