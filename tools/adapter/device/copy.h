/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Copying memory that a guest's CPUs use at the same time.
 *
 * Programs poll words that a peer writes, and read words that a peer changes, and on a card an
 * aligned word moves in one piece. memcpy() makes no such promise: it splits words, overlaps its
 * stores and may go backwards. These functions move every naturally aligned word of 2, 4 or 8
 * bytes with one load and one store, and store each byte once.
 *
 * @phase is the offset of the first byte within its 8-byte word, on the side whose words matter.
 */
#ifndef VERBENA_DEVICE_COPY_H
#define VERBENA_DEVICE_COPY_H

#include "base/util.h"

#define WORD_SIZE 8U

enum copy_method {
	/* The only one that a sanitizer sees, so the one for the adapter's own memory. */
	COPY_PLAIN,
	COPY_BETWEEN_GUESTS,
	/* Bypasses the cache. @phase must be the sink's. */
	COPY_UNCACHED,
};

/* Moves the bytes in any order, as fast as it can. */
void copy_unordered(u8 *to, const u8 *from, size_t length, unsigned int phase,
		    enum copy_method method);

/* Orders the stores of earlier copies that used @method before all later stores. */
void copy_fence(enum copy_method method);

/* Stores upwards, each word after the one before it. It is slow, and meant for a few bytes. */
void copy_in_order(u8 *to, const u8 *from, size_t length, unsigned int phase);

#endif
