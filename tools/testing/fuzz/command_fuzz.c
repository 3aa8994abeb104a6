// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest's commands, work requests and memory, on each transport. */
#include <rdma/verbena_hw_link.h>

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

static void sample_mad(u8 class, u8 attribute)
{
	static const u8 get[] = { 1, 0, 1, 1 };
	u8 *mad = memcpy(add_sample(VERBENA_CMD_IB_MAD, 0), get, sizeof(get));

	mad[1] = class;
	mad[17] = attribute;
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
	sample_mad(0x01, 0x15);
	sample_mad(0x81, 0x16);
	sample_mad(0x04, 0x12);

	add_sample(VERBENA_CMD_IW_NEXT_EVENT, 0);
	((struct verbena_cmd_iw_listen *)add_sample(VERBENA_CMD_IW_LISTEN, 0))->local.port = 1;
	for (unsigned int i = 0; i < 4; i++) {
		struct verbena_cmd_iw_conn *conn =
			add_sample(i < 2 ? VERBENA_CMD_IW_CONNECT : VERBENA_CMD_IW_ACCEPT, 0);
		const struct actor *actor = &stage->actors[i % 2];

		memcpy(conn->local.ip, actor->guest->gids[0], sizeof(conn->local.ip));
		memcpy(conn->remote.ip, stage->actors[!(i % 2)].guest->gids[0],
		       sizeof(conn->remote.ip));
		conn->remote.port = 1;
		conn->qpn = htole32(actor->qps[0]->qpn);
		conn->offer.ird = 2;
		conn->offer.ord = 2;
	}
}

/* @latest is the number that the last command to make something, or to fetch a request, gave. */
static void run_command(struct actor *actor, struct input *input, u32 *latest)
{
	struct verbena_cmd cmd = samples[take(input, 1) % num_samples];
	u8 how = take(input, 1);
	u16 op = how & BIT(7) ? take(input, 1) : le16toh(cmd.op);
	const u32 ids[] = {
		le32toh(cmd.id),
		*latest,
		actor->cq->id,
		actor->srq->id,
		actor->srq->id + 1,
		actor->qps[0]->qpn + (how >> 4) % 8,
		actor->keys[(how >> 4) % STAGE_KEYS],
		(how >> 4) % 8,
	};

	take_changes(input, cmd.body, how & BIT(3) ? sizeof(cmd.body) : 80);
	if (guest_try(actor->guest, op, ids[how % ARRAY_SIZE(ids)], &cmd) != VERBENA_CMD_OK)
		return;
	if (op == VERBENA_CMD_IW_NEXT_EVENT)
		cmd.id = ((struct verbena_cmd_iw_event *)cmd.body)->id;
	*latest = le32toh(cmd.id) ?: *latest;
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

static void act(struct stage *stage, struct input *input, u32 *latest)
{
	u8 choice = take(input, 1);
	struct actor *actor = &stage->actors[choice & 1], *peer = &stage->actors[!(choice & 1)];
	struct guest *guest = actor->guest;

	switch (choice / 2 % 10) {
	case 0 ... 2:
		actor_post(actor, peer, input, choice & BIT(7));
		break;
	case 3 ... 4:
		run_command(actor, input, latest);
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
	struct stage stage;
	u32 latest = 0;

	num_samples = 0;
	stage_create(&stage, take_one_of(input, transports), sample_latest);
	sample_link_commands(&stage);
	while (input->left)
		act(&stage, input, &latest);
	stage_run(&stage, input);
	stage_destroy(&stage);
}
