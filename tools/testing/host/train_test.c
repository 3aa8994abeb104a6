// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Packets that are encoded and decoded as a train, against the same packets one at a time. */
#include "cabling.h"
#include "fabric/bytes.h"
#include "fabric/ethernet/train.h"

#define MOST_PACKETS	8

struct sample {
	struct route route;
	struct segment seg;
	u8 payload[MOST_PACKETS * MAX_PATH_MTU];
	u8 queue[MOST_PACKETS * (FRAME_PREFIX + WIRE_MAX_FRAME)];
	size_t length;		/* of each frame */
};

static u8 *frame_at(struct sample *sample, u32 index)
{
	return sample->queue + FRAME_PREFIX + index * (FRAME_PREFIX + sample->length);
}

static void encode_one(struct sample *sample, u32 index, u8 *frame)
{
	struct segment packet;

	wire_slice(&sample->seg, index, &packet);
	sample->length = roce_encode(&packet, frame);
}

/* The middle of a message, encoded one packet at a time. */
static void make_sample(struct sample *sample, u64 *seed)
{
	static const u8 services[] = { SERVICE_RC, SERVICE_UC, SERVICE_XRC };
	static const u8 ops[] = { SEG_SEND, SEG_WRITE, SEG_READ_RESPONSE };
	u8 service = services[random_below(seed, 3)];
	u32 mtu = MIN_PATH_MTU << random_below(seed, 5);

	random_fill(seed, sample->payload, sizeof(sample->payload));
	sample->route = (struct route){
		.vlan = random_below(seed, 2) ? 7 : VERBENA_NO_VLAN,
		.sgid = { [10] = 0xff, 0xff, 10, 0, 0, 1 },
		.dgid = { [10] = 0xff, 0xff, 10, 0, 0, 2 },
	};
	if (random_below(seed, 2)) {
		sample->route.sgid[0] = 0xfd;
		sample->route.dgid[0] = 0xfd;
	}
	sample->seg = (struct segment){
		.route = &sample->route,
		.service = service,
		.op = ops[random_below(seed, service == SERVICE_UC ? 2 : 3)],
		.mtu = mtu,
		.psn = PSN_MASK - random_below(seed, 2 * MOST_PACKETS),
		.packets = MOST_PACKETS,
		.length = MOST_PACKETS * mtu,
		.xrc_srqn = 9,
		.payload = cursor_of_bytes(sample->payload),
	};
	for (u32 i = 0; i < MOST_PACKETS; i++) {
		encode_one(sample, i, frame_at(sample, i));
		put_be32(frame_at(sample, i) - FRAME_PREFIX, sample->length);
	}
}

/* Returns how many packets the train that starts the queue has. Their payload must be right. */
static u32 decode(struct sample *sample, const u8 *queue_end)
{
	static u8 payload[sizeof(sample->payload)];
	struct roce_frame roce;
	struct segment seg;

	assert_true(roce_recognize(&roce, frame_at(sample, 0), sample->length));
	assert_int_equal(roce_decode(&roce, &seg), REASON_NONE);
	train_decode(&seg, frame_at(sample, 0), sample->length, queue_end);
	assert_int_equal(seg.length, seg.packets * sample->seg.mtu);
	assert_true(cursor_read(&seg.payload, payload, seg.length));
	assert_memory_equal(payload, sample->payload, seg.length);
	return seg.packets;
}

static void a_train_is_the_same_frames(void **state)
{
	static struct sample plain, train;
	struct segment first;

	for (u64 seed = 1, round = 0; round < 200; round++) {
		make_sample(&plain, &seed);
		train.length = plain.length;
		memcpy(frame_at(&train, 0), frame_at(&plain, 0), plain.length);
		wire_slice(&plain.seg, 0, &first);
		assert_true(train_encode(&first, frame_at(&train, 0), plain.length, MOST_PACKETS - 1));
		for (u32 i = 0; i < MOST_PACKETS; i++)
			assert_memory_equal(frame_at(&train, i), frame_at(&plain, i), plain.length);
	}
}

static void a_train_ends_before_any_frame_that_differs(void **state)
{
	static struct sample sample;

	for (u64 seed = 2, round = 0; round < 1000; round++) {
		u32 odd = 1 + random_below(&seed, MOST_PACKETS - 1);
		u8 *end, *byte;

		make_sample(&sample, &seed);
		end = frame_at(&sample, MOST_PACKETS) - FRAME_PREFIX;
		assert_int_equal(decode(&sample, end), MOST_PACKETS);
		assert_int_equal(decode(&sample, end - 1), MOST_PACKETS - 1);

		byte = frame_at(&sample, odd) - FRAME_PREFIX +
		       random_below(&seed, round % 2 ? 100 : FRAME_PREFIX + sample.length);
		*byte ^= BIT(random_below(&seed, 8));
		assert_int_equal(decode(&sample, end), odd);

		/* These are good packets, but not the next one. */
		sample.seg.psn++;
		encode_one(&sample, odd, frame_at(&sample, odd));
		put_be32(frame_at(&sample, odd) - FRAME_PREFIX, sample.length);
		assert_int_equal(decode(&sample, end), odd);
		sample.seg.psn--;
		sample.seg.dest_qpn++;
		encode_one(&sample, odd, frame_at(&sample, odd));
		assert_int_equal(decode(&sample, end), odd);
	}
}

RUN_TESTS(cmocka_unit_test(a_train_is_the_same_frames),
	  cmocka_unit_test(a_train_ends_before_any_frame_that_differs))
