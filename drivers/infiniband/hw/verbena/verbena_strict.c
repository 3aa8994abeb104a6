// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the provider needs of the kernel on a strict port: a way to the adapter's reports, and
 * word of MRs whose pages the process has since unmapped or replaced.
 */

#include <linux/mmu_notifier.h>
#include <rdma/uverbs_std_types.h>
#include <rdma/verbena_hw_strict.h>

#include "verbena_verbs.h"

#define UVERBS_MODULE_NAME verbena
#include <rdma/uverbs_named_ioctl.h>

/* Names the calling process. */
void verbena_owner_is_current(struct verbena_owner *owner)
{
	owner->pid = cpu_to_le32(task_tgid_nr(current));
	strscpy_pad(owner->name, current->group_leader->comm, sizeof(owner->name));
}

static int verbena_exchange_report(struct uverbs_attr_bundle *attrs, u16 op,
				   struct verbena_report *report)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, VERBENA_IB_ATTR_REPORT_QP);
	struct ib_ucontext *ibctx = ib_uverbs_get_ucontext(attrs);
	u32 id = 0;
	int err;

	if (IS_ERR(ibctx))
		return PTR_ERR(ibctx);

	/* A process speaks only for itself and its own QPs. */
	report->qpn = cpu_to_le32(IS_ERR(ibqp) ? VERBENA_REPORT_NO_QPN : ibqp->qp_num);
	verbena_owner_is_current(&report->owner);
	err = verbena_cmd_exec(to_adapter(ibctx->device), op, &id, report, sizeof(*report), report,
			       sizeof(*report));
	if (err)
		return err;

	return uverbs_copy_to(attrs, VERBENA_IB_ATTR_REPORT_OUT, report, sizeof(*report));
}

static int UVERBS_HANDLER(VERBENA_IB_METHOD_REPORT)(struct uverbs_attr_bundle *attrs)
{
	struct verbena_report report;
	int err;

	err = uverbs_copy_from(&report, attrs, VERBENA_IB_ATTR_REPORT_IN);
	if (err)
		return err;

	return verbena_exchange_report(attrs, VERBENA_CMD_REPORT, &report);
}

static int UVERBS_HANDLER(VERBENA_IB_METHOD_FETCH_REPORT)(struct uverbs_attr_bundle *attrs)
{
	struct verbena_report report = {};

	return verbena_exchange_report(attrs, VERBENA_CMD_FETCH_REPORT, &report);
}

static int UVERBS_HANDLER(VERBENA_IB_METHOD_WAKE_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_cq *ibcq = uverbs_attr_get_obj(attrs, VERBENA_IB_ATTR_WAKE_CQ_HANDLE);
	struct verbena_obj *obj = &to_vcq(ibcq)->base.obj;

	obj->event(obj, VERBENA_EV_COMPLETION);
	return 0;
}

#ifdef CONFIG_MMU_NOTIFIER

/* An MR has one from its first check on. That method holds the MR exclusively. */
struct verbena_mr_watch {
	struct mmu_interval_notifier notifier;
	struct verbena_ib_status *status;
	bool intact;			/* every page was in place at @seq */
	unsigned long seq;
};

/* Most invalidations leave the same pages in place, so this only makes providers ask again. */
static bool verbena_mr_invalidate(struct mmu_interval_notifier *notifier,
				  const struct mmu_notifier_range *range, unsigned long seq)
{
	struct verbena_mr_watch *watch = container_of(notifier, typeof(*watch), notifier);
	u32 remaps = READ_ONCE(watch->status->remaps);

	mmu_interval_set_seq(notifier, seq);
	/* Fully ordered, so a provider that sees the new count finds the new sequence too. */
	while (!try_cmpxchg(&watch->status->remaps, &remaps, remaps + 1))
		;
	return true;
}

static const struct mmu_interval_notifier_ops verbena_mr_watch_ops = {
	.invalidate = verbena_mr_invalidate,
};

static int verbena_mr_watch(struct verbena_mr *mr)
{
	struct verbena_mr_watch *watch;
	int err;

	watch = kzalloc_obj(*watch);
	if (!watch)
		return -ENOMEM;

	watch->status = to_adapter(mr->ibmr.device)->status;
	err = mmu_interval_notifier_insert(&watch->notifier, current->mm, mr->umem->address,
					   mr->umem->length, &verbena_mr_watch_ops);
	if (err) {
		kfree(watch);
		return err;
	}
	mr->watch = watch;
	return 0;
}

/* For an MR that is being freed, or is getting other pages. */
void verbena_mr_unwatch(struct verbena_mr *mr)
{
	if (!mr->watch)
		return;

	mmu_interval_notifier_remove(&mr->watch->notifier);
	kfree(mr->watch);
	mr->watch = NULL;
}

static bool verbena_page_is_at(struct page *pinned, unsigned long address, unsigned int gup_flags)
{
	struct page *page;

	if (get_user_pages_fast(address, 1, gup_flags, &page) != 1)
		return false;

	put_page(page);
	return page == pinned;
}

static enum verbena_ib_pages verbena_compare_pages(struct ib_umem *umem, u64 offset, u64 length)
{
	unsigned long start = umem->address + offset, address = start & PAGE_MASK;
	enum verbena_ib_pages state = VERBENA_IB_PAGES_IN_PLACE;
	struct sg_table *sgt = &umem->sgt_append.sgt;
	struct sg_page_iter iter;

	for_each_sgtable_page(sgt, &iter, PHYS_PFN(address) - PHYS_PFN(umem->address)) {
		struct page *pinned = sg_page_iter_page(&iter);

		if (address >= start + length)
			break;
		if (!verbena_page_is_at(pinned, address, umem->writable ? FOLL_WRITE : 0)) {
			if (!verbena_page_is_at(pinned, address, FOLL_FORCE))
				return VERBENA_IB_PAGES_GONE;
			state = VERBENA_IB_PAGES_PROTECTED;
		}
		address += PAGE_SIZE;
		cond_resched();
	}
	return state;
}

/* Returns an enum verbena_ib_pages, or a negative errno. */
static int verbena_check_pages(struct verbena_mr *mr, u64 offset, u64 length)
{
	enum verbena_ib_pages state;
	unsigned long seq;
	int err;

	err = mr->watch ? 0 : verbena_mr_watch(mr);
	if (err)
		return err;

	/* This waits for an unmapping that another thread has under way. */
	seq = mmu_interval_read_begin(&mr->watch->notifier);
	if (mr->watch->intact && mr->watch->seq == seq)
		return VERBENA_IB_PAGES_IN_PLACE;

	state = verbena_compare_pages(mr->umem, offset, length);
	mr->watch->intact = state == VERBENA_IB_PAGES_IN_PLACE && length == mr->umem->length;
	mr->watch->seq = seq;
	return state;
}

#else

void verbena_mr_unwatch(struct verbena_mr *mr)
{
}

static int verbena_check_pages(struct verbena_mr *mr, u64 offset, u64 length)
{
	return -EOPNOTSUPP;
}

#endif

static int UVERBS_HANDLER(VERBENA_IB_METHOD_CHECK_MR)(struct uverbs_attr_bundle *attrs)
{
	struct ib_mr *ibmr = uverbs_attr_get_obj(attrs, VERBENA_IB_ATTR_CHECK_MR_HANDLE);
	struct ib_umem *umem = to_vmr(ibmr)->umem;
	u64 offset, length;
	int state;

	if (uverbs_copy_from(&offset, attrs, VERBENA_IB_ATTR_CHECK_MR_OFFSET) ||
	    uverbs_copy_from(&length, attrs, VERBENA_IB_ATTR_CHECK_MR_LENGTH))
		return -EFAULT;
	if (!umem || umem->is_dmabuf || umem->is_odp || umem->owning_mm != current->mm)
		return verbena_refuse(ibmr->device, -EINVAL,
				      "check_mr: the MR does not pin this process's memory");
	if (offset > umem->length || length > umem->length - offset)
		return verbena_refuse(ibmr->device, -EINVAL,
				      "check_mr: the range is not in the MR");

	state = verbena_check_pages(to_vmr(ibmr), offset, length);
	if (state < 0)
		return state;

	return uverbs_copy_to(attrs, VERBENA_IB_ATTR_CHECK_MR_STATE, &state, sizeof(state));
}

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_REPORT,
			    UVERBS_ATTR_IDR(VERBENA_IB_ATTR_REPORT_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(VERBENA_IB_ATTR_REPORT_IN,
					       UVERBS_ATTR_TYPE(struct verbena_report),
					       UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(VERBENA_IB_ATTR_REPORT_OUT,
						UVERBS_ATTR_TYPE(struct verbena_report),
						UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_FETCH_REPORT,
			    UVERBS_ATTR_IDR(VERBENA_IB_ATTR_REPORT_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(VERBENA_IB_ATTR_REPORT_OUT,
						UVERBS_ATTR_TYPE(struct verbena_report),
						UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_CHECK_MR,
			    UVERBS_ATTR_IDR(VERBENA_IB_ATTR_CHECK_MR_HANDLE, UVERBS_OBJECT_MR,
					    UVERBS_ACCESS_WRITE, UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(VERBENA_IB_ATTR_CHECK_MR_OFFSET,
					       UVERBS_ATTR_TYPE(u64), UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(VERBENA_IB_ATTR_CHECK_MR_LENGTH,
					       UVERBS_ATTR_TYPE(u64), UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(VERBENA_IB_ATTR_CHECK_MR_STATE,
						UVERBS_ATTR_TYPE(u32), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(VERBENA_IB_METHOD_WAKE_CQ,
			    UVERBS_ATTR_IDR(VERBENA_IB_ATTR_WAKE_CQ_HANDLE, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_READ, UA_MANDATORY));

DECLARE_UVERBS_GLOBAL_METHODS(VERBENA_IB_OBJECT_STRICT,
			      &UVERBS_METHOD(VERBENA_IB_METHOD_REPORT),
			      &UVERBS_METHOD(VERBENA_IB_METHOD_FETCH_REPORT),
			      &UVERBS_METHOD(VERBENA_IB_METHOD_CHECK_MR),
			      &UVERBS_METHOD(VERBENA_IB_METHOD_WAKE_CQ));

static bool verbena_device_is_strict(struct ib_device *ibdev)
{
	return verbena_is_strict(to_adapter(ibdev));
}

const struct uapi_definition verbena_strict_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(VERBENA_IB_OBJECT_STRICT,
				      UAPI_DEF_IS_OBJ_SUPPORTED(verbena_device_is_strict)),
	{}
};
