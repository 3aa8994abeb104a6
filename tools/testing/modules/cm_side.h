/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One side of a test connection. It counts its callbacks and work requests. */
#ifndef VERBENA_TEST_CM_SIDE_H
#define VERBENA_TEST_CM_SIDE_H

#include <linux/delay.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <rdma/verbena_cm.h>

#define SIDE_DEPTH	128
/* Far more than anything takes, so that a busy machine does not fail a test. */
#define TEST_TIMEOUT_MS	60000

enum side_answer {
	SIDE_ACCEPT,
	SIDE_REJECT,
	SIDE_HOLD,
};

struct side {
	/* What to do. */
	enum side_answer answer;
	struct verbena_conn_param param;
	enum ib_poll_context poll;
	unsigned int receives;
	u32 max_send_wr;
	bool passive, no_qp, use_srq;

	struct verbena_ep *ep;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct ib_cqe cqe;

	/* What happened. */
	int prepared, established, closed;
	atomic_t posted, succeeded, failed;
	int completed_at_close;
	bool out_of_order;
	struct verbena_ep_outcome outcome;
};

/* Sleeps until @condition holds, and tells whether it did. */
#define eventually(condition) ({						\
	unsigned long deadline_ = jiffies + msecs_to_jiffies(TEST_TIMEOUT_MS);	\
	bool held_;								\
										\
	while (!(held_ = (condition)) && time_before(jiffies, deadline_))	\
		usleep_range(1000, 2000);					\
	held_;									\
})

static inline int side_completed(struct side *side)
{
	return atomic_read(&side->succeeded) + atomic_read(&side->failed);
}

static inline void side_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct side *side = cq->cq_context;

	atomic_inc(wc->status == IB_WC_SUCCESS ? &side->succeeded : &side->failed);
}

static inline void side_init(struct side *side, bool passive)
{
	*side = (struct side) {
		.param		= VERBENA_CONN_PARAM_DEFAULTS,
		.poll		= IB_POLL_SOFTIRQ,
		.receives	= 4,
		.max_send_wr	= SIDE_DEPTH,
		.passive	= passive,
		.cqe.done	= side_done,
	};
	side->param.timeout_ms = TEST_TIMEOUT_MS;
}

static inline int side_send(struct side *side)
{
	struct ib_send_wr wr = {
		.wr_cqe = &side->cqe, .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED,
	};
	int ret = verbena_ep_post_send(side->ep, &wr, NULL);

	if (!ret)
		atomic_inc(&side->posted);
	return ret;
}

static inline int side_make_qp(struct side *side, struct ib_device *device)
{
	struct ib_srq_init_attr srq_attr = { .attr = { .max_wr = SIDE_DEPTH, .max_sge = 1 } };
	struct ib_recv_wr wr = { .wr_cqe = &side->cqe };
	struct ib_qp_init_attr attr = {
		.cap = { .max_send_wr = side->max_send_wr, .max_send_sge = 1,
			 .max_recv_wr = side->use_srq ? 0 : SIDE_DEPTH, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};
	int ret = 0;

	side->pd = ib_alloc_pd(device, 0);
	if (IS_ERR(side->pd))
		return PTR_ERR(side->pd);
	side->cq = ib_alloc_cq_any(device, side, 2 * SIDE_DEPTH + VERBENA_EP_EXTRA_SENDS +
				   VERBENA_EP_EXTRA_RECVS, side->poll);
	if (IS_ERR(side->cq))
		return PTR_ERR(side->cq);
	side->srq = side->use_srq ? ib_create_srq(side->pd, &srq_attr) : NULL;
	if (IS_ERR(side->srq))
		return PTR_ERR(side->srq);

	attr.send_cq = side->cq;
	attr.recv_cq = side->cq;
	attr.srq = side->srq;
	side->qp = verbena_ep_create_qp(side->ep, side->pd, &attr);
	if (IS_ERR(side->qp))
		return PTR_ERR(side->qp);

	for (int i = 0; i < side->receives && !ret; i++) {
		ret = side->srq ? ib_post_srq_recv(side->srq, &wr, NULL) :
				  verbena_ep_post_recv(side->ep, &wr, NULL);
		if (!ret)
			atomic_inc(&side->posted);
	}
	return ret;
}

static inline int side_prepare(struct verbena_ep *ep, struct ib_device *device)
{
	struct side *side = verbena_ep_get_context(ep);
	int ret;

	/* A side serves one request. Any other is a late copy, and is turned away. */
	if (side->passive && cmpxchg(&side->ep, NULL, ep)) {
		verbena_ep_set_context(ep, NULL);
		return -EBUSY;
	}

	ret = side->no_qp ? 0 : side_make_qp(side, device);
	if (!ret && side->passive && side->answer == SIDE_ACCEPT)
		ret = verbena_ep_accept(ep, &side->param);
	if (!ret && side->passive && side->answer == SIDE_REJECT)
		ret = verbena_ep_reject(ep, side->param.private_data, side->param.private_data_len);

	/* Pairs with the acquire of a test that waits for this. */
	smp_store_release(&side->prepared, side->prepared + 1);
	return ret;
}

static inline void side_established(struct verbena_ep *ep)
{
	struct side *side = verbena_ep_get_context(ep);

	side->out_of_order |= side->prepared != side->closed + 1;
	WRITE_ONCE(side->established, side->established + 1);
}

static inline void side_closed(struct verbena_ep *ep, const struct verbena_ep_outcome *outcome)
{
	struct side *side = verbena_ep_get_context(ep);

	if (!side) {
		verbena_ep_destroy(ep);
		return;
	}

	side->completed_at_close = side_completed(side);
	side->outcome = *outcome;
	if (!IS_ERR_OR_NULL(side->srq))
		ib_destroy_srq(side->srq);
	if (!IS_ERR_OR_NULL(side->cq))
		ib_free_cq(side->cq);
	if (!IS_ERR_OR_NULL(side->pd))
		ib_dealloc_pd(side->pd);
	side->srq = NULL;
	side->cq = NULL;
	side->pd = NULL;

	/* Pairs with side_has_closed(). */
	smp_store_release(&side->closed, side->closed + 1);
}

static inline bool side_has_prepared(struct side *side)
{
	/* Pairs with side_prepare(). */
	return smp_load_acquire(&side->prepared);
}

static inline bool side_has_closed(struct side *side)
{
	/* Pairs with side_closed(). */
	return smp_load_acquire(&side->closed);
}

static const struct verbena_ep_ops side_ops = {
	.prepare	= side_prepare,
	.established	= side_established,
	.closed		= side_closed,
};

static inline int side_connect(struct side *side, struct net *net, const struct sockaddr *src,
			       const struct sockaddr *dst)
{
	if (!side->ep) {
		struct verbena_ep *ep = verbena_ep_create(&side_ops, side);

		if (IS_ERR(ep))
			return PTR_ERR(ep);
		side->ep = ep;
	}
	return verbena_ep_connect(side->ep, net, src, dst, &side->param);
}

static inline void side_destroy(struct side *side)
{
	if (side->ep)
		verbena_ep_destroy(side->ep);
	side->ep = NULL;
}

#endif /* VERBENA_TEST_CM_SIDE_H */
