/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What tests of the fabric share: rules, uplinks, raw frames and verified traffic. */
#ifndef VERBENA_TESTING_CABLING_H
#define VERBENA_TESTING_CABLING_H

#include "fabric/ethernet/uplink.h"
#include "fabric/inspect/fault.h"
#include "harness/test.h"

#define FRAME_SIZE	10240

static inline struct fabric_port *port_of(const struct guest *guest)
{
	return &sim_port_of(guest)->fabric_port;
}

#define SEND_OFFSET	(END_MEMORY / 2)

static const u8 broadcast[ETH_ALEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static const u8 stranger[ETH_ALEN] = { 0x02, 0xaa, 0, 0, 0, 1 };

static inline const u8 *mac(const struct end *end)
{
	return end->guest->device.mac;
}

/* A raw QP with receives posted: any, or that of the guest's netdev. */
struct end raw_end(struct guest *guest, struct qp_spec spec);
struct end netdev(struct guest *guest);
void make_frame(u8 *frame, const u8 *to, const u8 *from);
/* Sends the frame at SEND_OFFSET. */
void transmit(struct end *end, size_t length);
void send_frame(struct end *end, const u8 *to, const u8 *from, size_t length);
/* Takes the completions that have come, and returns how many there were. */
unsigned int frames(struct end *end);

#define expect_frames(ends, ...) do { \
	const unsigned int counts[] = { __VA_ARGS__ }; \
	for (size_t n = 0; n < ARRAY_SIZE(counts); n++) \
		assert_int_equal(frames(&(ends)[n]), counts[n]); \
} while (0)

/* Posts a WRITE of new bytes from @a, and returns whether they reach @b within 20 ms. */
bool write_arrives(struct sim *sim, struct end *a, struct end *b);

/* @rule is as on the command line, but with "=" before a value: "drop --nth=3". */
struct fault *try_rule(struct guest *guest, const char *rule, struct error *err);
struct fault *add_rule(struct guest *guest, const char *fmt, ...) __printf(2, 3);

/* A new path for a socket, in a directory that is removed at exit. */
const char *socket_path(void);
struct uplink *add_uplink(struct sim *sim, const char *network, const char *path, bool server);
/* Two ends in RESET on networks of their own, which two uplinks join. */
void ends_create_apart(struct sim *sim, enum verbena_qp_type type, struct end *a, struct end *b);

/* Connects to a listening uplink, as QEMU would. */
int peer_connect(struct sim *sim, struct uplink *uplink);
void peer_send(struct sim *sim, int fd, const u8 *frame, size_t length);
/* Returns the length of the next frame, or 0 if none has come. */
size_t peer_receive(struct sim *sim, int fd, u8 *frame);

/* A segment of one packet from @from's QP to @to's, over IPv4. It points to @route. */
struct segment packet_between(const struct end *from, const struct end *to, struct route *route);

/*
 * Runs random SENDs, WRITEs, READs and FETCH_ADDs from @a to @b, several at a time,
 * until @total bytes have moved. Each must take effect once and in order.
 */
void expect_mixed_traffic(struct end *a, struct end *b, u64 total, u64 seed);

#endif
