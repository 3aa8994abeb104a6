// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/card.h"
#include "device/device.h"

const struct card verbena_card = {
	.limits = {
		[CARD_MAX_QP] = DEVICE_MAX_QPS,
		[CARD_MAX_QP_WR] = VERBENA_MAX_WR,
		[CARD_MAX_SGE] = VERBENA_MAX_SGE,
		[CARD_MAX_RECV_SGE] = VERBENA_MAX_SGE,
		[CARD_MAX_SGE_RD] = VERBENA_MAX_SGE,
		[CARD_MAX_INLINE_DATA] = VERBENA_MAX_INLINE,
		[CARD_MAX_QP_RD_ATOM] = VERBENA_MAX_RD_ATOMIC,
		[CARD_MAX_CQ] = DEVICE_MAX_CQS,
		[CARD_MAX_CQE] = VERBENA_MAX_CQE,
		[CARD_MAX_MR] = DEVICE_MAX_MRS,
		[CARD_MAX_MR_SIZE] = DEVICE_MAX_MR_SIZE,
		[CARD_MAX_PD] = VERBENA_MAX_PDS,
		[CARD_MAX_SRQ] = DEVICE_MAX_SRQS,
		[CARD_MAX_SRQ_WR] = VERBENA_MAX_WR,
		[CARD_MAX_SRQ_SGE] = VERBENA_MAX_SGE,
		[CARD_MAX_MCAST_GRP] = DEVICE_MAX_MCAST_GROUPS,
		[CARD_MAX_MCAST_QP_ATTACH] = DEVICE_MAX_MCAST_QPS,
	},
};

void card_describe(const struct card *card, struct verbena_cmd_device *answer)
{
	const u64 *limits = card->limits;

	answer->max_mr_size = htole64(limits[CARD_MAX_MR_SIZE]);
	answer->max_qp = htole32(limits[CARD_MAX_QP]);
	answer->max_cq = htole32(limits[CARD_MAX_CQ]);
	answer->max_srq = htole32(limits[CARD_MAX_SRQ]);
	answer->max_mr = htole32(limits[CARD_MAX_MR]);
	answer->max_mcast_groups = htole32(limits[CARD_MAX_MCAST_GRP]);
	answer->max_mcast_qps = htole32(limits[CARD_MAX_MCAST_QP_ATTACH]);
	answer->max_wr = htole32(limits[CARD_MAX_QP_WR]);
	answer->max_cqe = htole32(limits[CARD_MAX_CQE]);
	answer->max_sge = htole32(limits[CARD_MAX_SGE]);
	answer->max_inline = htole32(limits[CARD_MAX_INLINE_DATA]);
	answer->max_rd_atomic = htole32(limits[CARD_MAX_QP_RD_ATOM]);
	answer->max_listeners = htole32(VERBENA_MAX_LISTENERS);
	answer->max_recv_sge = htole32(limits[CARD_MAX_RECV_SGE]);
	answer->max_read_sge = htole32(limits[CARD_MAX_SGE_RD]);
	answer->max_srq_wr = htole32(limits[CARD_MAX_SRQ_WR]);
	answer->max_srq_sge = htole32(limits[CARD_MAX_SRQ_SGE]);
	answer->max_pd = htole32(limits[CARD_MAX_PD]);
	answer->absent = htole32(card->absent);
}
