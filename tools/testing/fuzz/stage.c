// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fuzz.h"

#define MAX_STEPS 64

static const enum verbena_qp_type types[2][STAGE_QPS] = {
	{ VERBENA_QP_RC, VERBENA_QP_RC, VERBENA_QP_UC, VERBENA_QP_UD, VERBENA_QP_RAW,
	  VERBENA_QP_XRC_TGT },
	{ VERBENA_QP_RC, VERBENA_QP_RC, VERBENA_QP_UC, VERBENA_QP_UD, VERBENA_QP_RAW,
	  VERBENA_QP_XRC_INI },
};

static void ignore(struct guest *guest)
{
}

static void actor_create(struct actor *actor, struct guest *guest,
			 void (*made)(struct guest *guest))
{
	struct mr_spec mr = { .region = { .length = STAGE_MEMORY, .levels = 2 } };
	struct guest_srq *xrc_srq;
	int status;

	made(guest);
	guest->ring_layout = REGION_PAGED;
	actor->guest = guest;
	actor->cq = guest_create_cq(guest, &(struct cq_spec){ .entries = 32 });
	made(guest);
	actor->srq = guest_create_srq(guest, &(struct srq_spec){ .depth = 8 });
	xrc_srq = guest_create_srq(guest,
				   &(struct srq_spec){ .depth = 8, .xrcd = 1, .cq = actor->cq });
	made(guest);
	actor->mr = guest_create_mr(guest, &mr);
	made(guest);

	actor->keys[0] = actor->mr->key;
	for (mr.type = VERBENA_MR_FAST_REG; mr.type <= VERBENA_MR_WINDOW2; mr.type++)
		actor->keys[mr.type] = guest_create_mr(guest, &mr)->key;
	actor->keys[4] = VERBENA_RESERVED_LKEY;
	actor->keys[5] = actor->mr->key;

	for (unsigned int i = 0; i < STAGE_QPS; i++) {
		struct qp_spec qp = { .send_cq = actor->cq, .depth = 16, .kernel = !i, .xrcd = 1 };

		qp.srq = i == 1 ? actor->srq : i == STAGE_QPS - 1 ? xrc_srq : NULL;
		actor->qps[i] = guest_try_create_qp(guest, types[guest->number][i], &qp, &status);
		made(guest);
	}
}

void stage_create(struct stage *stage, enum verbena_transport transport,
		  void (*made)(struct guest *guest))
{
	struct sim *sim = sim_create();
	struct qp_spec spec = {};
	struct guest *guest;

	made = made ?: ignore;
	stage->sim = sim;
	actor_create(&stage->actors[0], sim_boot(sim, sim_add_port(sim, transport, NULL)), made);
	actor_create(&stage->actors[1], sim_boot(sim, sim_add_port(sim, transport, NULL)), ignore);
	for (unsigned int i = 0; i < STAGE_QPS; i++) {
		struct guest_qp *a = stage->actors[0].qps[i], *b = stage->actors[1].qps[i];

		if (a && transport == VERBENA_TRANSPORT_IWARP) {
			/* Connecting them is up to the input. */
			qp_move_to(a, VERBENA_QPS_INIT);
			qp_move_to(b, VERBENA_QPS_INIT);
		} else if (a) {
			a->attr.path_mtu = 3;
			b->attr.path_mtu = 3;
			qp_connect(a, b);
		}
		made(stage->actors[0].guest);
	}

	guest = sim_guest(sim);
	stage->bystanders_memory = guest_register(guest, GUEST_PAGE);
	spec.send_cq = guest_create_cq(guest, NULL);
	stage->bystander = guest_create_qp(guest, VERBENA_QP_RC, &spec);
	qp_aim(stage->bystander, stage->bystander);
	qp_start(stage->bystander);
}

void stage_destroy(struct stage *stage)
{
	static const u8 expected[GUEST_PAGE] = "intact";
	struct guest_mr *mr = stage->bystanders_memory;

	post(stage->bystander, .op = VERBENA_OP_WRITE, .inline_data = expected, .length = 8,
	     .remote = mr_at(mr, 0));
	must(cq_wait(stage->bystander->spec.send_cq).cqe.status == VERBENA_WC_SUCCESS);
	must(!memcmp(mr->data, expected, sizeof(expected)));
	sim_destroy(stage->sim);
}

static struct verbena_cpu_sge take_range(struct input *input, const struct actor *actor)
{
	static const u32 lengths[] = { 8, 0, 1, 60, 1024, 1025, 5000, STAGE_MEMORY };
	struct verbena_cpu_sge sge = mr_sge(actor->mr, take(input, 1) * 8, 0);

	sge.length = take_one_of(input, lengths);
	sge.lkey = take_one_of(input, actor->keys);
	if (sge.lkey == VERBENA_RESERVED_LKEY)
		sge.addr += guest_bus(actor->guest, actor->mr->region->ram) - actor->mr->iova;
	return sge;
}

static void post_receive(struct guest_qp *qp, const struct verbena_cpu_sge *sges, u32 count,
			 struct input *input, bool spoil)
{
	struct verbena_ring *ring = qp->spec.srq ? &qp->spec.srq->ring.wq.ring : &qp->rq.ring;

	if (ring->entries && !post_recv_list(qp, 0, sges, count) && spoil)
		take_changes(input, verbena_ring_entry(ring, ring->index - 1), 64);
}

void actor_post(struct actor *actor, struct actor *peer, struct input *input, bool spoil)
{
	struct guest_qp *qp = take_one_of(input, actor->qps);
	struct verbena_cpu_sge sges[3], far;
	struct verbena_send_wqe *wqe;
	struct work work = {
		.op = take(input, 1) % VERBENA_OP_COUNT,
		.sges = sges,
		.pages = actor->mr->region,
		.access = ACCESS_ALL,
		.flush_type = VERBENA_FLUSH_GLOBAL,
	};

	work.num_sge = (take(input, 1) + 1) % (ARRAY_SIZE(sges) + 1);
	for (u32 i = 0; i < work.num_sge; i++)
		sges[i] = take_range(input, actor);
	if (!qp)
		return;
	if (!work.op || work.op >= VERBENA_OP_RECV || !qp->sq_region) {
		post_receive(qp, sges, work.num_sge, input, spoil);
		return;
	}

	far = take_range(input, BIT(work.op) & VERBENA_OPS_KEYS ? actor : peer);
	work.remote = (struct remote){ far.addr, far.lkey };
	work.length = far.length;
	work.key = work.op >= VERBENA_OP_BIND_MW1 ? take_one_of(input, actor->keys) : far.lkey;
	work.flags = take(input, 1);
	if (post_prepare(qp, &work, &wqe))
		return;
	if (spoil)
		take_changes(input, wqe, BIT(qp->sq.wq.ring.shape.log_stride));
	post_commit(qp);
}

void stage_run(struct stage *stage, struct input *input)
{
	struct verbena_completion done;
	struct sim *sim = stage->sim;
	u8 how = take(input, 1);

	if ((how & BIT(7)) && sim->loop.timers)
		sim->now = max(sim->now, sim->loop.timers->key);
	for (unsigned int steps = 8 + how % MAX_STEPS; steps && sim_step(sim); steps--)
		;
	for_each_in(actor, stage->actors) {
		while ((how & BIT(6)) && verbena_cq_poll(&actor->cq->ring, &done))
			;
		verbena_cq_arm(&actor->cq->ring, how & 1);
	}
}
