/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A guest's verbs objects, which post and poll with the ring code of the driver and
 * the provider. In each *_spec, which may be NULL, zero gives a useful default.
 */
#ifndef VERBENA_HARNESS_VERBS_H
#define VERBENA_HARNESS_VERBS_H

#include "harness/guest.h"

#define ACCESS_REMOTE	(VERBENA_ACCESS_REMOTE_WRITE | VERBENA_ACCESS_REMOTE_READ | \
			 VERBENA_ACCESS_REMOTE_ATOMIC | VERBENA_ACCESS_FLUSH_GLOBAL | \
			 VERBENA_ACCESS_FLUSH_PERSISTENT)
#define ACCESS_ALL	(ACCESS_REMOTE | VERBENA_ACCESS_LOCAL_WRITE | VERBENA_ACCESS_MW_BIND)

#define GUEST_PD	1
#define GUEST_CONTEXT	1
#define GUEST_QKEY	0x11111111
#define GUEST_IOVA	0x7f0000000000ULL

/* Memory keys */

struct mr_spec {
	struct region_spec region;
	enum verbena_mr_type type;	/* only a PLAIN one has memory */
	u32 pd;
	u32 deny;			/* what to leave out of ACCESS_ALL */
	u64 iova;			/* GUEST_IOVA + region.offset unless set */
};

struct guest_mr {
	struct guest_object object;
	struct guest *guest;
	struct region *region;
	u8 *data;
	u64 length;
	u64 iova;
	u32 key;
};

struct remote {
	u64 addr;
	u32 key;
};

struct guest_mr *guest_create_mr(struct guest *guest, const struct mr_spec *spec);
/* Scattered, and open to everything. */
struct guest_mr *guest_register(struct guest *guest, u64 length);
void guest_destroy_mr(struct guest_mr *mr);

static inline struct verbena_cpu_sge mr_sge(const struct guest_mr *mr, u64 offset, u32 length)
{
	return (struct verbena_cpu_sge){ .addr = mr->iova + offset,
					 .length = length,
					 .lkey = mr->key };
}

static inline struct remote mr_at(const struct guest_mr *mr, u64 offset)
{
	return (struct remote){ .addr = mr->iova + offset, .key = mr->key };
}

/* Completion queues */

struct cq_spec {
	u32 entries;			/* 256 unless set */
	u32 eq;
	u32 flags;
};

struct guest_cq {
	struct guest_object object;
	struct guest *guest;
	struct region *region;
	struct verbena_cq_ring ring;
	u32 id;
};

struct guest_cq *guest_create_cq(struct guest *guest, const struct cq_spec *spec);
/* Returns the command's status. */
int guest_resize_cq(struct guest_cq *cq, u32 entries);
void guest_destroy_cq(struct guest_cq *cq);

/* Returns false if no completion comes within @timeout nanoseconds. */
bool cq_poll_for(struct guest_cq *cq, u64 timeout, struct verbena_completion *done);
struct verbena_completion cq_wait(struct guest_cq *cq);

/* Shared receive queues */

struct srq_spec {
	u32 depth;			/* 64 unless set */
	u32 pd;
	u32 xrcd;
	struct guest_cq *cq;		/* with @xrcd */
};

struct guest_srq {
	struct guest_object object;
	struct guest *guest;
	struct region *region;
	struct verbena_shared_rq ring;
	struct guest_cq *cq;
	struct verbena_cq_source source;
	u32 id;
};

struct guest_srq *guest_create_srq(struct guest *guest, const struct srq_spec *spec);
void guest_resize_srq(struct guest_srq *srq, u32 depth);
void guest_destroy_srq(struct guest_srq *srq);

/* Queue pairs */

struct qp_spec {
	struct guest_cq *send_cq;
	struct guest_cq *recv_cq;	/* @send_cq unless set */
	struct guest_srq *srq;
	u32 depth;			/* of both queues; 64 unless set */
	u32 max_sge;			/* 4 unless set */
	u32 max_inline;
	u32 pd;
	u32 xrcd;
	u8 flags;
	bool kernel;			/* implied for SMI and GSI */
};

struct guest_qp {
	struct guest_object object;
	struct guest *guest;
	struct verbena_sq sq;
	struct verbena_wq rq;
	struct qp_spec spec;
	enum verbena_qp_type type;
	u32 qpn;
	u32 context;
	u32 peer_srqn;
	/* What qp_move_to() sends. Change it beforehand for other timers, PSNs and so on. */
	struct verbena_cmd_qp_attr attr;
	struct region *sq_region;
	struct region *rq_region;
	struct verbena_cq_source send_source;
	struct verbena_cq_source recv_source;
};

/* In RESET. Returns NULL if the adapter refuses, with the reason in *@status. */
struct guest_qp *guest_try_create_qp(struct guest *guest, enum verbena_qp_type type,
				     const struct qp_spec *spec, int *status);
struct guest_qp *guest_create_qp(struct guest *guest, enum verbena_qp_type type,
				 const struct qp_spec *spec);
void guest_destroy_qp(struct guest_qp *qp);

struct verbena_cmd_qp_attr qp_query(struct guest_qp *qp);
/* One transition, with the members of qp->attr that @mask names. Returns the status. */
int qp_try_modify(struct guest_qp *qp, enum verbena_qp_state state, u32 mask);
/* One transition, with the attributes that it calls for. */
void qp_move_to(struct guest_qp *qp, enum verbena_qp_state state);
/* From RESET to RTS. */
void qp_start(struct guest_qp *qp);
/* Sets the address, destination and receive PSN in qp->attr. */
void qp_aim(struct guest_qp *qp, struct guest_qp *peer);
/* Aims each at the other and starts both. A datagram QP then sends to its peer by default. */
void qp_connect(struct guest_qp *a, struct guest_qp *b);

/* Work requests. Posting returns the ring code's 0 or negative errno. */

struct work {
	u64 id;
	enum verbena_op op;
	u8 flags;			/* it is signalled unless @unsignaled */
	bool unsignaled;
	/* One of these three, or none. */
	struct verbena_cpu_sge local;	/* counts if its lkey is set */
	const struct verbena_cpu_sge *sges;
	const void *inline_data;
	u32 num_sge;
	u32 length;			/* of inline data, a FLUSH, a bind or a registration */

	struct remote remote;		/* for a bind or REG_MR: the new address and key */
	__be32 imm;
	u32 key;			/* to invalidate, or of the MR to bind to */
	u32 access;			/* of a bind or REG_MR */
	u64 compare_add;		/* also the bytes of an ATOMIC_WRITE */
	u64 swap;
	u8 flush_type;
	u8 flush_level;
	const struct region *pages;	/* REG_MR */
	u32 srqn;			/* the XRC target's own unless set */

	/* Datagrams: those of qp->attr unless set. */
	const struct verbena_av *av;
	u32 qpn;			/* counts if @av is set */
	u32 qkey;
};

/* Builds the entry, for post_commit() to publish. Until then it may be tampered with. */
int post_prepare(struct guest_qp *qp, const struct work *work, struct verbena_send_wqe **wqe);
int post_work(struct guest_qp *qp, const struct work *work);
/* To the QP's SRQ if it has one. */
int post_recv_list(struct guest_qp *qp, u64 id, const struct verbena_cpu_sge *sges, u32 count);

static inline void post_commit(struct guest_qp *qp)
{
	if (verbena_sq_commit(&qp->sq))
		guest_doorbell(qp->guest, qp->context, qp->qpn);
}

/* These two must succeed. The arguments after @qp initialise a struct work. */
#define post(qp, ...)		must(!post_work(qp, &(struct work){ __VA_ARGS__ }))
void post_recv(struct guest_qp *qp, u64 id, struct verbena_cpu_sge sge);

#endif
