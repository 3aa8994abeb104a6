// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions and windows. */

#include "verbena_verbs.h"

static_assert((int)IB_ZERO_BASED == VERBENA_ACCESS_ZERO_BASED);
static_assert((int)IB_ACCESS_FLUSH_PERSISTENT == VERBENA_ACCESS_FLUSH_PERSISTENT);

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

static void verbena_mr_release(struct verbena_adapter *adapter, struct verbena_mr *mr)
{
	verbena_tree_free(adapter, &mr->tree);
	ib_umem_release(mr->umem);
	verbena_table_put(&mr->pages);
}

/* Creates an MR from the memory in @parts, which it takes over even if it fails. */
static struct ib_mr *verbena_mr_create(struct ib_pd *ibpd, struct verbena_mr *parts,
				       struct verbena_cmd_mr cmd)
{
	struct verbena_adapter *adapter = to_adapter(ibpd->device);
	struct verbena_mr *mr;
	int err = -ENOMEM;

	mr = kmemdup(parts, sizeof(*mr), GFP_KERNEL);
	if (!mr)
		goto err_release;

	if (mr->tree.hw.page_shift)
		cmd.buf = mr->tree.hw;
	err = verbena_cmd_exec(adapter, VERBENA_CMD_CREATE_MR, &mr->key, &cmd, sizeof(cmd),
			       NULL, 0);
	if (err)
		goto err_free;

	mr->access = le32_to_cpu(cmd.access);
	mr->ibmr.lkey = mr->key;
	mr->ibmr.rkey = mr->key;
	mr->ibmr.iova = le64_to_cpu(cmd.iova);
	mr->ibmr.length = le64_to_cpu(cmd.length);
	return &mr->ibmr;

err_free:
	kfree(mr);
err_release:
	verbena_mr_release(adapter, parts);
	return ERR_PTR(err);
}

static struct ib_mr *verbena_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct verbena_mr parts = {};

	return verbena_mr_create(ibpd, &parts,
				 verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, 0, U64_MAX, access));
}

static bool verbena_range_ok(struct ib_device *ibdev, u64 iova, u64 length)
{
	return length && length <= ibdev->attrs.max_mr_size && iova + length - 1 >= iova;
}

static int verbena_mr_adopt(struct verbena_adapter *adapter, struct verbena_mr *parts,
			    struct ib_umem *umem)
{
	int err;

	if (IS_ERR(umem))
		return PTR_ERR(umem);

	err = verbena_tree_from_umem(adapter, &parts->tree, umem);
	if (err)
		ib_umem_release(umem);
	else
		parts->umem = umem;
	return err;
}

static int verbena_mr_pin(struct ib_device *ibdev, struct verbena_mr *parts, u64 start, u64 length,
			  u64 iova, int access)
{
	if (!verbena_range_ok(ibdev, iova, length))
		return -EINVAL;

	return verbena_mr_adopt(to_adapter(ibdev), parts,
				ib_umem_get_va(ibdev, start, length, access));
}

static struct ib_mr *verbena_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					 int access, VERBENA_DMAH_AND(struct ib_udata *udata))
{
	struct verbena_mr parts = {};
	int err;

	err = verbena_no_udata(udata) ?:
	      verbena_mr_pin(ibpd->device, &parts, start, length, iova, access);
	if (err)
		return ERR_PTR(err);

	return verbena_mr_create(ibpd, &parts,
				 verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, iova, length, access));
}

static struct ib_mr *verbena_reg_dmabuf(struct ib_pd *ibpd, u64 offset, u64 length, u64 iova,
					int fd, int access,
					VERBENA_DMAH_AND(struct uverbs_attr_bundle *attrs))
{
	struct ib_umem_dmabuf *dmabuf;
	struct verbena_mr parts = {};
	int err;

	if (!verbena_range_ok(ibpd->device, iova, length))
		return ERR_PTR(-EINVAL);

	dmabuf = ib_umem_dmabuf_get_pinned(ibpd->device, offset, length, fd, access);
	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);

	err = verbena_mr_adopt(to_adapter(ibpd->device), &parts, &dmabuf->umem);
	if (err)
		return ERR_PTR(err);

	return verbena_mr_create(ibpd, &parts,
				 verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, iova, length, access));
}

static struct ib_mr *verbena_reg_dm_mr(struct ib_pd *ibpd, struct ib_dm *ibdm,
				       struct ib_dm_mr_attr *attr, struct uverbs_attr_bundle *attrs)
{
	struct verbena_mr parts = {};
	int err;

	/* The core has checked the range against the allocation, and allows an empty one. */
	if (attr->length) {
		err = verbena_tree_from_mem(to_adapter(ibpd->device), &parts.tree,
					    &to_vdm(ibdm)->mem, attr->offset, attr->length);
		if (err)
			return ERR_PTR(err);
	}

	return verbena_mr_create(ibpd, &parts,
				 verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, 0, attr->length,
						attr->access_flags));
}

/* The MR changes in place and keeps its key. On failure it is as it was. */
static struct ib_mr *verbena_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					   u64 iova, int access, struct ib_pd *ibpd,
					   struct ib_udata *udata)
{
	struct verbena_adapter *adapter = to_adapter(ibmr->device);
	struct verbena_mr *mr = to_vmr(ibmr), parts = {};
	struct verbena_cmd_mr cmd;
	int err;

	err = verbena_no_udata(udata);
	if (err)
		return ERR_PTR(err);
	if (mr->umem->is_dmabuf)
		return ERR_PTR(-EOPNOTSUPP);

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = mr->umem->address;
		length = ibmr->length;
		iova = ibmr->iova;
	}

	/* Pages that were pinned for reading may be shared with a file or another process. */
	if (flags & IB_MR_REREG_TRANS || (ib_access_writable(access) && !mr->umem->writable)) {
		err = verbena_mr_pin(ibmr->device, &parts, start, length, iova, access);
		if (err)
			return ERR_PTR(err);
	}

	cmd = verbena_mr_cmd(ibpd, VERBENA_MR_PLAIN, iova, length, access);
	cmd.buf = parts.umem ? parts.tree.hw : mr->tree.hw;
	err = verbena_cmd_set(adapter, VERBENA_CMD_MODIFY_MR, mr->key, &cmd, sizeof(cmd));
	if (!err) {
		mr->access = le32_to_cpu(cmd.access);
		if (parts.umem) {
			swap(mr->umem, parts.umem);
			swap(mr->tree, parts.tree);
		}
	}

	verbena_mr_release(adapter, &parts);
	return err ? ERR_PTR(err) : NULL;
}

static struct ib_mr *verbena_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct verbena_mr parts = { .max_pages = max_pages };
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > VERBENA_MAX_FAST_REG_PAGES)
		return ERR_PTR(-EINVAL);

	err = verbena_table_get(to_adapter(ibpd->device), &parts.pages, max_pages);
	if (err)
		return ERR_PTR(err);

	return verbena_mr_create(ibpd, &parts, verbena_mr_cmd(ibpd, VERBENA_MR_FAST_REG, 0, 0, 0));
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
		return -EINVAL;

	mr->num_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, verbena_set_page);

	/* Taken now, because the consumer may go on to choose another IOVA. */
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
	/* Windows are bound to it, which only a process can have done. */
	if (err == -EBUSY && udata)
		return err;
	if (err)
		verbena_fail(adapter, "adapter refused to destroy an MR");

	verbena_mr_release(adapter, mr);
	kfree(mr);
	return 0;
}

static int verbena_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct verbena_cmd_mr cmd = verbena_mr_cmd(ibmw->pd, ibmw->type == IB_MW_TYPE_1 ?
						   VERBENA_MR_WINDOW1 : VERBENA_MR_WINDOW2,
						   0, 0, 0);

	return verbena_no_udata(udata) ?:
	       verbena_cmd_exec(to_adapter(ibmw->device), VERBENA_CMD_CREATE_MR, &ibmw->rkey,
				&cmd, sizeof(cmd), NULL, 0);
}

static int verbena_dealloc_mw(struct ib_mw *ibmw)
{
	verbena_cmd_destroy(to_adapter(ibmw->device), VERBENA_CMD_DESTROY_MR, ibmw->rkey);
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
