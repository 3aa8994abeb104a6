// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What other vendors' cards grant. Each figure is from the card's driver in Linux 7.3, under
 * drivers/infiniband/hw, and the comment beside it names the place. A limit that is left out is
 * above Verbena's own, or only the card's firmware knows it.
 */
#include <string.h>

#include "config/cards.h"

/* None of the cards below has these. */
#define UNCOMMON	(VERBENA_CAP_FLUSH | VERBENA_CAP_SRQ_RESIZE)
/* Of the cards below, only ConnectX has these. */
#define CONNECTX_ONLY	(VERBENA_CAP_XRC | VERBENA_CAP_TIMESTAMPS | VERBENA_CAP_DEVICE_MEMORY | \
			 VERBENA_CAP_PAGING)
#define WINDOWS		(VERBENA_CAP_WINDOW1 | VERBENA_CAP_WINDOW2)
/* Stands for a limit of 0, since one that is left out is 0 too. */
#define NONE		UINT64_MAX

static const struct known_card {
	const char *name;
	u32 vendor_ids[2];
	u32 absent;
	u64 limits[CARD_LIMITS];
} known_cards[] = {
	{
		/* mlx5/main.c: mlx5_ib_query_device() */
		"connectx", { 0x02c9, 0x15b3 }, UNCOMMON,
		{
			[CARD_MAX_SGE] = 30,
			[CARD_MAX_SGE_RD] = 30,		/* MLX5_MAX_SGE_RD */
			/*
			 * mlx5/qp.c: calc_sq_size(). Of the firmware's largest entry, 1,024 bytes,
			 * RC needs 192 for headers and 4 for the length of the data.
			 */
			[CARD_MAX_INLINE_DATA] = 828,
		},
	}, {
		/* irdma/verbs.c: irdma_query_device() and irdma_validate_qp_attrs(), for GEN_2 */
		"e810", { 0x8086 },
		UNCOMMON | CONNECTX_ONLY | WINDOWS | VERBENA_CAP_ATOMICS | VERBENA_CAP_UC |
		VERBENA_CAP_RAW,
		{
			[CARD_MAX_QP_WR] = 4063,	/* IRDMA_MAX_QP_WRS() */
			[CARD_MAX_SGE] = 13,		/* IRDMA_MAX_WQ_FRAGMENT_COUNT */
			[CARD_MAX_RECV_SGE] = 13,
			[CARD_MAX_SGE_RD] = 13,		/* IRDMA_MAX_SGE_RD */
			[CARD_MAX_INLINE_DATA] = 101,	/* IRDMA_MAX_INLINE_DATA_SIZE */
			[CARD_MAX_PD] = 262144,		/* IRDMA_MAX_PDS */
			[CARD_MAX_SRQ] = NONE,		/* irdma_gen3_dev_ops, as for windows */
			[CARD_MAX_MCAST_QP_ATTACH] = 8,	/* IRDMA_MAX_MGS_PER_CTX */
		},
	}, {
		/*
		 * bnxt_re/ib_verbs.c: bnxt_re_query_device(), and qplib_sp.c:
		 * bnxt_qplib_get_dev_attr(), for entries of a fixed size. It has no alloc_mw.
		 */
		"broadcom", { 0x14e4 }, UNCOMMON | CONNECTX_ONLY | WINDOWS | VERBENA_CAP_UC,
		{
			[CARD_MAX_SGE] = 6,
			[CARD_MAX_RECV_SGE] = 6,
			[CARD_MAX_SGE_RD] = 6,
			[CARD_MAX_INLINE_DATA] = 96,	/* the room of six entries */
			[CARD_MAX_MR_SIZE] = BIT_ULL(39),	/* BNXT_RE_MAX_MR_SIZE */
			[CARD_MAX_PD] = 65536,
			[CARD_MAX_SRQ_SGE] = 6,		/* BNXT_STATIC_MAX_SGE */
			[CARD_MAX_MCAST_GRP] = NONE,
		},
	}, {
		/* ionic/ionic_ibdev.c: ionic_query_device(), and ionic_create_qp() */
		"ionic", { 0x1dd8 }, UNCOMMON | CONNECTX_ONLY | VERBENA_CAP_RAW,
		{
			[CARD_MAX_SGE] = 8,		/* IONIC_SPEC_HIGH */
			[CARD_MAX_RECV_SGE] = 8,
			[CARD_MAX_SGE_RD] = 8,
			[CARD_MAX_CQE] = 65435,		/* IONIC_MAX_CQ_DEPTH - IONIC_CQ_GRACE */
			[CARD_MAX_PD] = 1024,		/* IONIC_MAX_PD */
			[CARD_MAX_SRQ] = NONE,
			[CARD_MAX_MCAST_GRP] = NONE,
		},
	}, {
		/* erdma/erdma_verbs.h, and erdma_verbs.c: erdma_qp_validate_attr() */
		"erdma", { 0x1ded },
		UNCOMMON | CONNECTX_ONLY | WINDOWS | VERBENA_CAP_UC | VERBENA_CAP_RAW,
		{
			[CARD_MAX_QP_WR] = 8192,	/* ERDMA_MAX_SEND_WR */
			[CARD_MAX_SGE] = 6,		/* ERDMA_MAX_SEND_SGE */
			[CARD_MAX_RECV_SGE] = 1,	/* ERDMA_MAX_RECV_SGE */
			[CARD_MAX_SGE_RD] = 1,		/* ERDMA_MAX_SGE_RD */
			[CARD_MAX_INLINE_DATA] = 96,	/* ERDMA_MAX_INLINE */
			[CARD_MAX_PD] = 131072,		/* ERDMA_MAX_PD */
			[CARD_MAX_SRQ] = NONE,
			[CARD_MAX_MCAST_GRP] = NONE,
		},
	},
};

static const char *const limit_names[CARD_LIMITS] = {
	[CARD_MAX_QP] = "max_qp",
	[CARD_MAX_QP_WR] = "max_qp_wr",
	[CARD_MAX_SGE] = "max_sge",
	[CARD_MAX_RECV_SGE] = "max_recv_sge",
	[CARD_MAX_SGE_RD] = "max_sge_rd",
	[CARD_MAX_INLINE_DATA] = "max_inline_data",
	[CARD_MAX_QP_RD_ATOM] = "max_qp_rd_atom",
	[CARD_MAX_CQ] = "max_cq",
	[CARD_MAX_CQE] = "max_cqe",
	[CARD_MAX_MR] = "max_mr",
	[CARD_MAX_MR_SIZE] = "max_mr_size",
	[CARD_MAX_PD] = "max_pd",
	[CARD_MAX_SRQ] = "max_srq",
	[CARD_MAX_SRQ_WR] = "max_srq_wr",
	[CARD_MAX_SRQ_SGE] = "max_srq_sge",
	[CARD_MAX_MCAST_GRP] = "max_mcast_grp",
	[CARD_MAX_MCAST_QP_ATTACH] = "max_mcast_qp_attach",
};

/* In the order of the bits of enum verbena_capability. */
static const char *const capability_names[] = {
	"atomics", "flush", "uc", "xrc", "raw", "windows-1", "windows-2", "srq-resize",
	"timestamps", "device-memory", "on-demand-paging",
};

const char *card_limit_name(enum card_limit limit)
{
	return limit_names[limit];
}

void card_lower(struct card *card, enum card_limit limit, u64 value)
{
	u64 *limits = card->limits;

	limits[limit] = min(limits[limit], value);
	/* A card without the objects reports no limits for them either. */
	if (!limits[CARD_MAX_SRQ]) {
		limits[CARD_MAX_SRQ_WR] = 0;
		limits[CARD_MAX_SRQ_SGE] = 0;
	}
	if (!limits[CARD_MAX_MCAST_GRP])
		limits[CARD_MAX_MCAST_QP_ATTACH] = 0;
}

static void lower_to(struct card *card, const struct known_card *known)
{
	card->absent |= known->absent;
	for (enum card_limit limit = 0; limit < CARD_LIMITS; limit++)
		if (known->limits[limit])
			card_lower(card, limit,
				   known->limits[limit] == NONE ? 0 : known->limits[limit]);
}

bool card_by_name(struct card *card, const char *name)
{
	bool least = !strcasecmp(name, "least"), found = !strcasecmp(name, "verbena");

	*card = verbena_card;
	for (size_t i = 0; i < ARRAY_SIZE(known_cards); i++) {
		if (least || !strcasecmp(name, known_cards[i].name)) {
			lower_to(card, &known_cards[i]);
			found = true;
		}
	}
	return found;
}

bool card_by_vendor(struct card *card, u64 vendor_id)
{
	*card = verbena_card;
	for (size_t i = 0; vendor_id && i < ARRAY_SIZE(known_cards); i++) {
		const struct known_card *known = &known_cards[i];

		if (known->vendor_ids[0] == vendor_id || known->vendor_ids[1] == vendor_id) {
			lower_to(card, known);
			return true;
		}
	}
	return false;
}

int card_check(const struct card *card, struct error *err)
{
	static const u64 least[CARD_LIMITS] = {
		[CARD_MAX_QP_WR] = VERBENA_MIN_WR,
		[CARD_MAX_SGE] = VERBENA_MIN_SGE,
		[CARD_MAX_RECV_SGE] = 1,
		[CARD_MAX_CQE] = VERBENA_MIN_MAX_CQE,
	};

	for (enum card_limit limit = 0; limit < CARD_LIMITS; limit++)
		if (card->limits[limit] < least[limit])
			return error_set(err, "%s is %llu, but a guest's kernel needs at least %llu",
					 limit_names[limit], card->limits[limit], least[limit]);
	return 0;
}

struct json_object *card_to_json(const struct card *card)
{
	struct json_object *object = json_object_new_object();
	struct json_object *lacks = json_object_new_array();

	for (enum card_limit limit = 0; limit < CARD_LIMITS; limit++)
		json_set_u64(object, limit_names[limit], card->limits[limit]);
	for (size_t bit = 0; bit < ARRAY_SIZE(capability_names); bit++)
		if (card->absent & BIT(bit))
			json_object_array_add(lacks, json_object_new_string(capability_names[bit]));
	json_object_object_add(object, "lacks", lacks);
	return object;
}

int card_from_json(struct card *card, struct json_object *object, struct error *err)
{
	struct json_object *lacks = json_object_object_get(object, "lacks");

	if (!json_object_is_type(lacks, json_type_array))
		return error_set(err, "the card is not described");

	*card = verbena_card;
	for (enum card_limit limit = 0; limit < CARD_LIMITS; limit++)
		card_lower(card, limit, json_get_u64(object, limit_names[limit]));
	for (size_t i = 0; i < json_object_array_length(lacks); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(lacks, i));

		for (size_t bit = 0; name && bit < ARRAY_SIZE(capability_names); bit++)
			if (!strcmp(name, capability_names[bit]))
				card->absent |= BIT(bit);
	}
	return card_check(card, err);
}
