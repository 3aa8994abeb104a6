/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The libibverbs provider's objects.
 *
 * Locks are taken in this order: a QP's send or receive queue, a CQ, an SRQ. The send queue
 * comes first because a program may poll between ibv_wr_start() and ibv_wr_complete(). The
 * locks of a CQ and an SRQ are never held across a system call, nor while the program's
 * own code runs.
 *
 * Verbs return a positive errno, and the shared ring code a negative one.
 */
#ifndef VERBENA_PROVIDER_H
#define VERBENA_PROVIDER_H

#include <endian.h>
#include <infiniband/driver.h>
#include <rdma/verbena-abi.h>
#include <rdma/verbena_hw_link.h>
#include <rdma/verbena_ring_cq.h>

#include "debug.h"

struct verbena_context {
#ifdef VERBENA_PORTABLE
	void *room_for_newer_ops[16];	/* a later release's @ibv begins earlier */
#endif
	struct verbs_context ibv;
	volatile __le32 *doorbell;
	const struct verbena_ib_status *status;
	struct verbena_queue_limits limits;
	struct strict_context *strict;	/* NULL on an ordinary port, as in the objects below */
};

struct verbena_td {
	struct ibv_td ibv;
	atomic_uint users;		/* parent domains */
};

/* A protection domain, or a parent domain that stands for one. */
struct verbena_pd {
	struct ibv_pd ibv;
	struct ibv_parent_domain_init_attr parent;	/* all zero in a plain PD */
	/* Counts the users that the kernel does not know of: parent domains, and their rings. */
	atomic_uint users;
};

/* What a parent domain's allocator is told that the memory is for. */
enum verbena_resource {
	VERBENA_RESOURCE_SQ = 1,
	VERBENA_RESOURCE_RQ,
	VERBENA_RESOURCE_SRQ,
	VERBENA_RESOURCE_CQ,
};

/* The memory of one ring. */
struct verbena_memory {
	void *addr;
	size_t length;
	struct verbena_pd *pd;		/* a parent domain, or NULL */
	enum verbena_resource resource;
	bool custom;			/* from the parent domain's allocator */
};

struct verbena_ah {
	struct ibv_ah ibv;
	struct verbena_av av;
};

struct verbena_cq {
	struct verbs_cq ibv;
	struct verbena_lock lock;	/* guards @resizing, @ring and its sources */
	bool resizing;			/* the ring may not be used; see verbena_cq_lock() */
	/*
	 * A thread is between ibv_start_poll() and ibv_end_poll(), and owns @current. It does
	 * not keep @lock meanwhile, so any thread may call any other verb on this CQ.
	 */
	bool in_batch;
	bool yields;			/* the adapter is a process that may need this CPU */
	uint8_t empty_polls;		/* in a row, if @yields; under @lock */
	struct verbena_cq_ring ring;
	struct verbena_completion current;

	pthread_mutex_t resize_mutex;	/* held throughout a resize; guards @memory */
	struct verbena_memory memory;
	struct strict_cq *strict;
};

struct verbena_srq {
	struct verbs_srq ibv;
	struct verbena_shared_rq rq;
	struct verbena_cq_source xrc_source;
	struct verbena_memory memory;
	pthread_mutex_t resize_mutex;
	struct strict_rq *strict;
	bool said_full;			/* see debug_post.c */
};

struct verbena_qp {
	struct verbs_qp ibv;
	volatile __le32 *doorbell;

	struct verbena_lock sq_lock;	/* guards @sq and the five that follow */
	struct verbena_sq sq;
	/* These are used between ibv_wr_start() and ibv_wr_complete(). */
	void *wr_thread;		/* the thread that is there, or NULL */
	struct verbena_wr wr;
	int wr_error;			/* the first, as a negative errno */
	struct verbena_send_fault wr_fault;	/* its cause */
	bool wr_lacks_address;
	struct verbena_cq_source send_source;

	struct verbena_lock rq_lock;
	struct verbena_wq rq;
	struct verbena_cq_source recv_source;

	struct verbena_memory sq_memory;
	struct verbena_memory rq_memory;
	struct strict_qp *strict;
	bool sq_said_full;		/* see debug_post.c */
	bool rq_said_full;
};

static inline struct verbena_context *to_context(struct ibv_context *context)
{
	return container_of(context, struct verbena_context, ibv.context);
}

static inline const struct verbena_queue_limits *verbena_limits(struct ibv_context *context)
{
	return &to_context(context)->limits;
}

static inline struct verbena_pd *to_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct verbena_pd, ibv);
}

static inline struct verbena_ah *to_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct verbena_ah, ibv);
}

static inline struct verbena_cq *to_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct verbena_cq, ibv.cq);
}

static inline struct verbena_srq *to_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct verbena_srq, ibv.srq);
}

static inline struct verbena_qp *to_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct verbena_qp, ibv.qp);
}

/* Frees @half_made and sets errno. A verb that creates an object returns this if it fails. */
static inline void *verbena_fail(void *half_made, int err)
{
	free(half_made);
	errno = err;
	return NULL;
}

static inline bool verbena_pd_is_single_threaded(const struct verbena_pd *pd)
{
	return pd && pd->parent.td;
}

void verbena_cq_wait_for_resize(struct verbena_cq *cq);

/* Locks the CQ for use of its ring. During a resize, this sleeps until the resize ends. */
static __always_inline void verbena_cq_lock(struct verbena_cq *cq)
{
	verbena_lock(&cq->lock);
	if (verbena_unlikely(cq->resizing))
		verbena_cq_wait_for_resize(cq);
}

void verbena_call_doorbell(struct verbena_qp *qp);

static inline void verbena_ring_doorbell(struct verbena_qp *qp)
{
	if (qp->doorbell)
		*qp->doorbell = htole32(qp->ibv.qp.qp_num);
	else
		verbena_call_doorbell(qp);
}

/* Publishes the sends that were built, unlocks the send queue and wakes the adapter. */
static __always_inline void verbena_qp_commit_sends(struct verbena_qp *qp)
{
	bool ring = verbena_sq_commit(&qp->sq);

	verbena_unlock(&qp->sq_lock);
	if (ring)
		verbena_ring_doorbell(qp);
}

/* Why a request with the operation @op could not be started, given the ring code's @err. */
static inline enum verbena_send_rule verbena_reserve_rule(const struct verbena_qp *qp,
							  enum verbena_op op, int err)
{
	if (err == -ENOMEM)
		return VERBENA_SEND_FULL;
	return qp->sq.ops & 1U << op ? VERBENA_SEND_STATE : VERBENA_SEND_OPCODE;
}

/* Keeps the error of an ibv_wr_*() call for ibv_wr_complete(). */
static inline void verbena_fail_batch(struct verbena_qp *qp, int err, enum verbena_send_rule rule,
				      uint64_t value)
{
	qp->wr_error = err;
	qp->wr_fault = (struct verbena_send_fault){ rule, value, qp->ibv.qp_ex.wr_id };
}

/* The verbs let the caller choose only the low byte of a window's new key. */
static inline void verbena_wr_set_window(struct verbena_wr *wr, const struct ibv_mw *mw,
					 uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	verbena_wr_set_remote(wr, info->addr, (mw->rkey & ~0xffU) | (rkey & 0xff));
	verbena_wr_set_bind(wr, info->mr ? info->mr->lkey : 0, info->length,
			    info->mw_access_flags);
}

/* Each object's file has the table of its own verbs. */
extern const struct verbs_context_ops verbena_ah_ops;
extern const struct verbs_context_ops verbena_cq_ops;
extern const struct verbs_context_ops verbena_dm_ops;
extern const struct verbs_context_ops verbena_mr_ops;
extern const struct verbs_context_ops verbena_pd_ops;
extern const struct verbs_context_ops verbena_poll_ops;
extern const struct verbs_context_ops verbena_post_ops;
extern const struct verbs_context_ops verbena_qp_ops;
extern const struct verbs_context_ops verbena_srq_ops;
extern const struct verbs_context_ops verbena_steering_ops;

/* cq.c */
uint32_t verbena_new_cookie(void);
void verbena_attach_source(struct ibv_cq *cq, struct verbena_cq_source *source, uint32_t cookie,
			   bool receives);
void verbena_detach_source(struct ibv_cq *cq, struct verbena_cq_source *source);

/* memory.c */
size_t verbena_page_align(size_t length);
int verbena_memory_alloc(struct verbena_memory *memory, struct verbena_pd *pd,
			 enum verbena_resource resource, struct verbena_ring_shape shape,
			 struct verbena_ib_ring *for_kernel);
void verbena_memory_free(struct verbena_memory *memory);

/* poll.c */
void verbena_cq_set_readers(struct ibv_cq_ex *cq);
void verbena_fill_wc(struct ibv_wc *wc, const struct verbena_completion *done);

/* post.c. With the send queue locked, these build requests for verbena_qp_commit_sends(). */
int verbena_build_sends(struct verbena_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int verbena_build_bind(struct verbena_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* strict/ */
int verbena_strict_open(struct verbena_context *context);
void verbena_strict_close(struct verbena_context *context);
/* Called once nothing can complete for the QP any more, and before its rings are freed. */
void verbena_strict_qp_destroyed(struct verbena_qp *qp);

/* post.c */
int verbena_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* qp.c */
struct verbena_qp *verbena_qp_alloc(struct ibv_context *context);
void verbena_qp_free(struct verbena_qp *qp);
int verbena_qp_create_rq(const char *verb, struct verbena_qp *qp,
			 const struct ibv_qp_init_attr_ex *attr, struct ibv_qp_cap *granted,
			 struct verbena_ib_ring *ring);
void verbena_qp_reset_rq(struct verbena_qp *qp);

/* steering.c */
int verbena_describe_rss(const struct ibv_qp_init_attr_ex *attr,
			 struct verbena_ib_create_rss_qp *request);

/* wr.c */
uint64_t verbena_qp_builders(const struct verbena_qp *qp);
void verbena_qp_set_builders(struct ibv_qp_ex *qp);

#endif /* VERBENA_PROVIDER_H */
