// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. They are plain data that work requests carry, so nothing here sleeps. */

#include "verbena_verbs.h"

#define VERBENA_MAX_SL		15

/* This keeps every field that it accepts, so that verbena_av_to_attr() can return them all. */
int verbena_av_from_attr(struct ib_device *ibdev, struct verbena_av *av,
			 const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	int err;

	err = verbena_check_limit(ibdev, "address vector: sl", rdma_ah_get_sl(attr),
				  VERBENA_MAX_SL);
	if (err)
		return err;

	*av = (struct verbena_av) {
		.sl = rdma_ah_get_sl(attr),
		.static_rate = rdma_ah_get_static_rate(attr),
	};

	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		av->flags = VERBENA_AV_GRH;
		memcpy(av->dgid, grh->dgid.raw, sizeof(av->dgid));
		av->sgid_index = grh->sgid_index;
		av->flow_label = cpu_to_le32(grh->flow_label);
		av->hop_limit = grh->hop_limit;
		av->traffic_class = grh->traffic_class;
	}

	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE) {
		memcpy(av->dmac, attr->roce.dmac, ETH_ALEN);
	} else {
		av->dlid = cpu_to_le16(rdma_ah_get_dlid(attr));
		av->path_bits = rdma_ah_get_path_bits(attr);
	}
	return 0;
}

void verbena_av_to_attr(struct ib_device *ibdev, const struct verbena_av *av,
			struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr) { .type = rdma_ah_find_type(ibdev, VERBENA_PORT) };
	rdma_ah_set_port_num(attr, VERBENA_PORT);
	rdma_ah_set_sl(attr, av->sl);
	rdma_ah_set_static_rate(attr, av->static_rate);

	if (av->flags & VERBENA_AV_GRH) {
		rdma_ah_set_grh(attr, NULL, le32_to_cpu(av->flow_label), av->sgid_index,
				av->hop_limit, av->traffic_class);
		memcpy(attr->grh.dgid.raw, av->dgid, sizeof(av->dgid));
	}

	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE) {
		memcpy(attr->roce.dmac, av->dmac, ETH_ALEN);
	} else {
		rdma_ah_set_dlid(attr, le16_to_cpu(av->dlid));
		rdma_ah_set_path_bits(attr, av->path_bits);
	}
}

static int verbena_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			     struct ib_udata *udata)
{
	struct verbena_av *av = &to_vah(ibah)->av;
	int err;

	static_assert(sizeof(*av) == sizeof(struct verbena_ib_create_ah_resp));

	err = ib_is_udata_in_empty(udata);
	if (err)
		return err;

	err = verbena_av_from_attr(ibah->device, av, init->ah_attr);
	if (err || !udata)
		return err;

	return ib_respond_udata(udata, *av);
}

static int verbena_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	verbena_av_to_attr(ibah->device, &to_vah(ibah)->av, attr);
	return 0;
}

static int verbena_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}

const struct ib_device_ops verbena_ah_ops = {
	.create_ah	= verbena_create_ah,
	.create_user_ah	= verbena_create_ah,
	.destroy_ah	= verbena_destroy_ah,
	.query_ah	= verbena_query_ah,

	INIT_RDMA_OBJ_SIZE(ib_ah, verbena_ah, ibah),
};
