/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Numbers in network order, at any alignment. */
#ifndef VERBENA_FABRIC_BYTES_H
#define VERBENA_FABRIC_BYTES_H

#include <string.h>

#include "base/util.h"

/* Each put_beN() returns the address after the number. */
#define DEFINE_BIG_ENDIAN(bits) \
	static inline u##bits get_be##bits(const u8 *from) \
	{ \
		u##bits value; \
		memcpy(&value, from, sizeof(value)); \
		return be##bits##toh(value); \
	} \
	static inline u8 *put_be##bits(u8 *to, u##bits value) \
	{ \
		value = htobe##bits(value); \
		memcpy(to, &value, sizeof(value)); \
		return to + sizeof(value); \
	}

DEFINE_BIG_ENDIAN(16)
DEFINE_BIG_ENDIAN(32)
DEFINE_BIG_ENDIAN(64)

#endif
