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
