// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Domains: protection, parent, thread and XRC. */
#include "provider.h"

/* From release 64: permission to allocate unprotected memory, which this device never needs. */
#define PARENT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC	(1 << 2)
#define SUPPORTED_PARENT_ATTRS	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | \
				 IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT | \
				 PARENT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC)

static struct verbena_td *to_td(struct ibv_td *td)
{
	return container_of(td, struct verbena_td, ibv);
}

static struct ibv_pd *verbena_alloc_pd(struct ibv_context *context)
{
	struct verbena_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;
	int err;

	if (!pd)
		return NULL;
	err = ibv_cmd_alloc_pd(context, &pd->ibv, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return verbena_fail(pd, verbena_explain(err, "ibv_alloc_pd", context));
	return &pd->ibv;
}

static struct ibv_pd *verbena_alloc_parent_domain(struct ibv_context *context,
						  struct ibv_parent_domain_init_attr *attr)
{
	static const char verb[] = "ibv_alloc_parent_domain";
	bool allocators = attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	struct verbena_pd *pd;

	if (ibv_check_alloc_parent_domain(attr))
		return verbena_fail(NULL, verbena_refuse(EINVAL, verb, "pd is NULL"));
	if (verbena_check_mask(verb, "comp_mask", attr->comp_mask, SUPPORTED_PARENT_ATTRS))
		return verbena_fail(NULL, EOPNOTSUPP);
	if (allocators && (!attr->alloc || !attr->free))
		return verbena_fail(NULL, verbena_refuse(EINVAL, verb, "alloc or free is NULL"));

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;
	ibv_initialize_parent_domain(&pd->ibv, attr->pd);
	pd->parent.pd = attr->pd;
	pd->parent.td = attr->td;
	if (allocators) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;

	to_pd(attr->pd)->users++;
	if (attr->td)
		to_td(attr->td)->users++;
	return &pd->ibv;
}

static int verbena_dealloc_pd(struct ibv_pd *ibv)
{
	struct verbena_pd *pd = to_pd(ibv);
	int err;

	if (pd->users)
		return EBUSY;
	if (pd->parent.pd) {
		to_pd(pd->parent.pd)->users--;
		if (pd->parent.td)
			to_td(pd->parent.td)->users--;
	} else {
		err = ibv_cmd_dealloc_pd(ibv);
		if (err)
			return err;
	}
	free(pd);
	return 0;
}

static struct ibv_pd *verbena_import_pd(struct ibv_context *context, uint32_t handle)
{
	struct verbena_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;
	pd->ibv.context = context;
	pd->ibv.handle = handle;
	return &pd->ibv;
}

static void verbena_unimport_pd(struct ibv_pd *pd)
{
	free(to_pd(pd));
}

static struct ibv_td *verbena_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct verbena_td *td;

	if (verbena_check_mask("ibv_alloc_td", "comp_mask", attr->comp_mask, 0))
		return verbena_fail(NULL, EOPNOTSUPP);
	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;
	td->ibv.context = context;
	return &td->ibv;
}

static int verbena_dealloc_td(struct ibv_td *td)
{
	if (to_td(td)->users)
		return EBUSY;
	free(to_td(td));
	return 0;
}

static struct ibv_xrcd *verbena_open_xrcd(struct ibv_context *context,
					  struct ibv_xrcd_init_attr *attr)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp resp;
	struct ibv_open_xrcd cmd;
	int err;

	if (!xrcd)
		return NULL;
	err = ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), attr, &cmd, sizeof(cmd), &resp,
				sizeof(resp));
	if (err)
		return verbena_fail(xrcd, verbena_explain(err, "ibv_open_xrcd", context));
	return &xrcd->xrcd;
}

static int verbena_close_xrcd(struct ibv_xrcd *ibv)
{
	struct verbs_xrcd *xrcd = container_of(ibv, struct verbs_xrcd, xrcd);
	int err = ibv_cmd_close_xrcd(xrcd);

	if (!err)
		free(xrcd);
	return err;
}

const struct verbs_context_ops verbena_pd_ops = {
	.alloc_parent_domain = verbena_alloc_parent_domain,
	.alloc_pd = verbena_alloc_pd,
	.alloc_td = verbena_alloc_td,
	.close_xrcd = verbena_close_xrcd,
	.dealloc_pd = verbena_dealloc_pd,
	.dealloc_td = verbena_dealloc_td,
	.import_pd = verbena_import_pd,
	.open_xrcd = verbena_open_xrcd,
	.unimport_pd = verbena_unimport_pd,
};
