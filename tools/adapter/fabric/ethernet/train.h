/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A train is a run of MIDDLE packets of one message, in consecutive frames of a frame queue.
 * Their headers differ only in the PSN. So only the first is encoded, or decoded and switched,
 * and the others cost a copy and a checksum. On the wire they are ordinary packets.
 */
#ifndef VERBENA_FABRIC_ETHERNET_TRAIN_H
#define VERBENA_FABRIC_ETHERNET_TRAIN_H

#include "fabric/ethernet/roce.h"

/* The most payload in one train, so that the copy finds it in the cache after the checksums. */
#define TRAIN_BYTES (32U << 10)

/* How many packets of @seg can follow its packet number @index in a train. */
u32 train_followers(const struct segment *seg, u32 index);

/*
 * @frame, of @length bytes, is the encoded @packet. Writes the frames of the next @count packets
 * after it, leaving room for each one's prefix. Returns false if the payload could not be read.
 */
bool train_encode(const struct segment *packet, u8 *frame, size_t length, u32 count);

/*
 * @seg was decoded from @frame, and the queue holds more frames up to @queue_end. Adds to @seg
 * the packets that continue it and whose ICRC is right, and returns how many.
 */
u32 train_decode(struct segment *seg, const u8 *frame, size_t length, const u8 *queue_end);

#endif
