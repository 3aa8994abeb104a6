// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* User contexts, and the pages that they map. */

#include "verbena_verbs.h"

/*
 * Returns the doorbell page with the fewest users. A context has one to itself until there
 * are more contexts than pages, and then shares one, so their number has no limit.
 *
 * Sharing gives a process no power over another's QPs. A doorbell carries no request: it only
 * makes the adapter read a queue, in which it finds what the QP's owner has posted, or nothing.
 */
static unsigned int verbena_get_doorbell_page(struct verbena_dev *dev)
{
	unsigned int page, best = 1;

	spin_lock(&dev->doorbell_lock);
	/* Page 0 is the kernel's. */
	for (page = best; page < VERBENA_DOORBELL_PAGES && dev->doorbell_users[best]; page++)
		if (dev->doorbell_users[page] < dev->doorbell_users[best])
			best = page;
	dev->doorbell_users[best]++;
	spin_unlock(&dev->doorbell_lock);
	return best;
}

static void verbena_put_doorbell_page(struct verbena_dev *dev, unsigned int page)
{
	spin_lock(&dev->doorbell_lock);
	dev->doorbell_users[page]--;
	spin_unlock(&dev->doorbell_lock);
}

static int verbena_alloc_ucontext(struct ib_ucontext *ibctx, struct ib_udata *udata)
{
	struct verbena_dev *dev = to_vdev(ibctx->device);
	struct verbena_context *ctx = to_vctx(ibctx);
	int err;

	err = ib_no_udata_io(udata);
	if (err)
		return err;
	if (verbena_has_died(dev->adapter))
		return verbena_refuse(&dev->ibdev, -EIO, "open: the adapter is being reset");

	err = rdma_user_mmap_entry_insert_exact(ibctx, &ctx->doorbell, PAGE_SIZE,
						VERBENA_IB_MMAP_DOORBELL);
	if (err)
		return err;

	err = rdma_user_mmap_entry_insert_exact(ibctx, &ctx->status, PAGE_SIZE,
						VERBENA_IB_MMAP_STATUS);
	if (err)
		goto err_remove_doorbell;

	ctx->id = verbena_get_doorbell_page(dev) * VERBENA_DOORBELLS_PER_PAGE;
	return 0;

err_remove_doorbell:
	rdma_user_mmap_entry_remove(&ctx->doorbell);
	return err;
}

/* The core has taken the doorbell's mappings away, so this drops the entries' last references. */
static void verbena_dealloc_ucontext(struct ib_ucontext *ibctx)
{
	struct verbena_context *ctx = to_vctx(ibctx);

	rdma_user_mmap_entry_remove(&ctx->status);
	rdma_user_mmap_entry_remove(&ctx->doorbell);
	verbena_put_doorbell_page(to_vdev(ibctx->device), ctx->id / VERBENA_DOORBELLS_PER_PAGE);
}

/* Empty: the core lets a process import a context only if the driver has this operation. */
static int verbena_query_ucontext(struct ib_ucontext *ibctx, struct uverbs_attr_bundle *attrs)
{
	return 0;
}

/* Empty: having it tells the core that it may remove the device while processes have it open. */
static void verbena_disassociate_ucontext(struct ib_ucontext *ibctx)
{
}

/* This maps an ordinary page, which a process can still read after the device has gone. */
static int verbena_mmap_status(struct ib_device *ibdev, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_WRITE)
		return verbena_refuse(ibdev, -EPERM, "mmap: the status page is read-only");

	vm_flags_mod(vma, VM_DONTEXPAND, VM_MAYWRITE);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(to_adapter(ibdev)->status));
}

static int verbena_mmap(struct ib_ucontext *ibctx, struct vm_area_struct *vma)
{
	struct verbena_adapter *adapter = to_adapter(ibctx->device);
	struct verbena_context *ctx = to_vctx(ibctx);
	struct rdma_user_mmap_entry *entry;
	int err;

	entry = rdma_user_mmap_entry_get(ibctx, vma);
	if (!entry)
		return verbena_refuse(ibctx->device, -EINVAL,
				      "mmap: no shared mapping of %lu pages at page %lu",
				      vma_pages(vma), vma->vm_pgoff);

	if (entry == &ctx->doorbell && verbena_is_soft(adapter))
		err = verbena_refuse(ibctx->device, -EOPNOTSUPP,
				     "mmap: a link has no doorbell page");
	else if (entry == &ctx->doorbell)
		err = adapter->bus->mmap_doorbell(adapter, ctx->id, entry, vma);
	else if (entry == &ctx->status)
		err = verbena_mmap_status(ibctx->device, vma);
	else
		err = verbena_dm_mmap(entry, vma);

	rdma_user_mmap_entry_put(entry);
	return err;
}

/* A context's own two entries are freed with it. Any other is device memory. */
static void verbena_mmap_free(struct rdma_user_mmap_entry *entry)
{
	if (entry->start_pgoff >= VERBENA_IB_MMAP_FIRST_DYNAMIC)
		verbena_dm_free(entry);
}

const struct ib_device_ops verbena_context_ops = {
	.alloc_ucontext		= verbena_alloc_ucontext,
	.dealloc_ucontext	= verbena_dealloc_ucontext,
	.disassociate_ucontext	= verbena_disassociate_ucontext,
	.mmap			= verbena_mmap,
	.mmap_free		= verbena_mmap_free,
	.query_ucontext		= verbena_query_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, verbena_context, ibctx),
};
