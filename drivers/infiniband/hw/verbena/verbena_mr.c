// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and windows. */

#include "verbena_odp.h"
#include "verbena_verbs.h"

static_assert((int)IB_ZERO_BASED == VERBENA_ACCESS_ZERO_BASED);
static_assert((int)IB_ACCESS_ON_DEMAND == VERBENA_ACCESS_ON_DEMAND);
static_assert((int)IB_ACCESS_FLUSH_PERSISTENT == VERBENA_ACCESS_FLUSH_PERSISTENT);
static_assert((int)IB_ACCESS_RELAXED_ORDERING == VERBENA_ACCESS_RELAXED_ORDERING);

static struct verbena_cmd_mr verbena_mr_cmd(struct ib_pd *ibpd, enum verbena_mr_type type,
					    u64 iova, u64 length, int access)
{
	return (struct verbena_cmd_mr) {
		.buf.page_shift = VERBENA_MIN_PAGE_SHIFT,
		.iova = cpu_to_le64(access & IB_ZERO_BASED ? 0 : iova),
		.length = cpu_to_le64(length),
		.pd = cpu_to_le32(to_vpd(ibpd)->id),
		.access = cpu_to_le32(access & VERBENA_MR_ACCESS),
		.type = type,
	};
}

static struct verbena_mr *verbena_mr_alloc(struct ib_device *ibdev, bool user)
{
	struct verbena_mr *mr;
	int err;

	err = verbena_charge(ibdev, VERBENA_RES_KEY, user);
	if (err)
		return ERR_PTR(err);

	mr = kzalloc_obj(*mr);
	if (!mr)
		goto err_uncharge;

	mr->user = user;
	return mr;

err_uncharge:
	verbena_uncharge(ibdev, VERBENA_RES_KEY, user);
	return ERR_PTR(-ENOMEM);
}

static void verbena_mr_free(struct ib_device *ibdev, struct verbena_mr *mr)
{
	verbena_mr_unwatch(mr);
	verbena_uncharge(ibdev, VERBENA_RES_KEY, mr->user);
	kfree(mr);
}

/* Has the adapter give @mr a key. */
static int verbena_mr_create(struct ib_pd *ibpd, struct verbena_mr *mr, struct verbena_cmd_mr cmd)
{
	int err;

	/* A DMA MR, an empty one, an on-demand one and one for fast registration have no tree. */
	if (mr->tree.hw.page_shift)
		cmd.buf = mr->tree.hw;
	err = verbena_cmd_exec(to_adapter(ibpd->device), VERBENA_CMD_CREATE_MR, &mr->key, &cmd,
			       sizeof(cmd), NULL, 0);
	if (err)
		return err;

	mr->access = le32_to_cpu(cmd.access);
	mr->ibmr.lkey = mr->key;
	mr->ibmr.rkey = mr->key;
	mr->ibmr.iova = le64_to_cpu(cmd.iova);
	mr->ibmr.length = le64_to_cpu(cmd.length);
	return 0;
}

static struct ib_mr *verbena_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct verbena_mr *mr;
	int err;

	mr = verbena_mr_alloc(ibpd->device, false);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	err = verbena_mr_create(ibpd, mr,
				verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, 0, U64_MAX, access));
	if (err)
		goto err_free_mr;
	return &mr->ibmr;

err_free_mr:
	verbena_mr_free(ibpd->device, mr);
	return ERR_PTR(err);
}

static int verbena_check_range(struct ib_device *ibdev, u64 iova, u64 length)
{
	if (!length || iova + length - 1 < iova)
		return verbena_refuse(ibdev, -EINVAL,
				      "reg_mr: %llu bytes at %#llx are none, or wrap around",
				      length, iova);
	return verbena_check_limit(ibdev, "reg_mr: length", length, ibdev->attrs.max_mr_size);
}

static struct ib_umem *verbena_mr_pin(struct ib_device *ibdev, u64 start, u64 length, u64 iova,
				      int access)
{
	int err = verbena_check_range(ibdev, iova, length);

	return err ? ERR_PTR(err) : verbena_pin(ibdev, start, length, access);
}

/* Registers pinned memory. If this succeeds, the MR owns @umem. */
static struct ib_mr *verbena_reg_umem(struct ib_pd *ibpd, struct ib_umem *umem, u64 length,
				      u64 iova, int access)
{
	struct verbena_mr *mr;
	int err;

	mr = verbena_mr_alloc(ibpd->device, true);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	err = verbena_tree_from_umem(ibpd->device, &mr->tree, umem);
	if (err)
		goto err_free_mr;

	err = verbena_mr_create(ibpd, mr,
				verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, iova, length, access));
	if (err)
		goto err_free_tree;

	mr->umem = umem;
	return &mr->ibmr;

err_free_tree:
	verbena_tree_free(to_adapter(ibpd->device), &mr->tree);
err_free_mr:
	verbena_mr_free(ibpd->device, mr);
	return ERR_PTR(err);
}

/* Makes the memory of an on-demand MR, and completes @cmd for it. */
static struct verbena_odp *verbena_mr_on_demand(struct ib_pd *ibpd, u64 start, int access,
						struct verbena_cmd_mr *cmd)
{
	u64 iova = le64_to_cpu(cmd->iova), length = le64_to_cpu(cmd->length);
	struct verbena_odp *odp;
	int err;

	/* This asks for an implicit MR, which covers all of the process's addresses. */
	if (!start && !iova && length == U64_MAX) {
		length = TASK_SIZE_MAX;
	} else {
		err = verbena_check_range(ibpd->device, iova, length);
		if (err)
			return ERR_PTR(err);
	}

	odp = verbena_odp_create(ibpd->device, start, length, access);
	if (IS_ERR(odp))
		return odp;

	odp->iova = iova;
	odp->pd = to_vpd(ibpd)->id;
	cmd->buf = odp->hw;
	cmd->length = cpu_to_le64(length);
	cmd->access |= cpu_to_le32(VERBENA_ACCESS_ON_DEMAND);
	return odp;
}

static struct ib_mr *verbena_reg_on_demand(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					   int access)
{
	struct verbena_cmd_mr cmd = verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, iova, length, access);
	struct verbena_mr *mr;
	int err;

	mr = verbena_mr_alloc(ibpd->device, true);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->odp = verbena_mr_on_demand(ibpd, start, access, &cmd);
	if (IS_ERR(mr->odp)) {
		err = PTR_ERR(mr->odp);
		goto err_free_mr;
	}

	err = verbena_mr_create(ibpd, mr, cmd);
	if (err)
		goto err_destroy_odp;

	err = verbena_odp_publish(mr->odp, mr->key);
	if (err)
		goto err_destroy_key;
	return &mr->ibmr;

err_destroy_key:
	verbena_cmd_destroy(to_adapter(ibpd->device), VERBENA_CMD_DESTROY_MR, mr->key);
err_destroy_odp:
	verbena_odp_destroy(mr->odp);
err_free_mr:
	verbena_mr_free(ibpd->device, mr);
	return ERR_PTR(err);
}

static struct ib_mr *verbena_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					 int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct ib_umem *umem;
	struct ib_mr *ibmr;
	int err;

	err = ib_no_udata_io(udata);
	if (err)
		return ERR_PTR(err);
	if (access & IB_ACCESS_ON_DEMAND)
		return verbena_reg_on_demand(ibpd, start, length, iova, access);

	umem = verbena_mr_pin(ibpd->device, start, length, iova, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	ibmr = verbena_reg_umem(ibpd, umem, length, iova, access);
	if (IS_ERR(ibmr))
		verbena_unpin(umem);
	return ibmr;
}

static struct ib_mr *verbena_reg_dmabuf(struct ib_pd *ibpd, u64 offset, u64 length, u64 iova,
					int fd, int access, struct ib_dmah *dmah,
					struct uverbs_attr_bundle *attrs)
{
	struct ib_umem_dmabuf *dmabuf;
	struct ib_mr *ibmr;
	int err;

	err = verbena_check_range(ibpd->device, iova, length);
	if (err)
		return ERR_PTR(err);

	dmabuf = ib_umem_dmabuf_get_pinned(ibpd->device, offset, length, fd, access);
	if (IS_ERR(dmabuf))
		return verbena_refuse(ibpd->device, ERR_CAST(dmabuf),
				      "reg_dmabuf_mr: cannot pin descriptor %d: %pe", fd, dmabuf);

	ibmr = verbena_reg_umem(ibpd, &dmabuf->umem, length, iova, access);
	if (IS_ERR(ibmr))
		verbena_unpin(&dmabuf->umem);
	return ibmr;
}

static struct ib_mr *verbena_reg_dm_mr(struct ib_pd *ibpd, struct ib_dm *ibdm,
				       struct ib_dm_mr_attr *attr, struct uverbs_attr_bundle *attrs)
{
	struct verbena_adapter *adapter = to_adapter(ibpd->device);
	struct verbena_mr *mr;
	int err;

	mr = verbena_mr_alloc(ibpd->device, true);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	/* The core has checked the range against the allocation, and allows an empty one. */
	if (attr->length) {
		err = verbena_tree_from_mem(adapter, &mr->tree, &to_vdm(ibdm)->mem, attr->offset,
					    attr->length);
		if (err)
			goto err_free_mr;
	}

	err = verbena_mr_create(ibpd, mr, verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, 0, attr->length,
							 attr->access_flags));
	if (err)
		goto err_free_tree;
	return &mr->ibmr;

err_free_tree:
	verbena_tree_free(adapter, &mr->tree);
err_free_mr:
	verbena_mr_free(ibpd->device, mr);
	return ERR_PTR(err);
}

/* Releases a process's memory, pinned or on-demand, which the adapter no longer uses. */
static void verbena_mr_release_memory(struct verbena_mr *mr)
{
	verbena_tree_free(to_adapter(mr->ibmr.device), &mr->tree);
	verbena_unpin(mr->umem);
	verbena_odp_withdraw(mr->odp, mr->key);
	verbena_odp_destroy(mr->odp);
	mr->tree = (struct verbena_tree) {};
	mr->umem = NULL;
	mr->odp = NULL;
}

static int verbena_mr_modify(struct verbena_mr *mr, struct verbena_cmd_mr *cmd,
			     struct verbena_hw_buf buf)
{
	int err;

	cmd->buf = buf;
	err = verbena_cmd_set(to_adapter(mr->ibmr.device), VERBENA_CMD_MODIFY_MR, mr->key, cmd,
			      sizeof(*cmd));
	if (!err)
		mr->access = le32_to_cpu(cmd->access);
	return err;
}

/* Gives @mr the pages in @umem. This releases the ones that are left over: the old, or @umem. */
static int verbena_mr_replace_pages(struct verbena_mr *mr, struct verbena_cmd_mr *cmd,
				    struct ib_umem *umem)
{
	struct verbena_tree tree;
	int err;

	err = verbena_tree_from_umem(mr->ibmr.device, &tree, umem);
	if (err)
		goto err_release_umem;

	err = verbena_mr_modify(mr, cmd, tree.hw);
	if (err)
		goto err_free_tree;

	verbena_mr_release_memory(mr);
	mr->umem = umem;
	mr->tree = tree;
	return 0;

err_free_tree:
	verbena_tree_free(to_adapter(mr->ibmr.device), &tree);
err_release_umem:
	verbena_unpin(umem);
	return err;
}

static int verbena_mr_make_on_demand(struct verbena_mr *mr, struct verbena_cmd_mr *cmd,
				     struct ib_pd *ibpd, u64 start, int access)
{
	struct verbena_odp *odp = verbena_mr_on_demand(ibpd, start, access, cmd);
	int err;

	if (IS_ERR(odp))
		return PTR_ERR(odp);

	/* First, because the adapter may fault as soon as it has switched. */
	err = verbena_odp_publish(odp, mr->key);
	if (err)
		goto err_destroy;

	err = verbena_mr_modify(mr, cmd, odp->hw);
	if (err)
		goto err_withdraw;

	verbena_mr_unwatch(mr);
	verbena_mr_release_memory(mr);
	mr->odp = odp;
	return 0;

err_withdraw:
	/* Replacing an entry allocates nothing, so it cannot fail. */
	if (mr->odp)
		verbena_odp_publish(mr->odp, mr->key);
	verbena_odp_withdraw(odp, mr->key);
err_destroy:
	verbena_odp_destroy(odp);
	return err;
}

/* The MR changes in place and keeps its key, so this returns NULL. A failure changes nothing. */
static struct ib_mr *verbena_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					   u64 iova, int access, struct ib_pd *ibpd,
					   struct ib_udata *udata)
{
	struct verbena_mr *mr = to_vmr(ibmr);
	struct verbena_cmd_mr cmd;
	struct ib_umem *umem;
	int err;

	err = ib_no_udata_io(udata);
	if (err)
		return ERR_PTR(err);
	if (!mr->odp && mr->umem->is_dmabuf)
		return ERR_PTR(verbena_refuse(ibmr->device, -EOPNOTSUPP,
					      "rereg_mr: not for a dma-buf"));

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = mr->odp ? mr->odp->start : mr->umem->address;
		length = mr->odp && mr->odp->length == TASK_SIZE_MAX ? U64_MAX : ibmr->length;
		iova = ibmr->iova;
	}
	cmd = verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, iova, length, access);
	if (access & IB_ACCESS_ON_DEMAND)
		return ERR_PTR(verbena_mr_make_on_demand(mr, &cmd, ibpd, start, access));

	/*
	 * Pages that were pinned for reading may be shared with a file or another process, so
	 * granting write access needs a new pin, as a new address does.
	 */
	if (mr->umem && !(flags & IB_MR_REREG_TRANS) &&
	    (mr->umem->writable || !ib_access_writable(access)))
		return ERR_PTR(verbena_mr_modify(mr, &cmd, mr->tree.hw));

	umem = verbena_mr_pin(ibmr->device, start, length, iova, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	verbena_mr_unwatch(mr);
	return ERR_PTR(verbena_mr_replace_pages(mr, &cmd, umem));
}

static struct ib_mr *verbena_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct ib_device *ibdev = ibpd->device;
	struct verbena_mr *mr;
	u32 hint;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(verbena_refuse(ibdev, -EOPNOTSUPP, "alloc_mr: unsupported type %d",
					      type));

	err = verbena_check_limit(ibdev, "alloc_mr: max_num_sg", max_pages,
				  VERBENA_MAX_FAST_REG_PAGES);
	if (err)
		return ERR_PTR(err);

	mr = verbena_mr_alloc(ibdev, false);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->max_pages = max_pages;
	err = verbena_table_get(to_adapter(ibdev), &mr->pages, max_pages);
	if (err)
		goto err_free_mr;

	/* A link's adapter must not allocate memory for a request that may be swapping it out. */
	hint = verbena_is_soft(to_adapter(ibdev)) ? max_pages : 0;
	err = verbena_mr_create(ibpd, mr, verbena_mr_cmd(ibpd, VERBENA_MR_FAST_REG, 0, hint, 0));
	if (err)
		goto err_put_table;
	return &mr->ibmr;

err_put_table:
	verbena_table_put(&mr->pages);
err_free_mr:
	verbena_mr_free(ibdev, mr);
	return ERR_PTR(err);
}

static int verbena_set_page(struct ib_mr *ibmr, u64 addr)
{
	struct verbena_mr *mr = to_vmr(ibmr);

	if (mr->num_pages == mr->max_pages)
		return -ENOMEM;

	mr->pages.entries[mr->num_pages++] = cpu_to_le64(addr);
	return 0;
}

static int verbena_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			     unsigned int *sg_offset)
{
	struct verbena_mr *mr = to_vmr(ibmr);
	int mapped;

	if (!is_power_of_2(ibmr->page_size) || ibmr->page_size < BIT(VERBENA_MIN_PAGE_SHIFT))
		return verbena_refuse(ibmr->device, -EINVAL,
				      "map_mr_sg: page size %u is not a power of two from 4096 up",
				      ibmr->page_size);

	mr->num_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, verbena_set_page);

	/* Work out the offset now: the consumer may change the IOVA before it posts. */
	mr->tree.hw = (struct verbena_hw_buf) {
		.addr = cpu_to_le64(mr->pages.dma),
		.offset = cpu_to_le32(ibmr->iova & (ibmr->page_size - 1)),
		.page_shift = ilog2(ibmr->page_size),
		.levels = 1,
	};
	return mapped;
}

static int verbena_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibmr->device);
	struct verbena_mr *mr = to_vmr(ibmr);
	int err;

	err = verbena_cmd_set(adapter, VERBENA_CMD_DESTROY_MR, mr->key, NULL, 0);
	/* Only a process can bind windows, and only its own call of this verb may fail. */
	if (err == -EBUSY && udata)
		return verbena_refuse(ibmr->device, err, "dereg_mr: a window is still bound to it");
	if (err)
		verbena_fail(adapter, "adapter refused to destroy an MR");

	verbena_mr_release_memory(mr);
	verbena_table_put(&mr->pages);
	verbena_mr_free(ibmr->device, mr);
	return 0;
}

static int verbena_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	bool type1 = ibmw->type == IB_MW_TYPE_1;
	struct verbena_cmd_mr cmd = verbena_mr_cmd(ibmw->pd,
						   type1 ? VERBENA_MR_WINDOW1 : VERBENA_MR_WINDOW2,
						   0, 0, 0);
	int err;

	if (verbena_lacks(to_adapter(ibmw->device),
			  type1 ? VERBENA_CAP_WINDOW1 : VERBENA_CAP_WINDOW2))
		return verbena_refuse(ibmw->device, -EOPNOTSUPP,
				      "alloc_mw: this card has no windows of type %d", ibmw->type);

	err = ib_no_udata_io(udata);
	if (err)
		return err;

	/* Only processes can allocate windows. */
	err = verbena_charge(ibmw->device, VERBENA_RES_KEY, true);
	if (err)
		return err;

	err = verbena_cmd_exec(to_adapter(ibmw->device), VERBENA_CMD_CREATE_MR, &ibmw->rkey, &cmd,
			       sizeof(cmd), NULL, 0);
	if (err)
		goto err_uncharge;
	return 0;

err_uncharge:
	verbena_uncharge(ibmw->device, VERBENA_RES_KEY, true);
	return err;
}

static int verbena_dealloc_mw(struct ib_mw *ibmw)
{
	verbena_cmd_destroy(to_adapter(ibmw->device), VERBENA_CMD_DESTROY_MR, ibmw->rkey);
	verbena_uncharge(ibmw->device, VERBENA_RES_KEY, true);
	return 0;
}

const struct ib_device_ops verbena_mr_ops = {
	.alloc_mr		= verbena_alloc_mr,
	.alloc_mw		= verbena_alloc_mw,
	.dealloc_mw		= verbena_dealloc_mw,
	.dereg_mr		= verbena_dereg_mr,
	.get_dma_mr		= verbena_get_dma_mr,
	.map_mr_sg		= verbena_map_mr_sg,
	.reg_dm_mr		= verbena_reg_dm_mr,
	.reg_user_mr		= verbena_reg_user_mr,
	.reg_user_mr_dmabuf	= verbena_reg_dmabuf,
	.rereg_user_mr		= verbena_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, verbena_mw, ibmw),
};
