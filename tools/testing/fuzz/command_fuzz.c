// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest's commands, work requests and memory, on each transport. */
#include "fabric/mad.h"
#include "fuzz.h"

#define MAX_SAMPLES 64

/* Valid commands, which the input then changes. */
static struct verbena_cmd samples[MAX_SAMPLES];
static unsigned int num_samples;

static void *add_sample(u16 op, u32 id)
{
	must(num_samples < MAX_SAMPLES);
	samples[num_samples] = (struct verbena_cmd){ .op = htole16(op), .id = htole32(id) };
	return samples[num_samples++].body;
}

static void sample_latest(struct guest *guest)
{
	const struct verbena_cmd *cmd =
		&guest->commands[(guest->command_index - 1) % VERBENA_CMD_SLOTS];

	memcpy(add_sample(le16toh(cmd->op), le32toh(cmd->id)), cmd->body, sizeof(cmd->body));
}

/* The commands that need little more than an object's number. */
static void sample_plain_commands(const struct actor *actor)
{
	add_sample(VERBENA_CMD_QUERY_COUNTERS, 0);
	add_sample(VERBENA_CMD_CLEAR_GID, 0);
	add_sample(VERBENA_CMD_DESTROY_CQ, actor->cq->id);
	*(struct verbena_cmd_moderation *)add_sample(VERBENA_CMD_MODERATE_CQ, actor->cq->id) =
		(struct verbena_cmd_moderation){ htole16(4), htole16(100) };
	for (int op = VERBENA_CMD_ARM_SRQ; op < VERBENA_CMD_DESTROY_SRQ; op++)
		add_sample(op, actor->srq->id);
	/* The next number is the XRC SRQ's. */
	add_sample(VERBENA_CMD_DESTROY_SRQ, actor->srq->id + 1);
	for_each_in(key, actor->keys)
		add_sample(VERBENA_CMD_DESTROY_MR, *key);
	add_sample(VERBENA_CMD_QUERY_QP, actor->qps[0]->qpn);
	add_sample(VERBENA_CMD_DESTROY_QP, actor->qps[0]->qpn);
}

/* Sends a MAD to the port's own agent, or by a directed route to the switch or beyond. */
static void send_mad(struct actor *actor, struct guest_qp *smi, struct input *input)
{
	static const u8 classes[] = { MAD_CLASS_DIRECTED, MAD_CLASS_SUBNET, MAD_CLASS_PERFORMANCE };
	struct verbena_av av = { .dlid = htole16(PERMISSIVE_LID) };
	struct verbena_cmd cmd = {};
	struct mad *mad = (struct mad *)cmd.body;
	u8 how = take(input, 1);

	*mad = (struct mad){
		.base_version = MAD_VERSION,
		.class = take_one_of(input, classes),
		.class_version = MAD_VERSION,
		.method = how & 1 ? MAD_SET : MAD_GET,
		.hop_pointer = 1,
		.hop_count = 1 + (how >> 1) % 2,
		.directed_slid = PERMISSIVE_LID,
		.directed_dlid = PERMISSIVE_LID,
		.initial_path = { 0, 1, 1 + (how >> 2) % 2 },
	};
	mad->attribute = htobe16(SMP_NODE_DESCRIPTION + take(input, 1) % 16);
	mad->modifier = htobe32(take(input, 1) % 4);
	take_changes(input, mad->data, sizeof(mad->data));
	take_changes(input, mad, sizeof(*mad));
	if (how & BIT(4))
		av.dlid = htole16(take(input, 1) % 4);

	if (how & BIT(5))
		guest_try(actor->guest, VERBENA_CMD_IB_MAD, 0, &cmd);
	else
		post_work(smi, &(struct work){ .op = VERBENA_OP_SEND, .av = &av, .unsignaled = true,
					       .inline_data = mad, .length = sizeof(*mad) });
}

/* What a driver does first on InfiniBand. Returns QP 0. */
static struct guest_qp *start_management(struct actor *actor)
{
	struct qp_spec spec = { .send_cq = actor->cq, .max_inline = VERBENA_MAD_SIZE };
	struct guest_qp *smi = guest_create_qp(actor->guest, VERBENA_QP_SMI, &spec);

	guest_run(actor->guest, VERBENA_CMD_IB_SET_PORT, 0, NULL);
	qp_start(smi);
	return smi;
}

static void sample_link_commands(struct stage *stage)
{
	struct verbena_cmd_ethernet *ethernet = add_sample(VERBENA_CMD_SET_ETHERNET, 0);
	struct verbena_cmd_mcast *group =
		add_sample(VERBENA_CMD_ATTACH_MCAST,
			   stage->actors[0].qps[3] ? stage->actors[0].qps[3]->qpn : 0);

	*ethernet = (struct verbena_cmd_ethernet){ htole16(1500), VERBENA_ETH_UP, 1 };
	memcpy(ethernet->macs, stage->actors[0].guest->device.mac, sizeof(ethernet->macs[0]));
	group->gid[0] = 0xff;

	add_sample(VERBENA_CMD_IB_SET_PORT, 0);
	add_sample(VERBENA_CMD_IW_NEXT_EVENT, 0);
	add_sample(VERBENA_CMD_IW_REJECT, 0);
	add_sample(VERBENA_CMD_IW_ABORT, 0);
	add_sample(VERBENA_CMD_IW_UNLISTEN, 0);
	((struct verbena_cmd_iw_listen *)add_sample(VERBENA_CMD_IW_LISTEN, 0))->local.port = 1;
	for (unsigned int i = 0; i < 2; i++) {
		struct verbena_cmd_iw_conn *conn = add_sample(VERBENA_CMD_IW_CONNECT + i, 0);
		const struct actor *actor = &stage->actors[i], *peer = &stage->actors[1 - i];

		memcpy(conn->local.ip, actor->guest->gids[0], sizeof(conn->local.ip));
		memcpy(conn->remote.ip, peer->guest->gids[0], sizeof(conn->remote.ip));
		conn->local.port = 2;
		conn->remote.port = 1;
		conn->qpn = htole32(actor->qps[0]->qpn);
		conn->offer.ird = 2;
		conn->offer.ord = 2;
	}
}

/* The ID that was last returned by a command: of a new object, or of a connection request. */
static u32 latest;
static struct guest_qp *smi_qps[2];

static void run_sample(struct actor *actor, u16 op, u32 id, struct verbena_cmd cmd)
{
	if (guest_try(actor->guest, op, id, &cmd) != VERBENA_CMD_OK)
		return;
	if (op == VERBENA_CMD_IW_NEXT_EVENT)
		cmd.id = ((struct verbena_cmd_iw_event *)cmd.body)->id;
	latest = le32toh(cmd.id) ?: latest;
}

/* The first @steps of listening, connecting, fetching the request and accepting it. */
static void start_connection(struct stage *stage, unsigned int steps)
{
	static const u16 ops[] = {
		VERBENA_CMD_IW_LISTEN, VERBENA_CMD_IW_CONNECT, VERBENA_CMD_IW_NEXT_EVENT,
		VERBENA_CMD_IW_ACCEPT,
	};

	for (unsigned int i = 0; i < steps; i++) {
		const struct verbena_cmd *cmd = samples;

		while (le16toh(cmd->op) != ops[i])
			cmd++;
		/* The first guest calls, and the second answers. */
		run_sample(&stage->actors[ops[i] == VERBENA_CMD_IW_CONNECT ? 0 : 1], ops[i], latest,
			   *cmd);
		sim_run(stage->sim, 5 * NSEC_PER_MSEC);
	}
}

static void run_command(struct actor *actor, struct input *input)
{
	struct verbena_cmd cmd = samples[take(input, 1) % num_samples];
	u8 how = take(input, 1);
	u16 op = how & BIT(7) ? take(input, 1) : le16toh(cmd.op);
	const u32 ids[] = {
		le32toh(cmd.id),
		latest,
		actor->cq->id,
		actor->srq->id,
		actor->srq->id + 1,
		actor->qps[0]->qpn + (how >> 4) % 8,
		actor->keys[(how >> 4) % STAGE_KEYS],
		(how >> 4) % 8,
	};

	take_changes(input, cmd.body, how & BIT(3) ? sizeof(cmd.body) : 80);
	run_sample(actor, op, ids[how % ARRAY_SIZE(ids)], cmd);
}

static void modify_qp(struct actor *actor, struct input *input)
{
	struct guest_qp *qp = take_one_of(input, actor->qps);
	u8 state = take(input, 1) % 8;

	if (!qp)
		return;
	take_changes(input, &qp->attr, sizeof(qp->attr));
	qp_try_modify(qp, state, take(input, 3));
}

static void add_fault(struct actor *actor, struct input *input)
{
	struct fault_spec spec = {
		.action = take(input, 1) % (FAULT_CORRUPT + 1),
		.qpn = NO_QPN,
		.ops = ~0U,
		.directions = DIRECTION_IN | DIRECTION_OUT,
		.delay = NSEC_PER_MSEC,
		.undetected = true,
	};
	struct error err;

	spec.every = 2 + take(input, 1) % 8;
	fault_add(&sim_port_of(actor->guest)->fabric_port, &spec, &err);
}

/* Makes the actor's region on-demand, gives and takes its pages, or answers its faults. */
static void page(struct actor *actor, struct input *input)
{
	struct region *region = actor->mr->region;
	struct guest *guest = actor->guest;
	struct verbena_cmd_faults fetched;
	struct verbena_cmd cmd = {};
	u8 how = take(input, 1);

	if (how & BIT(0)) {
		*(__le64 *)(guest->ram + le64toh(region->buf.addr) - GUEST_RAM_BUS) |=
			htole64(VERBENA_PTE_PRESENT);
		cmd.mr = (struct verbena_cmd_mr){
			region->buf, htole64(actor->mr->iova), htole64(STAGE_MEMORY),
			htole32(GUEST_PD), htole32(ACCESS_ALL | VERBENA_ACCESS_ON_DEMAND),
		};
		guest_try(guest, VERBENA_CMD_MODIFY_MR, actor->mr->key, &cmd);
	}
	for (u32 i = 0; how & BIT(1) && i < DIV_ROUND_UP(STAGE_MEMORY, GUEST_PAGE); i++)
		region->leaves[i] ^= htole64(~take(input, 1) & VERBENA_PTE_FLAGS);
	if (how & BIT(2) || guest_try(guest, VERBENA_CMD_FETCH_FAULTS, 0, &cmd))
		return;

	memcpy(&fetched, cmd.body, sizeof(fetched));
	for (u32 i = 0; i < min_t(u32, le32toh(fetched.count), VERBENA_FAULTS_PER_CMD); i++) {
		fetched.faults[i].failed = how & BIT(3);
		memcpy(cmd.body, &fetched.faults[i], sizeof(fetched.faults[i]));
		take_changes(input, cmd.body, sizeof(fetched.faults[i]));
		guest_try(guest, VERBENA_CMD_RESOLVE_FAULT, 0, &cmd);
	}
}

/* Steers frames to a new raw QP, or destroys the latest flow. */
static void steer(struct actor *actor, struct input *input)
{
	struct qp_spec spec = { .send_cq = actor->cq, .depth = 1, .flags = VERBENA_QP_STEERED };
	struct verbena_cmd cmd = {};
	struct verbena_cmd_flow *flow = (struct verbena_cmd_flow *)cmd.body;
	u8 how = take(input, 1);

	if (how & BIT(0)) {
		run_sample(actor, VERBENA_CMD_DESTROY_FLOW, latest, cmd);
		return;
	}
	if (actor->qps[4] && !actor->qps[4]->spec.flags && how & BIT(1)) {
		struct guest_qp *qp;
		int status;

		qp = guest_try_create_qp(actor->guest, VERBENA_QP_RAW, &spec, &status);
		actor->qps[4] = qp ?: actor->qps[4];
		for (int state = VERBENA_QPS_INIT; qp && state <= VERBENA_QPS_RTS; state++)
			qp_try_modify(qp, state, 0);
	}
	flow->type = (how >> 2) % VERBENA_FLOW_TYPES;
	flow->to.qpns[0] = htole32(actor->qps[4] ? actor->qps[4]->qpn : 0);
	take_changes(input, flow, sizeof(*flow));
	run_sample(actor, VERBENA_CMD_CREATE_FLOW, 0, cmd);
}

static void act(struct stage *stage, struct input *input)
{
	u8 choice = take(input, 1);
	struct actor *actor = &stage->actors[choice & 1], *peer = &stage->actors[~choice & 1];
	struct guest *guest = actor->guest;

	switch (choice / 2 < 112 ? choice / 2 % 10 : choice / 2) {
	case 0 ... 2:
		/* With no subnet manager, nothing else gets far on InfiniBand. */
		if (guest->device.transport == VERBENA_TRANSPORT_IB)
			send_mad(actor, smi_qps[choice & 1], input);
		else
			actor_post(actor, peer, input, choice & BIT(7));
		break;
	case 3 ... 4:
		run_command(actor, input);
		break;
	case 5:
		modify_qp(actor, input);
		break;
	case 6:
		/* Rings, control blocks and page trees. */
		take_changes(input, guest->ram + take(input, 2) * 64 % guest->ram_used, 64);
		break;
	case 7:
		add_fault(actor, input);
		break;
	case 112 ... 123:
		page(actor, input);
		break;
	case 124 ... 127:
		steer(actor, input);
		break;
	default:
		stage_run(stage, input);
	}
}

void fuzz(struct input *input)
{
	static const enum verbena_transport transports[] = {
		VERBENA_TRANSPORT_ROCE, VERBENA_TRANSPORT_ROCE, VERBENA_TRANSPORT_IWARP,
		VERBENA_TRANSPORT_IB,
	};
	enum verbena_transport transport = take_one_of(input, transports);
	struct stage stage;

	num_samples = 0;
	latest = 0;
	stage_create(&stage, transport, sample_latest);
	sample_plain_commands(&stage.actors[0]);
	sample_link_commands(&stage);
	if (transport == VERBENA_TRANSPORT_IWARP)
		start_connection(&stage, take(input, 1) % 5);
	for (unsigned int i = 0; transport == VERBENA_TRANSPORT_IB && i < 2; i++)
		smi_qps[i] = start_management(&stage.actors[i]);

	while (input->left)
		act(&stage, input);
	stage_run(&stage, input);
	stage_destroy(&stage);
}
