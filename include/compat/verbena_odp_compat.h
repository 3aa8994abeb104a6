/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * In the latest kernel, ib_umem_odp_map_dma_and_lock() only finds a range's pages, and leaves
 * mapping them to the driver. Earlier it mapped them too, always for writing. This gives those
 * kernels the later behaviour.
 */
#ifndef VERBENA_ODP_COMPAT_H
#define VERBENA_ODP_COMPAT_H

#include <linux/hmm.h>
#include <linux/sched/mm.h>
#include <rdma/ib_umem_odp.h>

/* @start and @length are whole pages. On success the umem_mutex is held. */
static inline int verbena_find_pages_and_lock(struct ib_umem_odp *umem, u64 start, u64 length,
					      u64 access, bool fault)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(HMM_RANGE_DEFAULT_TIMEOUT);
	struct mm_struct *mm = umem->umem.owning_mm;
	struct hmm_range range = {
		.notifier = &umem->notifier,
		.start = start,
		.end = start + length,
		.hmm_pfns = umem->pfn_list + PHYS_PFN(start - ib_umem_start(umem)),
	};
	int err;

	if (fault)
		range.default_flags = HMM_PFN_REQ_FAULT |
				      (access & HMM_PFN_WRITE ? HMM_PFN_REQ_WRITE : 0);
	if (!mmget_not_zero(mm))
		return -EINVAL;

	do {
		range.notifier_seq = mmu_interval_read_begin(range.notifier);
		mmap_read_lock(mm);
		err = hmm_range_fault(&range);
		mmap_read_unlock(mm);
		if (err)
			continue;

		mutex_lock(&umem->umem_mutex);
		if (mmu_interval_read_retry(range.notifier, range.notifier_seq)) {
			mutex_unlock(&umem->umem_mutex);
			err = -EBUSY;
		}
	} while (err == -EBUSY && time_before(jiffies, deadline));

	/* The last reference tears the address space down, which takes the umem_mutex. */
	mmput_async(mm);
	return err;
}

#define ib_umem_odp_map_dma_and_lock	verbena_find_pages_and_lock

#endif /* VERBENA_ODP_COMPAT_H */
