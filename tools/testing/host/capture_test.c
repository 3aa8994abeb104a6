// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's side of a capture. */
#include <sys/socket.h>
#include <unistd.h>

#include "cabling.h"
#include "fabric/ethernet/roce.h"
#include "fabric/inspect/capture.h"

struct tally {
	u64 packets[SEG_OPS];
	u64 total;
	u64 payload;
	u64 missed;
};

static int start(struct guest *guest)
{
	struct error err;
	int ends[2];

	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	must(!capture_start(port_of(guest), ends[1], CAPTURE_MAX_LENGTH, &err));
	return ends[0];
}

static void count_packet(struct tally *tally, const u8 *frame, size_t length)
{
	struct roce_frame roce;
	struct segment seg;

	assert_true(roce_recognize(&roce, frame, length));
	assert_int_equal(roce_decode(&roce, &seg), REASON_NONE);
	tally->packets[seg.op]++;
	tally->total++;
	tally->payload += seg.length;
}

static struct tally finish(struct sim *sim, int fd)
{
	struct capture_record record = { .length = 1 };
	struct frame_queue queue;
	struct tally tally = {};
	const u8 *bytes;
	size_t length;

	must(frame_queue_init(&queue, 1 << 20) && !shutdown(fd, SHUT_WR));
	for (int rounds = 0; frame_queue_receive(&queue, fd); rounds++) {
		must(rounds < 100000);
		while ((bytes = frame_queue_peek(&queue, &length))) {
			memcpy(&record, bytes, sizeof(record));
			assert_int_equal(length, sizeof(record) + record.length);
			if (record.length)
				count_packet(&tally, bytes + sizeof(record), record.length);
			frame_queue_pop(&queue, length);
		}
		sim_step(sim);
	}
	assert_int_equal(record.length, 0);
	tally.missed = record.missed;
	frame_queue_destroy(&queue);
	close(fd);
	return tally;
}

static void expect_one_send_captured(struct sim *sim, struct end *a, struct end *b)
{
	int fds[2];

	qp_connect(a->qp, b->qp);
	expect_traffic(a, b, 64);
	fds[0] = start(a->guest);
	fds[1] = start(b->guest);
	expect_traffic(a, b, 10000);
	for (int i = 0; i < 2; i++) {
		struct tally tally = finish(sim, fds[i]);

		assert_int_equal(tally.packets[SEG_SEND], 3);
		assert_int_equal(tally.packets[SEG_ACK], 1);
		assert_int_equal(tally.payload, 10000);
		assert_int_equal(tally.missed, 0);
	}
	assert_false(port_of(a->guest)->tapped);
}

static void both_ports_see_each_packet_once(void **state)
{
	struct end a, b;

	ends_create(*state, VERBENA_QP_RC, &a, &b);
	expect_one_send_captured(*state, &a, &b);
	ends_create_apart(*state, VERBENA_QP_RC, &a, &b);
	expect_one_send_captured(*state, &a, &b);
	a = end_create(b.guest, VERBENA_QP_RC);
	b = end_create(b.guest, VERBENA_QP_RC);
	expect_one_send_captured(*state, &a, &b);
}

static void a_stalled_reader_misses_packets_and_holds_up_none(void **state)
{
	struct tally tally;
	struct end a, b;
	int fd;

	ends_connect(*state, VERBENA_QP_UC, &a, &b);
	fd = start(a.guest);
	for (int i = 0; i < 24; i++)
		expect_traffic(&a, &b, END_MEMORY);
	tally = finish(*state, fd);
	assert_true(tally.missed > 0);
	assert_int_equal(tally.total + tally.missed, 24 * END_MEMORY / MAX_PATH_MTU);
}

static void a_reader_that_dies_ends_its_capture(void **state)
{
	struct end a, b;
	int fd;

	ends_connect(*state, VERBENA_QP_RC, &a, &b);
	fd = start(a.guest);
	expect_traffic(&a, &b, END_MEMORY);
	close(fd);
	sim_run(*state, NSEC_PER_MSEC);
	assert_false(port_of(a.guest)->tapped);
	expect_traffic(&a, &b, 64);
}

RUN_TESTS(SIM_TEST(both_ports_see_each_packet_once),
	  SIM_TEST(a_stalled_reader_misses_packets_and_holds_up_none),
	  SIM_TEST(a_reader_that_dies_ends_its_capture))
