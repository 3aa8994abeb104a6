// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and windows. */
#include "provider.h"

static struct ibv_mr *verbena_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				     int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd), &resp,
			     sizeof(resp));
	if (err)
		return verbena_fail(mr, verbena_explain_reg_mr(err, "ibv_reg_mr", pd->context, addr,
							       length, iova, access));
	return &mr->ibv_mr;
}

static struct ibv_mr *verbena_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
					    uint64_t iova, int fd, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
#ifdef HAVE_DMABUF_MR_DRIVER_ATTRS
	err = ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr, NULL);
#else
	err = ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr);
#endif
	if (err)
		return verbena_fail(mr, verbena_explain(err, "ibv_reg_dmabuf_mr", pd->context));
	return &mr->ibv_mr;
}

static int verbena_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			    size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;
	int err;

	err = ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access, pd, &cmd,
			       sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return verbena_explain_reg_mr(err, "ibv_rereg_mr", mr->ibv_mr.context, addr, length,
					      (uintptr_t)addr, access);
	return 0;
}

static int verbena_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (!err)
		free(mr);
	return err;
}

static int verbena_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
			     struct ibv_sge *sges, uint32_t num_sge)
{
	int err = ibv_cmd_advise_mr(pd, advice, flags, sges, num_sge);

	return err ? verbena_explain(err, "ibv_advise_mr", pd->context) : 0;
}

static struct ibv_mr *verbena_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_query_mr(pd, mr, handle);
	if (err)
		return verbena_fail(mr, verbena_explain(err, "ibv_import_mr", pd->context));
	return &mr->ibv_mr;
}

static void verbena_unimport_mr(struct ibv_mr *mr)
{
	free(verbs_get_mr(mr));
}

static struct ibv_mw *verbena_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;
	int err;

	if (!mw)
		return NULL;
	err = ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return verbena_fail(mw, verbena_explain(err, "ibv_alloc_mw", pd->context));
	return mw;
}

static int verbena_dealloc_mw(struct ibv_mw *mw)
{
	int err = ibv_cmd_dealloc_mw(mw);

	if (!err)
		free(mw);
	return err;
}

const struct verbs_context_ops verbena_mr_ops = {
	.advise_mr = verbena_advise_mr,
	.alloc_mw = verbena_alloc_mw,
	.dealloc_mw = verbena_dealloc_mw,
	.dereg_mr = verbena_dereg_mr,
	.import_mr = verbena_import_mr,
	.reg_dmabuf_mr = verbena_reg_dmabuf_mr,
	.reg_mr = verbena_reg_mr,
	.rereg_mr = verbena_rereg_mr,
	.unimport_mr = verbena_unimport_mr,
};
