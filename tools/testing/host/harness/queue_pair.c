// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs and their work requests. */
#include "harness/verbs.h"

#define INIT_ATTRS	(VERBENA_ATTR_ACCESS | VERBENA_ATTR_PKEY_INDEX | VERBENA_ATTR_QKEY)
#define RTR_ATTRS	(VERBENA_ATTR_AV | VERBENA_ATTR_PATH_MTU | VERBENA_ATTR_DEST_QPN | \
			 VERBENA_ATTR_RQ_PSN | VERBENA_ATTR_MAX_DEST_RD_ATOMIC | \
			 VERBENA_ATTR_MIN_RNR_TIMER)
#define RTS_ATTRS	(VERBENA_ATTR_SQ_PSN | VERBENA_ATTR_TIMEOUT | VERBENA_ATTR_RETRY_CNT | \
			 VERBENA_ATTR_RNR_RETRY | VERBENA_ATTR_MAX_RD_ATOMIC)

static struct verbena_cmd_qp_attr default_attr(void)
{
	return (struct verbena_cmd_qp_attr){
		.access = htole32(ACCESS_REMOTE),
		.qkey = htole32(GUEST_QKEY),
		/* Just short of the wrap, so that most tests cross it. */
		.sq_psn = htole32(0xfffffd),
		.path_mtu = 5,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 12,
		.max_rd_atomic = VERBENA_MAX_RD_ATOMIC,
		.max_dest_rd_atomic = VERBENA_MAX_RD_ATOMIC,
		.sqd_notify = 1,
	};
}

static bool sends(const struct guest_qp *qp)
{
	return qp->type != VERBENA_QP_XRC_TGT;
}

static bool receives(const struct guest_qp *qp)
{
	return qp->type != VERBENA_QP_XRC_TGT && qp->type != VERBENA_QP_XRC_INI;
}

static void release_qp(struct guest_object *object)
{
	struct guest_qp *qp = container_of(object, struct guest_qp, object);

	verbena_wq_cleanup(&qp->sq.wq);
	verbena_wq_cleanup(&qp->rq);
	free(qp);
}

static void discard_qp(struct guest_qp *qp)
{
	if (qp->sq_region)
		region_destroy(qp->sq_region);
	if (qp->rq_region)
		region_destroy(qp->rq_region);
	guest_release(&qp->object);
}

static void make_queues(struct guest_qp *qp, struct verbena_cmd_qp *cmd)
{
	const struct qp_spec *spec = &qp->spec;
	struct verbena_wq_caps recv = { .max_wr = spec->depth ?: 64,
					.max_sge = spec->max_sge ?: 4 };
	struct verbena_wq_caps send = recv;
	struct guest *guest = qp->guest;

	if (sends(qp)) {
		send.max_inline = spec->max_inline;
		must(!verbena_sq_size(&send, qp->type, &verbena_abi_limits));
		qp->sq_region = region_for_ring(guest, send.shape, &cmd->sq);
		must(!verbena_sq_init(&qp->sq, qp->sq_region->data, &send, &guest->dead, qp->type,
				      guest->device.transport));
		cmd->send_cq = htole32(spec->send_cq->id);
	}
	if (!receives(qp))
		return;
	cmd->recv_cq = htole32(spec->recv_cq->id);
	if (spec->srq) {
		cmd->srq = htole32(spec->srq->id);
		return;
	}
	must(!verbena_rq_size(&recv, &verbena_abi_limits));
	qp->rq_region = region_for_ring(guest, recv.shape, &cmd->rq);
	must(!verbena_wq_init(&qp->rq, qp->rq_region->data, &recv, &guest->dead));
}

static void attach_queues(struct guest_qp *qp, u32 cookie)
{
	struct verbena_cq_source source = {
		.qpn = qp->qpn,
		.owner = qp,
		.connected = qp->type == VERBENA_QP_RC || qp->type == VERBENA_QP_UC,
	};

	qp->send_source = source;
	qp->send_source.wq = &qp->sq.wq;
	qp->recv_source = source;
	if (qp->spec.srq)
		qp->recv_source.srq = &qp->spec.srq->ring;
	else
		qp->recv_source.wq = &qp->rq;

	if (sends(qp))
		verbena_cq_attach(&qp->spec.send_cq->ring, &qp->send_source, cookie, false);
	if (receives(qp))
		verbena_cq_attach(&qp->spec.recv_cq->ring, &qp->recv_source, cookie, true);
}

struct guest_qp *guest_try_create_qp(struct guest *guest, enum verbena_qp_type type,
				     const struct qp_spec *spec, int *status)
{
	bool kernel = spec->kernel || type == VERBENA_QP_SMI || type == VERBENA_QP_GSI;
	struct guest_qp *qp = must_alloc(sizeof(*qp));
	u32 cookie = guest->next_cookie++;
	struct verbena_cmd cmd = { .qp = {
		.context = htole32(kernel ? VERBENA_KERNEL_CONTEXT : GUEST_CONTEXT),
		.pd = htole32(spec->pd ?: GUEST_PD),
		.xrcd = htole32(spec->xrcd),
		.cookie = htole32(cookie),
		.type = type,
		.flags = spec->flags,
	} };

	guest_adopt(guest, &qp->object, release_qp);
	qp->guest = guest;
	qp->type = type;
	qp->context = le32toh(cmd.qp.context);
	qp->attr = default_attr();
	qp->spec = *spec;
	qp->spec.recv_cq = spec->recv_cq ?: spec->send_cq;
	make_queues(qp, &cmd.qp);

	*status = guest_try(guest, VERBENA_CMD_CREATE_QP, 0, &cmd);
	if (*status) {
		discard_qp(qp);
		return NULL;
	}
	qp->qpn = le32toh(cmd.id);
	attach_queues(qp, cookie);
	return qp;
}

struct guest_qp *guest_create_qp(struct guest *guest, enum verbena_qp_type type,
				 const struct qp_spec *spec)
{
	int status;
	struct guest_qp *qp = guest_try_create_qp(guest, type, spec, &status);

	if (!qp)
		harness_fail("creating a QP of type %d has status %d", type, status);
	return qp;
}

void guest_destroy_qp(struct guest_qp *qp)
{
	guest_run(qp->guest, VERBENA_CMD_DESTROY_QP, qp->qpn, NULL);
	if (sends(qp))
		verbena_cq_detach(&qp->spec.send_cq->ring, &qp->send_source);
	if (receives(qp))
		verbena_cq_detach(&qp->spec.recv_cq->ring, &qp->recv_source);
	discard_qp(qp);
}

struct verbena_cmd_qp_attr qp_query(struct guest_qp *qp)
{
	struct verbena_cmd cmd = {};

	guest_run(qp->guest, VERBENA_CMD_QUERY_QP, qp->qpn, &cmd);
	return cmd.qp_attr;
}

static void reset_queues(struct guest_qp *qp)
{
	if (sends(qp)) {
		verbena_cq_purge(&qp->spec.send_cq->ring, &qp->send_source);
		verbena_sq_reset(&qp->sq);
	}
	if (receives(qp))
		verbena_cq_purge(&qp->spec.recv_cq->ring, &qp->recv_source);
	if (qp->rq_region)
		verbena_wq_reset(&qp->rq);
}

int qp_try_modify(struct guest_qp *qp, enum verbena_qp_state state, u32 mask)
{
	struct verbena_cmd cmd = { .qp_attr = qp->attr };
	int status;

	cmd.qp_attr.cur_state = qp->attr.state;
	cmd.qp_attr.state = state;
	cmd.qp_attr.mask = htole32(mask);
	status = guest_try(qp->guest, VERBENA_CMD_MODIFY_QP, qp->qpn, &cmd);
	if (status == VERBENA_CMD_BAD_STATE)
		qp->attr.state = cmd.qp_attr.cur_state;
	if (status)
		return status;
	qp->attr.state = state;
	if (state == VERBENA_QPS_RESET)
		reset_queues(qp);
	return VERBENA_CMD_OK;
}

static u32 attributes_for(const struct guest_qp *qp, enum verbena_qp_state state)
{
	bool connected = !verbena_is_datagram(qp->type) && qp->type != VERBENA_QP_RAW;

	switch (state) {
	case VERBENA_QPS_INIT:
		return INIT_ATTRS;
	case VERBENA_QPS_RTR:
		return connected ? RTR_ATTRS : 0;
	case VERBENA_QPS_RTS:
		return qp->attr.state == VERBENA_QPS_RTR ? RTS_ATTRS : 0;
	case VERBENA_QPS_SQD:
		return VERBENA_ATTR_SQD_NOTIFY;
	default:
		return 0;
	}
}

void qp_move_to(struct guest_qp *qp, enum verbena_qp_state state)
{
	int status = qp_try_modify(qp, state, attributes_for(qp, state));

	/* The adapter has moved the QP since, and the refusal has said where to. */
	if (status == VERBENA_CMD_BAD_STATE && qp->attr.state != VERBENA_QPS_ERR)
		status = qp_try_modify(qp, state, attributes_for(qp, state));
	if (status)
		harness_fail("moving QP %#x to state %d has status %d", qp->qpn, state, status);
}

void qp_start(struct guest_qp *qp)
{
	qp_move_to(qp, VERBENA_QPS_INIT);
	qp_move_to(qp, VERBENA_QPS_RTR);
	if (sends(qp))
		qp_move_to(qp, VERBENA_QPS_RTS);
}

void qp_aim(struct guest_qp *qp, struct guest_qp *peer)
{
	qp->attr.av = guest_av(peer->guest, qp->attr.av.sgid_index);
	qp->attr.dest_qpn = htole32(peer->qpn);
	qp->attr.rq_psn = peer->attr.sq_psn;
	if (peer->type == VERBENA_QP_XRC_TGT && peer->spec.srq)
		qp->peer_srqn = peer->spec.srq->id;
}

void qp_connect(struct guest_qp *a, struct guest_qp *b)
{
	qp_aim(a, b);
	qp_aim(b, a);
	qp_start(a);
	qp_start(b);
}

static void set_operands(const struct guest_qp *qp, struct verbena_wr *wr, const struct work *work)
{
	verbena_wr_set_remote(wr, work->remote.addr, work->remote.key);
	verbena_wr_set_xrc(wr, work->srqn ?: qp->peer_srqn);
	wr->wqe->imm = work->imm;

	switch (work->op) {
	case VERBENA_OP_SEND_INV:
	case VERBENA_OP_LOCAL_INV:
		verbena_wr_set_invalidate(wr, work->key);
		break;
	case VERBENA_OP_CMP_SWAP:
	case VERBENA_OP_FETCH_ADD:
		verbena_wr_set_atomic(wr, work->compare_add, work->swap);
		break;
	case VERBENA_OP_ATOMIC_WRITE:
		verbena_wr_set_atomic_write(wr, &work->compare_add);
		break;
	case VERBENA_OP_FLUSH:
		verbena_wr_set_flush(wr, work->length, work->flush_type, work->flush_level);
		break;
	case VERBENA_OP_REG_MR:
		verbena_wr_set_reg(wr, &work->pages->buf, work->length, work->access);
		break;
	case VERBENA_OP_BIND_MW1:
	case VERBENA_OP_BIND_MW2:
		verbena_wr_set_bind(wr, work->key, work->length, work->access);
		break;
	default:
		break;
	}
}

int post_prepare(struct guest_qp *qp, const struct work *work, struct verbena_send_wqe **wqe)
{
	u8 flags = work->flags | (work->unsignaled ? 0 : VERBENA_SEND_SIGNALED);
	struct verbena_sq *sq = &qp->sq;
	struct verbena_wr wr;
	int err;

	err = verbena_sq_check_state(sq) ?: verbena_sq_reserve(sq, &wr, work->op, flags, work->id);
	if (err)
		return err;
	*wqe = wr.wqe;
	set_operands(qp, &wr, work);
	if (verbena_is_datagram(qp->type))
		verbena_wr_set_ud(&wr, work->av ?: &qp->attr.av,
				  work->av ? work->qpn : le32toh(qp->attr.dest_qpn),
				  work->qkey ?: le32toh(qp->attr.qkey));

	if (work->inline_data)
		err = verbena_wr_set_inline(sq, &wr, 0, work->inline_data, work->length);
	else if (work->sges)
		err = verbena_wr_set_sges(sq, &wr, work->sges, work->num_sge);
	else if (work->local.lkey)
		err = verbena_wr_set_sges(sq, &wr, &work->local, 1);
	if (err)
		verbena_sq_cancel(sq);
	return err;
}

int post_work(struct guest_qp *qp, const struct work *work)
{
	struct verbena_send_wqe *wqe;
	int err = post_prepare(qp, work, &wqe);

	if (!err)
		post_commit(qp);
	return err;
}

int post_recv_list(struct guest_qp *qp, u64 id, const struct verbena_cpu_sge *sges, u32 count)
{
	int err;

	if (qp->spec.srq)
		return verbena_srq_post(&qp->spec.srq->ring, id, sges, count);
	err = verbena_rq_check_state(&qp->rq) ?: verbena_rq_post(&qp->rq, id, sges, count);
	if (!err && verbena_rq_commit(&qp->rq))
		guest_doorbell(qp->guest, qp->context, qp->qpn);
	return err;
}

void post_recv(struct guest_qp *qp, u64 id, struct verbena_cpu_sge sge)
{
	must(!post_recv_list(qp, id, &sge, 1));
}
