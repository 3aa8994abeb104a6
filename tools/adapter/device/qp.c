// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The creation and destruction of QPs. */
#include <rdma/verbena_ring_wq.h>

#include "device/cq.h"
#include "device/mcast.h"
#include "device/paging.h"
#include "device/report.h"

const char *qp_type_name(enum verbena_qp_type type)
{
	static const char *const names[VERBENA_QP_TYPES] = {
		[VERBENA_QP_SMI] = "SMI",
		[VERBENA_QP_GSI] = "GSI",
		[VERBENA_QP_RC] = "RC",
		[VERBENA_QP_UC] = "UC",
		[VERBENA_QP_UD] = "UD",
		[VERBENA_QP_RAW] = "RAW",
		[VERBENA_QP_XRC_INI] = "XRC_INI",
		[VERBENA_QP_XRC_TGT] = "XRC_TGT",
	};

	return names[type];
}

/* The queues that a create command names. */
struct qp_parts {
	struct ring sq;
	struct ring rq;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq;
};

static bool find_send_parts(struct device *dev, const struct verbena_cmd_qp *hw,
			    struct qp_parts *parts)
{
	if (hw->type == VERBENA_QP_XRC_TGT || !hw->sq.log_stride)
		return true;
	parts->send_cq = cq_find(dev, le32toh(hw->send_cq));
	return parts->send_cq && !parts->send_cq->broken &&
	       ring_init(&parts->sq, &dev->bus.dma, &hw->sq, VERBENA_MAX_WR);
}

static bool find_recv_parts(struct device *dev, const struct verbena_cmd_qp *hw,
			    struct qp_parts *parts)
{
	if (hw->type == VERBENA_QP_XRC_TGT)
		return hw->xrcd;
	if (hw->type == VERBENA_QP_XRC_INI || (!hw->srq && !hw->rq.log_stride))
		return true;

	parts->recv_cq = cq_find(dev, le32toh(hw->recv_cq));
	if (!parts->recv_cq || parts->recv_cq->broken)
		return false;
	if (!hw->srq)
		return ring_init(&parts->rq, &dev->bus.dma, &hw->rq, VERBENA_MAX_WR);
	parts->srq = srq_find(dev, le32toh(hw->srq));
	return parts->srq && !parts->srq->xrcd;
}

static bool is_special(enum verbena_qp_type type)
{
	return type == VERBENA_QP_SMI || type == VERBENA_QP_GSI;
}

static u32 special_qpn(enum verbena_qp_type type)
{
	return type == VERBENA_QP_SMI ? VERBENA_QPN_SMI : VERBENA_QPN_GSI;
}

static bool may_create(const struct device *dev, const struct verbena_cmd_qp *hw)
{
	u32 context = le32toh(hw->context);

	if (hw->type >= VERBENA_QP_TYPES || !(dev->rules->qp_types & BIT(hw->type)) ||
	    context >= VERBENA_MAX_CONTEXTS)
		return false;
	return !is_special(hw->type) ||
	       (context == VERBENA_KERNEL_CONTEXT && !dev->special_qps[special_qpn(hw->type)]);
}

/* Such a QP gets a copy of every frame, so a port may have only a few. */
static bool takes_all_frames(enum verbena_qp_type type, u8 flags)
{
	return type == VERBENA_QP_RAW && !(flags & VERBENA_QP_STEERED);
}

static struct qp *qp_new(struct device *dev, enum verbena_qp_type type, u8 flags, u32 context)
{
	struct qp *qp;

	if (takes_all_frames(type, flags) &&
	    !device_has_room(context, dev->num_raw_qps, DEVICE_MAX_RAW_QPS, DEVICE_MAX_RAW_QPS))
		return NULL;
	if (!is_special(type))
		return device_new_object(dev, &dev->qps, dev->qp_ops->size);

	qp = device_alloc(dev, dev->qp_ops->size);
	if (qp) {
		qp->object.id = special_qpn(type);
		dev->special_qps[qp_number(qp)] = qp;
	}
	return qp;
}

static void link_if(bool wanted, struct list *node, struct list *head)
{
	list_init(node);
	if (wanted)
		list_add_tail(node, head);
}

static void qp_link(struct qp *qp)
{
	struct device *dev = qp->dev;

	list_add_tail(&qp->node, &dev->all_qps);
	link_if(takes_all_frames(qp->type, qp->flags), &qp->raw_node, &dev->raw_qps);
	if (takes_all_frames(qp->type, qp->flags))
		dev->num_raw_qps++;
	link_if(qp->send_cq, &qp->send_cq_node, qp->send_cq ? &qp->send_cq->send_qps : NULL);
	link_if(qp->recv_cq, &qp->recv_cq_node, qp->recv_cq ? &qp->recv_cq->recv_qps : NULL);
	link_if(qp->srq, &qp->srq_node, qp->srq ? &qp->srq->qps : NULL);
}

enum verbena_cmd_status qp_create_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_qp *hw = &cmd->qp;
	struct qp_parts parts = {};
	struct qp *qp;

	if (!may_create(dev, hw) || !find_send_parts(dev, hw, &parts) ||
	    !find_recv_parts(dev, hw, &parts))
		return VERBENA_CMD_INVALID;
	qp = qp_new(dev, hw->type, hw->flags, le32toh(hw->context));
	if (!qp)
		return VERBENA_CMD_NO_RESOURCES;

	qp->dev = dev;
	qp->type = hw->type;
	qp->flags = hw->flags;
	qp->ops = verbena_allowed_ops(qp->type, dev->config.transport) &
		  ~verbena_ops_needing(dev->config.card->absent);
	qp->cookie = le32toh(hw->cookie);
	qp->context = le32toh(hw->context);
	qp->xrcd = le32toh(hw->xrcd);
	qp->owner = hw->owner;
	clean_guest_text(qp->owner.name, sizeof(qp->owner.name));
	qp->user = (struct key_user){
		.dev = dev,
		.pd = le32toh(hw->pd),
		.qpn = qp_number(qp),
		.kernel = qp->context == VERBENA_KERNEL_CONTEXT,
	};
	qp->sq = parts.sq;
	qp->rq = (struct recv_queue){ parts.rq, VERBENA_RING_START };
	qp->send_cq = parts.send_cq;
	qp->recv_cq = parts.recv_cq;
	qp->srq = parts.srq;
	qp->attr = qp_default_attr;
	event_source_init(&qp->events, qp_number(qp));
	page_faults_init(qp);
	qp_link(qp);
	dev->qp_ops->init(qp);
	cmd->id = htole32(qp_number(qp));
	return VERBENA_CMD_OK;
}

static void qp_destroy(struct qp *qp)
{
	struct verbena_cmd_qp_attr reset = { .state = VERBENA_QPS_RESET };
	struct device *dev = qp->dev;

	/* Hide this RESET: a process whose device is being removed must get flushes, not EINVAL. */
	qp->sq.dma = NULL;
	qp->rq.ring.dma = NULL;
	qp_modify(qp, &reset);
	mcast_detach_all(qp);
	list_del(&qp->node);
	list_del(&qp->raw_node);
	if (takes_all_frames(qp->type, qp->flags))
		dev->num_raw_qps--;
	list_del(&qp->send_cq_node);
	list_del(&qp->recv_cq_node);
	list_del(&qp->srq_node);

	if (is_special(qp->type)) {
		dev->special_qps[qp_number(qp)] = NULL;
		device_free(dev, qp, dev->qp_ops->size);
	} else {
		device_delete_object(dev, &dev->qps, &qp->object, dev->qp_ops->size);
	}
}

enum verbena_cmd_status qp_destroy_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct qp *qp = qp_find(dev, le32toh(cmd->id));

	if (!qp)
		return VERBENA_CMD_NO_OBJECT;
	qp_destroy(qp);
	return VERBENA_CMD_OK;
}

bool qp_destroy_any(struct device *dev)
{
	struct qp *qp = list_first(&dev->all_qps, struct qp, node);

	if (!qp)
		return false;
	qp_destroy(qp);
	return true;
}
