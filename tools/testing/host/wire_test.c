// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RoCEv2 codec, by itself. */
#include <linux/if_ether.h>

#include "fabric/bytes.h"
#include "fabric/ethernet/roce.h"
#include "harness/test.h"

#define ROUNDS		20000

struct sample {
	struct route route;
	struct segment seg;
	u8 payload[MAX_PATH_MTU];
	u8 frame[WIRE_MAX_FRAME];
	size_t length;
};

/* What a frame that is not even meant as RoCE comes back as. */
#define NOT_ROCE	REASON_LIMIT

static enum reason decode(const u8 *frame, size_t length, struct roce_frame *roce,
			  struct segment *seg)
{
	return roce_recognize(roce, frame, length) ? roce_decode(roce, seg) : NOT_ROCE;
}

/* From a copy of just that size, so that the sanitizer sees a read past the end. */
static enum reason verdict(const u8 *frame, size_t length)
{
	u8 *copy = memcpy(must_alloc(length), frame, length);
	enum reason reason;
	struct roce_frame roce;
	struct segment seg;

	reason = decode(copy, length, &roce, &seg);
	free(copy);
	return reason;
}

static void a_frame_made_by_scapy_decodes(void **state)
{
	static const u8 frame[] = {
		0x02, 0x00, 0x00, 0x00, 0x00, 0x02, 0x02, 0x00, 0x00, 0x00, 0x00, 0x01,
		0x81, 0x00, 0x60, 0x05, 0x08, 0x00, 0x45, 0x68, 0x00, 0x48, 0x12, 0x34,
		0x40, 0x00, 0x3f, 0x11, 0x15, 0x07, 0x0a, 0x00, 0x00, 0x01, 0x0a, 0x00,
		0x00, 0x02, 0xc1, 0x23, 0x12, 0xb7, 0x00, 0x34, 0x00, 0x00, 0x0b, 0xb0,
		0xff, 0xff, 0x00, 0x12, 0x34, 0x56, 0x80, 0xab, 0xcd, 0xef, 0x11, 0x22,
		0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0x99, 0xaa, 0xbb, 0xcc, 0x00, 0x00,
		0x00, 0x05, 0x01, 0x02, 0x03, 0x04, 0x68, 0x65, 0x6c, 0x6c, 0x6f, 0x00,
		0x00, 0x00, 0xea, 0x1a, 0x00, 0x56,
	};
	static const u8 source[16] = { [10] = 0xff, 0xff, 10, 0, 0, 1 };
	struct roce_frame roce;
	struct segment seg;

	assert_int_equal(decode(frame, sizeof(frame), &roce, &seg), REASON_NONE);
	assert_memory_equal(roce.route.sgid, source, sizeof(source));
	assert_int_equal(roce.route.vlan, 5);
	assert_int_equal(roce.route.sl, 3);
	assert_int_equal(roce.route.traffic_class, 0x68);
	assert_int_equal(roce.route.hop_limit, 63);
	assert_int_equal(seg.service, SERVICE_RC);
	assert_int_equal(seg.op, SEG_WRITE);
	assert_int_equal(seg.flags,
			 SEG_FIRST | SEG_LAST | SEG_IMM | SEG_SOLICITED | SEG_ACK_REQUEST);
	assert_int_equal(seg.dest_qpn, 0x123456);
	assert_int_equal(seg.psn, 0xabcdef);
	assert_int_equal(seg.addr, 0x1122334455667788);
	assert_int_equal(seg.rkey, 0x99aabbcc);
	assert_int_equal(seg.dma_length, 5);
	assert_int_equal(be32toh(seg.imm), 0x01020304);
	assert_int_equal(seg.length, 5);
	assert_memory_equal(seg.payload.bytes, "hello", 5);
}

static void random_route(struct route *route, u64 *seed)
{
	*route = (struct route){ .vlan = VERBENA_NO_VLAN, .global = true };
	random_fill(seed, route->sgid, sizeof(route->sgid));
	random_fill(seed, route->dgid, sizeof(route->dgid));
	random_fill(seed, route->smac, sizeof(route->smac));
	random_fill(seed, route->dmac, sizeof(route->dmac));
	route->hop_limit = 1 + random_below(seed, 255);
	/* The ECN bits are not carried as they are given; ecn_test.c covers them. */
	route->traffic_class = random_next(seed) & ~3U;
	if (random_below(seed, 2)) {
		route->vlan = 1 + random_below(seed, 4094);
		route->sl = random_below(seed, 8);
	}
	if (random_below(seed, 2)) {
		route->flow_label = random_below(seed, 1 << 20);
		return;
	}
	put_be32(put_be64(route->sgid, 0), 0xffff);
	put_be32(put_be64(route->dgid, 0), 0xffff);
}

static void random_message_part(struct segment *seg, u64 *seed)
{
	bool reliable = seg->service == SERVICE_RC || seg->service == SERVICE_XRC;

	if (seg->service != SERVICE_UD)
		seg->flags &= random_next(seed) | ~(SEG_FIRST | SEG_LAST);
	if (seg->flags & SEG_LAST)
		seg->length = random_below(seed, 1 + (4096 >> random_below(seed, 12)));
	else
		seg->length = 256U << random_below(seed, 5);
	if (!(seg->flags & SEG_LAST) || seg->op == SEG_READ_RESPONSE || !random_below(seed, 3))
		return;
	seg->imm = random_next(seed);
	seg->flags |= seg->op == SEG_SEND && reliable && random_below(seed, 2) ? SEG_INV : SEG_IMM;
}

/* Only the fields that the packet has are set, so that it can be compared whole. */
static void random_packet(struct segment *seg, u64 *seed)
{
	static const u8 op_counts[] = {
		[SERVICE_RC] = SEG_CNP, [SERVICE_UC] = 2, [SERVICE_UD] = 1, [SERVICE_XRC] = SEG_CNP,
	};
	bool atomic;

	memset(seg, 0, sizeof(*seg));
	seg->service = random_below(seed, ARRAY_SIZE(op_counts));
	seg->op = random_below(seed, op_counts[seg->service]);
	seg->flags = SEG_FIRST | SEG_LAST | (random_next(seed) & (SEG_SOLICITED | SEG_ACK_REQUEST));
	seg->pkey = random_next(seed);
	seg->dest_qpn = random_next(seed) & QPN_MASK;
	seg->psn = random_next(seed) & PSN_MASK;
	seg->packets = 1;
	atomic = seg->op == SEG_CMP_SWAP || seg->op == SEG_FETCH_ADD;

	if (seg->op == SEG_SEND || seg->op == SEG_WRITE || seg->op == SEG_READ_RESPONSE)
		random_message_part(seg, seed);
	if (seg->op == SEG_ATOMIC_WRITE)
		seg->length = sizeof(u64);
	seg->mtu = seg->length;

	if (seg->service == SERVICE_UD) {
		seg->qkey = random_next(seed);
		seg->src_qpn = random_next(seed) & QPN_MASK;
	} else if (!segment_is_response(seg)) {
		seg->xrc_srqn = seg->service == SERVICE_XRC ? random_next(seed) & QPN_MASK : 0;
	} else if (seg->flags & (SEG_FIRST | SEG_LAST)) {
		seg->syndrome = random_next(seed);
		seg->msn = random_next(seed) & PSN_MASK;
	}
	if (seg->op != SEG_SEND && !segment_is_response(seg) && (seg->flags & SEG_FIRST)) {
		seg->addr = random_next(seed);
		seg->rkey = random_next(seed);
		seg->dma_length = atomic ? 0 : random_next(seed);
	}
	seg->swap_add = atomic || seg->op == SEG_ATOMIC_ACK ? random_next(seed) : 0;
	seg->compare = atomic ? random_next(seed) : 0;
	seg->flush_type = seg->op == SEG_FLUSH ? random_below(seed, 4) : 0;
	seg->flush_level = seg->op == SEG_FLUSH ? random_below(seed, 2) : 0;
}

static void make_sample(struct sample *sample, u64 *seed)
{
	random_route(&sample->route, seed);
	random_packet(&sample->seg, seed);
	random_fill(seed, sample->payload, sample->seg.length);
	sample->seg.route = &sample->route;
	sample->seg.payload = cursor_of_bytes(sample->payload);
	sample->length = roce_encode(&sample->seg, sample->frame);
	assert_in_range(sample->length, ETH_HLEN, WIRE_MAX_FRAME);
}

#define assert_same(a, b, field) assert_memory_equal(&(a)->field, &(b)->field, sizeof((a)->field))

static void assert_same_route(const struct route *a, const struct route *b)
{
	assert_same(a, b, sgid);
	assert_same(a, b, dgid);
	assert_same(a, b, smac);
	assert_same(a, b, dmac);
	assert_same(a, b, vlan);
	assert_same(a, b, sl);
	assert_same(a, b, hop_limit);
	assert_int_equal(a->traffic_class >> 2, b->traffic_class >> 2);
	assert_same(a, b, flow_label);
}

static void every_packet_survives_the_round_trip(void **state)
{
	bool seen[256] = {};
	unsigned int opcodes = 0;
	struct roce_frame roce;
	struct sample sample;
	struct segment seg;
	u64 seed = 1;

	for (int i = 0; i < ROUNDS; i++) {
		const struct segment *sent = &sample.seg;

		make_sample(&sample, &seed);
		assert_int_equal(decode(sample.frame, sample.length, &roce, &seg), REASON_NONE);
		assert_same_route(seg.route, sent->route);
		/* From the service to the rkey, with no padding in between. */
		assert_memory_equal(&seg.service, &sent->service,
				    offsetof(struct segment, rkey) + sizeof(seg.rkey) -
				    offsetof(struct segment, service));
		assert_same(&seg, sent, addr);
		assert_same(&seg, sent, dma_length);
		assert_same(&seg, sent, flush_type);
		assert_same(&seg, sent, flush_level);
		assert_same(&seg, sent, swap_add);
		assert_same(&seg, sent, compare);
		assert_false(memcmp(seg.payload.bytes, sample.payload, seg.length));

		opcodes += !seen[roce.udp[UDP_HEADER_LENGTH]];
		seen[roce.udp[UDP_HEADER_LENGTH]] = true;
	}
	/* RC, XRC, UC and UD. */
	assert_int_equal(opcodes, 25 + 25 + 12 + 2);
}

static void a_flipped_bit_is_caught(void **state)
{
	struct sample sample;
	u64 seed = 2;

	for (int i = 0; i < ROUNDS; i++) {
		size_t covered, at;

		make_sample(&sample, &seed);
		covered = wire_length(&sample.seg);
		at = random_below(&seed, covered);
		sample.frame[sample.length - covered + at] ^= BIT(random_below(&seed, 8));
		/* Switches may set the congestion bits in the BTH's fifth byte. */
		assert_int_equal(verdict(sample.frame, sample.length),
				 at == 4 ? REASON_NONE : REASON_DROP_BAD_ICRC);
	}
}

static void a_router_may_change_the_variant_fields(void **state)
{
	struct sample sample, routed;
	u64 seed = 3;

	for (int i = 0; i < 100; i++) {
		make_sample(&sample, &seed);
		sample.route.flow_label = 1;
		sample.length = roce_encode(&sample.seg, sample.frame);
		sample.route.hop_limit ^= 0x55;
		sample.route.traffic_class ^= 0xff;
		sample.route.smac[5] ^= 1;
		routed.length = roce_encode(&sample.seg, routed.frame);
		assert_int_equal(routed.length, sample.length);
		assert_memory_equal(routed.frame + routed.length - ICRC_LENGTH,
				    sample.frame + sample.length - ICRC_LENGTH, ICRC_LENGTH);
	}
}

static void a_short_frame_is_refused_and_a_padded_one_is_not(void **state)
{
	struct sample sample;
	u64 seed = 4;

	for (int i = 0; i < 200; i++) {
		make_sample(&sample, &seed);
		for (size_t length = ETH_HLEN; length < sample.length; length += 1 + length / 128)
			assert_int_not_equal(verdict(sample.frame, length), REASON_NONE);
		memset(sample.frame + sample.length, 0, 6);
		assert_int_equal(verdict(sample.frame, sample.length + 6), REASON_NONE);
	}
}

static bool decodes(u8 opcode, u8 second_byte, size_t length)
{
	u8 *bth = must_alloc(length);
	struct segment seg = {};
	bool valid;

	bth[0] = opcode;
	bth[1] = second_byte;
	valid = wire_decode(&seg, bth, length);
	free(bth);
	return valid;
}

static void malformed_packets_are_refused(void **state)
{
	assert_true(decodes(0x04, 0x00, 16));
	assert_false(decodes(0x04, 0x01, 16));		/* another version */
	assert_false(decodes(0x04, 0x10, 16));		/* padding and no payload */
	assert_false(decodes(0x04, 0x00, 18));		/* not whole words */
	assert_true(decodes(0x04, 0x00, 16 + 4096));
	assert_false(decodes(0x04, 0x00, 16 + 4100));
	assert_false(decodes(0x01, 0x00, 16));		/* an empty middle packet */
	assert_false(decodes(0x01, 0x10, 16 + 256));	/* a padded one */
	assert_true(decodes(0x0c, 0x00, 32));
	assert_false(decodes(0x0c, 0x00, 28));		/* READ with half a header */
	assert_false(decodes(0x0c, 0x00, 36));		/* READ with a payload */
	assert_true(decodes(0x1d, 0x00, 40));
	assert_false(decodes(0x1d, 0x00, 44));		/* ATOMIC WRITE of twelve bytes */
	assert_false(decodes(0x2c, 0x00, 32));		/* READ on UC */
	assert_false(decodes(0x44, 0x00, 32));		/* RD */
	assert_false(decodes(0x60, 0x00, 280));		/* UD in several packets */
	assert_false(decodes(0x15, 0x00, 16));		/* reserved */
}

RUN_TESTS(cmocka_unit_test(a_frame_made_by_scapy_decodes),
	  cmocka_unit_test(every_packet_survives_the_round_trip),
	  cmocka_unit_test(a_flipped_bit_is_caught),
	  cmocka_unit_test(a_router_may_change_the_variant_fields),
	  cmocka_unit_test(a_short_frame_is_refused_and_a_padded_one_is_not),
	  cmocka_unit_test(malformed_packets_are_refused))
