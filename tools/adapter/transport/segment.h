/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The transport's unit: the decoded headers of one or more consecutive packets of
 * a message, and a cursor over their payload. Between two local ports it is
 * handed over whole. For a wire, the fabric cuts it into packets.
 */
#ifndef VERBENA_TRANSPORT_SEGMENT_H
#define VERBENA_TRANSPORT_SEGMENT_H

#include "device/cursor.h"
#include "transport/route.h"

/* The most payload in one segment, and in one turn of a port. */
#define QUANTUM			(256U << 10)

/* Past this offset a message bypasses the cache, where it would only evict its own start. */
#define CACHED_MESSAGE_BYTES	(8U << 20)

enum service {
	SERVICE_RC,
	SERVICE_UC,
	SERVICE_UD,
	SERVICE_XRC,
};

enum segment_op {
	SEG_SEND,
	SEG_WRITE,
	SEG_READ,
	SEG_CMP_SWAP,
	SEG_FETCH_ADD,
	SEG_ATOMIC_WRITE,	/* its eight bytes are payload */
	SEG_FLUSH,
	/* Responses. ATOMIC WRITE and FLUSH are answered by an empty READ_RESPONSE. */
	SEG_READ_RESPONSE,
	SEG_ATOMIC_ACK,
	SEG_ACK,
	SEG_CNP,		/* a congestion notification; it has no service of its own */
	SEG_OPS,
};

/* FIRST describes the segment's first packet, and the others its last. */
enum segment_flags {
	SEG_FIRST	= BIT(0),
	SEG_LAST	= BIT(1),
	SEG_IMM		= BIT(2),
	SEG_INV		= BIT(3),
	SEG_SOLICITED	= BIT(4),
	SEG_ACK_REQUEST	= BIT(5),
	SEG_CONGESTED	= BIT(6),	/* all its packets have the ECN mark */
};

/* The AETH syndrome: a kind, and a credit count, an RNR timer or a code. */
#define AETH_KIND_MASK		0x60
#define AETH_VALUE_MASK		0x1f
#define AETH_ACK		0x00
#define AETH_RNR_NAK		0x20
#define AETH_NAK		0x60
#define AETH_NO_CREDITS		0x1f

enum nak_code {
	NAK_SEQUENCE,
	NAK_INVALID_REQUEST,
	NAK_ACCESS,
	NAK_OPERATION,
};

/* Numbers are in host order. A field that the packets lack is ignored. */
struct segment {
	struct route *route;
	u8 service;		/* enum service */
	u8 op;			/* enum segment_op */
	u8 flags;
	u8 syndrome;		/* responses */
	u16 pkey;
	/* The payload of every packet but a LAST one. From a wire: that packet's length. */
	u16 mtu;
	u32 dest_qpn;
	u32 src_qpn;		/* always set by a port; a wire has it only for UD */
	u32 psn;		/* of the first packet */
	u32 packets;		/* at least 1; exactly 1 for a READ request */
	u32 length;		/* of the payload, without padding */
	union {
		__be32 imm;
		u32 invalidate_key;
	};
	union {
		u32 qkey;	/* UD */
		u32 xrc_srqn;	/* XRC requests */
		u32 msn;	/* responses */
	};
	/* The FIRST packet of a WRITE, and the other requests except SEND. */
	u32 rkey;
	u64 addr;
	u32 dma_length;
	u8 flush_type;
	u8 flush_level;
	union {
		u64 swap_add;
		u64 original;	/* ATOMIC_ACK */
	};
	u64 compare;
	struct cursor payload;
};

static inline bool segment_is_message(const struct segment *seg)
{
	return seg->op == SEG_SEND || seg->op == SEG_WRITE;
}

static inline bool segment_is_response(const struct segment *seg)
{
	return seg->op >= SEG_READ_RESPONSE;
}

/* The payload of the segment's largest packet. */
static inline u32 segment_packet_length(const struct segment *seg)
{
	return seg->packets > 1 ? seg->mtu : seg->length;
}

/* "WRITE", "READ response" and so on. */
const char *segment_op_name(enum segment_op op);
/* Makes @part of @count packets of @seg, from packet number @first on. */
void segment_slice(const struct segment *seg, u32 first, u32 count, struct segment *part);

#endif
