// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Frames from an uplink, to QPs that have requests under way. */
#include "fabric/ethernet/ethernet.h"
#include "fabric/ethernet/roce.h"
#include "fabric/ethernet/uplink.h"
#include "fuzz.h"

#define IP_OFFSET		14
#define IP_CHECKSUM_OFFSET	(IP_OFFSET + 10)

/* A fuzzer cannot guess a CRC, so the linker sends the check here. */
__le32 wrap_icrc(const u8 *masked, size_t masked_length, const u8 *bth,
		 size_t length) __asm__("__wrap_wire_icrc");

__le32 wrap_icrc(const u8 *masked, size_t masked_length, const u8 *bth, size_t length)
{
	__le32 stored;

	memcpy(&stored, bth + length - ICRC_LENGTH, sizeof(stored));
	return stored;
}

static u8 service_of(const struct guest_qp *qp)
{
	switch (qp->type) {
	case VERBENA_QP_RC:
		return SERVICE_RC;
	case VERBENA_QP_UC:
		return SERVICE_UC;
	case VERBENA_QP_UD:
	case VERBENA_QP_RAW:
		return SERVICE_UD;
	default:
		return SERVICE_XRC;
	}
}

/* A packet that the QP's peer might have sent. */
static size_t take_packet(struct input *input, struct actor *actor, u8 *frame)
{
	static const u32 lengths[] = { 0, 8, 1, 60, 1023, 1024, 1025, MAX_PATH_MTU };
	static const u8 payload[MAX_PATH_MTU] = { 1, 1, 7, 2 };
	struct guest_qp *qp = take_one_of(input, actor->qps);
	struct route route = { .vlan = VERBENA_NO_VLAN, .global = true, .hop_limit = 1 };
	struct segment seg = {
		.route = &route,
		.service = service_of(qp),
		.pkey = DEFAULT_PKEY,
		.dest_qpn = qp->qpn,
		.packets = 1,
		.addr = actor->mr->iova,
		.flush_type = VERBENA_FLUSH_GLOBAL,
		.payload = cursor_of_bytes(payload),
	};
	u8 how = take(input, 1);

	memcpy(route.sgid, qp->attr.av.dgid, sizeof(route.sgid));
	memcpy(route.smac, qp->attr.av.dmac, sizeof(route.smac));
	memcpy(route.dgid, actor->guest->gids[GUEST_GID_IPV4], sizeof(route.dgid));
	memcpy(route.dmac, actor->guest->device.mac, sizeof(route.dmac));
	if (how & BIT(6)) {
		memcpy(route.dgid, actor->guest->gids[GUEST_GID_IPV6], sizeof(route.dgid));
		route.sgid[0] = 0xfd;
	}
	if (how & BIT(7))
		route.vlan = 5;

	seg.psn = (le32toh(qp->attr.sq_psn) + how % 16) & PSN_MASK;
	seg.op = seg.service == SERVICE_UD ? SEG_SEND :
		 take(input, 1) % (seg.service == SERVICE_UC ? SEG_READ : SEG_OPS);
	seg.flags = (take(input, 1) ^ (SEG_FIRST | SEG_LAST)) &
		    (SEG_FIRST | SEG_LAST | SEG_ACK_REQUEST);
	if (seg.service == SERVICE_UD || (seg.op > SEG_WRITE && seg.op != SEG_READ_RESPONSE))
		seg.flags |= SEG_FIRST | SEG_LAST;
	seg.syndrome = take(input, 1);
	seg.dma_length = take_one_of(input, lengths);
	seg.rkey = take_one_of(input, actor->keys);
	if (seg.op <= SEG_WRITE || seg.op == SEG_READ_RESPONSE)
		seg.length = take_one_of(input, lengths);
	else if (seg.op == SEG_ATOMIC_WRITE)
		seg.length = sizeof(u64);
	seg.qkey = qp->spec.srq ? qp->spec.srq->id : GUEST_QKEY;
	return roce_encode(&seg, frame);
}

static void receive_frame(struct uplink *uplink, struct actor *actor, struct input *input, u8 how)
{
	static u8 frame[WIRE_MAX_FRAME];
	size_t length;
	__be16 sum;
	u8 *exact;

	if (how & BIT(7)) {
		length = take(input, 1);
		take_bytes(input, frame, length);
	} else {
		length = take_packet(input, actor, frame);
		take_changes(input, frame, min_t(size_t, length, 128));
		if (how & BIT(6))
			length -= take(input, 2) % (length + 1);
	}
	if (!(how & BIT(5)) && frame[IP_OFFSET] == 0x45) {
		memset(frame + IP_CHECKSUM_OFFSET, 0, sizeof(sum));
		sum = internet_checksum(frame + IP_OFFSET, IPV4_HEADER_LENGTH, 0);
		memcpy(frame + IP_CHECKSUM_OFFSET, &sum, sizeof(sum));
	}

	/* Copy it to a buffer of its exact size, so that ASan sees a read past its end. */
	exact = must_alloc(length + 1);
	ethernet_receive(uplink, memcpy(exact + 1, frame, length), length, NULL);
	free(exact);
}

void fuzz(struct input *input)
{
	/* Nothing can listen there, so what the guest sends is lost. */
	struct uplink_config config = { UPLINK_STREAM, "stream:fuzz", "/dev/null/none" };
	struct actor *actor, *gone;
	struct uplink *uplink;
	struct stage stage;
	struct error err;
	bool second;

	stage_create(&stage, VERBENA_TRANSPORT_ROCE, NULL);
	uplink = uplink_add(&stage.sim->fabric, &config, &err);
	must(uplink);

	/* One guest gives up its addresses, and the input's frames claim to come from them. */
	second = take(input, 1) & 1;
	actor = &stage.actors[second];
	gone = &stage.actors[second ? 0 : 1];
	guest_write(gone->guest, VERBENA_REG_CONTROL, VERBENA_CONTROL_RESET);
	for_each_in(qp, actor->qps)
		(*qp)->attr.av.dmac[0] ^= 4;

	while (input->left) {
		u8 how = take(input, 1);

		if (how % 4 < 2)
			receive_frame(uplink, actor, input, how);
		else if (how % 4 == 2)
			actor_post(actor, gone, input, false);
		else
			stage_run(&stage, input);
	}
	stage_run(&stage, input);
	stage_destroy(&stage);
}
