// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Who asks for on-demand pages: the adapter, with a page fault, and a process, with advice.
 * Each request gets a work item of its own, so that a slow page holds up no other QP.
 */

#include <rdma/ib_umem_odp.h>
#include <rdma/restrack.h>

#include "verbena_odp.h"
#include "verbena_verbs.h"

/* Together they stay below WQ_MAX_ACTIVE, so that none waits for another to finish. */
#define VERBENA_MAX_FAULTS	384
#define VERBENA_MAX_PREFETCHES	64
/* The most that one fault brings in. */
#define VERBENA_MAX_FAULT_BYTES	SZ_4M

struct verbena_fault {
	struct work_struct work;
	struct verbena_adapter *adapter;
	struct verbena_page_fault hw;
};

struct verbena_prefetch {
	struct work_struct work;
	struct verbena_adapter *adapter;
	enum verbena_odp_mode mode;
	u32 pd;
	u32 num_sge;
	struct ib_sge sges[];
};

/* Lets faults find @odp, in place of any other region with that key. */
int verbena_odp_publish(struct verbena_odp *odp, u32 key)
{
	return xa_err(xa_store(&odp->adapter->paging.regions, key >> VERBENA_KEY_SHIFT, odp,
			       GFP_KERNEL));
}

/* Does nothing if @odp is NULL, or if another region has taken its place. */
void verbena_odp_withdraw(struct verbena_odp *odp, u32 key)
{
	if (odp)
		xa_cmpxchg(&odp->adapter->paging.regions, key >> VERBENA_KEY_SHIFT, odp, NULL, 0);
}

static struct verbena_odp *verbena_odp_get(struct verbena_adapter *adapter, u32 key)
{
	struct xarray *regions = &adapter->paging.regions;
	struct verbena_odp *odp;

	/* The low byte of a plain MR's key is 0. */
	if (key % BIT(VERBENA_KEY_SHIFT))
		return NULL;

	xa_lock(regions);
	odp = xa_load(regions, key >> VERBENA_KEY_SHIFT);
	if (odp)
		refcount_inc(&odp->refs);
	xa_unlock(regions);
	return odp;
}

static void verbena_odp_put(struct verbena_odp *odp)
{
	if (refcount_dec_and_test(&odp->refs))
		complete(&odp->released);
}

/* Returns false if the first page cannot be had. The rest of the range is only a hint. */
static bool verbena_serve_fault(struct verbena_odp *odp, const struct verbena_page_fault *fault)
{
	enum verbena_odp_mode mode = fault->write ? VERBENA_ODP_WRITE : VERBENA_ODP_READ;
	u32 length = clamp_t(u32, le32_to_cpu(fault->length), 1, VERBENA_MAX_FAULT_BYTES);
	u64 offset = le64_to_cpu(fault->offset);
	int err;

	/* One hole fails a whole range, so close in on it. The QP faults again for the rest. */
	do {
		err = verbena_odp_map(odp, offset, length, mode, &odp->faults);
		length /= 2;
	} while (err && err != -EBUSY && length);
	return !err || err == -EBUSY;
}

static void verbena_resolve_fault(struct verbena_adapter *adapter, struct verbena_page_fault *fault)
{
	struct verbena_odp *odp = verbena_odp_get(adapter, le32_to_cpu(fault->key));

	fault->failed = !odp || !verbena_serve_fault(odp, fault);
	if (odp)
		verbena_odp_put(odp);
	/* Without its answer a QP would wait for ever. */
	if (verbena_cmd_set(adapter, VERBENA_CMD_RESOLVE_FAULT, 0, fault, sizeof(*fault)))
		verbena_fail(adapter, "adapter refused the answer to a page fault");
}

static void verbena_fault_work(struct work_struct *work)
{
	struct verbena_fault *fault = container_of(work, struct verbena_fault, work);
	struct verbena_adapter *adapter = fault->adapter;

	verbena_resolve_fault(adapter, &fault->hw);
	kfree(fault);
	/* Fetching stops at the limit, and no event comes for the faults that it left. */
	if (atomic_dec_return(&adapter->paging.faults) == VERBENA_MAX_FAULTS - 1)
		verbena_page_fault_event(adapter);
}

static void verbena_start_fault(struct verbena_adapter *adapter, struct verbena_page_fault *hw)
{
	struct verbena_fault *fault = kzalloc_obj(*fault);

	if (!fault) {
		verbena_resolve_fault(adapter, hw);
		return;
	}

	fault->adapter = adapter;
	fault->hw = *hw;
	INIT_WORK(&fault->work, verbena_fault_work);
	atomic_inc(&adapter->paging.faults);
	queue_work(adapter->paging.wq, &fault->work);
}

static void verbena_fetch_work(struct work_struct *work)
{
	struct verbena_adapter *adapter = container_of(work, typeof(*adapter), paging.fetch_work);
	struct verbena_cmd_faults answer;
	u32 count, i;

	do {
		if (atomic_read(&adapter->paging.faults) >= VERBENA_MAX_FAULTS)
			return;
		if (verbena_cmd_query(adapter, VERBENA_CMD_FETCH_FAULTS, 0, &answer,
				      sizeof(answer))) {
			verbena_fail(adapter, "adapter refused to name its page faults");
			return;
		}

		count = min_t(u32, le32_to_cpu(answer.count), VERBENA_FAULTS_PER_CMD);
		for (i = 0; i < count; i++)
			verbena_start_fault(adapter, &answer.faults[i]);
		cond_resched();
	} while (count == VERBENA_FAULTS_PER_CMD);
}

/* May be called in any context. */
void verbena_page_fault_event(struct verbena_adapter *adapter)
{
	if (adapter->features & VERBENA_FEATURE_PAGING)
		queue_work(adapter->paging.wq, &adapter->paging.fetch_work);
}

/* Checks one range of a process's advice, and follows it unless @only_check. */
static int verbena_prefetch_sge(struct verbena_adapter *adapter, u32 pd, const struct ib_sge *sge,
				enum verbena_odp_mode mode, bool only_check)
{
	struct verbena_odp *odp = verbena_odp_get(adapter, sge->lkey);
	u64 offset;
	int err = 0;

	if (!odp)
		return -ENOENT;

	offset = sge->addr - odp->iova;
	if (odp->pd != pd || (mode == VERBENA_ODP_WRITE && !odp->root->umem.writable))
		err = -EPERM;
	else if (offset > odp->length || sge->length > odp->length - offset)
		err = -EFAULT;
	else if (!only_check)
		err = verbena_odp_map(odp, offset, sge->length, mode, &odp->prefetches);
	verbena_odp_put(odp);
	return err;
}

static void verbena_prefetch_work(struct work_struct *work)
{
	struct verbena_prefetch *prefetch = container_of(work, struct verbena_prefetch, work);
	u32 i;

	for (i = 0; i < prefetch->num_sge; i++)
		verbena_prefetch_sge(prefetch->adapter, prefetch->pd, &prefetch->sges[i],
				     prefetch->mode, false);
	atomic_dec(&prefetch->adapter->paging.prefetches);
	kvfree(prefetch);
}

/* Returns false if too much advice is waiting, and the caller should follow this itself. */
static bool verbena_prefetch_later(struct verbena_adapter *adapter, u32 pd,
				   const struct ib_sge *sges, u32 num_sge,
				   enum verbena_odp_mode mode)
{
	struct verbena_prefetch *prefetch;

	if (!atomic_add_unless(&adapter->paging.prefetches, 1, VERBENA_MAX_PREFETCHES))
		return false;

	prefetch = kvmalloc(struct_size(prefetch, sges, num_sge), GFP_KERNEL);
	if (!prefetch) {
		atomic_dec(&adapter->paging.prefetches);
		return false;
	}

	prefetch->adapter = adapter;
	prefetch->mode = mode;
	prefetch->pd = pd;
	prefetch->num_sge = num_sge;
	memcpy(prefetch->sges, sges, flex_array_size(prefetch, sges, num_sge));
	INIT_WORK(&prefetch->work, verbena_prefetch_work);
	queue_work(adapter->paging.wq, &prefetch->work);
	return true;
}

static int verbena_advise_mr(struct ib_pd *ibpd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
			     struct ib_sge *sges, u32 num_sge, struct uverbs_attr_bundle *attrs)
{
	static const enum verbena_odp_mode modes[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = VERBENA_ODP_READ,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = VERBENA_ODP_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = VERBENA_ODP_RESIDENT,
	};
	struct verbena_adapter *adapter = to_adapter(ibpd->device);
	bool flush = flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH;
	u32 pd = to_vpd(ibpd)->id, i;
	int err;

	if (advice >= ARRAY_SIZE(modes))
		return verbena_refuse(ibpd->device, -EOPNOTSUPP, "advise_mr: unknown advice %u",
				      advice);

	for (i = 0; i < num_sge; i++) {
		err = verbena_prefetch_sge(adapter, pd, &sges[i], modes[advice], true);
		if (err)
			return verbena_refuse(ibpd->device, err,
					      "advise_mr: entry %u needs an on-demand MR of this PD that covers it and allows the access",
					      i);
	}
	if (!flush && verbena_prefetch_later(adapter, pd, sges, num_sge, modes[advice]))
		return 0;

	for (i = 0; i < num_sge; i++) {
		err = verbena_prefetch_sge(adapter, pd, &sges[i], modes[advice], false);
		if (err && flush)
			return verbena_refuse(ibpd->device, err,
					      "advise_mr: entry %u is not all mapped with that access",
					      i);
	}
	return 0;
}

/* For `rdma statistic show mr`. The names are those that mlx5 uses. */
static int verbena_fill_mr_stats(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct verbena_odp *odp = verbena_odp_get(to_adapter(ibmr->device), to_vmr(ibmr)->key);
	struct nlattr *table;
	int err = -EMSGSIZE;

	if (!odp)
		return 0;

	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		goto out_put;

	if (rdma_nl_stat_hwcounter_entry(msg, "page_faults", atomic64_read(&odp->faults)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_invalidations",
					 atomic64_read(&odp->invalidations)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_prefetch", atomic64_read(&odp->prefetches))) {
		nla_nest_cancel(msg, table);
		goto out_put;
	}
	nla_nest_end(msg, table);
	err = 0;
out_put:
	verbena_odp_put(odp);
	return err;
}

/*
 * iWARP has no RNR NAK with which to hold up a peer. A limit on the size of a mapping shows that
 * DMA goes through bounce buffers, which a process cannot synchronise.
 */
static bool verbena_can_page(struct verbena_adapter *adapter)
{
	return adapter->features & VERBENA_FEATURE_PAGING && !verbena_is_iwarp(adapter) &&
	       !verbena_lacks(adapter, VERBENA_CAP_PAGING) &&
	       dma_max_mapping_size(adapter->bus_dev) == SIZE_MAX;
}

void verbena_query_paging(struct verbena_adapter *adapter, struct ib_device_attr *attr)
{
	u32 messages = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV, rdma;
	struct ib_odp_caps *caps = &attr->odp_caps;

	if (!verbena_can_page(adapter))
		return;

	if (attr->max_srq)
		messages |= IB_ODP_SUPPORT_SRQ_RECV;
	rdma = IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ;
	if (attr->atomic_cap != IB_ATOMIC_NONE)
		rdma |= IB_ODP_SUPPORT_ATOMIC;
#ifdef HAVE_ODP_FLUSH
	if (attr->device_cap_flags & IB_DEVICE_ATOMIC_WRITE)
		rdma |= IB_ODP_SUPPORT_FLUSH | IB_ODP_SUPPORT_ATOMIC_WRITE;
#endif /* HAVE_ODP_FLUSH */

	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	caps->general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	caps->per_transport_caps.rc_odp_caps = messages | rdma;
	caps->per_transport_caps.ud_odp_caps = messages;
	if (attr->device_cap_flags & IB_DEVICE_XRC)
		caps->per_transport_caps.xrc_odp_caps = messages | rdma;
}

static const struct ib_device_ops verbena_paging_ops = {
	.advise_mr		= verbena_advise_mr,
	.fill_stat_mr_entry	= verbena_fill_mr_stats,
};

void verbena_paging_describe(struct ib_device *ibdev)
{
	if (verbena_can_page(to_adapter(ibdev)))
		ib_set_device_ops(ibdev, &verbena_paging_ops);
}

static void verbena_stall_work(struct work_struct *work)
{
	verbena_fail(container_of(work, struct verbena_adapter, paging.stall_work),
		     "adapter stalled while it used on-demand pages");
}

/* No region is left and no event can come. Nothing of this start may act on the next one. */
void verbena_paging_drain(struct verbena_adapter *adapter)
{
	drain_workqueue(adapter->paging.wq);
	flush_work(&adapter->paging.stall_work);
}

void verbena_paging_destroy(struct verbena_adapter *adapter)
{
	destroy_workqueue(adapter->paging.stall_wq);
	destroy_workqueue(adapter->paging.wq);
}

int verbena_paging_init(struct verbena_adapter *adapter)
{
	struct verbena_paging *paging = &adapter->paging;

	xa_init(&paging->regions);
	INIT_WORK(&paging->fetch_work, verbena_fetch_work);
	INIT_WORK(&paging->stall_work, verbena_stall_work);

	/* High priority, since the process that waits for the page is usually spinning on a CQ. */
	paging->wq = alloc_workqueue("verbena-paging", WQ_UNBOUND | WQ_HIGHPRI, WQ_MAX_ACTIVE);
	if (!paging->wq)
		return -ENOMEM;

	paging->stall_wq = alloc_ordered_workqueue("verbena-stall", WQ_MEM_RECLAIM);
	if (!paging->stall_wq) {
		destroy_workqueue(paging->wq);
		return -ENOMEM;
	}
	return 0;
}
