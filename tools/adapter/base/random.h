/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Seeded random numbers. Any value will do as a seed. */
#ifndef VERBENA_BASE_RANDOM_H
#define VERBENA_BASE_RANDOM_H

#include "base/util.h"

/* SplitMix64, so that a seed gives the same run with every C library. */
static inline u64 random_next(u64 *state)
{
	u64 value = *state += 0x9e3779b97f4a7c15ULL;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

static inline u64 random_below(u64 *state, u64 limit)
{
	return random_next(state) % limit;
}

#endif
