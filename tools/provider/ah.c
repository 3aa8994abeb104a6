// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. The kernel resolves the address, and each send carries a copy. */
#include "provider.h"

static struct ibv_ah *verbena_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct verbena_ah *ah = calloc(1, sizeof(*ah));
	/* The driver's part follows the core's four bytes with no padding. */
	union {
		struct ib_uverbs_create_ah_resp ibv;
		char bytes[sizeof(struct ib_uverbs_create_ah_resp) +
			   sizeof(struct verbena_ib_create_ah_resp)];
	} resp = {};
	int err;

	if (!ah)
		return NULL;
	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp.ibv, sizeof(resp.bytes));
	if (err)
		return verbena_fail(ah, verbena_explain_create_ah(err, pd->context, attr));
	memcpy(&ah->av, resp.bytes + sizeof(resp.ibv), sizeof(ah->av));
	return &ah->ibv;
}

static int verbena_destroy_ah(struct ibv_ah *ah)
{
	int err = ibv_cmd_destroy_ah(ah);

	if (!err)
		free(to_ah(ah));
	return err;
}

const struct verbs_context_ops verbena_ah_ops = {
	.create_ah = verbena_create_ah,
	.destroy_ah = verbena_destroy_ah,
};
