/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The verbs objects. For a process's queue the driver only pins the ring's memory: the
 * provider posts and polls, so the fields for that are unused here.
 */
#ifndef VERBENA_VERBS_H
#define VERBENA_VERBS_H

#include <linux/if_vlan.h>
#include <linux/irq_work.h>
#include <rdma/uverbs_ioctl.h>
#include <rdma/verbena_hw_link.h>
#include <rdma/verbena_ring_cq.h>

#include "verbena_mem.h"

#define VERBENA_DM_SIZE		SZ_1M
/* The access flags that the adapter acts on. The others are hints, or the core refuses them. */
#define VERBENA_MR_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC | \
				 IB_ACCESS_MW_BIND | IB_ZERO_BASED | IB_ACCESS_FLUSH_GLOBAL | \
				 IB_ACCESS_FLUSH_PERSISTENT | IB_ACCESS_RELAXED_ORDERING)

struct verbena_context {
	struct ib_ucontext ibctx;
	u32 id;				/* of its doorbell, which others may share */
	struct rdma_user_mmap_entry doorbell;
	struct rdma_user_mmap_entry status;
};

struct verbena_pd {
	struct ib_pd ibpd;
	u32 id;
	bool user;
	u32 has_initiator;		/* see verbena_track_qp() */
};

struct verbena_xrcd {
	struct ib_xrcd ibxrcd;
	u32 id;
	bool user;
};

struct verbena_ah {
	struct ib_ah ibah;
	struct verbena_av av;
};

struct verbena_dm {
	struct ib_dm ibdm;
	struct rdma_user_mmap_entry entry;
	struct verbena_mem mem;
};

struct verbena_mr {
	struct ib_mr ibmr;
	u32 key;			/* as created; a consumer changes those in @ibmr */
	u32 access;
	bool user;
	struct ib_umem *umem;		/* if it is of a process's memory or a dma-buf */
	struct verbena_odp *odp;	/* in place of that and @tree, if it is on-demand */
	struct verbena_mr_watch *watch;	/* see verbena_strict.c */
	struct verbena_tree tree;
	/* For fast registration. Then only @tree.hw is used, and it points to @pages. */
	struct verbena_table pages;
	u32 num_pages;
	u32 max_pages;
};

struct verbena_mw {
	struct ib_mw ibmw;
};

/* What a verbs CQ and the netdev's CQ have in common. */
struct verbena_cq_base {
	struct verbena_obj obj;
	struct verbena_ring_mem mem;
	struct verbena_cq_ring ring;
	u32 depth;			/* what it was granted, or 0 for the whole ring */
};

struct verbena_cq {
	struct ib_cq ibcq;
	struct verbena_cq_base base;
	bool user;
	struct mutex resize_lock;	/* protects @base.mem */
	spinlock_t lock;		/* protects @base.ring, its sources and @armed */
	bool armed;
	spinlock_t notify_lock;		/* held around the completion handler; outside @lock */
	struct irq_work flush_work;	/* notifies in place of a dead adapter */
};

struct verbena_srq {
	struct ib_srq ibsrq;
	struct verbena_obj obj;
	bool user;
	struct mutex lock;		/* protects @mem and @caps */
	struct verbena_ring_mem mem;
	struct verbena_wq_caps caps;
	struct verbena_shared_rq rq;
};

struct verbena_qp {
	struct ib_qp ibqp;
	struct verbena_obj obj;
	struct verbena_ring_mem sq_mem;
	struct verbena_ring_mem rq_mem;
	struct ib_qp_cap cap;
	struct verbena_rss *rss;	/* if it has an indirection table, and so no queues */
	u32 create_flags;
	u8 type;			/* enum verbena_qp_type */
	bool signal_all;
	bool user;
	kuid_t creator;			/* see verbena_iw_get_qp() */

	struct mutex lock;		/* protects the next two */
	/* As last set. The adapter may since have moved the state on. */
	struct verbena_cmd_qp_attr attr;
	bool last_wqe_sent;		/* since the last RESET */
	struct work_struct last_wqe_work;	/* holds a reference while queued */

	spinlock_t sq_lock;		/* protects posting to @sq; outside the CQ's lock */
	struct verbena_sq sq;
	struct verbena_cq_source send_source;
	spinlock_t rq_lock;		/* likewise for @rq */
	struct verbena_wq rq;
	struct verbena_cq_source recv_source;
};

#define to_vctx(ib)	container_of(ib, struct verbena_context, ibctx)
#define to_vpd(ib)	container_of(ib, struct verbena_pd, ibpd)
#define to_vxrcd(ib)	container_of(ib, struct verbena_xrcd, ibxrcd)
#define to_vah(ib)	container_of(ib, struct verbena_ah, ibah)
#define to_vdm(ib)	container_of(ib, struct verbena_dm, ibdm)
#define to_vmr(ib)	container_of(ib, struct verbena_mr, ibmr)
#define to_vcq(ib)	container_of(ib, struct verbena_cq, ibcq)
#define to_vsrq(ib)	container_of(ib, struct verbena_srq, ibsrq)
#define to_vqp(ib)	container_of(ib, struct verbena_qp, ibqp)

extern const struct ib_device_ops verbena_ah_ops, verbena_context_ops, verbena_counter_ops,
	verbena_cq_ops, verbena_dm_ops, verbena_mcast_ops, verbena_mr_ops, verbena_pd_ops,
	verbena_port_ops, verbena_post_ops, verbena_qp_ops, verbena_qp_state_ops,
	verbena_roce_gid_ops, verbena_srq_ops, verbena_xrcd_ops;
extern const struct ib_device_ops verbena_agent_ops, verbena_flow_ops, verbena_rss_ops;
extern const struct uapi_definition verbena_dm_defs[], verbena_strict_defs[];
extern const struct uapi_definition verbena_refusal_defs[];
extern const struct uapi_definition verbena_uapi_defs[];

static inline int verbena_num_pkeys(const struct verbena_adapter *adapter)
{
	if (verbena_is_iwarp(adapter))
		return 0;
	return verbena_is_ib(adapter) ? VERBENA_MAX_PKEYS : 1;
}

/* Only a RoCE port with an interface of its own has raw QPs for consumers. */
static inline bool verbena_can_steer(const struct verbena_adapter *adapter)
{
	return adapter->caps.transport == VERBENA_TRANSPORT_ROCE && !verbena_is_soft(adapter) &&
	       adapter->features & VERBENA_FEATURE_STEERING &&
	       !verbena_lacks(adapter, VERBENA_CAP_RAW);
}

static inline u32 verbena_context_id(struct ib_udata *udata)
{
	struct verbena_context *ctx = rdma_udata_to_drv_context(udata, typeof(*ctx), ibctx);

	return ctx ? ctx->id : VERBENA_KERNEL_CONTEXT;
}

static inline bool verbena_qp_is_kernel(const struct verbena_qp *qp)
{
	return qp->sq_mem.va;
}

int verbena_av_from_attr(struct ib_device *ibdev, struct verbena_av *av,
			 const struct rdma_ah_attr *attr);
void verbena_av_to_attr(struct ib_device *ibdev, const struct verbena_av *av,
			struct rdma_ah_attr *attr);

int verbena_dm_mmap(struct rdma_user_mmap_entry *entry, struct vm_area_struct *vma);
void verbena_dm_free(struct rdma_user_mmap_entry *entry);

int verbena_cq_base_alloc(struct verbena_adapter *adapter, struct verbena_cq_base *cq, u32 cqe);
int verbena_cq_base_create(struct verbena_adapter *adapter, struct verbena_cq_base *cq,
			   u32 comp_vector, u32 flags);
void verbena_cq_base_destroy(struct verbena_adapter *adapter, struct verbena_cq_base *cq);

void verbena_query_steering(struct ib_device_attr *attr);
int verbena_qp_add_rss(struct verbena_qp *qp, const struct ib_qp_init_attr *init,
		       struct ib_udata *udata);

bool verbena_qp_number_fits(enum verbena_qp_type type, u32 qpn);
void verbena_qp_last_wqe(struct verbena_qp *qp);
int verbena_qp_refresh(struct verbena_qp *qp);
void verbena_qp_empty_queues(struct verbena_qp *qp);
int verbena_qp_start_iwarp(struct verbena_qp *qp);
int verbena_qp_next_state(struct ib_device *ibdev, enum ib_qp_type type, enum ib_qp_state cur,
			  const struct ib_qp_attr *attr, int mask);

/* verbena_strict.c */
void verbena_owner_is_current(struct verbena_owner *owner);
void verbena_mr_unwatch(struct verbena_mr *mr);

#endif /* VERBENA_VERBS_H */
