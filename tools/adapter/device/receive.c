// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device/cq.h"
#include "device/qp.h"

enum take_result recv_queue_take(struct recv_queue *queue, struct receive *recv)
{
	const struct verbena_recv_wqe *entry = ring_entry(&queue->ring, queue->next);
	u32 room = (ring_stride(&queue->ring) - sizeof(*entry)) / sizeof(struct verbena_sge);
	const struct verbena_sge *sges;

	if (unlikely(!entry))
		return TAKE_BROKEN;
	if (!entry_is_valid(entry, queue->next))
		return TAKE_EMPTY;
	recv->index = queue->next++;
	ring_prefetch(&queue->ring, entry);

	sges = (const struct verbena_sge *)(entry + 1);
	recv->tag = le32toh(READ_ONCE(entry->tag));
	recv->num_sge = READ_ONCE(entry->num_sge);
	recv->malformed = recv->num_sge > min_t(u32, room, VERBENA_MAX_SGE);
	if (unlikely(recv->malformed))
		recv->num_sge = 0;
	recv->capacity = 0;
	for (unsigned int i = 0; i < recv->num_sge; i++) {
		recv->sges[i] = sges[i];
		/* The guest can still change the entry, so the length is taken from the copy. */
		barrier();
		recv->capacity += le32toh(recv->sges[i].length);
	}
	return TAKE_DONE;
}

bool recv_queue_put_back(struct recv_queue *queue, const struct receive *recv)
{
	if (queue->next != recv->index + 1)
		return false;
	queue->next--;
	return true;
}

static __cold void srq_break(struct srq *srq)
{
	struct qp *qp;

	srq->broken = true;
	event_raise(srq->user.dev, 0, &srq->events, VERBENA_EV_SRQ_ERR);
	list_for_each_entry(qp, &srq->qps, srq_node)
		qp_fail_later(qp, VERBENA_EV_QP_FATAL);
}

enum take_result srq_take(struct srq *srq, struct receive *recv)
{
	enum take_result result = srq->broken ? TAKE_BROKEN : recv_queue_take(&srq->queue, recv);

	if (unlikely(result == TAKE_BROKEN) && !srq->broken)
		srq_break(srq);
	if (result == TAKE_DONE && srq->limit &&
	    !ring_has(&srq->queue.ring, srq->queue.next + srq->limit - 1)) {
		srq->limit = 0;
		event_raise(srq->user.dev, 0, &srq->events, VERBENA_EV_SRQ_LIMIT);
	}
	return result;
}

enum verbena_cmd_status srq_create_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	const struct verbena_cmd_srq *hw = &cmd->srq;
	struct cq *cq = hw->xrcd ? cq_find(dev, le32toh(hw->cq)) : NULL;
	struct ring ring;
	struct srq *srq;

	if (!ring_init(&ring, &dev->bus.dma, &hw->ring, VERBENA_MAX_WR) ||
	    le32toh(hw->limit) > ring_size(&ring) || (hw->xrcd && !cq))
		return VERBENA_CMD_INVALID;
	srq = device_new_object(dev, &dev->srqs, sizeof(*srq));
	if (!srq)
		return VERBENA_CMD_NO_RESOURCES;

	srq->queue = (struct recv_queue){ ring, VERBENA_RING_START };
	srq->user = (struct key_user){
		.dev = dev,
		.pd = le32toh(hw->pd),
		.qpn = NO_QPN,
		.kernel = le32toh(hw->context) == VERBENA_KERNEL_CONTEXT,
	};
	srq->limit = le32toh(hw->limit);
	srq->xrcd = le32toh(hw->xrcd);
	srq->cookie = le32toh(hw->cookie);
	srq->cq = cq;
	if (cq)
		cq->srqs++;
	list_init(&srq->qps);
	event_source_init(&srq->events, srq->object.id);
	cmd->id = htole32(srq->object.id);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status srq_arm_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct srq *srq = srq_find(dev, le32toh(cmd->id));

	if (!srq)
		return VERBENA_CMD_NO_OBJECT;
	if (le32toh(cmd->srq.limit) > ring_size(&srq->queue.ring))
		return VERBENA_CMD_INVALID;
	srq->limit = le32toh(cmd->srq.limit);
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status srq_resize_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct srq *srq = srq_find(dev, le32toh(cmd->id));
	struct ring ring;

	if (!srq)
		return VERBENA_CMD_NO_OBJECT;
	if (!ring_init(&ring, &dev->bus.dma, &cmd->srq.ring, VERBENA_MAX_WR))
		return VERBENA_CMD_INVALID;
	srq->queue.ring = ring;
	return VERBENA_CMD_OK;
}

enum verbena_cmd_status srq_query_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct srq *srq = srq_find(dev, le32toh(cmd->id));

	if (!srq)
		return VERBENA_CMD_NO_OBJECT;
	cmd->srq.limit = htole32(srq->limit);
	return VERBENA_CMD_OK;
}

static void srq_destroy(struct device *dev, struct srq *srq)
{
	if (srq->cq)
		srq->cq->srqs--;
	event_source_cancel(&srq->events);
	device_delete_object(dev, &dev->srqs, &srq->object, sizeof(*srq));
}

enum verbena_cmd_status srq_destroy_cmd(struct device *dev, struct verbena_cmd *cmd)
{
	struct srq *srq = srq_find(dev, le32toh(cmd->id));

	if (!srq)
		return VERBENA_CMD_NO_OBJECT;
	if (!list_empty(&srq->qps))
		return VERBENA_CMD_BUSY;
	srq_destroy(dev, srq);
	return VERBENA_CMD_OK;
}

bool srq_destroy_any(struct device *dev)
{
	struct srq *srq = (struct srq *)table_any(&dev->srqs);

	if (!srq)
		return false;
	srq_destroy(dev, srq);
	return true;
}
