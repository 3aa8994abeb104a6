/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Copies of a port's packets, for a reader on a stream socket. What the reader does
 * not take in time is counted and left out; traffic never waits for it.
 *
 * The stream is a frame queue of records, each followed by its packet. The reader
 * stops by shutting down its sending side, and then gets what remains.
 */
#ifndef VERBENA_FABRIC_INSPECT_CAPTURE_H
#define VERBENA_FABRIC_INSPECT_CAPTURE_H

#include "fabric/fabric.h"

#define CAPTURE_MAX_LENGTH	65535
#define CAPTURE_MAX_READERS	4	/* on one port */

struct capture_record {
	u64 time;		/* nanoseconds since 1970 */
	u64 missed;		/* packets left out so far */
	u32 length;		/* of the whole packet; 0 in the last record, which has none */
} __packed;

/* Keeps @fd if it returns 0. Each packet is cut to @snap_length bytes. */
int capture_start(struct fabric_port *port, int fd, u32 snap_length, struct error *err);
void capture_stop_all(struct fabric_port *port);
/* While set, the port's link layer gets each packet too, through its sniff(). */
void capture_set_sniffed(struct fabric_port *port, bool sniffed);

void capture_frame(struct fabric_port *port, const u8 *frame, size_t length);
void capture_segment(struct fabric_port *port, struct segment *seg);

#endif
