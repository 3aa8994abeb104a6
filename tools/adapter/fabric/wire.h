/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A packet from its base transport header on, which RoCE and InfiniBand have in common. */
#ifndef VERBENA_FABRIC_WIRE_H
#define VERBENA_FABRIC_WIRE_H

#include "transport/segment.h"

#define BTH_LENGTH		12
#define BTH_PSN_OFFSET		8
/* More than all that surrounds a payload, on any link. */
#define WIRE_MAX_OVERHEAD	128
#define WIRE_MAX_FRAME		(MAX_PATH_MTU + WIRE_MAX_OVERHEAD)

/* A flag of the fabric's own: a rule has damaged the packet, so its ICRC is wrong. */
#define SEG_DAMAGED		BIT(7)

/* Makes @packet of packet number @index of @seg. What a rule did to @seg applies to it too. */
static inline void wire_slice(const struct segment *seg, u32 index, struct segment *packet)
{
	segment_slice(seg, index, 1, packet);
	packet->flags |= seg->flags & (SEG_DAMAGED | SEG_CONGESTED);
}

/* For a segment of one packet: the bytes from the BTH to the ICRC, both included. */
size_t wire_length(const struct segment *seg);
/* Writes those, except the ICRC. Returns false if the payload could not be read. */
bool wire_encode(struct segment *seg, u8 *bth);
/*
 * Fills in @seg, all but its route, from @length bytes that end in an unchecked
 * ICRC. The payload stays where it is. Returns false if the packet is malformed.
 */
bool wire_decode(struct segment *seg, const u8 *bth, size_t length);

/*
 * The ICRC of a packet of wire_length() @length. @masked are the headers before
 * the BTH, with ones in the fields that may change on the way.
 */
__le32 wire_icrc(const u8 *masked, size_t masked_length, const u8 *bth, size_t length);
/* The same in two steps: up to the PSN, which many packets share, and the rest. */
u32 wire_icrc_start(const u8 *masked, size_t masked_length, const u8 *bth);
__le32 wire_icrc_finish(u32 start, const u8 *bth, size_t length);
/* Stores it after wire_encode(). */
void wire_seal(const struct segment *seg, const u8 *masked, size_t masked_length, u8 *bth,
	       size_t length);

#endif
