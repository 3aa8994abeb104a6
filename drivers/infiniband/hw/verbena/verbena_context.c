// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* User contexts, and the pages that they map. */

#include "verbena_verbs.h"

/* A context owns a whole page of doorbells, however large a page is. */
#define VERBENA_CONTEXTS_PER_PAGE	(PAGE_SIZE / VERBENA_DOORBELL_STRIDE)

static int verbena_alloc_ucontext(struct ib_ucontext *ibctx, struct ib_udata *udata)
{
	struct verbena_dev *dev = to_vdev(ibctx->device);
	int page, err;

	err = verbena_no_udata(udata);
	if (err)
		return err;
	if (verbena_has_died(dev->adapter))
		return -EIO;

	page = ida_alloc_range(&dev->contexts, 1,
			       VERBENA_MAX_CONTEXTS / VERBENA_CONTEXTS_PER_PAGE - 1, GFP_KERNEL);
	if (page < 0)
		return -ENOMEM;

	to_vctx(ibctx)->id = page * VERBENA_CONTEXTS_PER_PAGE;
	return 0;
}

static void verbena_dealloc_ucontext(struct ib_ucontext *ibctx)
{
	ida_free(&to_vdev(ibctx->device)->contexts, to_vctx(ibctx)->id / VERBENA_CONTEXTS_PER_PAGE);
}

/* An importer has nothing to learn from the driver, but the core requires this. */
static int verbena_query_ucontext(struct ib_ucontext *ibctx, struct uverbs_attr_bundle *attrs)
{
	return 0;
}

/* That this exists lets the core take contexts from their processes. It does all the work. */
static void verbena_disassociate_ucontext(struct ib_ucontext *ibctx)
{
}

static int verbena_mmap_doorbell(struct ib_ucontext *ibctx, struct vm_area_struct *vma)
{
	resource_size_t addr = pci_resource_start(to_adapter(ibctx->device)->pdev,
						  VERBENA_BAR_DOORBELL) +
			       to_vctx(ibctx)->id * VERBENA_DOORBELL_STRIDE;

	return rdma_user_mmap_io(ibctx, vma, PHYS_PFN(addr), PAGE_SIZE,
				 pgprot_noncached(vma->vm_page_prot), NULL);
}

/* An ordinary page, which disassociation leaves in place for the process to read. */
static int verbena_mmap_status(struct ib_ucontext *ibctx, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EPERM;

	vm_flags_mod(vma, VM_DONTEXPAND, VM_MAYWRITE);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(to_adapter(ibctx->device)->status));
}

static int verbena_mmap(struct ib_ucontext *ibctx, struct vm_area_struct *vma)
{
	switch (vma->vm_pgoff) {
	case VERBENA_IB_MMAP_DOORBELL:
		return verbena_mmap_doorbell(ibctx, vma);
	case VERBENA_IB_MMAP_STATUS:
		return verbena_mmap_status(ibctx, vma);
	default:
		return verbena_mmap_dm(ibctx, vma);
	}
}

const struct ib_device_ops verbena_context_ops = {
	.alloc_ucontext		= verbena_alloc_ucontext,
	.dealloc_ucontext	= verbena_dealloc_ucontext,
	.disassociate_ucontext	= verbena_disassociate_ucontext,
	.mmap			= verbena_mmap,
	.query_ucontext		= verbena_query_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, verbena_context, ibctx),
};
