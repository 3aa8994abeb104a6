/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A queue pair as the guest configures it. The transport layer makes it work. */
#ifndef VERBENA_DEVICE_QP_H
#define VERBENA_DEVICE_QP_H

#include "device/device.h"
#include "device/key.h"
#include "device/receive.h"

#define PSN_MASK		0xffffff
#define QPN_MASK		0xffffff

struct cq;

struct qp_attr {
	struct verbena_av av;
	u32 access;
	u32 qkey;
	u32 dest_qpn;
	u32 rq_psn;
	u32 sq_psn;
	u16 pkey_index;
	u16 mtu;		/* bytes */
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	bool sqd_notify;
	bool has_av;
};

extern const struct qp_attr qp_default_attr;

/* The parts of a QP that can wait for an on-demand page, each by itself. */
enum page_user {
	PAGES_FOR_REQUEST,	/* its source, or the sink of its response */
	PAGES_FOR_ARRIVAL,	/* the target of a peer's message or atomic */
	PAGES_FOR_RESPONSE,	/* the source of a peer's READ */
	PAGE_USERS,
};

struct page_fault {
	struct list node;	/* in dev->paging.unfetched */
	u64 offset;
	u32 length;
	u32 key;
	u32 qpn;
	u32 serial;
	bool write;
	bool failed;		/* the driver has answered that there is no such page */
};

struct qp {
	struct object object;	/* its number is the QPN */
	enum verbena_qp_type type;
	enum verbena_qp_state state;
	u8 flags;
	u8 page_waits;		/* bits of enum page_user */
	struct device *dev;
	struct ring sq;
	u32 ops;		/* bits of enum verbena_op that @sq takes */
	u32 sq_wake;
	u32 sq_rung;		/* the count that the guest last rang for, as far as is known */
	u32 rq_wake;
	u32 cookie;
	u32 context;
	u32 xrcd;
	struct key_user user;
	struct qp_attr attr;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq;
	struct recv_queue rq;

	/* The event with which it goes to ERR on its next turn, or 0. See qp_fail_later(). */
	enum verbena_event pending_error;
	u32 mcast_groups;
	u32 reported_rules;	/* bits of enum verbena_rule */
	struct verbena_owner owner;
	void *link_data;	/* the fabric's */
	struct event_source events;
	struct list node;	/* in dev->all_qps */
	struct list raw_node;
	struct list send_cq_node;
	struct list recv_cq_node;
	struct list srq_node;
	struct page_fault page_faults[PAGE_USERS];
};

/* The transport layer, as this one sees it. */
struct qp_ops {
	size_t size;		/* of the structure that begins with the struct qp */
	void (*init)(struct qp *qp);
	/* qp->state may differ from @old, and the attributes in @mask are new. */
	void (*changed)(struct qp *qp, enum verbena_qp_state old, u32 mask);
	/* A doorbell or a pending error asks for the QP to get a turn. */
	void (*kick)(struct qp *qp);
	/* The driver has answered the page fault that @user waited for. */
	void (*resume)(struct qp *qp, enum page_user user);
	void (*query)(struct qp *qp, struct verbena_cmd_qp_attr *attr);
};

static inline u32 qp_number(const struct qp *qp)
{
	return qp->object.id;
}

static inline struct qp *qp_find(const struct device *dev, u32 qpn)
{
	if (unlikely(qpn < ARRAY_SIZE(dev->special_qps)))
		return dev->special_qps[qpn];
	return (struct qp *)table_find(&dev->qps, qpn);
}

static inline bool qp_is_reliable(const struct qp *qp)
{
	return BIT(qp->type) & (BIT(VERBENA_QP_RC) | BIT(VERBENA_QP_XRC_INI) |
				BIT(VERBENA_QP_XRC_TGT));
}

static inline bool qp_can_receive(const struct qp *qp)
{
	return qp->state >= VERBENA_QPS_RTR && qp->state != VERBENA_QPS_ERR && !qp->pending_error;
}

const char *qp_type_name(enum verbena_qp_type type);
const char *qp_state_name(enum verbena_qp_state state);

/* What VERBENA_CMD_MODIFY_QP does. The driver has checked the transition. */
enum verbena_cmd_status qp_modify(struct qp *qp, struct verbena_cmd_qp_attr *attr);
/* A transition that the adapter causes; @event tells the guest. */
void qp_move(struct qp *qp, enum verbena_qp_state state, enum verbena_event event) __cold;
/* Moves @qp to ERR on its next turn. For callers that may be in the midst of its work. */
void qp_fail_later(struct qp *qp, enum verbena_event event) __cold;
void qp_raise(struct qp *qp, enum verbena_event event);
/* Asks for a doorbell at the next post. The caller then fences and checks the queue again. */
void qp_request_doorbell(struct ring *ring, u32 *wake);
/*
 * The send queue is polled again, so the guest gets back the count that it last rang for. At worst
 * that costs a needless doorbell. None is lost, because the next request has a count never seen.
 */
void qp_withdraw_doorbell(struct qp *qp);
void qp_note_doorbell(struct qp *qp);
/* Tells the guest whether it may post to @ring without a fence. */
void qp_waive_fence(struct qp *qp, struct ring *ring, bool waived);

enum verbena_cmd_status qp_create_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status qp_modify_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status qp_query_cmd(struct device *dev, struct verbena_cmd *cmd);
enum verbena_cmd_status qp_destroy_cmd(struct device *dev, struct verbena_cmd *cmd);
/* For a reset. Returns false if there is none. */
bool qp_destroy_any(struct device *dev);

#endif
