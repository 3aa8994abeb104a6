// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The formats are those of the InfiniBand specification, volume 1, chapter 9. */
#include <libdeflate.h>

#include "device/qp.h"
#include "fabric/bytes.h"
#include "fabric/wire.h"

#define OPCODE_SERVICE_MASK	0xe0
#define OPCODE_OPERATION_MASK	0x1f
#define BTH_SOLICITED		0x80
#define BTH_MIGRATED		0x40
#define BTH_PAD_SHIFT		4
#define BTH_VERSION_MASK	0x0f
#define BTH_CONGESTION_BYTE	4
#define BTH_BECN		0x40
#define BTH_ACK_REQUEST		BIT(31)
#define FETH_TYPE_MASK		0x0f
#define FETH_LEVEL_SHIFT	4
#define MSN_MASK		0xffffff
/* A congestion notification is a BTH and 16 reserved bytes (annex A17.9.3). */
#define OPCODE_CNP		0x81
#define CNP_HEADERS		(BTH_LENGTH + 16)

/* What can follow the BTH, in this order. */
enum part {
	DETH		= BIT(0),
	XRCETH		= BIT(1),
	FETH		= BIT(2),
	RETH		= BIT(3),
	ATOMIC_ETH	= BIT(4),
	AETH		= BIT(5),
	ATOMIC_ACK_ETH	= BIT(6),
	IMM_DT		= BIT(7),
	IETH		= BIT(8),
	PAYLOAD		= BIT(9),
};

enum operation {
	SEND_FIRST,
	SEND_MIDDLE,
	SEND_LAST,
	SEND_LAST_IMM,
	SEND_ONLY,
	SEND_ONLY_IMM,
	WRITE_FIRST,
	WRITE_MIDDLE,
	WRITE_LAST,
	WRITE_LAST_IMM,
	WRITE_ONLY,
	WRITE_ONLY_IMM,
	READ_REQUEST,
	RESPONSE_FIRST,
	RESPONSE_MIDDLE,
	RESPONSE_LAST,
	RESPONSE_ONLY,
	ACKNOWLEDGE,
	ATOMIC_ACKNOWLEDGE,
	COMPARE_SWAP,
	FETCH_ADD,
	SEND_LAST_INV = 0x16,
	SEND_ONLY_INV,
	FLUSH = 0x1c,
	ATOMIC_WRITE,
};

#define ONLY		(SEG_FIRST | SEG_LAST)
#define RELIABLE	(BIT(SERVICE_RC) | BIT(SERVICE_XRC))
#define CONNECTED	(RELIABLE | BIT(SERVICE_UC))
#define ANY_SERVICE	(CONNECTED | BIT(SERVICE_UD))

static const struct layout {
	u8 services;
	u8 op;
	u8 flags;
	u16 parts;
} layouts[OPCODE_OPERATION_MASK + 1] = {
	[SEND_FIRST]	     = { CONNECTED, SEG_SEND, SEG_FIRST, PAYLOAD },
	[SEND_MIDDLE]	     = { CONNECTED, SEG_SEND, 0, PAYLOAD },
	[SEND_LAST]	     = { CONNECTED, SEG_SEND, SEG_LAST, PAYLOAD },
	[SEND_LAST_IMM]	     = { CONNECTED, SEG_SEND, SEG_LAST | SEG_IMM, IMM_DT | PAYLOAD },
	[SEND_LAST_INV]	     = { RELIABLE, SEG_SEND, SEG_LAST | SEG_INV, IETH | PAYLOAD },
	[SEND_ONLY]	     = { ANY_SERVICE, SEG_SEND, ONLY, PAYLOAD },
	[SEND_ONLY_IMM]	     = { ANY_SERVICE, SEG_SEND, ONLY | SEG_IMM, IMM_DT | PAYLOAD },
	[SEND_ONLY_INV]	     = { RELIABLE, SEG_SEND, ONLY | SEG_INV, IETH | PAYLOAD },
	[WRITE_FIRST]	     = { CONNECTED, SEG_WRITE, SEG_FIRST, RETH | PAYLOAD },
	[WRITE_MIDDLE]	     = { CONNECTED, SEG_WRITE, 0, PAYLOAD },
	[WRITE_LAST]	     = { CONNECTED, SEG_WRITE, SEG_LAST, PAYLOAD },
	[WRITE_LAST_IMM]     = { CONNECTED, SEG_WRITE, SEG_LAST | SEG_IMM, IMM_DT | PAYLOAD },
	[WRITE_ONLY]	     = { CONNECTED, SEG_WRITE, ONLY, RETH | PAYLOAD },
	[WRITE_ONLY_IMM]     = { CONNECTED, SEG_WRITE, ONLY | SEG_IMM, RETH | IMM_DT | PAYLOAD },
	[READ_REQUEST]	     = { RELIABLE, SEG_READ, ONLY, RETH },
	[RESPONSE_FIRST]     = { RELIABLE, SEG_READ_RESPONSE, SEG_FIRST, AETH | PAYLOAD },
	[RESPONSE_MIDDLE]    = { RELIABLE, SEG_READ_RESPONSE, 0, PAYLOAD },
	[RESPONSE_LAST]	     = { RELIABLE, SEG_READ_RESPONSE, SEG_LAST, AETH | PAYLOAD },
	[RESPONSE_ONLY]	     = { RELIABLE, SEG_READ_RESPONSE, ONLY, AETH | PAYLOAD },
	[ACKNOWLEDGE]	     = { RELIABLE, SEG_ACK, ONLY, AETH },
	[ATOMIC_ACKNOWLEDGE] = { RELIABLE, SEG_ATOMIC_ACK, ONLY, AETH | ATOMIC_ACK_ETH },
	[COMPARE_SWAP]	     = { RELIABLE, SEG_CMP_SWAP, ONLY, ATOMIC_ETH },
	[FETCH_ADD]	     = { RELIABLE, SEG_FETCH_ADD, ONLY, ATOMIC_ETH },
	[FLUSH]		     = { RELIABLE, SEG_FLUSH, ONLY, FETH | RETH },
	[ATOMIC_WRITE]	     = { RELIABLE, SEG_ATOMIC_WRITE, ONLY, RETH | PAYLOAD },
};

static const u8 service_codes[] = {
	[SERVICE_RC] = 0x00,
	[SERVICE_UC] = 0x20,
	[SERVICE_UD] = 0x60,
	[SERVICE_XRC] = 0xa0,
};

/* A SEND and a WRITE number their packets alike, from @base. */
static enum operation message_operation(enum operation base, u8 flags)
{
	if (!(flags & SEG_LAST))
		return base + (flags & SEG_FIRST ? SEND_FIRST : SEND_MIDDLE);
	if (flags & SEG_IMM)
		return base + (flags & SEG_FIRST ? SEND_ONLY_IMM : SEND_LAST_IMM);
	return base + (flags & SEG_FIRST ? SEND_ONLY : SEND_LAST);
}

static enum operation operation_of(const struct segment *seg)
{
	static const u8 single_packets[SEG_OPS] = {
		[SEG_READ] = READ_REQUEST,
		[SEG_CMP_SWAP] = COMPARE_SWAP,
		[SEG_FETCH_ADD] = FETCH_ADD,
		[SEG_ATOMIC_WRITE] = ATOMIC_WRITE,
		[SEG_FLUSH] = FLUSH,
		[SEG_ATOMIC_ACK] = ATOMIC_ACKNOWLEDGE,
		[SEG_ACK] = ACKNOWLEDGE,
	};
	bool first = seg->flags & SEG_FIRST, last = seg->flags & SEG_LAST;

	switch (seg->op) {
	case SEG_SEND:
		if (last && (seg->flags & SEG_INV))
			return first ? SEND_ONLY_INV : SEND_LAST_INV;
		return message_operation(SEND_FIRST, seg->flags);
	case SEG_WRITE:
		return message_operation(WRITE_FIRST, seg->flags);
	case SEG_READ_RESPONSE:
		if (first)
			return last ? RESPONSE_ONLY : RESPONSE_FIRST;
		return last ? RESPONSE_LAST : RESPONSE_MIDDLE;
	default:
		return single_packets[seg->op];
	}
}

static unsigned int parts_of(const struct segment *seg, enum operation operation)
{
	unsigned int parts = layouts[operation].parts;

	if (seg->service == SERVICE_UD)
		parts |= DETH;
	if (seg->service == SERVICE_XRC && !segment_is_response(seg))
		parts |= XRCETH;
	return parts;
}

static size_t header_length(unsigned int parts)
{
	return BTH_LENGTH + (parts & RETH ? 16 : 0) + (parts & ATOMIC_ETH ? 28 : 0) +
	       8 * __builtin_popcount(parts & (DETH | ATOMIC_ACK_ETH)) +
	       4 * __builtin_popcount(parts & (XRCETH | FETH | AETH | IMM_DT | IETH));
}

size_t wire_length(const struct segment *seg)
{
	if (unlikely(seg->op == SEG_CNP))
		return CNP_HEADERS + ICRC_LENGTH;
	return header_length(parts_of(seg, operation_of(seg))) + ALIGN(seg->length, 4) +
	       ICRC_LENGTH;
}

static u8 *encode_extensions(const struct segment *seg, unsigned int parts, u8 *at)
{
	if (parts & DETH) {
		at = put_be32(at, seg->qkey);
		at = put_be32(at, seg->src_qpn & QPN_MASK);
	}
	if (parts & XRCETH)
		at = put_be32(at, seg->xrc_srqn & QPN_MASK);
	if (parts & FETH)
		at = put_be32(at, (seg->flush_level & 3) << FETH_LEVEL_SHIFT |
				  (seg->flush_type & FETH_TYPE_MASK));
	if (parts & (RETH | ATOMIC_ETH)) {
		at = put_be64(at, seg->addr);
		at = put_be32(at, seg->rkey);
	}
	if (parts & RETH)
		at = put_be32(at, seg->dma_length);
	if (parts & ATOMIC_ETH) {
		at = put_be64(at, seg->swap_add);
		at = put_be64(at, seg->compare);
	}
	if (parts & AETH)
		at = put_be32(at, (u32)seg->syndrome << 24 | (seg->msn & MSN_MASK));
	if (parts & ATOMIC_ACK_ETH)
		at = put_be64(at, seg->original);
	if (parts & IMM_DT)
		at = put_be32(at, be32toh(seg->imm));
	if (parts & IETH)
		at = put_be32(at, seg->invalidate_key);
	return at;
}

static void encode_cnp(const struct segment *seg, u8 *bth)
{
	memset(bth, 0, CNP_HEADERS);
	bth[0] = OPCODE_CNP;
	put_be16(bth + 2, seg->pkey);
	put_be32(bth + 4, seg->dest_qpn & QPN_MASK);
	bth[BTH_CONGESTION_BYTE] = BTH_BECN;
}

bool wire_encode(struct segment *seg, u8 *bth)
{
	enum operation operation = operation_of(seg);
	unsigned int pad = -seg->length & 3;
	u8 *payload;

	if (unlikely(seg->op == SEG_CNP)) {
		encode_cnp(seg, bth);
		return true;
	}
	bth[0] = service_codes[seg->service] | operation;
	bth[1] = (seg->flags & SEG_SOLICITED ? BTH_SOLICITED : 0) | BTH_MIGRATED |
		 pad << BTH_PAD_SHIFT;
	put_be16(bth + 2, seg->pkey);
	put_be32(bth + 4, seg->dest_qpn & QPN_MASK);
	put_be32(bth + 8, (seg->flags & SEG_ACK_REQUEST ? BTH_ACK_REQUEST : 0) |
			  (seg->psn & PSN_MASK));
	payload = encode_extensions(seg, parts_of(seg, operation), bth + BTH_LENGTH);
	memset(payload + seg->length, 0, pad);
	return !seg->length || cursor_read(&seg->payload, payload, seg->length);
}

static void decode_extensions(struct segment *seg, unsigned int parts, const u8 *at)
{
	if (parts & DETH) {
		seg->qkey = get_be32(at);
		seg->src_qpn = get_be32(at + 4) & QPN_MASK;
		at += 8;
	}
	if (parts & XRCETH) {
		seg->xrc_srqn = get_be32(at) & QPN_MASK;
		at += 4;
	}
	if (parts & FETH) {
		seg->flush_type = at[3] & FETH_TYPE_MASK;
		seg->flush_level = at[3] >> FETH_LEVEL_SHIFT & 3;
		at += 4;
	}
	if (parts & (RETH | ATOMIC_ETH)) {
		seg->addr = get_be64(at);
		seg->rkey = get_be32(at + 8);
		at += 12;
	}
	if (parts & RETH) {
		seg->dma_length = get_be32(at);
		at += 4;
	}
	if (parts & ATOMIC_ETH) {
		seg->swap_add = get_be64(at);
		seg->compare = get_be64(at + 8);
		at += 16;
	}
	if (parts & AETH) {
		seg->syndrome = at[0];
		seg->msn = get_be32(at) & MSN_MASK;
		at += 4;
	}
	/* No packet has more than one of the rest. */
	if (parts & ATOMIC_ACK_ETH)
		seg->original = get_be64(at);
	if (parts & IMM_DT)
		seg->imm = htobe32(get_be32(at));
	if (parts & IETH)
		seg->invalidate_key = get_be32(at);
}

static bool payload_fits(const struct segment *seg, unsigned int parts, unsigned int pad)
{
	if (!(parts & PAYLOAD))
		return !seg->length;
	if (seg->op == SEG_ATOMIC_WRITE)
		return seg->length == sizeof(u64);
	if (!(seg->flags & SEG_LAST))
		return seg->length && !pad;
	return true;
}

static void decode_cnp(struct segment *seg, const u8 *bth)
{
	*seg = (struct segment){
		.route = seg->route,
		.op = SEG_CNP,
		.flags = ONLY,
		.pkey = get_be16(bth + 2),
		.dest_qpn = get_be32(bth + 4) & QPN_MASK,
		.packets = 1,
		.payload = cursor_of_bytes(bth),
	};
}

bool wire_decode(struct segment *seg, const u8 *bth, size_t length)
{
	const struct layout *layout;
	unsigned int parts, pad;
	const u8 *service;
	size_t headers;

	if (length < BTH_LENGTH + ICRC_LENGTH || length % 4 || (bth[1] & BTH_VERSION_MASK))
		return false;
	if (unlikely(bth[0] == OPCODE_CNP)) {
		decode_cnp(seg, bth);
		return length == CNP_HEADERS + ICRC_LENGTH;
	}
	service = memchr(service_codes, bth[0] & OPCODE_SERVICE_MASK, sizeof(service_codes));
	layout = &layouts[bth[0] & OPCODE_OPERATION_MASK];
	if (!service || !(layout->services & BIT(service - service_codes)))
		return false;

	*seg = (struct segment){
		.route = seg->route,
		.service = service - service_codes,
		.op = layout->op,
		.flags = layout->flags | (bth[1] & BTH_SOLICITED ? SEG_SOLICITED : 0) |
			 (get_be32(bth + 8) & BTH_ACK_REQUEST ? SEG_ACK_REQUEST : 0),
		.pkey = get_be16(bth + 2),
		.dest_qpn = get_be32(bth + 4) & QPN_MASK,
		.psn = get_be32(bth + 8) & PSN_MASK,
		.packets = 1,
	};
	parts = parts_of(seg, layout - layouts);
	headers = header_length(parts);
	pad = bth[1] >> BTH_PAD_SHIFT & 3;
	if (length < headers + pad + ICRC_LENGTH || length > headers + MAX_PATH_MTU + ICRC_LENGTH)
		return false;

	seg->length = length - headers - pad - ICRC_LENGTH;
	seg->mtu = seg->length;
	seg->payload = cursor_of_bytes(bth + headers);
	decode_extensions(seg, parts, bth + BTH_LENGTH);
	return payload_fits(seg, parts, pad);
}

u32 wire_icrc_start(const u8 *masked, size_t masked_length, const u8 *bth)
{
	u8 start[BTH_PSN_OFFSET];

	memcpy(start, bth, sizeof(start));
	start[BTH_CONGESTION_BYTE] = 0xff;
	return libdeflate_crc32(libdeflate_crc32(0, masked, masked_length), start, sizeof(start));
}

__le32 wire_icrc_finish(u32 start, const u8 *bth, size_t length)
{
	return htole32(libdeflate_crc32(start, bth + BTH_PSN_OFFSET,
					length - BTH_PSN_OFFSET - ICRC_LENGTH));
}

__le32 wire_icrc(const u8 *masked, size_t masked_length, const u8 *bth, size_t length)
{
	return wire_icrc_finish(wire_icrc_start(masked, masked_length, bth), bth, length);
}

void wire_seal(const struct segment *seg, const u8 *masked, size_t masked_length, u8 *bth,
	       size_t length)
{
	__le32 icrc = wire_icrc(masked, masked_length, bth, length);

	if (unlikely(seg->flags & SEG_DAMAGED))
		icrc = ~icrc;
	memcpy(bth + length - ICRC_LENGTH, &icrc, ICRC_LENGTH);
}
