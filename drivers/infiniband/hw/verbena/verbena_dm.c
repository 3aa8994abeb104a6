// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device memory: pages of the guest that the driver lends to a process. */

#include <rdma/uverbs_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "verbena_verbs.h"

#define UVERBS_MODULE_NAME verbena
#include <rdma/uverbs_named_ioctl.h>

static struct ib_dm *verbena_alloc_dm(struct ib_device *ibdev, struct ib_ucontext *ibctx,
				      struct ib_dm_alloc_attr *attr,
				      struct uverbs_attr_bundle *attrs)
{
	struct verbena_dev *dev = to_vdev(ibdev);
	struct verbena_dm *dm;
	int err;

	if (verbena_lacks(dev->adapter, VERBENA_CAP_DEVICE_MEMORY))
		return ERR_PTR(verbena_refuse(ibdev, -EOPNOTSUPP,
					      "alloc_dm: this card has no device memory"));
	if (!attr->length || attr->alignment > PAGE_SHIFT)
		return ERR_PTR(verbena_refuse(ibdev, -EINVAL,
					      "alloc_dm: no length, or alignment above a page"));
	if (attr->length > VERBENA_DM_SIZE)
		return ERR_PTR(verbena_refuse(ibdev, -ENOMEM, "alloc_dm: length %llu is above %u",
					      attr->length, VERBENA_DM_SIZE));

	if (atomic_long_add_return(PAGE_ALIGN(attr->length), &dev->dm_bytes) > VERBENA_DM_SIZE) {
		err = verbena_refuse(ibdev, -ENOMEM, "alloc_dm: fewer than %llu bytes are free",
				     attr->length);
		goto err_uncount;
	}

	dm = kzalloc_obj(*dm);
	if (!dm) {
		err = -ENOMEM;
		goto err_uncount;
	}

	/* As single pages, because a mapping may hold on to any of them after they are freed. */
	err = verbena_mem_alloc(dev->adapter, &dm->mem, attr->length, PAGE_SHIFT,
				GFP_KERNEL_ACCOUNT);
	if (err)
		goto err_free_dm;

	err = rdma_user_mmap_entry_insert(ibctx, &dm->entry, dm->mem.size);
	if (err)
		goto err_free_mem;
	return &dm->ibdm;

err_free_mem:
	verbena_mem_free(dev->adapter, &dm->mem);
err_free_dm:
	kfree(dm);
err_uncount:
	atomic_long_sub(PAGE_ALIGN(attr->length), &dev->dm_bytes);
	return ERR_PTR(err);
}

/* The core calls verbena_dm_free() once nothing holds the entry. */
static int verbena_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	rdma_user_mmap_entry_remove(&to_vdm(ibdm)->entry);
	return 0;
}

void verbena_dm_free(struct rdma_user_mmap_entry *entry)
{
	struct verbena_dm *dm = container_of(entry, struct verbena_dm, entry);
	struct verbena_dev *dev = to_vdev(entry->ucontext->device);

	atomic_long_sub(dm->mem.size, &dev->dm_bytes);
	verbena_mem_free(dev->adapter, &dm->mem);
	kfree(dm);
}

int verbena_dm_mmap(struct rdma_user_mmap_entry *entry, struct vm_area_struct *vma)
{
	struct verbena_dm *dm = container_of(entry, struct verbena_dm, entry);
	unsigned long i;
	int err = 0;

	vm_flags_set(vma, VM_DONTEXPAND);
	for (i = 0; i < entry->npages && !err; i++)
		err = vm_insert_page(vma, vma->vm_start + i * PAGE_SIZE, dm->mem.chunks[i].page);
	return err;
}

const struct ib_device_ops verbena_dm_ops = {
	.alloc_dm	= verbena_alloc_dm,
	.dealloc_dm	= verbena_dealloc_dm,
};

static int UVERBS_HANDLER(VERBENA_IB_METHOD_DM_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_dm *ibdm = uverbs_attr_get_obj(attrs, VERBENA_IB_ATTR_DM_QUERY_HANDLE);
	struct verbena_ib_dm_query_resp resp = {
		.mmap_offset = rdma_user_mmap_get_offset(&to_vdm(ibdm)->entry),
		.length = ibdm->length,
	};

	return uverbs_copy_to(attrs, VERBENA_IB_ATTR_DM_QUERY_RESP, &resp, sizeof(resp));
}

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_DM_QUERY,
			    UVERBS_ATTR_IDR(VERBENA_IB_ATTR_DM_QUERY_HANDLE, UVERBS_OBJECT_DM,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(VERBENA_IB_ATTR_DM_QUERY_RESP,
						UVERBS_ATTR_TYPE(struct verbena_ib_dm_query_resp),
						UA_MANDATORY));

ADD_UVERBS_METHODS(verbena_dm_methods, UVERBS_OBJECT_DM,
		   &UVERBS_METHOD(VERBENA_IB_METHOD_DM_QUERY));

const struct uapi_definition verbena_dm_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &verbena_dm_methods),
	{}
};
