/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * On-demand paging. verbena_odp.c keeps a region's page tables in step with its process, and
 * verbena_fault.c serves the adapter's page faults and a process's advice.
 */
#ifndef VERBENA_ODP_H
#define VERBENA_ODP_H

#include <rdma/verbena_hw_paging.h>

#include "verbena_mem.h"

/* The memory of an on-demand MR. */
struct verbena_odp {
	struct verbena_adapter *adapter;
	struct ib_umem_odp *root;	/* has no pages: each chunk is a child of it */
	u64 start;			/* in the process */
	u64 length;
	u64 base;			/* the address that the first leaf table begins at */
	struct verbena_hw_buf hw;
	struct verbena_odp_table *top;

	struct mutex lock;		/* protects @tables; an invalidation never takes it */
	struct xarray tables;
	struct work_struct trim_work;

	/* For verbena_fault.c. The first two are fixed once the region is published. */
	u64 iova;
	u32 pd;
	refcount_t refs;
	struct completion released;
	bool closing;

	/* In pages. */
	atomic64_t faults;
	atomic64_t invalidations;
	atomic64_t prefetches;
};

enum verbena_odp_mode {
	VERBENA_ODP_RESIDENT,		/* only the pages that the process has at present */
	VERBENA_ODP_READ,
	VERBENA_ODP_WRITE,
};

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING

/* verbena_odp.c */
void verbena_await_section(struct verbena_adapter *adapter);
struct verbena_odp *verbena_odp_create(struct ib_device *ibdev, u64 start, u64 length, int access);
void verbena_odp_destroy(struct verbena_odp *odp);
int verbena_odp_map(struct verbena_odp *odp, u64 offset, u64 length, enum verbena_odp_mode mode,
		    atomic64_t *counter);

/* verbena_fault.c */
int verbena_paging_init(struct verbena_adapter *adapter);
void verbena_paging_drain(struct verbena_adapter *adapter);
void verbena_paging_destroy(struct verbena_adapter *adapter);
void verbena_paging_describe(struct ib_device *ibdev);
void verbena_query_paging(struct verbena_adapter *adapter, struct ib_device_attr *attr);
void verbena_page_fault_event(struct verbena_adapter *adapter);
int verbena_odp_publish(struct verbena_odp *odp, u32 key);
void verbena_odp_withdraw(struct verbena_odp *odp, u32 key);

#else

static inline struct verbena_odp *verbena_odp_create(struct ib_device *ibdev, u64 start,
						     u64 length, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline int verbena_paging_init(struct verbena_adapter *adapter) { return 0; }
static inline int verbena_odp_publish(struct verbena_odp *odp, u32 key) { return 0; }
static inline void verbena_odp_withdraw(struct verbena_odp *odp, u32 key) {}
static inline void verbena_await_section(struct verbena_adapter *adapter) {}
static inline void verbena_odp_destroy(struct verbena_odp *odp) {}
static inline void verbena_paging_drain(struct verbena_adapter *adapter) {}
static inline void verbena_paging_destroy(struct verbena_adapter *adapter) {}
static inline void verbena_paging_describe(struct ib_device *ibdev) {}
static inline void verbena_page_fault_event(struct verbena_adapter *adapter) {}
static inline void verbena_query_paging(struct verbena_adapter *adapter,
					struct ib_device_attr *attr) {}

#endif

#endif /* VERBENA_ODP_H */
