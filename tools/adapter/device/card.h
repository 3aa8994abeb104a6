/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The limits and capabilities that a port reports: its own, or those of another vendor's card. */
#ifndef VERBENA_DEVICE_CARD_H
#define VERBENA_DEVICE_CARD_H

#include <rdma/verbena_hw.h>

#include "base/util.h"

enum card_limit {
	CARD_MAX_QP,
	CARD_MAX_QP_WR,
	CARD_MAX_SGE,
	CARD_MAX_RECV_SGE,
	CARD_MAX_SGE_RD,
	CARD_MAX_INLINE_DATA,
	CARD_MAX_QP_RD_ATOM,
	CARD_MAX_CQ,
	CARD_MAX_CQE,
	CARD_MAX_MR,
	CARD_MAX_MR_SIZE,
	CARD_MAX_PD,
	CARD_MAX_SRQ,
	CARD_MAX_SRQ_WR,
	CARD_MAX_SRQ_SGE,
	CARD_MAX_MCAST_GRP,
	CARD_MAX_MCAST_QP_ATTACH,
	CARD_LIMITS,
};

/* No limit is above that of verbena_card. */
struct card {
	u64 limits[CARD_LIMITS];
	u32 absent;		/* enum verbena_capability */
};

extern const struct card verbena_card;

/* Fills in the limits of @answer. */
void card_describe(const struct card *card, struct verbena_cmd_device *answer);

#endif
